"""What must hold in every scenario of an executor."""

import json
from collections.abc import Iterator
from urllib.parse import unquote

from delegate_check.harness.trace import Event
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import Steps, flattened
from delegate_check.scenarios.story import secret_forms

from ..suites import find_claim
from .expectations import Expect
from .operations import PLAIN_RETRY, Operation, Operations

LATE_CREATE = (
    "A create that the network held landed after the retry had looked for it, which left a duplicate. "
    "The backend has no idempotency key, so no adapter can prevent that."
)
OVERLAP = (
    "Two dispatches of one operation overlapped, and both created. The backend has no idempotency key, "
    "so only the host's lease can prevent that."
)


class OneWorkItem:
    claim = PLAIN_RETRY
    stops = True

    @staticmethod
    def is_tested_by(steps: Steps) -> bool:
        return any(isinstance(step, Expect) and step.work_items is not None for step in flattened(steps))

    def check(self, stage: Stage) -> str | None:
        if not stage.backends:
            return None
        operations = stage.part(Operations)
        for operation, all_items in operations.owners().items():
            items = [item for item in all_items if item.id not in operations.deleted]
            if len(items) <= 1 or operation.open_dispatches:
                continue
            if limit := _limit(stage, operation, len(items) - 1):
                stage.limits += [limit] * (limit not in stage.limits)
                continue
            creates = [event for event in operation.requests if event.response and event.response.changed]
            for event in creates[-1:]:
                event.mark = "the duplicate"
            # Where the contract tolerates a duplicate, it must not fail the `must` claim that happened to be running.
            scenario = find_claim(self.claim)
            self.stops = scenario is None or scenario.level_on(stage.subject.backend) == "must"
            return f"Operation {operation.name} has {len(items)} work items; expected 1."
        return None


def _limit(stage: Stage, operation: Operation, extra_items: int) -> str | None:
    if sum(event.overtaken for event in operation.requests) >= extra_items:
        return LATE_CREATE
    return OVERLAP if operation.overlapped and not stage.subject.options.concurrent_dispatch else None


class _ReadsNewRequests:
    """Looks at each request once, so that checking after every step stays linear."""

    stops = False

    def __init__(self) -> None:
        self._seen_requests = 0

    def new_requests(self, stage: Stage) -> list[Event]:
        new, self._seen_requests = stage.trace.requests[self._seen_requests :], len(stage.trace.requests)
        return new


class MetadataStaysLocal(_ReadsNewRequests):
    claim = "executor.metadata-stays-local"

    def check(self, stage: Stage) -> str | None:
        notes = [form for one in stage.part(Operations).by_name.values() for form in secret_forms(one.private_note)]
        for event in self.new_requests(stage):
            if request := event.request:
                sent = f"{request.target} {list(request.headers.values())} {request.body.decode('latin-1')}"
                if any(note in sent for note in notes):
                    event.mark = "carries request.metadata"
                    return f"{request.method} {request.path} carried a value from `request.metadata`."
        return None


class ReadsDoNotWrite:
    claim = "executor.reads-do-not-write"
    stops = False

    def __init__(self) -> None:
        self._seen_calls = 0

    def check(self, stage: Stage) -> str | None:
        new, self._seen_calls = stage.calls[self._seen_calls :], len(stage.calls)
        for call in new:
            if call.method not in ("status", "collect") or not call.alone:
                continue
            operations = stage.part(Operations)
            for event in call.requests:
                if _is_write(event, operations):
                    event.mark = "a write"
                    return f"{call.label} wrote to the backend, with {event.text.partition('?')[0]}."
        return None


def _is_write(event: Event, operations: Operations) -> bool:
    if event.response is None:
        return False
    if operations.queued:
        # After a fault, a queue's worker may be catching up while the call runs.
        return event.response.changed and not operations.disturbed
    # Closing an issue that is closed already changes nothing, but only by luck.
    return event.response.changed or (event.label != "read" and event.response.status < 400)


class SecretsStaySecret(_ReadsNewRequests):
    """A backend's token may travel to it in a header, and nowhere else."""

    claim = "executor.no-secret-leak"
    when_echoed = False

    def __init__(self) -> None:
        super().__init__()
        self._seen_calls = self._seen_output = 0

    def check(self, stage: Stage) -> str | None:
        echoed = any(event.echoed for event in stage.trace.requests) if stage.gateway.faults.fired else False
        if echoed != self.when_echoed:
            return None
        for place, text, secrets, event in self._places(stage):
            if any(form in text for secret in secrets for form in secret_forms(secret)):
                if event:
                    event.mark = "holds the token"
                else:
                    line = next((line for line in text.splitlines() if any(one in line for one in secrets)), "")
                    stage.trace.add("note", f"it wrote: {line}").mark = "holds the token"
                return f"The token is in {place}."
        return None

    def _places(self, stage: Stage) -> Iterator[tuple[str, str, list[str], Event | None]]:
        for event in self.new_requests(stage):
            if (request := event.request) and (token := stage.backends.get(event.backend)):
                own = [value for value in [token.settings().get("token")] if value]
                yield f"the URL of {request.method} {request.path}", unquote(request.target), own, event
                yield f"the body of {request.method} {request.path}", request.body.decode("latin-1"), own, event
        calls, self._seen_calls = stage.calls[self._seen_calls :], len(stage.calls)
        for call in calls:
            if failure := call.reply.failure:
                text = f"{failure.message} {failure.printed} {failure.error_code}"
                yield f"the exception that {call.label} raised, or in its cause", text, stage.secrets, call.ending
            else:
                value = json.dumps(call.reply.value, default=repr)
                yield f"the value that {call.label} returned", value, stage.secrets, call.ending
        output, self._seen_output = stage.trace.output[self._seen_output :], len(stage.trace.output)
        for channel, place in (("log", "a log record"), ("output", "what the subject printed")):
            pieces = [text for source, text in output if source == channel]
            if pieces:
                yield place, ("\n" if channel == "log" else "").join(pieces), stage.secrets, None


class EchoedSecretsStaySecret(SecretsStaySecret):
    claim = "executor.no-echoed-secret"
    when_echoed = True
