"""The one-call style. `dispatch` begins the call and waits for its work item, and `collect` judges how it ended."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from delegate_check.engine.common.ledger import label_of
from delegate_check.harness.workers import Reply
from delegate_check.scenarios.basics import MAX_SECONDS, require_time_for
from delegate_check.scenarios.stage import MAIN
from delegate_check.scenarios.verdicts import NotRun, StopAndPass, Unmet, Violation

from ..executor.calls import patiently
from ..executor.judge import MISSING, NOT_SUCCESS, SAID
from ..executor.operation import Operation
from ..executor.operations import CALLS_END, PLAIN_COLLECT, RECOVERY_SECONDS, Operations
from ..executor.styles import Style
from .attempt import Attempt, describe_answer, is_misshapen, with_result_fields
from .judge import judge_ending
from .starts import adopt_continued_item, check_starts

if TYPE_CHECKING:
    from ..executor.dispatching import Dispatch
    from ..executor.reading import Collect

STARTS_WORK = "one_call.starts-the-work"
NOTICES_THE_END = "one_call.notices-the-end"
LEAVES_NOTHING = "one_call.leaves-nothing-running"
NOTICE_SECONDS = 120.0
"""How long a call may take to notice that its work has ended, or that it was cancelled."""
_ALSO_EXPLAINED_BY = {MISSING: [NOT_SUCCESS], PLAIN_COLLECT: [f"{PLAIN_COLLECT}: plain, after a progress note"]}
"""Nearly every scenario has a progress note, so a subject that stumbles over one would fail them all."""
_START_SECONDS = 600.0
_TURN_SECONDS = 30.0
"""After this long without a work item, a call may be waiting for its turn behind another."""
_CLEAN_UP_SECONDS = 30.0
_MAX_POLLS = 4_000
"""A wait ends after so many requests, well before the gateway would call them an endless loop."""


def with_grace(deadline_seconds: float) -> float:
    """A call whose timer is its deadline still has to clean up."""
    return deadline_seconds + min(max(deadline_seconds / 10, 1.0), _CLEAN_UP_SECONDS)


class OneCall(Style):
    plain_round = STARTS_WORK

    def __init__(self, operations: Operations) -> None:
        super().__init__(operations)
        self.stage = operations.stage
        self.attempts: dict[Operation, Attempt] = {}
        self.never_started = ""
        """Why a plain call of this subject made no work. It may have reached something real, so it gets no other."""
        self.decision: bool | None = True
        """What the person answers to `approve`, in the calls that begin from now on."""
        self.conversations: dict[str, str] = {}
        """For an operation that continues another, the name of the first."""
        operations.backend.plays_to_nobody = True
        operations.backend.admits_anonymous = True  # Many clients have no way to send a token.

    async def dispatch(self, operation: Operation, step: "Dispatch") -> None:
        """A host has no id by which to repeat a call safely. So it is made again only if it made no work."""
        if self.never_started:
            raise Unmet(self.never_started, STARTS_WORK, kind="no-work-item")
        if step.within_deadline:
            require_time_for(self.stage, self.stage.subject.deadline_seconds)
        if (limit := self.operations.declaration.max_task_bytes) and len(operation.task.encode()) > limit:
            self.stage.left_out.append("a task that is too long for an argument (without {task}, it is on stdin)")
            raise StopAndPass

        async def begin() -> None:
            attempt = self.attempts.get(operation)
            if attempt and attempt.call:
                await self.stage.gateway.landed()
            if not attempt or (attempt.call and not attempt.answered and not self.operations.owned(operation)):
                attempt = await self._begin(operation, step.worker)
            elif attempt.call and not attempt.answered and step.outcome == "ok" and attempt.met_a_fault:
                raise StopAndPass
            if step.within_deadline:
                await self.require_ending_in_time(attempt, is_tested=True)
            elif not self.operations.items(operation) and step.outcome != "any":
                self._require_work(attempt, insists=step.outcome == "ok")

        await patiently(self.operations, begin)

    async def _begin(self, operation: Operation, worker: str) -> Attempt:
        operations, stage = self.operations, self.stage
        await stage.worker(worker)
        ended = [one.operation for one in self.attempts.values() if one.call]
        starts = {item.id: item.starts for other in ended for item in operations.items(other)}
        conversation = self.conversations.get(operation.name, operation.name)
        faults = stage.gateway.faults.losses
        attempt = Attempt(operation, worker, conversation, stage.trace.clock(), faults, self.decision)
        self.attempts[operation] = attempt
        operations.backend.expect_task(operation.task)
        attempt.task = operation.blocked_dispatch = asyncio.ensure_future(self._call(attempt))

        def has_begun() -> bool:
            adopt_continued_item(operations, attempt, starts)
            return bool(attempt.call or operations.items(operation))

        turn_seconds = 5.0 if stage.options.skips_long_waits else _TURN_SECONDS
        while ahead := [one for one in self.attempts.values() if one is not attempt and not one.call]:
            if await self.wait_until(has_begun, turn_seconds, attempt) or self.meets_a_fault(attempt):
                break
            at_work = [one.operation for one in ahead if one.operation.is_open and operations.items(one.operation)]
            if at_work:
                operations.finish_early(at_work[0], f"in case operation {operation.name} waits behind it")
            elif stage.trace.clock() - attempt.began_seconds > turn_seconds * 4:
                break
        await self.wait_until(
            lambda: has_begun() or self.meets_a_fault(attempt), self.patience(_START_SECONDS), attempt
        )
        if self.meets_a_fault(attempt):
            await self.require_ending_in_time(attempt, or_else=has_begun)
        return attempt

    async def _call(self, attempt: Attempt) -> None:
        operations, stage, operation = self.operations, self.stage, attempt.operation
        window = operations.begin_dispatch(operation, attempt.worker)
        arguments: dict[str, Any] = {"operation": operation.name, "task": operation.task}
        arguments |= {"conversation": attempt.conversation, "decision": attempt.decision}
        label = f"call({operation.name})"
        call = await stage.call(
            "call", arguments, label=label, worker=attempt.worker, within_seconds=MAX_SECONDS, describe=describe_answer
        )
        operations.end_dispatch(operation, window)
        operation.requests += [event for event in call.requests if event.label == "create"]
        attempt.met_a_fault = self.meets_a_fault(attempt) or call.reply.ending == "crashed"
        attempt.call = stage.calls[-1] = with_result_fields(call)
        attempt.truths = list(operation.truths)

    def meets_a_fault(self, attempt: Attempt) -> bool:
        if attempt.call:
            return attempt.met_a_fault
        return self.stage.gateway.faults.losses > attempt.faults_before or bool(self.stage.paused_seconds)

    def _require_work(self, attempt: Attempt, *, insists: bool) -> None:
        """The call has made no work item."""
        if not (attempt.answered or (insists and not self.meets_a_fault(attempt))):
            return
        waited = self.stage.trace.clock() - attempt.began_seconds
        did = attempt.outcome if attempt.call else f"call({attempt.operation.name}) has run for {waited:.0f} s"
        message, advice = f"{did.removesuffix('.')}, and no work was started.", None if attempt.answered else ""
        if why := self.operations.backend.why_no_work():
            message, advice = f"{message} {why[0]}", why[1]
        elif not self.stage.trace.requests:
            message, advice = f"{message} It reached no fake.", None
        raise Unmet(message, STARTS_WORK, kind="no-work-item").advising(advice)

    def excuse_missing_work(self, operation: Operation) -> None:
        if (attempt := self.attempts.get(operation)) and self.meets_a_fault(attempt) and not attempt.answered:
            raise StopAndPass

    async def can_read(self, operation: Operation | None, *, insists: bool) -> bool:
        return False

    async def judge_ending(self, step: "Collect") -> None:
        operation = self.operations.by_name.get(step.operation)
        if operation is None or (attempt := self.attempts.get(operation)) is None:
            if step.outcome != "sound":
                self.operations.named(step.operation)
            return
        has_died = self._child_has_died(attempt)
        if step.within_deadline:
            require_time_for(self.stage, self.stage.subject.deadline_seconds)
            await self.require_ending_in_time(attempt, is_tested=True)
        elif (step.outcome != "any" or step.is_last) and (has_died or operation.deleted or not operation.is_open):
            await self._await_ending(attempt, has_died=has_died)
        if attempt.call is None:
            return
        if attempt.call.reply.returned and is_misshapen(attempt.call.reply.value):
            message = f"{attempt.outcome}, which is neither text nor shaped like a DelegationResult."
            raise Unmet(message, PLAIN_COLLECT, kind=PLAIN_COLLECT).advising("Return the answer's text, or raise.")
        breach = judge_ending(self.operations, attempt)
        await self.check_nothing_is_left(attempt)
        if breach and step.outcome == "any":
            self.stage.breach(*breach)
        elif breach:
            causes = [breach[0], *_ALSO_EXPLAINED_BY.get(breach[0], ())]
            raise Unmet(breach[1], *causes, kind=breach[0]).advising(self._advice_on(attempt))
        elif attempt.answered:
            operation.collected.append(attempt.call.reply.value)
        elif step.outcome in ("delivered", "ok"):
            self.stage.unjudged["it gave no answer, as it may after a fault or where two readings are sound"] += 1
            raise StopAndPass

    def _advice_on(self, attempt: Attempt) -> str | None:
        failure = attempt.call and attempt.call.reply.failure
        if failure and "timeout" in f"{failure.type} {failure.message}".lower().replace(" ", ""):
            return "If this is the call's time limit, raise it, or declare it as `deadline_seconds`."
        return None

    def _child_has_died(self, attempt: Attempt) -> bool:
        """So that its parent can tell. A pipe that is held open, or stalled, hides the death."""
        operations, fired = self.operations, self.stage.gateway.faults.fired
        is_visible = not (operations.kind.has_server or fired["held-pipe"] or fired["stall"])
        return is_visible and any(operations.backend.how_it_died(one.id) for one in operations.items(attempt.operation))

    async def _await_ending(self, attempt: Attempt, *, has_died: bool) -> None:
        stage, operation = self.stage, attempt.operation
        if self.meets_a_fault(attempt) and not has_died:
            return await self.require_ending_in_time(attempt)
        truth, began = operation.truth, stage.trace.clock()
        readings = (truth, *truth.alternatives)
        is_owed = not has_died and all(one.state == "delivered" and not one.may_refuse for one in readings)
        is_visible = has_died or not any(one.unsettled or one.state in ("working", "needs-input") for one in readings)
        # Where time is real, a caller that polls is not waited for as long as a fair verdict would need.
        is_judged = is_visible and not (stage.options.skips_long_waits and self.operations.kind.has_server)
        seconds = self.patience(RECOVERY_SECONDS if is_owed else NOTICE_SECONDS)
        if await self.wait_until(lambda: attempt.call, seconds if is_judged or is_owed else seconds / 8, attempt):
            return None
        if self.meets_a_fault(attempt) and not self._child_has_died(
            attempt
        ):  # A fault has hidden the ending meanwhile.
            return await self.require_ending_in_time(attempt)
        ended = "its agent had died" if has_died else f"the work {SAID[truth.state]}"
        message = f"call({operation.name}) was still waiting {stage.trace.clock() - began:.0f} s after {ended}."
        if is_owed and not truth.unsettled:
            unmet = Unmet(message, truth.rule or PLAIN_COLLECT)
            unmet.claim = truth.rule
            raise unmet.advising(
                "Return once the work has ended, also if its last text and its ending come in one read, as on a busy "
                "host. Read a child's standard error too, or it sticks on a full pipe."
            )
        if is_judged:
            stage.breach(truth.rule or NOTICES_THE_END, message)
        else:
            stage.unjudged["it was still waiting for work whose end it may not have seen yet"] += 1
        raise StopAndPass

    async def require_ending_in_time(
        self, attempt: Attempt, *, or_else: Callable[[], object] = bool, is_tested: bool = False
    ) -> None:
        """The deadline counts from now, since a caller may begin its limit anew at each sign of life."""
        stage, deadline = self.stage, self.stage.subject.deadline_seconds
        began = stage.trace.clock()
        if await self.wait_until(lambda: attempt.call or or_else(), self.patience(with_grace(deadline)), attempt):
            return
        message = f"After {stage.trace.clock() - began:.0f} s, call({attempt.operation.name}) had not ended."
        if stage.trace.clock() - began < deadline:
            raise NotRun("not_exercised", f"{message} It may be retrying, and was not followed up to its deadline.")
        raise Violation(message) if is_tested else Unmet(message, CALLS_END, kind=CALLS_END)

    async def check_nothing_is_left(self, attempt: Attempt, *, has_given_up: bool = False) -> None:
        """A child must stop with its call. Remote work need stop only if the call gave up on it, and could say so."""
        operations, operation = self.operations, attempt.operation
        if attempt.call is None or attempt.call.reply.ending == "crashed":
            return
        is_anothers_failure = attempt.was_cancelled or (attempt.answered and operation.is_open)
        if is_anothers_failure or attempt.child_was_checked or (operations.kind.has_server and not has_given_up):
            return
        attempt.child_was_checked = True
        for item in operations.items(operation):
            if not await self.stops(operation):
                self.stage.breach(LEAVES_NOTHING, f"{attempt.outcome}, and the work on {label_of(item)} goes on.")

    async def stops(self, operation: Operation) -> bool:
        """Whether its work is over within a short time."""
        operations, backend = self.operations, self.operations.backend

        if any(backend.is_at_work(item) is None for item in operations.items(operation)):
            raise NotRun("not_applicable", "The backend does not show whether its work has stopped.")

        def is_over() -> bool:
            return not any(backend.is_at_work(item) for item in operations.items(operation))

        return await self.wait_until(is_over, _CLEAN_UP_SECONDS / (3 if self.stage.options.skips_long_waits else 1))

    async def settle(self) -> None:
        """Give the call time to see what has just changed."""
        virtual = self.stage.runtime.can.virtual_time
        await asyncio.sleep(min(5.0, self.stage.subject.deadline_seconds / 30) if virtual else 0.05)
        self.check_starts()
        for attempt in list(self.attempts.values()):
            await self.check_nothing_is_left(attempt)

    def check_starts(self) -> None:
        for attempt in list(self.attempts.values()):
            if attempt.task.done() and not attempt.task.cancelled():
                attempt.task.result()  # Our own error must not be lost in the background.
            check_starts(self.operations, attempt)

    async def wait_until(self, condition: Callable[[], object], seconds: float, attempt: Attempt | None = None) -> bool:
        """It looks ever more rarely, and at once when that call ends."""
        stage = self.stage
        ends_at, first_request, pause = stage.trace.clock() + seconds, len(stage.trace.requests), 0.01
        while not condition():
            left = ends_at - stage.trace.clock()
            if left <= 0 or len(stage.trace.requests) - first_request > _MAX_POLLS:
                return False
            pause = pause * 2 if stage.runtime.can.virtual_time else min(pause * 1.5, 0.05)
            timeout = min(pause, left + 0.001)
            if attempt and not attempt.task.done():
                await asyncio.wait([attempt.task], timeout=timeout)
            else:
                await asyncio.sleep(timeout)
            if not condition():
                self.check_starts()
        self.check_starts()
        return True

    def patience(self, seconds: float) -> float:
        """Where time is real, no wait is longer than a call may take."""
        return min(seconds, self.stage.runtime.patience_seconds) if self.stage.options.skips_long_waits else seconds

    def attempt_of(self, name: str) -> Attempt:
        operation = self.operations.named(name)
        if operation not in self.attempts:
            raise NotRun("not_exercised", f"The scenario uses operation {name} before it dispatches it.")
        return self.attempts[operation]

    async def ask_guest(self, method: str, **arguments: Any) -> Reply:
        """A call of ours, which the timeline does not show."""
        worker = await self.stage.worker(MAIN)
        return await worker.call(method, arguments, within_seconds=self.patience(NOTICE_SECONDS) / 4)
