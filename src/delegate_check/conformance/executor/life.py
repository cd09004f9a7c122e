"""The life of a piece of work, as a table, and the step that plays one of its cases."""

import asyncio
from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic import Field, field_validator

from delegate_check.engine.common.ledger import label_of
from delegate_check.engine.common.table import Case, Table
from delegate_check.scenarios.basics import Crash, Restart
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import MAIN, Options, Stage
from delegate_check.scenarios.steps import Expansion, Step
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import StopAndPass, Unmet, Violation

from .calls import ExecutorStep
from .convergence import Converge
from .declaration import ExecutorDeclaration
from .dispatching import Dispatch
from .hooks import Cancel, FollowUp, call_hook
from .judge import RULES
from .operation import Operation
from .operations import Operations
from .reading import Collect, Status
from .remote import Fail, Finish, Progress
from .story_steps import play

_MINUTES, _HOURS = 9 * 60.0, 2 * 3600.0
"""Nine minutes, because ten is a common time limit."""
_SIGN_SECONDS = 180.0
_DURATIONS = {
    "an instant": (0.0, False),
    "minutes with signs of life": (_MINUTES, True),
    "minutes of silence": (_MINUTES, False),
    "hours with signs of life": (_HOURS, True),
    "hours of silence": (_HOURS, False),
}
_REFERENCE = {"kind": "topic", "id": "topic-7"}
_REQUESTS: dict[str, dict[str, Any]] = {
    "the usual request": {},
    "no initiating run and no metadata": {"initiator_run_id": None, "metadata": {}},
    "one context reference": {"context_refs": [_REFERENCE]},
    "many references and a budget": {
        "context_refs": [_REFERENCE, {"kind": "url", "url": "https://files.example/brief.pdf"}, {}],
        "budget": {"max_tokens": 500_000, "note": None},
    },
}
_GIVE_UP_FAIRLY = "Give up on work only at the limit that `deadline_seconds` declares, and cancel it when you do."
_OPEN = ("working", "waiting", "asking")
_HOOK_OF = {"a cancel": "cancel", "two cancels": "cancel", "a follow-up": "follow_up"}


def _why_not(case: Case) -> str | None:
    state, lasts = case.get("state"), case.get("lasts", "")
    if state == "waiting" and case.get("run", "a clean run") != "a clean run":
        return "work that has not begun has got over nothing"
    if state in ("waiting", "asking") and "signs of life" in lasts:
        return "work that waits gives no signs of life"
    if case.get("then") == "a follow-up" and state not in (None, "delivered"):
        return "the contract lets an adapter decline a follow-up until the work is delivered"
    return None


LIFE = Table(
    {
        "state": (*_OPEN, "delivered", "failed", "cancelled"),
        "then": ("a second look", "a second dispatch", *_HOOK_OF, "an orderly stop", "a crash"),
        "lasts": tuple(_DURATIONS),
        "run": ("a clean run", "a failed tool", "a retry", "a warning", "a stray line"),
        "request": tuple(_REQUESTS),
    },
    _why_not,
)


def life_of(subject: Subject, *, virtual_time: bool = True) -> Table:
    """What this subject's backend and hooks can play."""
    declared = subject.declared(ExecutorDeclaration)
    kind = subject.backends[0]

    def why_not(case: Case) -> str | None:
        state, hook = case.get("state"), _HOOK_OF.get(case.get("then", ""))
        if (state == "asking" and not kind.question) or (state == "cancelled" and not kind.can_cancel):
            return "the backend has no such state"
        if case.get("run", "a clean run") not in ("a clean run", *kind.blemishes):
            return "the backend shows no such thing"
        if case.get("lasts", "an instant") != "an instant" and not (virtual_time and kind.works_for_long):
            return "it needs virtual time" if kind.works_for_long else "no healthy work lasts so long here"
        return f"it needs the `{hook}` hook" if hook and hook not in declared.hooks else None

    return LIFE.narrowed(why_not)


