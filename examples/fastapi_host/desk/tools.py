"""What an agent may call. Only a root run may delegate."""

import uuid
from typing import Any

from sqlalchemy import select

from delegate_check.contract import DelegationError, DelegationRequest

from . import delegations
from .database import Run, Session

TOOLS = {
    "delegation_dispatch": lambda run, executor_key, task: delegations.create(
        executor_key, DelegationRequest(str(uuid.uuid4()), run.project_id, task, run.id)
    ),
    "delegation_status": lambda run, operation_id: delegations.read(run.project_id, operation_id),
    "delegation_collect": lambda run, operation_id: delegations.collect(run.project_id, operation_id),
    "delegation_list": lambda run: delegations.of_project(run.project_id),
}


def offered(run: Run) -> list[str]:
    return [] if run.parent_id else list(TOOLS)


async def call(run: Run, name: str, arguments: dict[str, Any]) -> Any:
    if name not in offered(run):
        raise DelegationError("This run has no such tool.", "delegation_forbidden")
    return await TOOLS[name](run, **arguments)


async def run_ids(project_id: str) -> list[str]:
    async with Session() as session:
        return list(await session.scalars(select(Run.id).filter_by(project_id=project_id).order_by(Run.id)))
