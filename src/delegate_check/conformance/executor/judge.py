"""Holds each answer of an executor against the truths that held while its call ran. The claims name the rules."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from delegate_check.engine.common.ledger import label_of
from delegate_check.scenarios.backend import Truth
from delegate_check.scenarios.stage import Call

from .calls import quoted
from .operation import ENDED_BADLY, Operation
from .operations import PLAIN_COLLECT, PLAIN_STATUS, Operations
from .texts import with_json_values

UNFINISHED = "executor.collect-refuses-unfinished"
NOT_SUCCESS = "executor.remote-failure-is-not-success"
DISTINGUISHABLE = "executor.failure-is-distinguishable"
MISSING = "executor.missing-remote"
RULES = PLAIN_COLLECT, PLAIN_STATUS, UNFINISHED, NOT_SUCCESS, DISTINGUISHABLE, MISSING
CACHE_SECONDS = 4.9
"""A little less than the steps wait after the remote changes."""
_DISTINCT_CHARACTERS = 20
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
_QUOTED_CHARACTERS = 100
_PHASES: dict[str, str] = {"delivered": "delivered", **dict.fromkeys(("failed", "cancelled", "gone"), "over")}

Breach = tuple[str, str]
"""The claim, and the message."""


def describe_result(result: Any) -> str:
    if not isinstance(result, dict):
        return "something that is not a result"
    if result.get("error_code"):
        return f"a result with error_code {quoted(result['error_code'])}"
    return f"the text {quoted(result.get('text') or result.get('summary') or '')}"


def judge_answer(
    operations: Operations, operation: Operation, call: Call, began_seconds: float, *, is_expected: bool
) -> Breach | None:
    """Judge one reply of status or collect. If it `is_expected`, the scenario vouches for what it last recorded."""
    stage = operations.stage
    if reason := why_truth_is_unknown(operations, operation):
        if not (is_expected and call.reply.returned and not call.reply.code):
            stage.unjudged[reason] += 1
            return None
        readings = [operation.recorded_truth]
    else:
        # A record of a deleted item may stay for good.
        lag_seconds = max(CACHE_SECONDS, operations.style.lag_seconds and operations.patience_seconds)
        since = 0.0 if operation.deleted else began_seconds - lag_seconds
        ends = [*(seconds for seconds, _ in operation.truths[1:]), float("inf")]
        held = [truth for (_, truth), end in zip(operation.truths, ends, strict=True) if end >= since]
        readings = [one for truth in reversed(held) for one in (truth, *truth.alternatives)]
    if call.method == "status":
        breach = _status(operations, operation, call, readings)
    elif call.reply.returned and not call.reply.code:
        breach = judge_success(operations, operation, call, readings)
    else:
        breach = _refusal(operations, operation, call, readings)
    call.ending.mark = call.ending.mark or ("untrue" if breach else "")
    return breach


def why_truth_is_unknown(operations: Operations, operation: Operation) -> str | None:
    if operations.backend.worker_is_real:
        return "the server is real, so the state of the work is not known"
    if not operations.stage.truth_is_known:
        return "a step had changed the work in a way that has no one true reading"
    return "the operation had several work items" if operations.is_duplicated(operation) else None


def judge_success(operations: Operations, operation: Operation, call: Call, readings: list[Truth]) -> Breach | None:
    result, state = call.reply.value, readings[0].state
    gave = f"{call.label} returned {describe_result(result)}"
    is_json = operations.declaration.answer_may_hold_logs or any(
        operations.backend.answers_in_json(item.id) for item in operations.items(operation)
    )
    problems = [_what_is_missing(result, one, may_be_json=is_json) for one in readings if one.state == "delivered"]
    if not problems or (all(problems) and state != "delivered"):
        rule = MISSING if state == "gone" else NOT_SUCCESS if state in ENDED_BADLY else UNFINISHED
        return rule, f"{gave} and no error_code, although the work {said_of(operations, operation, state)}."
    if all(problems):
        return PLAIN_COLLECT, f"{gave}, {problems[0]}."
    text, words = "\n".join(str(result.get(key) or "") for key in ("summary", "text")), operation.words
    foreign = [words.error, words.bystander]
    foreign += [other.result for other in operations.by_name.values() if other.result and other is not operation]
    foreign = [] if operations.declaration.answer_may_hold_logs else foreign
    delivered = "\n".join(text for one in readings for text in one.texts)
    if unwanted := next((said for said in foreign if said in text and said not in delivered), None):
        return PLAIN_COLLECT, f"{gave}, which holds {quoted(unwanted)}. The worker did not deliver that."
    if repeated := _repeated(operations, operation, str(result.get("text") or ""), readings[0]):
        return PLAIN_COLLECT, f"{gave}, which holds {quoted(repeated)} more often than the worker said it."
    return None


def _repeated(operations: Operations, operation: Operation, given: str, truth: Truth) -> str | None:
    """A short text may turn up by chance, and a program's whole output may show its answer more than once."""
    for text in () if operations.declaration.answer_may_hold_logs else truth.texts:
        if len(text := text.strip()) >= _DISTINCT_CHARACTERS and (count := given.count(text)) > 1:
            said = operations.backend.times_said(operations.item(operation.name).id, text)
            if said is not None and count > said:
                return text
    return None


