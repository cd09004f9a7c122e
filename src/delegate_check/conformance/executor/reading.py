"""The steps that read an operation back: status and collect."""

from typing import Any, Literal

from pydantic import Field

from delegate_check.scenarios.stage import Call, Stage
from delegate_check.scenarios.verdicts import Unmet, Violation

from ..common.ledger import label_of
from .calls import CallStep, patiently, quoted, require_structure, require_structured_rejection, unexpected_failure
from .operations import (
    PLAIN_COLLECT,
    PLAIN_STATUS,
    Operation,
    Operations,
)

_REFUSES_UNFINISHED = "executor.collect-refuses-unfinished"


class Status(CallStep):
    """Read an operation's status.

    `ok`: a word. `current`: a true word for the work as it is now. `absent`: None or a structured failure.
    `structured`: a word or a structured failure. `any`: it ends. `sound`: it may fail, but an undisturbed answer is
    true; skipped if there is no handle.
    """

    step = "status"
    outcome: Literal["ok", "current", "absent", "structured", "sound", "any"] = "ok"
    changed: bool = Field(default=False, description="It differs from the first status that was read.")

    async def _once(self, stage: Stage, operations: Operations) -> None:
        if self.outcome == "sound" and not operations.is_at_hand(self.operation):
            return
        operation = operations.named(self.operation)

        async def attempt() -> None:
            call = await self._call(stage, self._handle(operation), quoted, PLAIN_STATUS)
            self._judge(call, operations, operation)
            if call.reply.returned:
                operation.statuses.append(call.reply.value)

        await (patiently(operations, attempt) if self.outcome in ("ok", "current", "absent") else attempt())

    def _judge(self, call: Call, operations: Operations, operation: Operation) -> None:
        word = call.reply.value
        if self.outcome == "any" or call.reply.ending == "crashed":
            return
        if self.outcome == "sound":
            require_structured_rejection(call)
            if operations.queued or not call.reply.returned or any(request.fault for request in call.requests):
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


class Collect(CallStep):
    """Collect an operation's result.

    `delivered`: it holds what the worker delivered. `ok`: any success. `refused`: a structured failure.
    `failed`: no success. `structured`: delivered, or a structured failure. `safe`: the same, but a success is
    judged only if a fault hit the call. `any`: it ends. `sound`: it may fail, but any success is true; skipped if
    there is no handle.
    """

    step = "collect"
    outcome: Literal["delivered", "ok", "refused", "failed", "structured", "safe", "sound", "any"] = "delivered"
    without: list[str] = Field(default=[], description="Texts that must not be in the result.")
    same: bool = Field(default=False, description="The result equals the first one that was collected.")
    new_code: bool = Field(default=False, description="The error_code differs from that of the first refusal.")

    async def _once(self, stage: Stage, operations: Operations) -> None:
        if self.outcome == "sound" and not operations.is_at_hand(self.operation, or_queued=True):
            return
        operation = operations.named(self.operation)

        async def attempt() -> None:
            suspects = (PLAIN_COLLECT,) if operation.result is not None else (PLAIN_COLLECT, _REFUSES_UNFINISHED)
            call = await self._call(stage, self._handle(operation), _describe_result, *suspects)
            self._judge(call, operations, operation)

        waits = self.outcome in ("delivered", "ok") or self.new_code
        await (patiently(operations, attempt) if waits else attempt())

    def _judge(self, call: Call, operations: Operations, operation: Operation) -> None:
        result = call.reply.value if isinstance(call.reply.value, dict) else None
        code = call.reply.error_code or (result or {}).get("error_code")
        if self.outcome == "any" or (call.reply.ending == "crashed" and self.outcome not in ("delivered", "ok")):
            return None
        if call.reply.returned and not code:
            if self.outcome == "safe" and not any(request.fault for request in call.requests):
                return None
            return self._judge_success(call, result, operations, operation)
        if self.outcome in ("delivered", "ok"):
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
        gave = f"{call.label} returned {_describe_result(result)}"
        items = operations.items(operation)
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
        if self.outcome != "ok" and (operation.result or "").strip() not in text:
            call.ending.mark = "not the result"
            raise Unmet(
                f"{gave}, but the worker delivered {quoted(operation.result)}.", PLAIN_COLLECT, kind="wrong-result"
            )
        content = {key: result.get(key) for key in ("summary", "text", "artifacts")}
        if self.same and operation.collected and content != operation.collected[0]:
            raise Violation(
                f"{gave}, which differs from the first result: {quoted(operation.collected[0])}.", kind="result-changes"
            )
        operation.collected.append(content)


def _describe_result(result: Any) -> str:
    if not isinstance(result, dict):
        return "something that is not a result"
    if result.get("error_code"):
        return f"a result with error_code {quoted(result['error_code'])}"
    return f"the text {quoted(result.get('text') or result.get('summary') or result.get('text'))}"
