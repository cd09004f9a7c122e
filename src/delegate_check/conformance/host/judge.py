"""Checks each record that a scenario sees against what really happened to its work."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.verdicts import Violation

from .operation import ENDED, Operation, Record, dispatch_state_of
from .service import PLAIN_ROUND, Service, hook_of
from .tables import columns

ENDS_AS_THE_WORK = "host.state-is-separate"
ENDING_STAYS = "host.collect-once"
_ENDING_ADVICE = "Write nothing but the remote status to a record that is `reclaimed` or `failed`."
_SUCCESS_ADVICE = "A record is `reclaimed` only by a result that `collect` returned, and keeps its `error_code`."
_RESULT_ADVICE = "Store the executor's result whole, in the transaction that says `reclaimed`."
UNKNOWN_TRUTH = "a step changed the work without telling the judge"


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from texts_in(part)
    elif isinstance(value, str):
        yield value


def missing_line(texts: Iterable[str], places: Iterable[str]) -> str | None:
    """Return the first line of `texts` that is in none of `places`, as plain text, JSON or a Python repr."""
    held = "\n".join(places)
    for line in (line for text in texts for line in text.splitlines()):
        forms = line, json.dumps(line)[1:-1], json.dumps(line, ensure_ascii=False)[1:-1], repr(line)[1:-1]
        if not any(form in held for form in forms):
            return line
    return None


def stored_texts(service: Service, record: Record) -> list[str]:
    """Return all the texts in which a result may be stored: the record's fields and the workdir's files."""
    return [*texts_in(record), *service.files().values()]


def error_code_in(record: Record) -> Any:
    result = record.get("result")
    return record.get("error_code") or (result.get("error_code") if isinstance(result, dict) else None)


def judge_record(service: Service, operation: Operation, record: Record, *, is_stored: bool) -> None:
    """`is_stored` means that the record comes from `list`, and so must hold the result. A call's reply need not."""
    state, name = dispatch_state_of(record), f"Operation {operation.name}"
    if is_stored and record.get("task") and operation.tag not in str(record["task"]):
        raise Violation(f"The record of operation {operation.name} has another task now.", kind="task-replaced")
    stage = service.stage
    if is_stored and (change := _changed_ending(operation, record)):
        violation = _violation(
            stage, operation, f"{name} had ended, and then {change}.", ENDING_STAYS, "ending-changes"
        )
        raise violation if stage.paused_seconds else violation.advising(_ENDING_ADVICE)
    if state not in ENDED:
        return
    if not stage.truth_is_known:
        stage.unjudged[UNKNOWN_TRUTH] += 1
    elif state == "failed" or (error_code_in(record) and not operation.deliveries):
        if operation.may_have_ended or not operation.accepted:
            return
        if not operation.obstructed:
            truth = "was delivered" if operation.deliveries else "goes on"
            message = f"{name} has ended as `{state}` ({error_code_in(record)}), although its work {truth}."
            raise _violation(stage, operation, message, ENDS_AS_THE_WORK, "false-ending")
        stage.unjudged["a record was given up, whose work the scenario obstructs"] += 1
    elif not operation.deliveries:
        truth = f"ended as `{operation.truths[-1].state}`" if operation.ended_badly else "goes on"
        message = f"{name} is `reclaimed` with no error_code, although its work {truth}."
        raise _violation(stage, operation, message, ENDS_AS_THE_WORK, "false-success").advising(_SUCCESS_ADVICE)
    elif is_stored and (problem := _missing_from_store(service, operation, record)):
        was_collected = any(hook_of(call) == "collect" for call in stage.calls)
        plain_case = PLAIN_ROUND if was_collected else ENDS_AS_THE_WORK
        violation = _violation(stage, operation, f"{name} is `reclaimed`, and {problem}.", plain_case, "result-lost")
        raise violation if stage.paused_seconds else violation.advising(_RESULT_ADVICE)


def _changed_ending(operation: Operation, record: Record) -> str | None:
    if operation.ending is None:
        operation.ending = record if dispatch_state_of(record) in ENDED else None
        return None
    if dispatch_state_of(record) != dispatch_state_of(operation.ending):
        return f"went from `{dispatch_state_of(operation.ending)}` to `{dispatch_state_of(record)}`"
    changed = (
        name for name in ("result", "error_code") if (was := operation.ending.get(name)) and record.get(name) != was
    )
    return next((f"its `{name}` changed" for name in changed), None)


def _violation(stage: Stage, operation: Operation, message: str, plain_case: str, kind: str) -> Violation:
    """Without faults, this breaks the claim `plain_case`. After a fault it may be a separate flaw."""
    if stage.gateway.faults.fired or stage.paused_seconds or stage.a_call_crashed or operation.obstructed:
        return Violation(message, causes=[plain_case], kind=kind)
    return Violation(message, claim=plain_case)


def _missing_from_store(service: Service, operation: Operation, record: Record) -> str | None:
    if operation.may_have_ended and error_code_in(record):
        return None
    places = stored_texts(service, record)
    beginnings = [text.partition("\n")[0] for truth in operation.deliveries for text in truth.texts]
    in_record = any(record.get(name) for name in ("result", "text", "summary")) or any(
        not missing_line([line], texts_in(record)) for line in beginnings
    )
    if in_record and not all(missing_line(truth.texts, places) for truth in operation.deliveries):
        return None
    if (tables := columns(service)) is None:
        return None
    if all(lost := [missing_line(truth.texts, [*places, *tables.values()]) for truth in operation.deliveries]):
        return f"neither its record nor a file has the line {lost[-1]!r} of its result"
    if not in_record and all(missing_line(truth.texts, tables.values()) for truth in operation.deliveries):
        return "its record has no result: there is only a file, which an agent can change"
    return None
