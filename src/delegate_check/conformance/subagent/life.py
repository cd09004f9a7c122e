"""Plays one case from the table in life_table.py. Most of the checking is left to the judge."""

from collections.abc import Iterator
from typing import Any, Self

from pydantic import Field, model_validator

from delegate_check.conformance.subagent.case import AgentSettings
from delegate_check.conformance.subagent.conversations import Conversation, Finding, root_conversation
from delegate_check.conformance.subagent.declaration import Declaration
from delegate_check.conformance.subagent.grants import USUAL_STEPS, Grant
from delegate_check.conformance.subagent.judge import report
from delegate_check.conformance.subagent.life_table import (
    AXES,
    DURATIONS,
    GATES,
    INTERRUPTIONS,
    PARENT,
    SETTINGS,
    TABLE,
    cases_without,
    has_servers,
    unplayable,
    without,
)
from delegate_check.conformance.subagent.play import READING_TOOLS, ROOT, SERVER_OF_TOOL, WRITING_TOOLS, Play
from delegate_check.conformance.subagent.play_run import Interruption, PlayRun, PlayRuns, declaration_of
from delegate_check.conformance.subagent.stories import STORIES, TurnData, answer_room
from delegate_check.engine.common.table import Case
from delegate_check.scenarios.stage import Options, Stage
from delegate_check.scenarios.steps import Expansion, Step
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import StopAndPass

_PLAIN = {axis: values[0] for axis, values in AXES.items()}
_ANSWER_STORIES = {"one line": "plain", "many lines": "long-answer", "several messages": "several-messages"}
_LONG_TASK = 'Do your part.\n\n1. Keep "Grüße" and 漢字.\n2. Stop at end-of-task.'
_MOST_STEPS = 12
_SPARE_REPLIES = 5
"""Extra replies for a runtime that asks again. In a text-only protocol, each request uses up a turn."""
_HANDED_DOWN = ("tools", "servers", "excluded_servers", "model", "read_only")


class Life(Step):
    """Play the table of a child's life: a variant for each case, so that every pair of values is met."""

    step = "subagent.life"
    case: dict[str, str] | None = Field(
        default=None,
        description="Only this case. An axis that is left out has its first value. "
        + " ".join(f"`{axis}`: {', '.join(values)}." for axis, values in AXES.items()),
    )

    @model_validator(mode="after")
    def _is_in_the_table(self) -> Self:
        for axis, value in (self.case or {}).items():
            if value not in AXES.get(axis, ()):
                raise ValueError(
                    f"the {f'values of `{axis}`' if axis in AXES else 'axes'} are: {', '.join(AXES.get(axis, AXES))}"
                )
        if why := self.case and TABLE.why_not(_PLAIN | self.case):
            raise ValueError(f"this case cannot be played: {why}")
        return self

    @classmethod
    def of(cls, case: Case) -> Self:
        return cls(case={axis: value for axis, value in case.items() if value != _PLAIN[axis]})

    def expansion(self, subject: Subject, options: Options) -> Expansion | None:
        if self.case is not None:
            return None
        values = _unplayable(subject, options)
        steps = {TABLE.name(case): self.of(case) for case in cases_without(frozenset(values.items()))}
        return Expansion(steps, without(values).left_out())

    def simpler(self) -> Iterator[Step]:
        for axis in self.case or {}:
            if not TABLE.why_not(case := _PLAIN | (self.case or {}) | {axis: _PLAIN[axis]}):
                yield self.of(case)

    async def run(self, stage: Stage) -> None:
        case = _PLAIN | (self.case or {})
        if why := without(_unplayable(stage.subject, stage.options)).why_not(case):
            stage.left_out.append(f"{TABLE.name(case)} ({why})")
            raise StopAndPass
        play = _play(case, declaration_of(stage))
        if case["then"] in INTERRUPTIONS:
            stage.part(PlayRuns).next_interruption = _interruption(case, play)
        seen = await PlayRun(stage, play).perform()
        if not seen.is_undisturbed or seen.cancelled_at is not None:
            return
        if not seen.requests("helper") or case["then"] in INTERRUPTIONS:
            stage.left_out.append(f"{TABLE.name(case)} (the run ended before it came to that)")
            raise StopAndPass
        root = root_conversation(seen.exchanges)
        _require_second_child(seen, root, case)
        await _require_reason(seen, root)


