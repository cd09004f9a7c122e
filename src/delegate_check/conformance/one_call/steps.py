"""The steps that only a one-call subject has."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from delegate_check.engine.common.ledger import label_of
from delegate_check.scenarios.backend import Truth, WorkItem
from delegate_check.scenarios.basics import require_time_for
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import Options, Stage
from delegate_check.scenarios.steps import Expansion, KnownStep
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import NotRun, StopAndPass, Unmet, Violation

from ..executor.dispatching import Dispatch
from ..executor.judge import NOT_SUCCESS
from ..executor.operation import Operation
from ..executor.operations import PLAIN_COLLECT, Operations
from ..executor.reading import Collect
from ..executor.remote import Progress
from ..executor.story_steps import play
from .abilities import require, style_of
from .judge import FAIR_SHARE
from .style import NOTICE_SECONDS, OneCall, with_grace

_LONGEST_WORK_SECONDS = 4 * 3600.0
_SIGN_SECONDS = 35.0
_AGENT_SIGN_SECONDS = 65.0
"""A coding agent prints nothing while one command runs, and a test suite often takes over a minute."""
_MAX_REQUESTS = 8_000
_SHORTEST_SILENCE_SECONDS = 45.0
"""An agent may well think for this long, so a limit on silence must be longer unless it is declared."""


class OneCallStep(KnownStep):
    needs: ClassVar[tuple[str, ...]] = ("one_call",)
    operation: Name = Field(description="The operation's name in this scenario.")


class Require(KnownStep):
    """The scenario is not run unless the subject takes a parameter, or can be cancelled."""

    step = "one_call.require"
    needs: ClassVar[tuple[str, ...]] = ("one_call",)
    ability: Literal["session", "approve", "cancel"] = Field(description="What it must have.")

    async def run(self, stage: Stage) -> None:
        await require(stage, self.ability)


class Cancel(OneCallStep):
    """Cancel the call. It must end without an answer, and its work must stop, and no other."""

    step = "one_call.cancel"

    async def run(self, stage: Stage) -> None:
        await require(stage, "cancel")
        style = style_of(stage)
        operations, attempt = style.operations, style.attempt_of(self.operation)
        operation, backend = attempt.operation, operations.backend
        if attempt.call or not operation.is_open:
            raise NotRun("not_exercised", f"The work of call({self.operation}) had ended before the cancel.")
        item = operations.item(self.operation)
        others = [one.id for one in backend.work_items() if one.id != item.id and backend.is_at_work(one)]
        attempt.was_cancelled = True
        stage.trace.add("process", f"call({self.operation}) is cancelled", attempt.worker)
        if (await style.ask_guest("cancel", operation=self.operation)).ending == "hung":
            advice = "Await the child or the request. A blocking call in a coroutine holds up every other task too."
            raise Violation(f"call({self.operation}) blocks its event loop, so no cancel reaches it.").advising(advice)
        if not await style.wait_until(lambda: attempt.call, style.patience(NOTICE_SECONDS), attempt):
            raise Violation(f"call({self.operation}) was cancelled, and does not end.")
        if attempt.answered:
            raise Unmet(f"{attempt.outcome} after it was cancelled, as if that were the answer.", NOT_SUCCESS)
        if not await style.stops(operation):
            raise Violation(f"call({self.operation}) was cancelled, and the work on {label_of(item)} goes on.")
        if stopped := [one for one in backend.work_items() if one.id in others and not backend.is_at_work(one)]:
            raise Violation(f"Cancelling call({self.operation}) also stopped {label_of(stopped[0])}, another's work.")
        operations.record_state_change(operation, Truth("cancelled"), f"work on {label_of(item)} has stopped")


class Last(OneCallStep):
    """The work goes on for long.

    `slow`: with signs of life, for nearly half of the deadline, and the call must wait. `silent`: for the whole
    deadline, and the call may give up. `endless`: with signs of life, past the deadline, and the call must give up.
    """

    step = "one_call.last"
    how: Literal["slow", "silent", "endless"] = Field(description="How it goes on.")

    async def run(self, stage: Stage) -> None:
        style, deadline = style_of(stage), stage.subject.deadline_seconds
        attempt, operations = style.attempt_of(self.operation), style.operations
        if self.how != "silent" and not operations.kind.works_for_long:
            raise NotRun("not_applicable", "Work on this backend gives no signs of life.")
        seconds = (
            min(deadline * FAIR_SHARE * 0.95, _LONGEST_WORK_SECONDS) if self.how == "slow" else with_grace(deadline)
        )
        require_time_for(stage, seconds)
        has_lasted = await self._let_it_last(style, seconds)
        if not attempt.call:
            if self.how == "endless" and has_lasted:
                raise Violation(
                    f"After {seconds:.0f} s, call({self.operation}) had not ended. Its deadline is {deadline:g} s."
                )
            if self.how == "endless":
                raise NotRun("not_applicable", "Its deadline is too far off to be played.")
            return
        await Collect(operation=self.operation, outcome="sound").run(stage)
        lasted, item = attempt.call.ending.seconds - attempt.began_seconds, operations.item(self.operation)
        was_given_up = (
            operations.kind.has_server or operations.backend.is_at_work(item) or operations.backend.how_it_died(item.id)
        )
        shortest = {"slow": seconds, "silent": min(_SHORTEST_SILENCE_SECONDS, deadline * FAIR_SHARE), "endless": 0}
        if self.how == "slow" and not was_given_up:
            stage.left_out.append(f"work that lasts for over {lasted:.0f} s (the agent was given a limit on its steps)")
        elif lasted < shortest[self.how]:
            message = f"After {lasted:.0f} s of healthy work, {attempt.outcome}. Its deadline is {deadline:g} s."
            raise Unmet(message, PLAIN_COLLECT, kind="gives-up-on-healthy-work")
        await style.check_nothing_is_left(attempt, has_given_up=self.how == "silent")
        raise StopAndPass

    async def _let_it_last(self, style: OneCall, seconds: float) -> bool:
        """Until the call ends or that time is over. False if playing so long would cost too much."""
        stage, attempt = style.stage, style.attempt_of(self.operation)
        between_signs = _SIGN_SECONDS if style.operations.kind.has_server else _AGENT_SIGN_SECONDS
        gap = seconds if self.how == "silent" else min(between_signs, stage.subject.deadline_seconds / 5)
        while (left := attempt.began_seconds + seconds - stage.trace.clock()) > 0 and not attempt.call:
            if len(stage.trace.requests) > _MAX_REQUESTS or seconds - left > _LONGEST_WORK_SECONDS:
                stage.left_out.append(f"work that lasts for over {seconds - left:.0f} s")
                return False
            await style.wait_until(lambda: attempt.call, min(left, gap), attempt)
            if not attempt.call and left > gap:
                await Progress(operation=self.operation).run(stage)
        return True


class Blemish(OneCallStep):
    """Something happens that a good run gets over, such as a failed tool, a retry, a warning or a stray line."""

    step = "one_call.blemish"
    name: str | None = Field(default=None, description="Which. Without it, each that the backend has gets a run.")

    def expansion(self, subject: Subject, options: Options) -> Expansion | None:
        names = list(subject.backends[0].blemishes) if self.name is None else []
        return Expansion({name: self.model_copy(update={"name": name}) for name in names}) if names else None

    async def run(self, stage: Stage) -> None:
        operations = style_of(stage).operations
        if (move := operations.kind.blemishes.get(self.name or "")) is None:
            raise NotRun(
                "not_applicable", f"The backend cannot play {self.name or 'a failed tool, a retry or the like'}."
            )
        if operations.has_one_work_item(self.operation) and operations.named(self.operation).is_open:
            await play(operations, operations.named(self.operation), move)


class FollowUp(OneCallStep):
    """Call again with the `session` of `of`. The new turn must reach the same conversation, or be told of it."""

    step = "one_call.follow-up"
    of: Name = Field(description="The operation to continue. Its call has ended.")
    task: Annotated[str, Field(min_length=1)] | None = Field(default=None, description="If not one of ours.")
    may_fail: bool = Field(default=False, description="The call may end without an answer, and so does the scenario.")

    async def run(self, stage: Stage) -> None:
        await require(stage, "session")
        style = style_of(stage)
        operations, earlier = style.operations, style.attempt_of(self.of)
        if not operations.kind.keeps_conversations:
            raise NotRun("not_applicable", "This backend does not show which conversation a turn belongs to.")
        first = operations.item(self.of)
        style.conversations[self.operation] = earlier.conversation
        task = self.task or f"Now list the open risks, as {self.operation.upper()}."
        await Dispatch(operation=self.operation, task=task, outcome="sound" if self.may_fail else "ok").run(stage)
        if self.may_fail and not operations.items((attempt := style.attempt_of(self.operation)).operation):
            await style.require_ending_in_time(attempt)
            raise StopAndPass
        if not _knows_of(operations, operations.item(self.operation), earlier.operation, first):
            raise Violation(f"call({self.operation}) began a new conversation, which knows nothing of call({self.of}).")


class ExpectApart(OneCallStep):
    """The operation's work is in another conversation than that of `other`."""

    step = "one_call.expect-apart"
    other: Name = Field(description="An operation with another `session`.")

    async def run(self, stage: Stage) -> None:
        operations = style_of(stage).operations
        item, other = operations.item(self.operation), operations.named(self.other)
        if not (others := operations.items(other)) or _knows_of(operations, item, other, others[0]):
            raise Violation(f"call({self.operation}) has a `session` of its own, and went on in that of {self.other}.")


def _knows_of(operations: Operations, item: WorkItem, earlier: Operation, earlier_item: WorkItem) -> bool:
    """The backend may keep the conversation, or the caller may keep it and send it along with each task."""
    is_retold = any(text and text in item.text for text in (earlier.task, earlier.result))
    return is_retold or operations.backend.continues(earlier_item.id, item.id)