class Life(ExecutorStep):
    """Take an operation through one case of the work's life, and judge every answer. Without `case`, each gets a run.

    In the end, open work is delivered and an ending has stayed. Healthy work may be given up only after
    `deadline_seconds`, and must then be stopped if the subject can cancel.
    """

    step = "life"
    needs = (*ExecutorStep.needs, "contract")
    operation: Name = Field(default="a", description="It has not been dispatched.")
    case: dict[str, str] | None = Field(
        default=None, description="Values of `state`, `then`, `lasts`, `run` and `request`. Those left out are plain."
    )

    @field_validator("case")
    @classmethod
    def _is_in_the_table(cls, case: dict[str, str] | None) -> dict[str, str] | None:
        for axis, value in (case or {}).items():
            if value not in LIFE.axes.get(axis, ()):
                raise ValueError(f"`{axis}: {value}` is not one of: {', '.join(LIFE.axes.get(axis, LIFE.axes))}")
        return case

    def expansion(self, subject: Subject, options: Options) -> Expansion | None:
        if self.case is not None:
            return None
        table = life_of(subject, virtual_time=options.can.virtual_time)
        cases, left_out = table.cases(), table.left_out()
        if options.skips_long_waits:
            cases, left_out = cases[::4], [*left_out, "three in four cases (pass --slow)"]
        return Expansion({LIFE.name(case): self.model_copy(update={"case": dict(case)}) for case in cases}, left_out)

    def simpler(self) -> Iterator[Step]:
        for axis in self.case or ():
            yield self.model_copy(
                update={"case": {key: value for key, value in dict(self.case or {}).items() if key != axis}}
            )

    async def run(self, stage: Stage) -> None:
        operations, name = stage.part(Operations), self.operation
        case = {axis: values[0] for axis, values in LIFE.axes.items()} | (self.case or {})
        seconds, has_signs = _DURATIONS[case["lasts"]]
        why_not = life_of(stage.subject, virtual_time=stage.runtime.can.virtual_time).why_not(case)
        needs_handle = case["state"] in _OPEN and case["then"] != "a second look"
        if why := why_not or operations.style.why_not_wait(
            seconds, needs_handle=needs_handle or case["then"] in _HOOK_OF
        ):
            stage.left_out.append(f"{LIFE.name(case)} ({why})")
            raise StopAndPass
        operation = operations.declare(name)
        operation.request_fields = _REQUESTS[case["request"]]
        await Dispatch(operation=name).run(stage)
        operation.last_activity = operations.backend.activity(operations.item(name))
        if case["state"] != "waiting":
            await Progress(operation=name).run(stage)
        if blemish := operations.kind.blemishes.get(case["run"]):
            await play(operations, operation, blemish)
        if case["state"] == "asking" and operations.kind.question:
            await play(operations, operation, operations.kind.question)
        if seconds:
            await self._last(operations, operation, seconds, has_signs)
        if case["state"] == "delivered":
            await Finish(operation=name).run(stage)
            await Collect(operation=name, optional=True).run(stage)
        elif case["state"] not in _OPEN:
            await Fail(operation=name, how="failed" if case["state"] == "failed" else "cancelled").run(stage)
        await self._look(stage)
        await self._then(operations, operation, case["then"])
        if case["then"] != "a follow-up":
            await self._look(stage)
            await Converge(exact=case["state"] != "asking").run(stage)

    async def _look(self, stage: Stage, *, has_waited: bool = False) -> str | None:
        """Call status and collect, and return the error code of the collect."""
        for step in (Status, Collect):
            await step(operation=self.operation, outcome="any").run(stage)
        # Unless a plain run breaks that rule too, the cause lies in this case.
        if broken := {rule: stage.breaches.pop(rule) for rule in RULES if rule in stage.breaches}:
            rule, message = next(iter(broken.items()))
            raise Unmet(message, rule, kind=rule).advising(_GIVE_UP_FAIRLY if has_waited else None)
        return stage.calls[-1].reply.code if stage.calls else None

    async def _last(self, operations: Operations, operation: Operation, seconds: float, has_signs: bool) -> None:
        """Let the work last. After the first minutes the subject is paused, so that the hours cost no polls."""
        stage, began, limit = (
            operations.stage,
            operations.stage.trace.clock(),
            operations.stage.subject.deadline_seconds,
        )
        usual_code = await self._look(stage)
        for at in sorted({min(seconds, at) for at in (_MINUTES, limit * 0.9, _HOURS)}):
            while (left := began + at - stage.trace.clock()) > 0.01:
                if is_paused := stage.trace.clock() - began >= _MINUTES:
                    stage.pause(MAIN, left)
                await asyncio.sleep(left if is_paused else min(left, _SIGN_SECONDS))
                if has_signs and not _how_it_was_stopped(operations, operation):
                    await Progress(operation=operation.name).run(stage)
            operation.may_be_given_up = stage.trace.clock() - operation.windows[0].start_seconds >= limit
            await operations.settle()
            await asyncio.sleep(operations.style.lag_seconds * operation.may_be_given_up)
            code = await self._look(stage, has_waited=True)
            await _require_a_fair_ending(operations, operation, operation.may_be_given_up and code != usual_code)

    async def _then(self, operations: Operations, operation: Operation, event: str) -> None:
        stage, name = operations.stage, self.operation
        if event == "a second dispatch" and not operation.ended_badly:
            await Dispatch(operation=name).run(stage)
        elif event == "a second dispatch":
            await Dispatch(operation=name, outcome="any").run(stage)
            stage.truth_is_known &= operations.item(name).starts <= 1  # Failed work may be tried again.
        elif event == "a follow-up":
            stage.truth_is_known = False
            await FollowUp(operation=name).run(stage)
        elif event in _HOOK_OF:
            was_open = operation.is_open
            if was_open:
                await Cancel(operation=name).run(stage)
            # Work that has ended cannot be cancelled. The hook may say so, but must leave the ending as it is.
            for _ in range((event == "two cancels") + (not was_open)):
                await call_hook(operations, "cancel", name)
                await operations.settle()
        elif event != "a second look":
            await (Crash() if event == "a crash" else Restart()).run(stage)
            await operations.settle()


