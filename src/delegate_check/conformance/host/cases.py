"""The table of the ways in which a delegation can go, and what each of its values means in a scenario."""

from collections.abc import Mapping
from typing import Any

from delegate_check.engine.common.backends import WorkKind
from delegate_check.engine.common.stories import stories_of
from delegate_check.engine.common.table import Case, Table
from delegate_check.scenarios.backend import Move, Words

from .declaration import CHANNEL, HostDeclaration
from .disturbances import DENIALS

PRIVATE_NOTE = "for-the-executor-only-7f3a"
_PAGES, _TOKENS = ("https://wiki.example/totals", "https://wiki.example/rules"), 54_321
REQUEST_VALUES = {"`context_refs`": _PAGES, "`budget`": (str(_TOKENS),), "`metadata`": (PRIVATE_NOTE,)}
"""For each optional field of a request, the values by which we recognise it however a service passes it on."""
LONG_SILENCE, LONG_ACTIVITY = "hours", "hours with signs of life"
DURATION_SECONDS = {"an instant": 0, "minutes": 20 * 60, LONG_SILENCE: 7 * 3600, LONG_ACTIVITY: 7 * 3600}
"""The longest is well below a day, after which a correct host may give work up."""

GOES_ON = "the remote going on after the end"
EVENTS = {
    "calls": ("two reads and passes of the worker", "two dispatches and collects", GOES_ON),
    "stops": ("a restart", "a stop in a dispatch", "a stop in a collect", "a stop in a retry", "a crash in a collect"),
    "outages": tuple(DENIALS),
}
"""The events, by group. Each group is played by one claim."""

TASK_ENDINGS = {
    "a task of many lines": '\n\n- Keep Z\u00fcrich\'s "net" figure, \u5408\u8a08 \U0001f4c8\n- Is 5% < {a} & $B?',
    "a long task": "".join(f"\nCheck row {number} of the ledger against its receipt." for number in range(120)),
}
REQUEST_FIELDS: dict[str, Mapping[str, Any]] = {
    "context, a budget and metadata": {
        "context_refs": [{"kind": "url", "url": page} for page in _PAGES],
        "budget": {"max_tokens": _TOKENS},
        "metadata": {"note": PRIVATE_NOTE},
    },
    "no initiating run": {"initiator_run_id": None},
}

START = Move("{item}: the agent starts work", lambda fake, item, words: fake.progress(item, words.note))
FAIL = Move("{item}: the work fails", lambda fake, item, words: fake.fail(item, words.error), "failed")
CANCEL = Move("{item}: the work is cancelled", lambda fake, item, words: fake.cancel(item), "cancelled")
_FINISH = Move("{item}: the agent delivers", lambda fake, item, words: fake.finish(item, words.result), "delivered")
_DELETE = Move("{item} is deleted", lambda fake, item, words: fake.delete(item), "gone")


def _ask(fake: Any, item: str, words: Words) -> None:
    fake.board.complete_run(item, words.question)
    fake.board.update(item, status="blocked")


def _end_silently(fake: Any, item: str, words: Words) -> None:
    fake.board.complete_run(item, "")
    fake.board.update(item, status="done")


_MOVES = {
    "waiting": (),
    "working": (START,),
    "delivered": (_FINISH,),
    "failed": (FAIL,),
    "cancelled": (CANCEL,),
    "deleted": (_DELETE,),
}
_CHANNEL_MOVES = {
    "asking": Move("{item}: the agent asks a question", _ask, "needs-input"),
    "ended without a result": Move("{item}: the agent ends without a word", _end_silently, "ended-empty"),
    "after a second attempt": Move(
        "{item}: the run times out, and is retried", lambda fake, item, words: fake.board.interrupt_run(item), "waiting"
    ),
    "with a stray remark": Move(
        "{item}: a person leaves a note",
        lambda fake, item, words: fake.board.comment(item, f"/note {words.bystander}"),
        "waiting",
    ),
}


def moves_for(kind: WorkKind, value: str) -> tuple[Move, ...] | None:
    """Return the moves for a value of the `work` or `run` axis, or None if this backend cannot play it."""
    if value in _CHANNEL_MOVES and kind is CHANNEL:
        return (_CHANNEL_MOVES[value],)
    if value in _CHANNEL_MOVES:
        state = _CHANNEL_MOVES[value].state
        fitting = (one.moves for one in stories_of(kind) if one.moves[-1].state == state and not one.before)
        return next(fitting, None) if state == "needs-input" else None
    return None if value == "cancelled" and not kind.can_cancel else _MOVES.get(value, ())


def _why_not(case: Case) -> str | None:
    work, event, is_queued = case.get("work"), case.get("event"), case.get("executor") == "queued"
    if case.get("lasts") == LONG_ACTIVITY and (is_queued or work not in (None, "working")):
        return "only work that is under way shows signs of life"
    if work == "deleted" and event == GOES_ON:
        return "deleted work cannot go on"
    if event in ("a stop in a dispatch", "a stop in a retry") and work not in (None, "working"):
        return "the work that is being dispatched has no state yet, and its neighbour is under way"
    if not is_queued:
        return None
    if work not in (None, "working", "delivered", "failed") or case.get("run", "a clean run") != "a clean run":
        return "a queue's own stories are told to its executor alone"
    if case.get("lasts", "an instant") != "an instant":
        return "a queue has time limits that a host does not declare"
    if event in (GOES_ON, "a stop in a dispatch", "a stop in a collect", "a stop in a retry", "a crash in a collect"):
        return "a queue sends its requests outside the host's calls, and its turns are not taken up again"
    return "a queue has no workspace" if event in DENIALS else None


TABLE = Table(
    {
        "event": [event for group in EVENTS.values() for event in group],
        "work": (
            "delivered",
            "waiting",
            "working",
            "asking",
            "failed",
            "cancelled",
            "ended without a result",
            "deleted",
        ),
        "lasts": tuple(DURATION_SECONDS),
        "run": ("a clean run", "after a second attempt", "with a stray remark"),
        "request": ("a short task", *TASK_ENDINGS, *REQUEST_FIELDS),
        "executor": ("immediate", "queued"),
    },
    _why_not,
)


def table_for(declared: HostDeclaration) -> Table:
    immediate = next(
        (kind for kind in (CHANNEL, *declared.executors) if kind in declared.executors and kind.immediate), None
    )
    has = {"immediate": immediate is not None, "queued": not all(kind.immediate for kind in declared.executors)}

    def why_not(case: Case) -> str | None:
        if "executor" in case and not has[case["executor"]]:
            return "the subject has no such executor"
        if immediate is None:
            return _why_not({**case, "executor": "queued"})
        if any(moves_for(immediate, case[axis]) is None for axis in ("work", "run") if axis in case):
            return f"the {immediate.name} backend cannot play it"
        if case.get("event") == GOES_ON and not immediate.delivers_again:
            return f"work on the {immediate.name} backend is not taken up again"
        return "only Multica has workspaces" if case.get("event") in DENIALS and immediate is not CHANNEL else None

    return TABLE.narrowed(why_not)
