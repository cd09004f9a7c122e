"""What must hold in every scenario of a host."""

import json
from collections.abc import Iterator

from delegate_check.scenarios.stage import CLOCK_STEP, Stage
from delegate_check.scenarios.story import secret_forms
from delegate_check.scenarios.verdicts import Violation

from .expectations import files_under
from .operations import Operation, Operations
from .service import PROJECT, HostStep, Service, text_of

LATE_CREATE = (
    "A create landed after its lease had passed to another worker, or after the retry had looked for it, which left "
    "a duplicate. Multica has no idempotency key, so no host can prevent that."
)


class OneWorkItem:
    """A second session in a sandbox is tolerated by the contract, so this is for Multica alone."""

    claim = "host.single-writer"
    stops = True

    def check(self, stage: Stage) -> str | None:
        operations = stage.part(Operations)
        for operation in operations.by_name.values():
            if operation.backend != "multica" or (count := len(operations.items(operation))) <= 1:
                continue
            if _is_limit(stage, operation):
                stage.limits += [LATE_CREATE] * (LATE_CREATE not in stage.limits)
                continue
            return f"Operation {operation.name} has {count} work items; expected 1."
        return None


def _is_limit(stage: Stage, operation: Operation) -> bool:
    """Whether a create was under way while its sender had lost, through no fault of its own, the right to send it."""
    tag = operation.tag.encode()
    creates = [one for one in stage.trace.requests if one.label == "create" and one.request and tag in one.request.body]
    held_seconds = sum(stage.paused_seconds.get(worker, 0) for worker in sorted({one.worker for one in creates}))
    # A short pause holds a create too, but then its sender still has the lease, and nobody else may look.
    arrived_late = any(one.overtaken and not one.fault.startswith("pause") for one in creates)
    if arrived_late or stage.situations[CLOCK_STEP] or held_seconds >= stage.part(Service).lease_seconds / 2:
        return True
    creates[-1].mark = "the duplicate"
    return False


class ExpectNoSecret(HostStep):
    """No backend's token is in a reply, a record, the cursor, a topic, the workdir or a log."""

    step = "host.expect-no-secret"

    async def run(self, stage: Stage) -> None:
        service = stage.part(Service)
        stored = {
            f"what `{hook}` shows": json.dumps(await service.observe(hook, PROJECT))
            for hook in ("list", "cursor", "topics")
            if await service.has(hook)
        }
        tokens = [backend.settings()["token"] for backend in stage.backends.values()]
        forms = [form for token in tokens for form in secret_forms(token)]
        for place, text in [*stored.items(), *_other_places(stage)]:
            if any(form in text for form in forms):
                raise Violation(f"The token is in {place}.")


def _other_places(stage: Stage) -> Iterator[tuple[str, str]]:
    for call in stage.calls:
        yield f"the reply to {call.label}", text_of(call)
    for path, content in files_under(stage.part(Service).workdir).items():
        yield f"the file {path}", content.decode("latin-1")
    for channel, place in (("log", "a log record"), ("output", "what the service printed")):
        yield place, "".join(text for source, text in stage.trace.output if source == channel)
