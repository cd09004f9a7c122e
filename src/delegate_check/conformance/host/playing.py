"""Plays one case from the table in cases.py. As in every scenario, the judge checks each record against the work."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from delegate_check.engine.common.backends import WorkKind
from delegate_check.engine.common.table import Case, Table
from delegate_check.scenarios.basics import Heal, InjectFault, Restart, require_time_for
from delegate_check.scenarios.stage import MAIN, Options, Stage
from delegate_check.scenarios.steps import Expansion
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import StopAndPass, Unmet, Violation

from . import cases
from .attribution import ending_by_executor
from .calls import AddIssue, Collect, Converge, Dispatch, Read, RepeatDispatch, StartWorker
from .declaration import HostDeclaration
from .disturbances import DENIALS, advising, lose_access, regain_access, stop_during
from .operation import ENDED, Operation, dispatch_state_of
from .operations import Operations
from .recovery import CrashAtRequest, Settle
from .service import EXECUTOR, PLAIN_ROUND, HostStep

_TRIES_IN_HOURS, _TRIES_IN_MINUTES = 11, 2
"""Enough tries to use up the number of attempts that hosts usually allow."""
_ADVICE = {
    "calls": "End a record only with what its executor's `collect` returned, whatever its age, attempts or status.",
    "stops": "A call that is cancelled says nothing about the work. Leave its record open, for the next start.",
    "outages": "Access can come back. After a 401, 403 or 404, store the error and leave the record open.",
}
_WHOLE_TASK = "Store the request whole, and hand the executor that, also on a retry. `metadata` goes no further."
SecondFault = Literal["reject", "lose-response", "crash", "database-error"]


def case_validator(table: Table) -> AfterValidator:
    """Validate a step's `case` argument. An axis that is left out gets its first, ordinary value."""

    def completed(given: Mapping[str, str]) -> dict[str, str]:
        for axis, value in given.items():
            if axis not in table.axes:
                raise ValueError(f"`{axis}` is not one of {', '.join(table.axes)}")
            if value not in table.axes[axis]:
                raise ValueError(f"`{axis}` is one of: {'; '.join(table.axes[axis])}")
        case = {axis: given.get(axis, values[0]) for axis, values in table.axes.items()}
        if why := table.why_not(case):
            raise ValueError(f"That case cannot be played, since {why}")
        return case

    return AfterValidator(completed)


@cache
def _cases_of(kinds: tuple[WorkKind, ...]) -> list[Case]:
    return cases.table_for(HostDeclaration(dict.fromkeys(kinds, ""), "sqlite")).cases()


class PlayCase(HostStep):
    """Work reaches a state, time passes, and something happens. Its record must end as the work did, and stay so.

    Without `case`, there is a run for each case of a `group`. Together they have every pair of values.
    """

    step = "host.play-case"
    group: Literal["calls", "stops", "outages"] = Field(default="calls", description="The kind of event.")
    case: Annotated[dict[str, str], case_validator(cases.TABLE)] | None = Field(
        default=None, description=f"Values for {', '.join(f'`{axis}`' for axis in cases.TABLE.axes)}."
    )
    second_fault: SecondFault | None = Field(default=None, description="It hits the recovery from the event.")
    second_fault_at: Annotated[int, Field(ge=1)] = Field(default=1, description="The place that it hits.")

    def expansion(self, subject: Subject, options: Options) -> Expansion | None:
        if self.case is not None:
            return None
        declared = subject.declared(HostDeclaration)
        events = cases.EVENTS[self.group]
        chosen = [case for case in _cases_of(tuple(declared.executors)) if case["event"] in events]
        left_out = []
        if options.skips_long_waits:
            chosen = list(
                {case["event"]: case for case in chosen if not cases.DURATION_SECONDS[case["lasts"]]}.values()
            )
            left_out.append("all cases but one for each event (pass --slow)")
        named = {_name(case): self.model_validate({"case": case}) for case in chosen or [{"event": events[0]}]}
        return Expansion(named, left_out)

    async def run(self, stage: Stage) -> None:
        assert self.case is not None, "The runner makes a run of each."
        operations = stage.part(Operations)
        await operations.service.require("dispatch")
        why = cases.table_for(operations.service.options).why_not(self.case)
        for hook in ("list", "collect", "converge"):
            why = why or (None if await operations.service.has(hook) else f"the port has no `{hook}`")
        if why:
            stage.left_out.append(f"a case of the table ({why})")
            raise StopAndPass
        await _CasePlayer(operations, self.case, self).run()


