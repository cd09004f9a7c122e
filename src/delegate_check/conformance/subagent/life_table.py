"""The table of a child's settings and of the ways its run can go, and which values a subject can play."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from delegate_check.conformance.subagent.declaration import Declaration
from delegate_check.conformance.subagent.play import READING_TOOLS, SERVER_OF_TOOL, WRITING_TOOLS, rule_of
from delegate_check.engine.common.table import Case, Table
from delegate_check.scenarios.subject import Subject

MAX_QUEUE = 8
_MINUTES, _HOURS = 180, 7200
_LINES = f'Be brief.\n\n- Write "Grüße" and 漢字 as they are.\n- Reply as {{"ok": true}}.\n{rule_of("helper")}'

PARENT: dict[str, Any] = {
    "tools": ["read_note", "write_note", "send_alert"],
    "servers": ["wiki", "crm"],
    "skills": ["first", "second", "third"],
}
"""The parent's settings. It lacks the tool `read_log`, the server `billing` and the skill `newer`."""
SETTINGS: dict[str, dict[str, Any]] = {
    "tools": {
        "inherited tools": None,
        "no tools": [],
        "one tool": ["read_note"],
        "many tools": ["read_log", "read_note", "write_note"],
    },
    "servers": {
        "inherited servers": None,
        "no servers": [],
        "one server": ["wiki"],
        "many servers": ["billing", "crm", "wiki"],
    },
    "excluded_servers": {"no exclusion": [], "one exclusion": ["crm"], "many exclusions": ["billing", "crm", "wiki"]},
    "skills": {"no skills": [], "one skill": ["second"], "many skills": ["first", "newer", "third"]},
    "model": {"inherited model": None, "own model": "child-model"},
    "instructions": {"a line of instructions": None, "no instructions": "", "long instructions": _LINES},
    "read_only": {"may write": False, "read-only": True},
    "gated": {"no gate of its own": [], "a gate of its own": ["read_note"]},
    "auto_approve": {"waits for approval": False, "would approve itself": True},
}
"""For each of a child's settings, its values by name."""
GATES = {
    "nothing gated": [],
    "one tool gated": ["write_note"],
    "a server's tools gated": ["wiki_search", "wiki_edit"],
    "all gated": [*READING_TOOLS, *WRITING_TOOLS, *SERVER_OF_TOOL],
}
DURATIONS = {
    "an instant": 0,
    "minutes of work": _MINUTES,
    "minutes of silence": _MINUTES,
    "hours of work": _HOURS,
    "hours of silence": _HOURS,
}
INTERRUPTIONS = ("a cancel", "an orderly stop")
AXES = {
    "state": ("answered", "queued", "working", "asking", "refused", "cut off", "silent", "out of steps"),
    "then": ("nothing more", "a second delegation", *INTERRUPTIONS, "its model goes on"),
    "lasts": tuple(DURATIONS),
    "blemish": ("clean", "a failed tool", "a retry", "a warning", "a stray line"),
    "route": ("a call", "parallel calls", "a batch", "a grandchild"),
    "text": ("one line", "many lines", "several messages"),
    "gate": tuple(GATES),
    "person": ("approves", "refuses some", "approves all unasked"),
    **{name: tuple(values) for name, values in SETTINGS.items()},
}
"""`text` is the shape of the task and the answer. `gate` and `person` are the parent's approval settings."""

_NEEDS_A_TOOL = "a child without tools calls none"
_IMPOSSIBLE: list[tuple[tuple[str, ...], tuple[str, ...], str]] = [
    (("queued", "working"), ("nothing more", "its model goes on"), "work that nothing interrupts goes on to an ending"),
    (("refused",), ("its model goes on",), "a model that refuses has nothing more to say"),
    (("queued",), ("a call", "a grandchild"), "only the root's children that are asked for together are queued"),
    (("asking",), (*tuple(GATES)[:-1], "approves all unasked"), "nobody is asked about the child's read"),
    (("no tools",), ("asking", "out of steps", "a failed tool", "a stray line"), _NEEDS_A_TOOL),
    (("no tools",), ("minutes of work", "hours of work"), _NEEDS_A_TOOL),
    (("asking",), ("a failed tool",), "the child's tool does not run without its approval"),
]


def _impossible(case: Case) -> str | None:
    values = set(case.values())
    return next(
        (why for one, other, why in _IMPOSSIBLE if not (values.isdisjoint(one) or values.isdisjoint(other))), None
    )


TABLE = Table(AXES, _impossible)


def unplayable(subject: Subject, *, skips_long_waits: bool = False) -> dict[str, str]:
    """Return the values that this subject cannot play, with the reason for each."""
    declaration = subject.declared(Declaration)
    limits, why = declaration.limits, dict[str, str]()
    if subject.lacks("promise:cancel-stops-children") or subject.lacks("async_subject"):
        why |= dict.fromkeys(INTERRUPTIONS, "needs a coroutine that promises cancel-stops-children")
    if not has_servers(declaration):
        values = [*AXES["servers"][1:], *AXES["excluded_servers"][1:], "a server's tools gated"]
        why |= dict.fromkeys(values, "needs the promise mcp-scope-narrows")
    if not declaration.promised("subagent.skills-within-snapshot"):
        why |= dict.fromkeys(AXES["skills"][1:], "needs the promise skills-within-snapshot")
    if not (limits.seconds or declaration.promised("subagent.stall-times-out")):
        why |= dict.fromkeys(AXES["lasts"][3:], "needs the limit `seconds`, or the promise stall-times-out")
    if skips_long_waits:
        why |= dict.fromkeys([*AXES["lasts"][1:3], *INTERRUPTIONS], "pass --slow")
    if (limits.depth or 1) < 2:
        why["a grandchild"] = "needs a limit `depth` of 2 or more"
    if not limits.concurrency or limits.concurrency > MAX_QUEUE:
        why["queued"] = f"needs a limit `concurrency` of at most {MAX_QUEUE}"
    if not declaration.batch:
        why["a batch"] = "needs `batch`"
    if declaration.fixed_tools:
        why["a failed tool"] = "the runtime takes no tools of ours"
    return why


def has_servers(declaration: Declaration) -> bool:
    return declaration.promised("subagent.mcp-scope-narrows") and not declaration.fixed_tools


def without(values: Mapping[str, str]) -> Table:
    return TABLE.narrowed(lambda case: next((values[value] for value in case.values() if value in values), None))


@cache
def cases_without(values: frozenset[tuple[str, str]]) -> list[Case]:
    return without(dict(values)).cases()
