"""The steps that read an operation back. Each says what kind of answer it needs, and the judge whether that is true."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

from pydantic import Field

from delegate_check.engine.common.ledger import label_of
from delegate_check.scenarios.stage import Call, Stage
from delegate_check.scenarios.verdicts import Unmet, Violation

from .calls import CallStep, patiently, quoted, require_structure, require_structured_rejection, unexpected_failure
from .judge import (
    DISTINGUISHABLE,
    NOT_SUCCESS,
    RULES,
    SAID,
    UNFINISHED,
    Breach,
    describe_result,
    is_current,
    judge_answer,
    said_of,
)
from .operation import ENDED_BADLY, Operation
from .operations import PLAIN_COLLECT, PLAIN_DISPATCH, PLAIN_STATUS, Operations


class _Read(CallStep):
    optional: bool = Field(default=False, description="Skip it for an adapter that only dispatches.")

    async def _can_ask(self, operations: Operations, *, insists: bool) -> bool:
        operation = operations.by_name.get(self.operation)
        return await operations.style.can_read(operation, insists=insists and not self.optional)

    async def _ask(
        self,
        operations: Operations,
        describe: Callable[[Any], str],
        suspects: Sequence[str],
        *,
        waits: bool,
        is_expected: bool,
    ) -> None:
        """Call and judge. An untrue answer that does not fail this step is charged to the claim that it breaks."""
        stage, operation = operations.stage, operations.named(self.operation)
        breaches: list[Breach | None] = []

        async def attempt() -> None:
            began_seconds = stage.trace.clock()
            call = await self._call(stage, {"handle": operation.required_handle(PLAIN_DISPATCH)}, describe, *suspects)
            breaches.append(judge_answer(operations, operation, call, began_seconds, is_expected=is_expected))
            self._expect(call, operations, operation, breaches[-1])

        await (patiently(operations, attempt) if waits else attempt())
        for rule, message in filter(None, breaches):
            stage.breach(rule, message)
            if len(stage.breaches.keys() & RULES) > 1:  # One wrong belief shows in both calls, and worse in collect.
                stage.breaches.pop(PLAIN_STATUS, None)

    def _expect(self, call: Call, operations: Operations, operation: Operation, breach: Breach | None) -> None:
        raise NotImplementedError


class Status(_Read):
    """Read an operation's status.

    `ok`: a word. `current`: a true word for the work as it is now. `absent`: None, a structured failure, or a
    word that it gives for no existing work.
    `structured`: a word or a structured failure. `any`: it ends. `sound`: it may fail, but an undisturbed answer is
    true; skipped if there is no handle.
    """

    step = "status"
    outcome: Literal["ok", "current", "absent", "structured", "sound", "any"] = Field(
        default="ok", description="What the call must give."
    )
    changed: bool = Field(default=False, description="It differs from the first status that was read.")

    async def _once(self, stage: Stage, operations: Operations) -> None:
        if self.outcome == "sound" and not operations.has_one_work_item(self.operation):
            return
        insists = self.outcome in ("ok", "current", "absent")
        if await self._can_ask(operations, insists=insists):
            await self._ask(operations, quoted, [PLAIN_STATUS], waits=insists, is_expected=False)

    def _expect(self, call: Call, operations: Operations, operation: Operation, breach: Breach | None) -> None:
        word, was_hit = call.reply.value, any(request.fault for request in call.requests)
        if self.outcome == "sound":
            require_structured_rejection(call)
        if self.outcome in ("absent", "structured"):
            require_structure(call)
        for_existing_work = {one.status for one in operations.habits.of("waiting", "working", "delivered")}
        if self.outcome == "absent" and word is not None and (word in for_existing_work or not for_existing_work):
            raise _untrue(f"{call.label} returned {quoted(word)} for a work item that no longer exists.", ())
        needs_word = {
            "ok": True,
            "current": True,
            "structured": call.reply.returned and not any(request.status == 404 for request in call.requests),
            "sound": call.reply.returned
            and not (was_hit or operations.style.lag_seconds or operation.moves is not None),
        }.get(self.outcome)
        if needs_word and call.reply.ending != "crashed":
            self._require_word(call, operations, operation, breach)
        if call.reply.returned:
            operation.statuses.append(word)

    def _require_word(self, call: Call, operations: Operations, operation: Operation, breach: Breach | None) -> None:
        word = call.reply.value
        if not call.reply.returned:
            raise unexpected_failure(call, PLAIN_STATUS)
        if not isinstance(word, str) or not word:
            raise _untrue(f"{call.label} returned {quoted(word)} for a work item that exists.")
        if self.outcome == "current" and breach:
            raise _untrue(breach[1], (PLAIN_STATUS, NOT_SUCCESS) if operation.ended_badly else (PLAIN_STATUS,))
        if self.outcome == "current" and not is_current(operations, operation, word):
            item = operations.item(operation.name)
            truth = (
                f"is {' or '.join(map(repr, sorted(item.statuses)))}" if item.statuses else SAID[operation.truth.state]
            )
            raise _untrue(f"{call.label} returned {quoted(word)}, but {label_of(item)} {truth}.")
        if self.changed and operation.statuses and word == operation.statuses[0]:
            raise _untrue(f"{call.label} still returned {quoted(word)} after the work had changed.")


def _untrue(message: str, causes: Sequence[str] = (PLAIN_STATUS,)) -> Unmet:
    return Unmet(message, *causes, kind="untrue-status")


class Collect(_Read):
    """Collect an operation's result.

    `delivered`: it holds what the worker delivered. `ok`: any success. `refused`: a structured failure.
    `failed`: no success. `structured`: delivered, or a structured failure. `safe`: the same, but a success is
    judged only if a fault hit the call. `any`: it ends. `sound`: it may fail, but any success is true; skipped if
    there is no handle.
    """

    step = "collect"
    outcome: Literal["delivered", "ok", "refused", "failed", "structured", "safe", "sound", "any"] = Field(
        default="delivered", description="What the call must give."
    )
    without: list[str] = Field(default=[], description="Texts that must not be in the result.")
    same: bool = Field(default=False, description="The result equals the first one that was collected.")
    new_code: bool = Field(default=False, description="The error_code differs from that of the first refusal.")
    is_last: ClassVar[bool] = False
    """The work will change no more."""

    async def _once(self, stage: Stage, operations: Operations) -> None:
        await operations.style.judge_ending(self)
        if self.outcome == "sound" and not operations.has_one_work_item(self.operation, or_queued=True):
            return
        if await self._can_ask(operations, insists=self.outcome in ("delivered", "ok", "refused", "failed")):
            has_result = operations.named(self.operation).result is not None
            suspects = [PLAIN_COLLECT] if has_result else [PLAIN_COLLECT, UNFINISHED]
            waits = self.outcome in ("delivered", "ok") or self.new_code
            await self._ask(
                operations, describe_result, suspects, waits=waits, is_expected=self.outcome not in ("any", "ok")
            )

    def _expect(self, call: Call, operations: Operations, operation: Operation, breach: Breach | None) -> None:
        code = call.reply.code
        if self.outcome == "any" or (call.reply.ending == "crashed" and self.outcome not in ("delivered", "ok")):
            return None
        if call.reply.returned and not code:
            if self.outcome == "safe" and not any(request.fault for request in call.requests):
                return None
            return self._expect_of_success(call, operations, operation, breach)
        if self.outcome in ("delivered", "ok"):
            if self.same and operation.collected and code:
                raise Violation(f"{call.label} gave the error_code {code!r} the second time.", kind="result-changes")
            if call.reply.returned:
                raise Unmet(
                    f"{call.label} returned error_code {code!r} for finished work.",
                    PLAIN_COLLECT,
                    kind="collect-keeps-failing",
                )
            raise unexpected_failure(call, PLAIN_COLLECT)
        if self.outcome == "sound":
            return require_structured_rejection(call)
        if self.outcome != "failed" or self.new_code:
            require_structure(call)
        if self.new_code and operation.refusal_codes[:1] == [code]:
            raise Unmet(f"{call.label} gave {code!r} both while the work was unfinished and after it had failed.")
        return operation.refusal_codes.append(code)

    def _expect_of_success(
        self, call: Call, operations: Operations, operation: Operation, breach: Breach | None
    ) -> None:
        result = call.reply.value
        gave = f"{call.label} returned {describe_result(result)}"
        if breach and breach[0] != PLAIN_COLLECT:
            raise Violation(breach[1], kind=breach[0])
        if self.outcome in ("refused", "failed"):
            call.ending.mark, state = "a success", operation.truth.state
            said = "had no result yet" if state == "delivered" else said_of(operations, operation, state)
            raise Violation(f"{gave} and no error_code, although the work {said}.", kind=UNFINISHED)
        if (breach and self.outcome != "ok") or not isinstance(result, dict):
            raise Unmet(breach[1] if breach else f"{gave}.", PLAIN_COLLECT, kind=PLAIN_COLLECT)
        content = {key: result.get(key) for key in ("summary", "text", "artifacts")}
        if unwanted := next(
            (remark for remark in self.without if remark in f"{content['summary']} {content['text']}"), None
        ):
            call.ending.mark = "not the result"
            raise Violation(f"{gave}, which holds {unwanted!r}. The worker did not deliver that.", kind=PLAIN_COLLECT)
        if self.same and operation.collected and content != operation.collected[0]:
            raise Violation(
                f"{gave}, which differs from the first result: {quoted(operation.collected[0])}.", kind="result-changes"
            )
        operation.collected.append(content)


class CollectEnding(Collect):
    """The last collect of a story: work that has ended must sooner or later be reported as it ended."""

    is_last = True

    async def _once(self, stage: Stage, operations: Operations) -> None:
        await operations.style.judge_ending(self)
        try:
            if await self._can_ask(operations, insists=True):
                await self._ask(operations, describe_result, [PLAIN_COLLECT], waits=True, is_expected=False)
        except Unmet as unmet:
            if unmet.claim is None:
                raise
            stage.breach(unmet.claim, str(unmet))

    def _expect(self, call: Call, operations: Operations, operation: Operation, breach: Breach | None) -> None:
        truth, code = operation.truth, call.reply.code
        if (call.reply.returned and not code) or truth.unsettled or truth.state not in ("delivered", *ENDED_BADLY):
            return
        is_refusable = any(one.may_refuse or one.state != "delivered" for one in (truth, *truth.alternatives))
        if is_refusable and code and code not in operations.habits.unfinished:
            return
        gave = f"gave the error_code {code!r}" if code else str(call.reply)
        if code and is_refusable:
            gave += ", as for unfinished work"
        unmet = Unmet(f"{call.label} still {gave}, although the work {SAID[truth.state]}.", PLAIN_COLLECT)
        unmet.claim = truth.rule or (DISTINGUISHABLE if is_refusable else PLAIN_COLLECT)
        raise unmet
