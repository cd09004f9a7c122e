"""Holds the ending of one call against what had become of its work by then."""

from delegate_check.scenarios.backend import Truth
from delegate_check.scenarios.verdicts import NotRun

from ..executor.judge import NOT_SUCCESS, UNFINISHED, Breach, judge_success, why_truth_is_unknown
from ..executor.operations import PLAIN_COLLECT, Operations
from .attempt import Attempt

FAIR_SHARE = 0.49
"""`deadline_seconds` is an upper bound, and may have room to spare. So a call may give up at about half of it."""


def judge_ending(operations: Operations, attempt: Attempt) -> Breach | None:
    assert attempt.call is not None
    if attempt.call.reply.ending == "crashed":
        return None
    if why := why_truth_is_unknown(operations, attempt.operation):
        operations.stage.unjudged.update([] if attempt.answered else [why])
        readings = [attempt.operation.recorded_truth] if attempt.answered else []
    else:
        readings = [one for _, truth in reversed(attempt.truths) for one in (truth, *truth.alternatives)]
    breach = (_answer if attempt.answered else _no_answer)(operations, attempt, readings) if readings else None
    attempt.call.ending.mark = attempt.call.ending.mark or ("untrue" if breach and attempt.answered else "")
    return breach


def _answer(operations: Operations, attempt: Attempt, readings: list[Truth]) -> Breach | None:
    assert attempt.call is not None
    result = attempt.call.reply.value
    is_blank = not any(str(result.get(key) or "").strip() for key in ("summary", "text", "artifacts"))
    if is_blank and any(one.state == "ended-empty" for one in readings):
        return None  # That is what the worker said.
    breach = judge_success(operations, attempt.operation, attempt.call, readings)
    if breach is None:
        return None
    if breach[0] == UNFINISHED and (died := operations.how_it_was_lost(attempt.operation)):
        return NOT_SUCCESS, f"{attempt.outcome}, although {died}."
    return breach[0], breach[1].replace(" and no error_code", "")


def _no_answer(operations: Operations, attempt: Attempt, readings: list[Truth]) -> Breach | None:
    """That is wrong only if nothing disturbed the call, and its work was healthy and then delivered."""
    if attempt.met_a_fault or attempt.was_cancelled:
        return None
    healthy = ("waiting", "working", "delivered")
    if any(one.state not in healthy or one.unsettled or one.may_refuse for one in readings):
        return None
    truth = attempt.operation.truth
    if truth.state != "delivered":
        return None
    delivered_seconds = next(seconds for seconds, one in attempt.operation.truths if one.state == "delivered")
    assert attempt.call is not None
    waited = min(attempt.call.ending.seconds, delivered_seconds) - attempt.began_seconds
    if waited >= FAIR_SHARE * operations.stage.subject.deadline_seconds:
        limit = f"its deadline is {operations.stage.subject.deadline_seconds:g} s"
        raise NotRun("not_exercised", f"{attempt.outcome} before the scenario had played its work, as {limit}.")
    when = "was delivered" if readings[0].state == "delivered" else "was going well, and would have been delivered"
    return truth.rule or PLAIN_COLLECT, f"{attempt.outcome}, although the work {when}."
