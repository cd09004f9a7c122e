"""One call of the subject, which runs in the background while the scenario plays the work that it waits for."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any

from delegate_check.scenarios.backend import Truth
from delegate_check.scenarios.stage import Call

from ..executor.calls import quoted
from ..executor.guest import RESULT_FIELDS
from ..executor.judge import describe_result
from ..executor.operation import Operation


@dataclass(eq=False)
class Attempt:
    operation: Operation
    worker: str
    conversation: str
    began_seconds: float
    faults_before: int
    """How many faults that can lose something had fired when it began."""
    decision: bool | None
    """What its `approve` gives. With None, that raises."""
    task: asyncio.Task[None] = field(init=False)
    call: Call | None = None
    """Once it has ended."""
    truths: list[tuple[float, Truth]] = field(default_factory=list)
    """Those of its work, up to its ending."""
    met_a_fault: bool = False
    was_cancelled: bool = False
    items_replaced: int = 0
    """How often it started the work again after a failure."""
    child_was_checked: bool = False

    @property
    def answered(self) -> bool:
        reply = self.call.reply if self.call else None
        return bool(reply and reply.returned and reply.value is not None and not reply.code)

    @property
    def outcome(self) -> str:
        """As in `call(a) returned the text 'Done.'`."""
        assert self.call is not None
        reply = self.call.reply
        return f"{self.call.label} {f'returned {describe_answer(reply.value)}' if reply.returned else reply}"


def describe_answer(value: Any) -> str:
    if isinstance(value, dict) and "_unknown_type" in value:
        return f"a {value['_unknown_type']}"
    return describe_result(value) if isinstance(value, dict) else quoted(value)


def with_result_fields(call: Call) -> Call:
    """Text becomes a result with that text, so that one judge reads both."""
    value = call.reply.value
    if call.reply.returned and isinstance(value, str):
        return replace(call, reply=replace(call.reply, value={**dict.fromkeys(RESULT_FIELDS), "text": value}))
    return call


def is_misshapen(value: Any) -> bool:
    return value is not None and not (isinstance(value, dict) and value.keys() & set(RESULT_FIELDS))