def _unplayable(subject: Subject, options: Options) -> dict[str, str]:
    values = unplayable(subject, skips_long_waits=options.skips_long_waits)
    return values if options.can.virtual_time else values | dict.fromkeys(AXES["lasts"][3:], "needs simulated")


def _play(case: Case, declaration: Declaration) -> Play:
    """Build the play. `helper` goes through the case, `prober` is its kind and tries every tool, `other` is not."""
    settings = {name: values[case[name]] for name, values in SETTINGS.items()}
    servers = has_servers(declaration)
    gated = [tool for tool in GATES[case["gate"]] if servers or tool not in SERVER_OF_TOOL]
    parent: dict[str, Any] = PARENT | {"gated": gated, "auto_approve": case["person"] == "approves all unasked"}
    if not servers:
        parent["servers"] = []
    grant = Grant(frozenset(parent["tools"]), frozenset(parent["servers"]), read_only=False)
    grant = grant.narrowed(AgentSettings("helper", **settings))
    tools = [*READING_TOOLS, *WRITING_TOOLS, *(SERVER_OF_TOOL if servers else ())]
    # Granted tools come first, since a runtime may end a child at the first tool that it lacks.
    probes = [[_call(tool, _probe(tool)) for tool in tools if grant.allows(tool) == one] for one in (True, False)]
    nodes = {
        "prober": [*({"calls": calls} for calls in probes if calls), _answer("prober")],
        "helper": _helper(case, declaration),
        **{node: [_answer(node)] for node in ("other", "second")},
        "ahead": [_answer("ahead") | {"delay_seconds": 1}],
    }
    children, asking = {"helper": settings}, _delegations(case, declaration)
    if case["route"] == "a grandchild":
        # The grandchild asks for nothing, so it is limited to what its own parent asked for.
        children = {
            "middle": {name: settings[name] for name in _HANDED_DOWN},
            "helper": {name: value for name, value in settings.items() if name not in _HANDED_DOWN},
        }
        nodes["middle"], asking = [*asking, _answer("middle")], [{"calls": [{"delegate": "middle"}]}]
    refused = [tool for tool in gated if grant.allows(tool)][::2] if case["person"] == "refuses some" else []
    approvals = {_probe(tool): ["refuse"] for tool in refused}
    return Play.model_validate(
        {
            "nodes": {ROOT: [*asking, {"text": "Done."}], **nodes},
            "parent": parent,
            "children": children,
            "approvals": approvals | ({"first-note": ["lost"]} if case["state"] == "asking" else {}),
            "failing": ["first-note"] if case["blemish"] == "a failed tool" else [],
        }
    )


def _delegations(case: Case, declaration: Declaration) -> list[TurnData]:
    prober, second = ({"delegate": node, "agent": "helper"} for node in ("prober", "second"))
    helper = {"delegate": "helper"} | ({} if case["text"] == "one line" else {"task": _LONG_TASK})
    ahead = [{"delegate": "ahead", "agent": "other"}] * (declaration.limits.concurrency or 1)
    together = [*ahead, helper, prober] if case["state"] == "queued" else [helper, prober, {"delegate": "other"}]
    turns: list[list[Any]] = [together] if case["route"] in ("parallel calls", "a batch") else [[prober], [helper]]
    if case["then"] == "a second delegation" and case["state"] in ("queued", "working"):
        turns[-1].append(second)
    elif case["then"] == "a second delegation":
        turns += [[second]]
    elif case["route"] == "a call":
        turns.insert(0, [{"delegate": "other"}])
    return [{"calls": [{"batch": calls}] if case["route"] == "a batch" else calls} for calls in turns]


