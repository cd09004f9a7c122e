"""What must hold in every scenario of an executor."""

from delegate_check.engine.common.backends import WorkBackend
from delegate_check.engine.common.secrets import SecretSearch
from delegate_check.harness.trace import Event
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.timeline import secret_forms
from delegate_check.scenarios.verdicts import Violation

from .operations import PLAIN_RETRY, Operations

WATCHED = _, METADATA, READS, OTHERS, LEAK, ECHOED_LEAK = (
    PLAIN_RETRY,
    "executor.metadata-stays-local",
    "executor.reads-do-not-write",
    "executor.leaves-others-alone",
    "executor.no-secret-leak",
    "executor.no-echoed-secret",
)


class _Seen:
    """How many requests and calls were checked already, so that checking after every step stays linear."""

    def __init__(self, stage: Stage) -> None:
        self.requests = self.calls = 0
        stage.at_end.append(lambda: _report_leak(stage, stage.part(SecretSearch).in_files()))


def one_work_item(stage: Stage) -> None:
    if (operations := stage.find_part(Operations)) is None:
        return
    operations.note_new_items()
    touched, operations.touched = list(operations.touched), {}
    for _, message in operations.duplicates(touched):
        raise Violation(message, claim=PLAIN_RETRY)
    for operation in touched if stage.truth_is_known else ():
        items = operations.owned(operation)
        if (
            len(items) == 1
            and (starts := items[0].starts - operation.starts_by_others) > 1
            and not operation.ended_badly
        ):
            stage.breach(PLAIN_RETRY, f"The work of operation {operation.name} was started {starts} times; expected 1.")


def metadata_stays_local(stage: Stage) -> None:
    seen = stage.part(_Seen)
    new, seen.requests = stage.trace.requests[seen.requests :], len(stage.trace.requests)
    for event in new:
        if (request := event.request) and METADATA not in stage.breaches:
            sent = f"{request.target} {list(request.headers.values())} {request.body.decode('latin-1')}"
            if any(form in sent for form in secret_forms(stage.part(Operations).private_note)):
                event.mark = "carries request.metadata"
                stage.breach(METADATA, f"{request.method} {request.path} carried a value from `request.metadata`.")


def reads_do_not_write(stage: Stage) -> None:
    seen = stage.part(_Seen)
    new, seen.calls = stage.calls[seen.calls :], len(stage.calls)
    for call in new:
        for event in call.requests if call.method in ("status", "collect") and call.alone else ():
            if stage.a_call_crashed and event.hung_up():
                continue  # The process before this one may have sent it as it died.
            if READS not in stage.breaches and _is_write(event, stage.part(Operations)):
                event.mark = "a write"
                stage.breach(READS, f"{call.label} wrote to the backend, with {event.text.partition('?')[0]}.")


def _is_write(event: Event, operations: Operations) -> bool:
    if event.response is None:
        return False
    if operations.style.start_seconds:
        # After a fault, a queue's worker may be catching up while the call runs.
        return event.response.changed and not operations.disturbed
    # Closing an issue that is closed already changes nothing, but only by luck.
    return event.response.changed or (event.label != "read" and event.response.status < 400)


def leaves_others_alone(stage: Stage) -> None:
    for backend in stage.backends.values():
        if isinstance(backend, WorkBackend) and (damage := backend.damage_to_others):
            stage.breach(OTHERS, f"The subject {damage}.")


def secrets_stay_secret(stage: Stage) -> None:
    search = stage.part(SecretSearch)
    if not {LEAK, ECHOED_LEAK} & stage.breaches.keys():
        _report_leak(stage, search.in_requests() or search.in_answers_and_output())


def _report_leak(stage: Stage, found: str | None) -> None:
    if found and not {LEAK, ECHOED_LEAK} & stage.breaches.keys():
        stage.breach(ECHOED_LEAK if any(event.echoed for event in stage.trace.requests) else LEAK, found)