async def _require_a_fair_ending(operations: Operations, operation: Operation, is_given_up: bool) -> None:
    """Ends the run if the subject has given the work up, as it may."""
    stage, item = operations.stage, label_of(operations.item(operation.name))
    elapsed = stage.trace.clock() - operation.windows[0].start_seconds
    limit = f"`deadline_seconds` is {stage.subject.deadline_seconds:g}"
    stopped = partial(_how_it_was_stopped, operations, operation)
    if stopped() and not (operation.may_be_given_up or stage.paused_seconds):
        message = f"After {elapsed:.0f} s of healthy work on {item}, {stopped()}, although {limit}."
        raise Violation(message, kind="gives-up-on-healthy-work").advising(_GIVE_UP_FAIRLY)
    if is_given_up and "cancel" in operations.declaration.hooks and operation.truth.state != "needs-input":
        await operations.wait_until(stopped)
        if operation.last_activity and not stopped():
            message = f"After {elapsed:.0f} s the subject gave the work up, and {item} goes on."
            raise Violation(message, kind="abandons-running-work").advising(_GIVE_UP_FAIRLY)
    if is_given_up or stopped():
        stage.left_out.append(f"work that lasts for longer than its adapter allows ({limit})")
        raise StopAndPass


def _how_it_was_stopped(operations: Operations, operation: Operation) -> str | None:
    """How the subject has stopped the work since the scenario last changed it, if it has."""
    item = operations.item(operation.name)
    has_changed = operations.backend.activity(item) != operation.last_activity
    return operations.backend.how_it_died(item.id) or ("the subject stopped it" if has_changed else None)