def _what_is_missing(result: Any, truth: Truth, *, may_be_json: bool) -> str | None:
    if not isinstance(result, dict):
        return "which has none of a result's fields"
    given = "\n".join(texts_in([result.get("summary"), result.get("text"), result.get("artifacts")]))
    given = "\n".join(with_json_values(given)) if may_be_json else given
    if lost := next((text for text in truth.texts if text.strip() not in given), None):
        return f"but the worker delivered {quoted(lost)}{_where_it_differs(lost.strip(), given)}"
    if lost := next((reference for reference in truth.artifacts if reference not in given), None):
        artifacts = f"the artifacts {quoted(result['artifacts'])}" if result.get("artifacts") else "no artifacts"
        return f"with {artifacts}, so it has no lasting reference to {quoted(lost)}"
    usage = result["usage"] if isinstance(result.get("usage"), dict) else {}
    for ours, other, pattern in (("input", "output", "input|prompt"), ("output", "input", "output|completion")):
        counts = [count for name, count in usage.items() if re.fullmatch(f"({pattern})(_?tokens)?", name, re.I)]
        if truth.usage and counts == [truth.usage.get(other)] != [truth.usage.get(ours)]:
            return f"whose usage gives the {counts[0]} {other} tokens as {ours} tokens"
    return None


def _where_it_differs(delivered: str, given: str) -> str:
    """For a text that is too long to quote whole, and whose beginning did arrive."""
    if (start := given.find(delivered[:_QUOTED_CHARACTERS])) < 0:
        return ""
    same = sum(1 for _ in takewhile(bool, map(str.__eq__, delivered, given[start:])))
    return f". After {same:,} characters, {delivered[same : same + 30]!r} became {given[start + same :][:30]!r}"


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from texts_in(part)
    elif value is not None:
        yield str(value)


def said_of(operations: Operations, operation: Operation, state: str) -> str:
    return SAID[state] if state != "waiting" or operations.owned(operation) else "did not exist"


def _may_have_ended(operations: Operations, operation: Operation, call: Call, readings: list[Truth]) -> bool:
    if any(one.state in (*ENDED_BADLY, "gone", "needs-input") or one.unsettled for one in readings):
        return True
    if readings[0].state == "waiting" and not any(item.starts for item in operations.items(operation)):
        return True  # Nobody will ever work on it.
    if operation.may_be_given_up and operation.is_open:
        return True
    told_it_is_gone = any(one.fault and one.status in (404, 410) for one in call.requests)
    if why := "a fault had answered 404" if told_it_is_gone else operations.how_it_was_lost(operation):
        operations.stage.unjudged[f"it reported an ending after {why}"] += 1
    return bool(why)


def _refusal(operations: Operations, operation: Operation, call: Call, readings: list[Truth]) -> Breach | None:
    meaning, state = call.reply.code and operations.habits.says_it_is_over(call.reply), readings[0].state
    if not meaning or _may_have_ended(operations, operation, call, readings):
        return None
    message = f"{call.label} gave the error_code {call.reply.code!r}, {meaning}, although the work {SAID[state]}."
    return PLAIN_COLLECT if state == "delivered" else UNFINISHED, f"{message} A host would give up on its result."


def _status(operations: Operations, operation: Operation, call: Call, readings: list[Truth]) -> Breach | None:
    """Judge a status. A backend's own word must match the backend. Any other means what it meant in a plain run."""
    word, state = call.reply.value, readings[0].state
    if not isinstance(word, str) or not (items := operations.items(operation)) or word.lower() in items[0].statuses:
        return None
    samples = [one for one in operations.habits.samples if one.state != "unreachable" and one.status]
    same_word = [one for one in samples if one.status == word]
    phases = {_PHASES.get(one.state, "open") for one in same_word}
    is_remotes = all(str(one.status).lower() in one.remote_statuses for one in samples) and bool(items[0].statuses)
    is_remotes |= any(word.lower() in one.remote_statuses for one in samples)
    is_still = len({one.state for one in readings}) == 1 and not any(request.fault for request in call.requests)
    message = f"{call.label} returned {quoted(word)}, although the work on {label_of(items[0])} {SAID[state]}."
    if is_remotes and is_still and state in ("working", "delivered"):
        is_true = False
    elif phases == {"delivered", "over"} and state in ("failed", "cancelled") and not readings[0].alternatives:
        is_true, message = False, f"{message} It gives the same word for delivered work."
    elif not is_remotes and any(one.remote_statuses & items[0].statuses for one in same_word):
        is_true = True
    elif phases == {"delivered"}:
        # A turn that ended without a result, or with a question, was still completed.
        is_true = any(one.state in ("delivered", "ended-empty", "needs-input") for one in readings)
    elif phases == {"over"}:
        is_true = _may_have_ended(operations, operation, call, readings)
    else:
        is_true = True  # That unfinished work ends is for the step to demand, which waits for it.
        operations.stage.unjudged.update(() if phases else ["no plain run had shown what its status word means"])
    return None if is_true else (PLAIN_STATUS, message)


def is_current(operations: Operations, operation: Operation, word: str) -> bool:
    """Whether a word that was true a moment ago is true now."""
    statuses, samples = operations.item(operation.name).statuses, operations.habits.samples
    alike = [one for one in samples if one.state == operation.truth.state and one.remote_statuses == statuses]
    if statuses and all(one.status is None or one.status.lower() in one.remote_statuses for one in samples):
        return word.lower() in statuses
    is_remotes = any(word.lower() in one.remote_statuses for one in samples)
    return word.lower() in statuses or not (is_remotes or any(one.status not in (None, word) for one in alike))