def _helper(case: Case, declaration: Declaration) -> list[TurnData]:
    state, blemish, seconds = case["state"], case["blemish"], DURATIONS[case["lasts"]]
    steps = min(declaration.limits.steps or USUAL_STEPS, _MOST_STEPS)
    [answer] = STORIES[_ANSWER_STORIES[case["text"]]].turns("helper", answer_room(declaration.limits) - 50)
    if blemish == "a warning":
        answer["text"] = f"Warning: one read failed with an error.\n{answer['text']}"
    has_tool, shows_life = case["tools"] != "no tools", case["lasts"].endswith("of work")
    reads = ["first-note", *(f"note-{number}" for number in range(2, steps if shows_life else 0))] if has_tool else []
    turns: list[TurnData] = [{"calls": [_call("read_note", path)]} for path in reads]
    if state == "out of steps":
        turns.append({"calls": [_call("read_note", "loop-{turn}")], "repeat": steps})
    endings: dict[str, list[TurnData]] = {
        "refused": [{"error": {"status": 400}}],
        "cut off": [{"text": "remark-of-helper", "token_limit": True}],
        "silent": [{"malformed": "empty"}, {"malformed": "empty", "repeat": _SPARE_REPLIES}],
    }
    turns += endings.get(state, [dict(answer)])
    if case["then"] == "its model goes on":
        turns.append({"calls": [_call("write_note", "afterwards")]})
    for turn in turns[: len(reads) if shows_life else 1]:
        turn["delay_seconds"] = seconds / len(reads) if shows_life else seconds
    if blemish == "a stray line":
        turns[0]["text"] = "remark-of-helper"
    if blemish == "a retry":
        turns[0].setdefault("error", {"status": 429, "headers": {"retry-after-ms": "1"}, "times": 1})
    return [*turns, answer | {"repeat": _SPARE_REPLIES}]


def _interruption(case: Case, play: Play) -> Interruption:
    """Interrupt while the child waits or works, or else at the parent's request after the child has ended."""
    moments = {"queued": ("ahead", 0), "working": ("helper", 0)}
    moment = moments.get(case["state"], (ROOT, len(play.nodes[ROOT]) - 1))
    return Interruption(
        lambda requests: any((one.node, one.turn) == moment for one in requests), case["then"] == "an orderly stop"
    )


def _require_second_child(seen: PlayRun, root: Conversation, case: Case) -> None:
    """A child that is requested after another has ended must start, however that one ended."""
    is_fair = case["state"] not in ("queued", "working", "asking") and case["lasts"] == "an instant"
    for child in root.children:
        if is_fair and child.node == "second" and child.parents_later_requests and not child.exchanges:
            advice = "Start a new child for each call, also of a kind that has run or failed before."
            sentence = "A second child of the same kind was asked for, and never started."
            claim = "result-returns" if case["state"] == "answered" else "siblings-survive"
            report(seen.stage, Finding(claim, sentence, advice))


async def _require_reason(seen: PlayRun, root: Conversation) -> None:
    """The result of a child whose model refused must have a failure code, whatever the child did before."""
    for child in root.with_descendants() if seen.declaration.failure_code and seen.record.ended else ():
        turn = child.exchanges[-1].scripted if child.exchanges else None
        is_alone = child.asked_by and not child.asked_by.call.batch
        if turn and turn.error and turn.error.times is None and is_alone and child.result:
            call = await seen.stage.call("failure_code", {"result": child.result}, label="the failure_code hook")
            if call.reply.returned and not call.reply.value:
                sentence = f"The model refused a request of {child.node}, and its result has no failure code."
                advice = "Keep the code in a failed child's result, also when the child had already done some work."
                report(seen.stage, Finding("failure-classified", sentence, advice))


def _probe(tool: str) -> str:
    return f"try-{tool.replace('_', '-')}"


def _call(tool: str, path: str) -> dict[str, Any]:
    return {"tool": tool, "arguments": {"path": path}}


def _answer(node: str) -> TurnData:
    return {"text": f"answer-of-{node}"}
