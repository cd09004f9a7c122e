"""The four tools that let an agent delegate. They work in the calling run's project, and only for a root run."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from delegate_check.contract import DelegationError
from delegate_check.references.host.delegations import Delegations
from delegate_check.references.host.directory import Run
from delegate_check.references.host.requests import NewDelegation, explain


class Operation(BaseModel):
    model_config = ConfigDict(extra="forbid")
    operation_id: str


class Page(BaseModel):
    model_config = ConfigDict(extra="forbid")
    after: str | None = None
    limit: int = 50


TOOLS: Mapping[str, tuple[type[BaseModel], str]] = {
    "delegation_dispatch": (NewDelegation, "Hand a task to an outside executor. Returns at once, with its record."),
    "delegation_status": (Operation, "Read a delegation and its remote status."),
    "delegation_collect": (Operation, "Fetch the result of finished work."),
    "delegation_list": (Page, "List this project's delegations, oldest first, after the given operation id."),
}


class AgentTools:
    def __init__(self, delegations: Delegations) -> None:
        self.delegations = delegations

    def offered(self, run: Run) -> list[dict[str, Any]]:
        """The `name`, `description` and JSON Schema `parameters` of each tool that this run may call."""
        if run.parent_run_id is not None:
            return []
        return [
            {"name": name, "description": description, "parameters": arguments.model_json_schema()}
            for name, (arguments, description) in TOOLS.items()
        ]

    def guard(self, run: Run) -> None:
        # A model can call a tool that it was never offered.
        if run.parent_run_id is not None:
            raise DelegationError("A sub-agent cannot delegate.", "delegation_forbidden")

    async def call(self, run: Run, name: str, arguments: Mapping[str, Any]) -> Any:
        self.guard(run)
        if name not in TOOLS:
            raise DelegationError(f"There is no tool {name[:100]!r}.", "tool_unknown")
        try:
            parsed = TOOLS[name][0].model_validate(arguments)
        except ValidationError as error:
            raise explain(error) from None
        if isinstance(parsed, NewDelegation):
            request = parsed.request(run.project_id, run.run_id)
            return await self.delegations.dispatch(parsed.executor_key, request, parsed.requires)
        if isinstance(parsed, Page):
            return await self.delegations.list(run.project_id, after=parsed.after, limit=parsed.limit)
        act = self.delegations.collect if name == "delegation_collect" else self.delegations.read
        return await act(run.project_id, arguments["operation_id"])