def _name(case: Case) -> str:
    return ", ".join(
        value for axis, value in case.items() if axis in ("event", "work") or value != cases.TABLE.axes[axis][0]
    )


class _CasePlayer:
    def __init__(self, operations: Operations, case: Case, step: PlayCase) -> None:
        self.operations, self.case, self.step = operations, case, step
        self.stage, self.service, self.event = operations.stage, operations.service, case["event"]
        self.seconds = cases.DURATION_SECONDS[case["lasts"]]
        self.first = self._declare("a")
        self.first_fields: list[str] = []
        """The optional fields of the first request that reached the executor."""

    async def run(self) -> None:
        require_time_for(self.stage, self.seconds)
        group = next(group for group, events in cases.EVENTS.items() if self.event in events)
        with advising(""):
            await self._begin()
        try:
            if self.event in DENIALS:
                with advising(_ADVICE["outages"]):
                    await self._outage()
            else:
                with advising(_ADVICE["calls"]):
                    await self._let_time_pass()
            with advising(None if self.event == "a crash in a collect" else _ADVICE[group]):
                await self._event()
                await self._second_fault()
                self.stage.gateway.heal()
                async with self._fields_handed_over("b") as on_retry:
                    await Settle(collect=True).run(self.stage)
        except Violation:
            await self._blame_executor_for_ending()
            raise
        for operation in self.operations.by_name.values():
            self._check_request(operation)
        if dropped := [name for fields in on_retry for name in self.first_fields if name not in fields]:
            message = f"A first dispatch hands the executor the request's {dropped[0]}, and a retry does not."
            raise Violation(message, kind="retry-drops-a-field").advising(_WHOLE_TASK)
        if self.event not in DENIALS:
            with advising(""):
                await self._after_the_end()

    def _declare(self, name: str) -> Operation:
        operation = self.operations.declare(name, self.case["executor"])
        operation.task += cases.TASK_ENDINGS.get(self.case["request"], "")
        operation.request_fields = cases.REQUEST_FIELDS.get(self.case["request"], {})
        return operation

    async def _begin(self) -> None:
        operations, first = self.operations, self.first
        await AddIssue().run(self.stage)
        async with self._fields_handed_over("a") as handed_over:
            await Dispatch(operation="a", outcome="any").run(self.stage)
        self.first_fields = handed_over[0] if handed_over else []
        if not (first.accepted or await operations.record(first) or operations.items(first)):
            if self.case["request"] == cases.TABLE.axes["request"][0]:
                raise Unmet(f"dispatch(a) {self.stage.calls[-1].reply}", PLAIN_ROUND)
            self.stage.left_out.append(f"a request with {self.case['request']} (the service refuses it)")
            raise StopAndPass
        await operations.require_started(first)
        self._check_request(first)
        for axis in ("run", "work"):
            for move in cases.moves_for(first.kind, self.case[axis]) or ():
                operations.play(first, move, operations.items(first))
        if not first.kind.immediate:
            await asyncio.sleep(1)

    @asynccontextmanager
    async def _fields_handed_over(self, name: str) -> AsyncIterator[list[list[str]]]:
        """Yield a list that, after the block, holds the optional fields of each request that the executor got."""
        operation, found = self.operations.by_name.get(name), list[list[str]]()
        if not (operation and "metadata" in operation.request_fields):
            yield found
            return
        await self._ask_guest("watch_executor", key=operation.executor_key)
        yield found
        for seen in (seen for seen in await self._ask_guest("requests_seen") or () if operation.tag in seen):
            found.append([name for name, values in cases.REQUEST_VALUES.items() if all(one in seen for one in values)])

    async def _ask_guest(self, method: str, **arguments: str) -> Any:
        await self.service.start(MAIN)
        return (
            await self.stage.workers[MAIN].call(method, arguments, within_seconds=self.stage.patience_seconds)
        ).value

    def _check_request(self, operation: Operation) -> None:
        with self.operations.relying_on("dispatch", operation):
            if problem := self.operations.mishandled_request(operation):
                message = f"The dispatch of operation {operation.name} {problem}."
                raise Violation(message, kind="request-mishandled").advising(_WHOLE_TASK)

    async def _let_time_pass(self) -> None:
        """Poll while the work is open, as a caller would. Work that has ended stays uncollected until the event."""
        is_open = self.case["work"] in ("waiting", "working") or self.event in DENIALS
        tries = (_TRIES_IN_HOURS if self.seconds > 3600 else _TRIES_IN_MINUTES) if is_open else 1
        for _ in range(tries if self.seconds else 0):
            self.stage.trace.add("note", f"{self.seconds / tries / 60:.0f} minutes pass")
            await asyncio.sleep(self.seconds / tries)
            if self.case["lasts"] == cases.LONG_ACTIVITY:
                self.operations.play(self.first, cases.START, self.operations.items(self.first))
            await Converge(outcome="any").run(self.stage)
            if is_open:
                await self._collect()
        await self.operations.records()

    async def _outage(self) -> None:
        lose_access(self.stage, self.event)
        await self._dispatch_another()
        # After hours of attempts a host may honestly report that the work never started.
        second = self.operations.named("b")
        second.obstructed = self.seconds > 3600
        await Read(operation="a", outcome="any", optional=True).run(self.stage)
        await Converge(outcome="any").run(self.stage)
        await self._collect()
        await self._let_time_pass()
        second.obstructed &= dispatch_state_of(await self.operations.record(second)) == "failed"
        regain_access(self.stage)

    async def _event(self) -> None:
        stage = self.stage
        match self.event:
            case "a restart":
                await Restart().run(stage)
            case "a stop in a dispatch":
                await stop_during(stage, self._dispatch_another(), when="create")
            case "a stop in a collect":
                await stop_during(stage, self._collect())
            case "a stop in a retry":
                await InjectFault(kind="refuse", times="always", optional=True).run(stage)
                await self._dispatch_another()
                await Heal().run(stage)
                await self.service.wait_out_lease()
                retry = StartWorker() if await self.service.has("start_worker") else Converge(outcome="any")
                await stop_during(stage, retry.run(stage), when="create")
            case "a crash in a collect":
                await CrashAtRequest(optional=True).run(stage)
                await self._collect()
            case _:
                await self._call()
                await self._call()

    async def _call(self) -> None:
        match self.event:
            case "two reads and passes of the worker":
                await Read(operation="a", outcome="any", optional=True).run(self.stage)
                await Converge(outcome="any").run(self.stage)
            case "two dispatches and collects":
                await RepeatDispatch(operation="a").run(self.stage)
                await self._collect()

    async def _second_fault(self) -> None:
        if self.step.second_fault:
            await self.stage.gateway.landed()
            await self.service.wait_out_lease()
            await InjectFault(kind=self.step.second_fault, at=self.step.second_fault_at, optional=True).run(self.stage)
            await Converge(outcome="any").run(self.stage)
            await self._collect()

    async def _after_the_end(self) -> None:
        if dispatch_state_of(await self.operations.record(self.first)) not in ENDED:
            return
        if self.event == cases.GOES_ON:
            self.operations.deliver(self.first)
        await asyncio.sleep(self.seconds)
        await self._call()
        await Converge(outcome="any").run(self.stage)
        if self.event == cases.GOES_ON:
            await Read(operation="a", outcome="any", optional=True).run(self.stage)
            await self._collect()
        await self.operations.existing_record(self.first)

    async def _collect(self) -> None:
        await Collect(operation="a", outcome="any").run(self.stage)

    async def _dispatch_another(self) -> None:
        self._declare("b")
        await Dispatch(operation="b", outcome="any").run(self.stage)

    async def _blame_executor_for_ending(self) -> None:
        """Blame the executor if it returned the error code, since a host is right to end a record on that."""
        if self.first.may_have_ended or not (code := await ending_by_executor(self.operations, self.first)):
            return
        self.operations.suspected_call = None
        self.stage.gateway.heal()
        if self.seconds and await ending_by_executor(self.operations, self.first) == code:
            self.stage.unjudged["work that its executor gave up after a long time, which `@executor` judges"] += 1
            raise StopAndPass
        flaw = f"its collect returns the error_code {code!r}, although the work has not failed"
        raise Violation(f"The flaw is in the executor `{self.first.executor_key}`: {flaw}.", claim=EXECUTOR)
