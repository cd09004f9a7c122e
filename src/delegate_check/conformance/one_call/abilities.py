"""What a one-call subject can do besides answering: take `session` or `approve`, and be cancelled."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

from delegate_check.scenarios.runner import run_steps
from delegate_check.scenarios.stage import Stage, Staged
from delegate_check.scenarios.steps import KnownStep
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import NotRun, Shortfall, StopAndPass, Unmet

from ..executor.dispatching import Dispatch
from ..executor.operations import Operations
from ..executor.reading import Collect
from ..executor.remote import Finish
from .style import OneCall

_MISSING = {
    "session": "It needs a function that names the parameter `session`.",
    "approve": "It needs a function that names the parameter `approve`.",
    "cancel": "It needs a call that can be cancelled: an async function, or in JavaScript one that takes `signal`.",
}


@dataclass
class _PlainCall:
    """What one undisturbed call showed of a subject in a process of its own."""

    never_started: str = ""
    refusals: dict[str, str] = field(default_factory=dict)
    description: Any = None


_plain_calls: WeakKeyDictionary[Subject, _PlainCall] = WeakKeyDictionary()


def style_of(stage: Stage) -> OneCall:
    style = stage.part(Operations).style
    if not isinstance(style, OneCall):
        raise NotRun("not_applicable", "The step is for one-call subjects.")
    return style


async def require(stage: Stage, ability: str) -> None:
    plain = _plain_calls.get(stage.subject)
    if plain and plain.never_started:
        return  # The first dispatch says so.
    described = plain.description if plain else (await stage.worker()).started.value
    described = described if isinstance(described, dict) else {}
    if not (described.get("can_cancel") if ability == "cancel" else ability in (described.get("parameters") or ())):
        raise NotRun("needs", _MISSING[ability])


class _MakePlainCall(KnownStep):
    step = "plain-call"

    async def run(self, stage: Stage) -> None:
        plain = _plain_calls[stage.subject]
        try:
            await Dispatch(operation="a").run(stage)
        except Unmet as unmet:
            if not stage.trace.requests:
                failure = stage.calls[-1].reply.failure if stage.calls else None
                place = f" It was raised in {failure.place}." if failure and failure.place else ""
                plain.never_started, plain.refusals = f"{unmet}{place} No other call was tried.", stage.trace.refusals
            return
        with suppress(Shortfall, StopAndPass):
            await Finish(operation="a").run(stage)
            await Collect(operation="a").run(stage)
        plain.description = (await style_of(stage).ask_guest("describe")).value


class WatchesCalls(Staged):
    """The invariant on second starts. Before a run, it has a subject in a process of its own make one plain call."""

    def __call__(self, stage: Stage) -> None:
        if stage.find_part(Operations):
            style_of(stage).check_starts()

    def prepare(self, stage: Stage) -> None:
        subject = stage.subject
        if not stage.step_names & {"dispatch", "story"} or (
            stage.runtime.can.shares_interpreter and not subject.command
        ):
            return
        if stage.part(Operations).backend.operation_prefix:  # A real service is not asked for work of our own.
            return
        if subject not in _plain_calls:
            _plain_calls[subject] = _PlainCall()
            run = run_steps([_MakePlainCall()], subject, [], 0, replace(stage.options, before_call=None))
            if run.verdict.status == "error":
                raise RuntimeError(run.verdict.message)
        style_of(stage).never_started = _plain_calls[subject].never_started
        stage.trace.refusals |= _plain_calls[subject].refusals
