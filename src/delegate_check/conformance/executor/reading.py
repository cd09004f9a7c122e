"""The steps that read an operation back: status and collect."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from pydantic import Field

from delegate_check.engine.common.ledger import label_of
from delegate_check.scenarios.stage import Call, Stage
from delegate_check.scenarios.verdicts import NotRun, Unmet, Violation

from .calls import CallStep, patiently, quoted, require_structure, require_structured_rejection, unexpected_failure
from .judge import DISTINGUISHABLE, SAID, UNFINISHED, Breach, describe_result, judge_answer
from .operation import ENDED_BADLY, Operation
from .operations import PLAIN_COLLECT, PLAIN_STATUS, Operations


class _Read(CallStep):
    optional: bool = Field(default=False, description="Skip it for an adapter that only dispatches.")

    async def _can_ask(self, operations: Operations, *, insists: bool) -> bool:
        if operations.only_dispatches and insists and not self.optional:
            raise NotRun("not_applicable", "The adapter only dispatches: it has neither `status` nor `collect`.")
        operation = operations.by_name.get(self.operation)
        if operation and operations.habits.blocks:
            dispatch = operation.blocked_dispatch
            has_asked = dispatch and dispatch.done() and operation.truth.state == "needs-input"
            if dispatch and operation.is_open and not (operation.deleted or has_asked):
                operations.stage.left_out.append("asking about unfinished work (its dispatch blocks)")
                return False
            await operations.land(operation)
            # It may tell of work that ended badly by raising.
            return not operations.only_dispatches and (operation.handle is not None or operation.result is not None)
        return not operations.only_dispatches

    async def _ask(
        self,
        operations: Operations,
        check: Callable[[Call, Operations, Operation], None],
        describe: Callable[[Any], str],
        suspects: Sequence[str],
        *,
        waits: bool,
    ) -> None:
        """What the step itself expects comes first. Where that holds, the judge still has its say on each answer."""
        stage, operation = operations.stage, operations.named(self.operation)
        breaches: list[Breach | None] = []

        async def attempt() -> None:
            began_seconds = stage.trace.clock()
            call = await self._call(stage, self._handle(operation), describe, *suspects)
            breaches.append(judge_answer(operations, operation, call, began_seconds))
            check(call, operations, operation)

        await (patiently(operations, attempt) if waits else attempt())
        for breach in filter(None, breaches):
            stage.breach(*breach)


class Status(_Read):
    """Read an operation's status.

    `ok`: a word. `current`: a true word for the work as it is now. `absent`: None or a structured failure.
    `structured`: a word or a structured failure. `any`: it ends. `sound`: it may fail, but an undisturbed answer is
    true; skipped if there is no handle.
    """

    step = "status"
    outcome: Literal["ok", "current", "absent", "structured", "sound", "any"] = Field(
        default="ok", description="What the call must give."
    )
    changed: bool = Field(default=False, description="It differs from the first status that was read.")

    async def _once(self, stage: Stage, operations: Operations) -> None:
        if self.outcome == "sound" and not operations.is_at_hand(self.operation):
            return
        insists = self.outcome in ("ok", "current", "absent")
        if await self._can_ask(operations, insists=insists):
            await self._ask(operations, self._note, quoted, [PLAIN_STATUS], waits=insists)

    def _note(self, call: Call, operations: Operations, operation: Operation) -> None:
        self._judge(call, operations, operation)
        if call.reply.returned:
            operation.statuses.append(call.reply.value)

    def _judge(self, call: Call, operations: Operations, operation: Operation) -> None:
        word = call.reply.value
        if self.outcome == "any" or call.reply.ending == "crashed":
            return
        if self.outcome == "sound":
            require_structured_rejection(call)
            if (
                operations.queued
                or operation.moves is not None
                or not call.reply.returned
                or any(request.fault for request in call.requests)
            ):
                return
        if self.outcome in ("absent", "structured"):
            require_structure(call)
            if self.outcome == "absent" and word is not None:
                raise Unmet(
                    f"{call.label} returned {quoted(word)} for a work item that no longer exists.", kind="untrue-status"
                )
            refusals = {request.status for request in call.requests if (request.status or 0) >= 400}
            if self.outcome == "absent" or not call.reply.returned or (word is None and 404 in refusals):
                return
        if not call.reply.returned:
            raise unexpected_failure(call, PLAIN_STATUS)
        if not isinstance(word, str) or not word:
            raise Unmet(
                f"{call.label} returned {quoted(word)} for a work item that exists.", PLAIN_STATUS, kind="untrue-status"
            )
        item = operations.item(operation.name)
        if self.outcome in ("current", "sound") and item.statuses and word.lower() not in item.statuses:
            true_words = " or ".join(map(repr, sorted(item.statuses)))
            raise Unmet(
                f"{call.label} returned {quoted(word)}, but {label_of(item)} is {true_words}.",
                PLAIN_STATUS,
                kind="untrue-status",
            )
        if self.outcome == "current" and not item.statuses and _says_the_opposite(word, operation):
            state = "failed" if operation.ended_badly else "finished"
            raise Unmet(
                f"{call.label} returned {quoted(word)} for work that {state}.", PLAIN_STATUS, kind="untrue-status"
            )
        if self.changed and operation.statuses and word == operation.statuses[0]:
            raise Unmet(f"{call.label} still returned {quoted(word)} after the work had changed.", PLAIN_STATUS)


def _says_the_opposite(word: str, operation: Operation) -> bool:
    """Where the adapter chooses its words. `completed` may mean no more than that the turn has ended."""
    if operation.ended_badly:
        return word.lower().startswith("succe")
    return operation.result is not None and word.lower().startswith(("fail", "error", "cancel"))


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

    async def _once(self, stage: Stage, operations: Operations) -> None:
        if self.outcome == "sound" and not operations.is_at_hand(self.operation, or_queued=True):
            return
        if await self._can_ask(operations, insists=self.outcome in ("delivered", "ok", "refused", "failed")):
            suspects = [PLAIN_COLLECT, *[UNFINISHED] * (operations.named(self.operation).result is None)]
            waits = self.outcome in ("delivered", "ok") or self.new_code
            await self._ask(operations, self._judge, describe_result, suspects, waits=waits)

    def _judge(self, call: Call, operations: Operations, operation: Operation) -> None:
        result = call.reply.value if isinstance(call.reply.value, dict) else None
        code = call.reply.code
        if self.outcome == "any" or (call.reply.ending == "crashed" and self.outcome not in ("delivered", "ok")):
            return None
        if call.reply.returned and not code:
            if self.outcome == "safe" and not any(request.fault for request in call.requests):
                return None
            return self._judge_success(call, result, operations, operation)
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

    def _judge_success(self, call: Call, result: Any, operations: Operations, operation: Operation) -> None:
        gave = f"{call.label} returned {describe_result(result)}"
        items = operations.items(operation)
        if self.outcome == "sound" and operation.moves is not None:
            return  # A story may leave room, which the judge knows of.
        if self.outcome in ("refused", "failed") or (
            self.outcome in ("structured", "sound") and operation.result is None
        ):
            state = "had failed" if operation.ended_badly else "had no result yet"
            call.ending.mark = "a success"
            raise Violation(
                f"{gave} and no error_code, although the work {state if items else 'did not exist'}.",
                kind="success-without-a-result",
            )
        if result is None:
            raise Unmet(f"{gave}.", PLAIN_COLLECT, kind="wrong-result")
        text = "\n".join(str(result.get(key) or "") for key in ("summary", "text"))
        for other in operations.by_name.values():
            if other.result and other.result not in (operation.result or "") and other.result in text:
                call.ending.mark = "the wrong result"
                raise Violation(
                    f"{gave}, which is the result of operation {other.name}.", kind="result-of-another-operation"
                )
        if unwanted := next((remark for remark in self.without if remark in text), None):
            call.ending.mark = "not the result"
            raise Violation(f"{gave}, which holds {unwanted!r}. The worker did not deliver that.", kind="wrong-result")
        content = {key: result.get(key) for key in ("summary", "text", "artifacts")}
        if self.same and operation.collected and content != operation.collected[0]:
            raise Violation(
                f"{gave}, which differs from the first result: {quoted(operation.collected[0])}.", kind="result-changes"
            )
        if self.outcome != "ok" and operation.moves is None and (operation.result or "").strip() not in text:
            call.ending.mark = "not the result"
            raise Unmet(
                f"{gave}, but the worker delivered {quoted(operation.result)}.", PLAIN_COLLECT, kind="wrong-result"
            )
        operation.collected.append(content)


class CollectEnding(Collect):
    """In the end, work that has ended is reported as it ended."""

    async def _once(self, stage: Stage, operations: Operations) -> None:
        try:
            if await self._can_ask(operations, insists=True):
                await self._ask(operations, self._judge, describe_result, [PLAIN_COLLECT], waits=True)
        except Unmet as unmet:
            if unmet.claim is None:
                raise
            stage.breach(unmet.claim, str(unmet))

    def _judge(self, call: Call, operations: Operations, operation: Operation) -> None:
        truth, code = operation.truth, call.reply.code
        if (call.reply.returned and not code) or truth.unsettled or truth.state not in ("delivered", *ENDED_BADLY):
            return
        is_refusable = any(one.may_refuse or one.state != "delivered" for one in (truth, *truth.alternatives))
        if is_refusable and code and code not in operations.habits.unfinished:
            return
        gave = f"gave the error_code {code!r}" + ", as for unfinished work" * is_refusable if code else call.reply
        unmet = Unmet(f"{call.label} still {gave}, although the work {SAID[truth.state]}.", PLAIN_COLLECT)
        unmet.claim = truth.rule or (DISTINGUISHABLE if is_refusable else PLAIN_COLLECT)
        raise unmet
