"""What the steps that call the executor have in common: deadlines, patience and structured failures."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import Annotated, Any, ClassVar

from pydantic import Field

from delegate_check.scenarios.basics import require_time_for
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import MAIN, Call, Stage
from delegate_check.scenarios.steps import KnownStep
from delegate_check.scenarios.verdicts import NotRun, Unmet, Violation

from .operations import (
    CALLS_END,
    Operations,
)

_NEEDS_CODE = "A structured failure is an exception with a non-empty `error_code`."
Padding = Annotated[int, Field(ge=0, le=2_000_000, description="Add numbered lines, up to this many characters.")]


def padded(text: str, characters: int) -> str:
    return text + _filler_rows((characters - len(text)) // 40 + 1)


@lru_cache(16)
def _filler_rows(count: int) -> str:
    return "".join(f"\nRow {row:06} must be checked separately." for row in range(1, count + 1))


class ExecutorStep(KnownStep):
    needs: ClassVar[tuple[str, ...]] = ("executor", "backend")


class CallStep(ExecutorStep):
    operation: Name = Field(description="The operation's name in this scenario.")
    worker: Name = Field(default=MAIN, description="The process that does it.")
    repeat: Annotated[int, Field(ge=1, le=100)] = Field(default=1, description="How many times to call.")
    within_deadline: bool = Field(default=False, description="It must end within the subject's declared deadline.")
    blame: Name | None = Field(default=None, description="If this step and that claim both fail, this is blocked.")

    async def run(self, stage: Stage) -> None:
        try:
            for _ in range(self.repeat):
                await self._once(stage, stage.part(Operations))
        except Violation as violation:
            violation.causes += (self.blame,) if self.blame else ()
            raise

    async def _once(self, stage: Stage, operations: Operations) -> None:
        raise NotImplementedError

    async def _call(
        self, stage: Stage, arguments: dict[str, Any], describe: Callable[[Any], str], *suspects: str
    ) -> Call:
        deadline = stage.subject.deadline_seconds
        if self.within_deadline:
            require_time_for(stage, deadline)
        await stage.part(Operations).style.await_turn()
        call = await stage.call(
            self.step,
            arguments,
            label=f"{self.step}({self.operation})",
            worker=self.worker,
            within_seconds=deadline + 1 if self.within_deadline else None,
            describe=describe,
        )
        if call.reply.ending != "hung":
            return call
        call.ending.mark = "still waiting"
        limit = deadline if self.within_deadline else stage.patience_seconds
        message = f"After {limit:g} s, {call.label} {call.reply}."
        if self.within_deadline:
            raise Violation(message)
        if limit < deadline and stage.gateway.faults.fired:
            raise NotRun("not_exercised", f"{message} It may be retrying. Pass --slow to wait for its deadline.")
        if not any(request.status is None for request in call.requests):
            message += " No request of its was unanswered, so it is in a deadlock or an endless loop."
        raise Unmet(
            message, *((CALLS_END,) if stage.gateway.faults.fired else ()), *suspects, kind=f"{self.step}-hangs"
        ).advising("")


async def patiently(operations: Operations, attempt: Callable[[], Awaitable[None]]) -> None:
    """Try again for as long as a queue or a recent fault excuses the failure. A hang is never tried again."""
    pauses, waited_seconds = operations.pauses_after_failures(), 0.0
    while True:
        try:
            return await attempt()
        except Unmet as unmet:
            if operations.stage.calls and operations.stage.calls[-1].reply.ending == "hung":
                raise
            if (pause := next(pauses, None)) is None:
                if waited_seconds and operations.stage.options.skips_long_waits and operations.disturbed:
                    hint = f"It had {waited_seconds:.0f} s to recover; --slow gives it 15 minutes."
                    raise Unmet(f"{unmet} {hint}", *unmet.causes, kind=unmet.kind).advising(unmet.advice) from None
                raise
        waited_seconds += pause
        await asyncio.sleep(pause)


def require_structure(call: Call) -> None:
    if call.reply.ending == "raised" and not call.reply.error_code:
        call.ending.mark = "no error_code"
        raise Violation(f"{call.label} {call.reply}. {_NEEDS_CODE}", kind=f"{call.method}-fails-without-a-code")


def require_structured_rejection(call: Call) -> None:
    """Transport errors need only be structured as a `should`, so `sound` lets those pass."""
    if call.alone and call.requests and call.requests[-1].rejected:
        require_structure(call)


def unexpected_failure(call: Call, *suspects: str) -> Unmet:
    """For a call that should have worked. An exception without a code is a bug that the usual advice does not fit."""
    message = f"{call.label} {call.reply}, where it should have worked."
    is_its_own = call.reply.failure and not call.reply.error_code and not any(one.fault for one in call.requests)
    return Unmet(message, *suspects, kind=f"{call.method}-keeps-failing").advising("" if is_its_own else None)


def quoted(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 120 else f"{text[:120]}... ({len(str(value)):,} characters)"
