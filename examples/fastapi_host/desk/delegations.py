import logging
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict
from sqlalchemy import select, update
from sqlalchemy.dialects.postgresql import insert

from delegate_check.contract import DelegationError, DelegationHandle, DelegationRequest

from . import leases
from .database import Delegation, Session, storable
from .executors import code_of, executor_for
from .settings import settings

log = logging.getLogger(__name__)

MAX_ID_LENGTH = 200


class View(BaseModel):
    model_config = ConfigDict(from_attributes=True)
    operation_id: str
    project_id: str
    initiator_run_id: str | None
    executor_key: str
    task: str
    dispatch_state: str
    remote_status: str | None
    result: dict[str, Any] | None
    artifact_path: str | None
    owner_token: str | None
    error_code: str | None


async def create(executor_key: str, request: DelegationRequest, requires: Sequence[str] = ()) -> View:
    """Stores the intent and tries it once. If that fails, the record says why and the worker goes on trying."""
    capabilities = executor_for(executor_key).capabilities()
    if not all(map(capabilities.get, requires)):
        raise DelegationError("The executor lacks a capability that was asked for.", "executor_capability_missing")
    if not request.task.strip() or not 0 < len(_file_name(request.operation_id)) <= MAX_ID_LENGTH:
        raise DelegationError("The task is empty, or the operation id too long.", "delegation_request_invalid")
    intent = {"project_id": request.project_id, "executor_key": executor_key, "task": storable(request.task)}
    rest = {"initiator_run_id": request.initiator_run_id, "request": asdict(request)}
    async with Session.begin() as session:
        new = insert(Delegation).values(operation_id=request.operation_id, **intent, **rest)
        await session.execute(new.on_conflict_do_nothing())
        stored = await session.get_one(Delegation, request.operation_id)
    if any(getattr(stored, name) != value for name, value in intent.items()):
        raise DelegationError("That operation id is taken by another request.", "delegation_state_invalid")
    await send(request.operation_id)
    return View.model_validate(await _find(request.project_id, request.operation_id))


async def send(operation_id: str) -> None:
    is_waiting = Delegation.operation_id == operation_id, Delegation.dispatch_state == "pending"
    if not (taken := await leases.take(Delegation, *is_waiting)):
        return
    request = DelegationRequest(**taken.request | {"context_refs": tuple(taken.request["context_refs"])})
    try:
        handle = await leases.with_heartbeat(taken, executor_for(taken.executor_key).dispatch(request))
    except Exception as error:
        async with leases.as_owner(taken) as (_, row):
            # The create may still land, and a retry that came at once would not see it.
            leases.release(row, code_of(error), rest_in_leases=0.25)
        return
    async with leases.as_owner(taken) as (_, row):
        row.dispatch_state, row.handle, row.remote_status = "dispatched", asdict(handle), handle.remote_status
        leases.release(row)


async def read(project_id: str, operation_id: str) -> View:
    await refresh(await _find(project_id, operation_id))
    return View.model_validate(await _find(project_id, operation_id))


async def refresh(row: Delegation) -> None:
    if row.dispatch_state != "dispatched":
        return
    try:
        status = await executor_for(row.executor_key).status(DelegationHandle(**row.handle))
    except Exception as error:
        log.warning("No status for %s: %s", row.operation_id, code_of(error))
        return
    if status not in (None, row.remote_status):
        # If anyone wrote meanwhile, theirs may be the newer status.
        unchanged = {name: getattr(row, name) for name in ("operation_id", "dispatch_state", "remote_status")}
        async with Session.begin() as session:
            await session.execute(update(Delegation).filter_by(**unchanged).values(remote_status=status))


async def collect(project_id: str, operation_id: str) -> View:
    if (await _find(project_id, operation_id)).result is None:
        await _fetch_result(operation_id)
    return View.model_validate(await _find(project_id, operation_id))


async def _fetch_result(operation_id: str) -> None:
    is_out = Delegation.operation_id == operation_id, Delegation.dispatch_state.in_(["dispatched", "collecting"])
    if not (taken := await leases.take(Delegation, *is_out, dispatch_state="collecting")):
        raise DelegationError("It is not dispatched yet, or is being collected.", "delegation_state_invalid")
    try:
        call = executor_for(taken.executor_key).collect(DelegationHandle(**taken.handle))
        result = await leases.with_heartbeat(taken, call)
        async with leases.as_owner(taken) as (_, row):
            row.artifact_path = _write_result(operation_id, result.text) if result.text else None
            row.result, row.remote_status = asdict(result), result.remote_status or row.remote_status
            row.dispatch_state = "failed" if result.error_code else "reclaimed"
            leases.release(row, result.error_code)
    except Exception as error:
        async with leases.as_owner(taken) as (_, row):
            row.dispatch_state = "dispatched"
            leases.release(row, code_of(error))
        raise DelegationError("The result could not be collected.", code_of(error)) from None


async def of_project(project_id: str) -> list[View]:
    async with Session() as session:
        rows = await session.scalars(select(Delegation).filter_by(project_id=project_id).order_by(Delegation.number))
        return [View.model_validate(row) for row in rows]


async def _find(project_id: str, operation_id: str) -> Delegation:
    async with Session() as session:
        row = await session.get(Delegation, operation_id)
    if row is None or row.project_id != project_id:
        raise DelegationError("There is no such delegation.", "delegation_not_found")
    return row


def _file_name(operation_id: str) -> str:
    return quote(operation_id, safe="", errors="replace")


def _write_result(operation_id: str, text: str) -> str:
    """Straight into the workdir: there is no folder that could be a link, and a rename replaces one."""
    settings.workdir.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=settings.workdir, delete=False) as file:
        file.write(text.encode(errors="replace"))
    return Path(file.name).replace(settings.workdir / f"result-{_file_name(operation_id)}.md").name
