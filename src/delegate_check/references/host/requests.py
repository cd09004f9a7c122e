"""What the host accepts as a request, and how one is stored and rebuilt."""

import json
import re
import uuid
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from delegate_check.contract import DelegationError, DelegationRequest
from delegate_check.references.host.text import UNSTORABLE

MAX_REQUEST_BYTES = 4 * 1024 * 1024
# The id becomes the name of a folder.
OPERATION_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}")


def invalid(message: str) -> DelegationError:
    return DelegationError(message, "delegation_request_invalid")


class NewDelegation(BaseModel):
    """The body of the HTTP route, and the arguments of the agent tool."""

    model_config = ConfigDict(extra="forbid")

    executor_key: Annotated[str, Field(description="The executor that is to do the work")]
    task: Annotated[str, Field(description="What to do, in full")]
    operation_id: Annotated[str | None, Field(description="Repeat an id to retry without a second delegation")] = None
    requires: Annotated[list[str], Field(description="Capabilities that the executor must have")] = []
    context_refs: list[dict[str, Any]] = []
    budget: dict[str, Any] = {}

    def request(self, project_id: str, run_id: str | None) -> DelegationRequest:
        operation_id = str(uuid.uuid4()) if self.operation_id is None else self.operation_id
        return DelegationRequest(operation_id, project_id, self.task, run_id, tuple(self.context_refs), self.budget)


def explain(error: ValidationError) -> DelegationError:
    problems = (f"{'.'.join(map(str, item['loc'])) or 'body'}: {item['msg']}" for item in error.errors()[:5])
    return invalid("; ".join(problems))


def intent_of(executor_key: str, request: DelegationRequest) -> dict[str, Any]:
    """Return the columns that record the request, with enough for another process to send it again."""
    if not request.task.strip():
        raise invalid("The task is empty.")
    if UNSTORABLE.search(f"{request.task}{request.project_id}{request.initiator_run_id}"):
        raise invalid("The request holds a NUL or half of a surrogate pair, which cannot be stored.")
    try:
        rest = json.dumps(
            {"context_refs": request.context_refs, "budget": request.budget, "metadata": request.metadata},
            allow_nan=False,
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise invalid(f"context_refs, budget and metadata must be JSON: {error}") from None
    if len(rest) + len(request.task.encode()) > MAX_REQUEST_BYTES:
        raise invalid(f"The request is over {MAX_REQUEST_BYTES} bytes.")
    return {
        "operation_id": request.operation_id,
        "project_id": request.project_id,
        "initiator_run_id": request.initiator_run_id,
        "executor_key": executor_key,
        "task": request.task,
        "request": json.loads(rest),
    }


def request_of(record: Mapping[str, Any]) -> DelegationRequest:
    rest = record["request"]
    return DelegationRequest(
        operation_id=record["operation_id"],
        project_id=record["project_id"],
        task=record["task"],
        initiator_run_id=record["initiator_run_id"],
        context_refs=tuple(rest["context_refs"]),
        budget=rest["budget"],
        metadata=rest["metadata"],
    )
