"""Watches whether one call starts its work more than once."""

from delegate_check.engine.common.ledger import label_of
from delegate_check.scenarios.backend import Truth, WorkItem
from delegate_check.scenarios.verdicts import StopAndPass, Violation

from ..executor.operations import Operations
from .attempt import Attempt

SECOND_START, BLIND_RETRY = "one_call.no-second-start", "one_call.no-blind-retry"
_MAX_RETRIES = 20


def adopt_continued_item(operations: Operations, attempt: Attempt, starts_before: dict[str, int]) -> None:
    """A call may go on in the thread of one that has ended. That work item is then this call's."""
    operation = attempt.operation
    for item_id, starts in starts_before.items():
        item = operations.backend.work_item(item_id)
        if item and item.starts > starts and operation.task.strip() in item.text and not operations.owned(operation):
            operations.reassign(item_id, operation)
            operation.starts_by_others = starts


def check_starts(operations: Operations, attempt: Attempt) -> None:
    operation, stage = attempt.operation, operations.stage
    items = operations.owned(operation)
    is_restarted = len(items) == 1 and items[0].starts - operation.starts_by_others > 1 and stage.truth_is_known
    if is_restarted and operation.truth.state == "needs-input":  # It has answered the worker's question.
        operation.starts_by_others += 1
        return
    if len(items) < 2 and not is_restarted:
        return
    first, second = items[:2] if len(items) > 1 else items * 2
    again = f"{label_of(first)} was started again" + ("" if is_restarted else f" as {label_of(second)}")
    if not (failure := _plain_failure(operations, attempt, first, is_restarted=is_restarted)):
        if limit := None if is_restarted else operations.limit_behind(operation, len(items) - 1):
            stage.note_limit(limit)
            operations.reassign(second.id, None)
            raise StopAndPass
        if not any(event.mark == "the duplicate" for event in stage.trace.events):  # The invariant sees it too.
            stage.trace.add("note", again).mark = "the duplicate"
        state = "had been delivered" if operation.truth.state == "delivered" else "may still have been running"
        raise Violation(f"In one call, {again}, although it {state}.", claim=SECOND_START)
    message = f"In one call, {again} after {failure}."
    attempt.items_replaced += 1
    if attempt.items_replaced > _MAX_RETRIES:
        raise Violation(f"{message} That went on for over {_MAX_RETRIES} starts.", claim=BLIND_RETRY)
    stage.breach(BLIND_RETRY, message)
    if not is_restarted:
        operations.reassign(first.id, None)
    operation.starts_by_others = max(second.starts - 1, 0)
    _repeat_the_ending(operations, attempt, second)


def _plain_failure(operations: Operations, attempt: Attempt, first: WorkItem, *, is_restarted: bool) -> str | None:
    """How the first start had ended, if the caller could be sure that it gave no result."""
    operation, backend = attempt.operation, operations.backend
    if operation.ended_badly or operation.deleted:
        return "it had failed"
    if is_restarted:  # The backend now tells of the second start.
        return "its worker had died" if backend.has_lost_a_start() else None
    has_stopped = operation.is_open and backend.is_at_work(first) is False
    return backend.how_it_died(first.id) or ("the subject had stopped it" if has_stopped else None)


def _repeat_the_ending(operations: Operations, attempt: Attempt, item: WorkItem) -> None:
    """The scenario goes on with the new start, so that the retry hides no other failure."""
    operation, backend = attempt.operation, operations.backend
    operations.about_to_change(operation, item)
    if operation.truth.state == "delivered":
        backend.finish(item.id, "\n".join(operation.truth.texts))
        truth = Truth("delivered", operation.truth.texts)
        operations.record_state_change(operation, truth, f"{label_of(item)} is finished")
    elif operation.ended_badly or operation.deleted:
        backend.fail(item.id, operation.words.error)
        operations.record_state_change(operation, Truth("failed"), f"work on {label_of(item)} fails too")
