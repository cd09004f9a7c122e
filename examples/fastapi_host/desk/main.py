import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Depends, FastAPI, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from delegate_check.contract import DelegationError, DelegationRequest

from . import auth, delegations, inbound, worker
from .database import engine, migrate

STATUSES = {
    404: ("delegation_not_found",),
    409: ("delegation_not_ready", "delegation_state_invalid", "lease_lost", "sync_in_progress"),
    422: ("delegation_request_invalid", "executor_capability_missing"),
    503: ("channel_unavailable", "executor_unavailable"),
}


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    await migrate()
    tasks = [asyncio.create_task(worker.repeat(job)) for job in (worker.converge, worker.sync_projects)]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await engine.dispose()


app = FastAPI(lifespan=lifespan, dependencies=[Depends(auth.require_member)])


@app.exception_handler(DelegationError)
async def refuse(request: Request, error: DelegationError) -> JSONResponse:
    status = next((status for status, codes in STATUSES.items() if error.error_code in codes), 502)
    return JSONResponse({"error_code": error.error_code, "detail": str(error)}, status)


class NewDelegation(BaseModel):
    executor_key: str
    task: str = Field(max_length=1_000_000)
    operation_id: str = Field(default_factory=lambda: str(uuid.uuid4()))
    requires: list[str] = []


@app.post("/projects/{project_id}/delegations", status_code=201)
async def create(project_id: str, new: NewDelegation) -> delegations.View:
    request = DelegationRequest(new.operation_id, project_id, new.task)
    return await delegations.create(new.executor_key, request, new.requires)


app.get("/projects/{project_id}/delegations")(delegations.of_project)
app.get("/projects/{project_id}/delegations/{operation_id}")(delegations.read)
app.post("/projects/{project_id}/delegations/{operation_id}/collect")(delegations.collect)
app.post("/projects/{project_id}/channels/multica/sync")(inbound.sync)
app.get("/projects/{project_id}/channels/multica/cursor")(inbound.cursor)
app.post("/projects/{project_id}/topics/{external_id}/accept", status_code=204)(inbound.accept)
