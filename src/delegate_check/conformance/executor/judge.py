"""Holds each answer of an executor against the truths that held while its call ran. The claims name the rules."""

import re
from collections.abc import Iterator
from typing import Any

from delegate_check.engine.common.ledger import label_of
from delegate_check.scenarios.backend import Truth
from delegate_check.scenarios.stage import Call

from .calls import quoted
from .operation import ENDED_BADLY, Operation
from .operations import PLAIN_COLLECT, PLAIN_STATUS, Operations

UNFINISHED = "executor.collect-refuses-unfinished"
NOT_SUCCESS = "executor.remote-failure-is-not-success"
DISTINGUISHABLE = "executor.failure-is-distinguishable"
MISSING = "executor.missing-remote"
RULES = PLAIN_COLLECT, PLAIN_STATUS, UNFINISHED, NOT_SUCCESS, DISTINGUISHABLE, MISSING
CACHE_SECONDS = 4.9
"""A little less than the steps wait after the remote changes."""
SAID = {
    "waiting": "had not started",
    "working": "was still going on",
    "needs-input": "was waiting for input",
    "delivered": "was delivered",
    "ended-empty": "had ended without a result",
    "failed": "had failed",
    "cancelled": "had been cancelled",
    "gone": "no longer existed",
}
_GONE = re.compile(r"not.?found|gone|deleted", re.IGNORECASE)
_FAILED = re.compile(r"fail|cancel|reject", re.IGNORECASE)
_SUCCEEDED = re.compile(r"succe|done$|complete|finish", re.IGNORECASE)

Breach = tuple[str, str]
"""The claim, and the message."""


def describe_result(result: Any) -> str:
    if not isinstance(result, dict):
        return "something that is not a result"
    if result.get("error_code"):
        return f"a result with error_code {quoted(result['error_code'])}"
    return f"the text {quoted(result.get('text') or result.get('summary') or result.get('text'))}"


def judge_answer(operations: Operations, operation: Operation, call: Call, began_seconds: float) -> Breach | None:
    """Of a status or a collect."""
    is_known = operations.stage.truth_is_known and not operations.backend.works_unbidden
    if not is_known or len(operations.owned(operation)) != 1:
        return None
    # An adapter with a queue answers from its own record, which may lag. So may a cache, and one of a deleted item.
    since = 0.0 if operations.queued or operation.deleted else began_seconds - CACHE_SECONDS
    ends = [*(seconds for seconds, _ in operation.truths[1:]), float("inf")]
    held = [truth for (_, truth), end in zip(operation.truths, ends, strict=True) if end >= since]
    readings = [one for truth in reversed(held) for one in (truth, *truth.alternatives)]
    if call.method == "status":
        breach = _status(operations, operation, call, readings, len(held) == 1)
    elif call.reply.returned and not call.reply.code:
        breach = _success(operations, operation, call, readings)
    else:
        breach = _refusal(operations, operation, call, readings)
    call.ending.mark = call.ending.mark or ("untrue" if breach else "")
    return breach


def _success(operations: Operations, operation: Operation, call: Call, readings: list[Truth]) -> Breach | None:
    result, state = call.reply.value, readings[0].state
    gave = f"{call.label} returned {describe_result(result)}"
    problems = [_shortcoming(result, one) for one in readings if one.state == "delivered"]
    if not problems or (all(problems) and state != "delivered"):
        rule = MISSING if state == "gone" else NOT_SUCCESS if state in ENDED_BADLY else UNFINISHED
        return rule, f"{gave} and no error_code, although the work {SAID[state]}."
    if all(problems):
        return PLAIN_COLLECT, f"{gave}, {problems[0]}."
    text, words = "\n".join(str(result.get(key) or "") for key in ("summary", "text")), operation.words
    foreign = [words.error, words.bystander]
    foreign += [other.result for other in operations.by_name.values() if other.result and other is not operation]
    delivered = "\n".join(text for one in readings for text in one.texts)
    if unwanted := next((said for said in foreign if said in text and said not in delivered), None):
        return PLAIN_COLLECT, f"{gave}, which holds {quoted(unwanted)}. The worker did not deliver that."
    return None


def _shortcoming(result: Any, truth: Truth) -> str | None:
    if not isinstance(result, dict):
        return "which has none of a result's fields"
    given = "\n".join(_texts([result.get("summary"), result.get("text"), result.get("artifacts")]))
    if lost := next((text for text in truth.texts if text.strip() not in given), None):
        return f"but the worker delivered {quoted(lost)}"
    if lost := next((reference for reference in truth.artifacts if reference not in given), None):
        return f"with the artifacts {quoted(result.get('artifacts'))}. None is a lasting reference to {quoted(lost)}"
    usage = result["usage"] if isinstance(result.get("usage"), dict) else {}
    for ours, other, pattern in (("input", "output", "input|prompt"), ("output", "input", "output|completion")):
        counts = [count for name, count in usage.items() if re.fullmatch(f"({pattern})(_?tokens)?", name, re.I)]
        if truth.usage and counts == [truth.usage.get(other)] != [truth.usage.get(ours)]:
            return f"whose usage gives the {counts[0]} {other} tokens as {ours} tokens"
    return None


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
    elif value is not None:
        yield str(value)


def _may_have_ended(operations: Operations, operation: Operation, call: Call, readings: list[Truth]) -> bool:
    """An injected 4xx can be read as the backend's last word."""
    refused = any(one.fault and 400 <= (one.status or 0) < 500 and one.status != 429 for one in call.requests)
    ended = any(one.state in (*ENDED_BADLY, "gone", "needs-input") for one in readings)
    unstarted = readings[0].state == "waiting" and not any(item.starts for item in operations.items(operation))
    return refused or ended or unstarted or readings[0].unsettled or operations.may_have_lost_its_work


def _refusal(operations: Operations, operation: Operation, call: Call, readings: list[Truth]) -> Breach | None:
    code, state = call.reply.code, readings[0].state
    if not code or code in operations.habits.unfinished or _may_have_ended(operations, operation, call, readings):
        return None
    if code in operations.habits.final:
        meaning = "which it also gives for work that has failed"
    elif _GONE.search(code) or (_FAILED.search(code) and not operations.disturbed):
        meaning = "which says that the work is over"
    else:
        return None
    message = f"{call.label} gave the error_code {code!r}, {meaning}, although the work {SAID[state]}."
    return PLAIN_COLLECT if state == "delivered" else UNFINISHED, f"{message} A host would give up on its result."


def _status(
    operations: Operations, operation: Operation, call: Call, readings: list[Truth], is_still: bool
) -> Breach | None:
    word, state = call.reply.value, readings[0].state
    if not isinstance(word, str) or not (items := operations.items(operation)) or word.lower() in items[0].statuses:
        return None
    if _FAILED.match(word):
        is_true = _may_have_ended(operations, operation, call, readings)
    elif _SUCCEEDED.match(word):
        # `completed` may mean no more than that the turn has ended.
        sound = ("delivered", *(() if word.lower().startswith("succe") else (*ENDED_BADLY, "needs-input")))
        is_true = any(one.state in sound for one in readings) or operations.may_have_lost_its_work
    else:
        is_read = is_still and not operations.queued and not any(request.fault for request in call.requests)
        is_true = not (is_read and items[0].statuses and state in ("working", "delivered"))
    message = f"{call.label} returned {quoted(word)}, although the work on {label_of(items[0])} {SAID[state]}."
    return None if is_true else (PLAIN_STATUS, message)
