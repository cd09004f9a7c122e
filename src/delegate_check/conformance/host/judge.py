"""Holds each record that a scenario sees against what became of its work.

A breach fails the running claim, unless the claim of its plain case fails too.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from delegate_check.scenarios.verdicts import Violation

from .operation import Operation, Record, describe
from .service import PLAIN_ROUND, Service
from .tables import columns

ENDS_AS_THE_WORK = "host.state-is-separate"
_RESULT_FIELD = re.compile("result|summary|text|output")


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from texts_in(part)
    elif isinstance(value, str):
        yield value


def missing_line(texts: Iterable[str], places: Iterable[str]) -> str | None:
    """A place may hold them as JSON, or as Python writes that."""
    held = "\n".join(places)
    for line in (line for text in texts for line in text.splitlines()):
        forms = line, json.dumps(line)[1:-1], json.dumps(line, ensure_ascii=False)[1:-1], repr(line)[1:-1]
        if not any(form in held for form in forms):
            return line
    return None


def places_of(service: Service, record: Record) -> list[str]:
    return [*texts_in(record), *service.files().values()]


def error_code_in(record: Record) -> Any:
    result = record.get("result")
    return record.get("error_code") or (result.get("error_code") if isinstance(result, dict) else None)


def judge_record(service: Service, operation: Operation, record: Record, *, is_stored: bool) -> None:
    """A record that `is_stored` comes from `list`, and so has the result. A call's reply need not."""
    state, name = describe(record), f"Operation {operation.name}"
    if is_stored and record.get("task") and operation.tag not in str(record["task"]):
        raise Violation(f"The record of operation {operation.name} has another task now.", kind="task-replaced")
    if state not in ("reclaimed", "failed") or not service.stage.truth_is_known:
        return
    if state == "failed" or (error_code_in(record) and not operation.deliveries):
        if operation.accepted and not (operation.ended_badly or operation.obstructed):
            truth = "was delivered" if operation.deliveries else "goes on"
            message = f"{name} has ended as `{state}` ({error_code_in(record)}), although its work {truth}."
            raise Violation(message, causes=[PLAIN_ROUND, ENDS_AS_THE_WORK], kind="false-ending")
    elif not operation.deliveries:
        truth = f"ended as `{operation.truths[-1].state}`" if operation.ended_badly else "goes on"
        message = f"{name} is `reclaimed` with no error_code, although its work {truth}."
        raise Violation(message, causes=[ENDS_AS_THE_WORK], kind="false-success")
    elif is_stored and (problem := _unstored(service, operation, record)):
        raise Violation(f"{name} is `reclaimed`, and {problem}.", causes=[PLAIN_ROUND], kind="result-lost")


def _unstored(service: Service, operation: Operation, record: Record) -> str | None:
    if operation.ended_badly and error_code_in(record):
        return None
    places = places_of(service, record)
    in_record = any(value and _RESULT_FIELD.search(name) for name, value in record.items())
    if in_record and not all(missing_line(truth.texts, places) for truth in operation.deliveries):
        return None
    if (tables := columns(service)) is None:
        return None
    if all(lost := [missing_line(truth.texts, [*places, *tables.values()]) for truth in operation.deliveries]):
        return f"neither its record nor a file has the line {lost[-1]!r} of its result"
    if not in_record and all(missing_line(truth.texts, tables.values()) for truth in operation.deliveries):
        return "its record has no result: there is only a file, which an agent can change"
    return None
