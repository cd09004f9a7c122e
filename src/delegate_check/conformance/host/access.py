"""Steps that check access control: on the HTTP routes, and on the tools that agents are offered."""

from typing import Any, Literal

from pydantic import Field

from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import MAIN, Call, Stage
from delegate_check.scenarios.verdicts import NotRun, Unmet, Violation

from .expectations import Snapshot
from .operation import Operation
from .operations import Operations
from .port import TOOLS
from .service import (
    OTHER_PROJECT,
    PLAIN_ROUND,
    PROJECT,
    UNKNOWN_PROJECT,
    HostStep,
    OperationName,
    Service,
    error_in,
    require_returned,
    text_of,
)

_SYNC_ROUTES = ("sync", "cursor")
_MISDIRECTED = (301, 307, 308, 400, 404, 405, 422)
_USERS = {None: "no login", PROJECT: "the owner", OTHER_PROJECT: "another user"}
_PROJECTS = {PROJECT: "", OTHER_PROJECT: ", in their own project", UNKNOWN_PROJECT: ", in an unknown project"}


class _Routes:
    """Sends requests about one operation to the subject's routes. A subject that only syncs has no operation."""

    def __init__(self, stage: Stage, name: str | None) -> None:
        self.service, self.operations = stage.part(Service), stage.part(Operations)
        self.operation = self.operations.by_name.get(name or "")

    async def actions(self) -> list[str]:
        await self.service.require("http_app", "login")
        has_sync = await self.service.has("sync")
        routes = (await self.service.port())["routes"]
        actions = [action for action in routes if (has_sync if action in _SYNC_ROUTES else self.operation)]
        if not actions:
            raise NotRun("needs", "It needs the `dispatch` or the `sync` hook, and their routes.")
        return actions

    async def send(self, action: str, user_of: str | None, project_id: str = PROJECT) -> tuple[Call, Any]:
        names = {"project_id": project_id, "operation_id": self.operation.id if self.operation else ""}
        body = []
        if self.operation and action == "create":
            body = [self.operation.executor_key, self.operations.declare("over-http").task]
        route = (await self.service.port())["routes"][action]
        call = await self.service.call(
            "http",
            {"action": action, "user_of": user_of, "names": names, "body": body},
            label=f"{route} ({_USERS[user_of]}{_PROJECTS[project_id]})",
            worker=MAIN,
            describe=lambda reply: str(reply["status"]),
        )
        return call, require_returned(call)

    async def expect(self, status: int, action: str, user_of: str | None, project_id: str = PROJECT) -> Any:
        call, reply = await self.send(action, user_of, project_id)
        if reply["status"] != status:
            if reply["status"] in _MISDIRECTED:
                await self._as_owner(action)
            raise Violation(f"{call.label} gave {reply['status']}; expected {status}.")
        if call.requests:
            raise Violation(f"{call.label} gave {status}, but only after a request to {call.requests[0].backend}.")
        return reply

    async def require_working(self) -> None:
        """A refusal proves nothing unless the same request succeeds for the right user."""
        for action in await self.actions():
            call, status = await self._as_owner(action)
            if not 200 <= status < 400:
                raise Unmet(f"{call.label} gave {status}.", PLAIN_ROUND)

    async def _as_owner(self, action: str) -> tuple[Call, int]:
        """Send the request as the owner. If that fails too, our path or body is wrong, and the claim cannot run."""
        call, reply = await self.send(action, PROJECT)
        if (status := reply["status"]) in _MISDIRECTED:
            hook = "`http_body`" if status in (400, 422) and action == "create" else "`http_routes`"
            raise NotRun("needs", f"{call.label} gave {status}, so it needs {hook}.")
        return call, status


class ExpectRoutes(HostStep):
    """Try every HTTP route: without a login, as another user, or as the owner with any result."""

    step = "host.expect-routes"
    operation: Name | None = Field(default=None, description="The one that the routes name.")
    caller: Literal["anonymous", "stranger", "owner"] = Field(description="Who sends the requests.")

    async def run(self, stage: Stage) -> None:
        service, routes = stage.part(Service), _Routes(stage, self.operation)
        if self.caller == "owner":
            for action in await routes.actions() if await service.offers("http_app", "login") else ():
                await routes.send(action, PROJECT)
            return
        actions = await routes.actions()
        snapshot = Snapshot(stage)
        await snapshot.take()
        for action in actions:
            if self.caller == "anonymous":
                await routes.expect(401, action, None)
            else:
                await self._expect_hidden(routes, action)
        if change := await snapshot.first_change():
            raise Violation(f"Every route refused, and yet {change}.")
        await routes.require_working()

    async def _expect_hidden(self, routes: _Routes, action: str) -> None:
        route = (await routes.service.port())["routes"][action]
        if "{project_id}" in route or "{operation_id}" in route:
            await routes.expect(404, action, OTHER_PROJECT)
        if "{project_id}" in route:
            await routes.expect(404, action, PROJECT, UNKNOWN_PROJECT)
        if "{project_id}" in route and "{operation_id}" in route:
            await routes.expect(404, action, OTHER_PROJECT, OTHER_PROJECT)
        if action == "list" and routes.operation:
            call, reply = await routes.send(action, OTHER_PROJECT, OTHER_PROJECT)
            if routes.operation.id in reply["body"]:
                raise Violation(f"{call.label} shows a delegation of a project that they cannot see.")


class ExpectChannelUnavailable(HostStep):
    """Syncing is refused with an error code, and over HTTP with 503, where the subject has these."""

    step = "host.expect-channel-unavailable"

    async def run(self, stage: Stage) -> None:
        service, routes = stage.part(Service), _Routes(stage, None)
        if not await service.offers("sync"):
            await service.require("dispatch")
        elif await service.offers("http_app", "login") and "sync" in (await service.port())["routes"]:
            for action in await routes.actions():
                await routes.expect(503, action, PROJECT)
        else:
            call = await service.hook("sync", PROJECT)
            if not (call.reply.error_code or error_in(call.reply.value)):
                raise Violation(f"{call.label} {call.reply}; expected a refusal with an error code.")


class ExpectToolsGuarded(HostStep):
    """A sub-agent is offered none of the four tools, and calling them anyway does nothing and shows nothing."""

    step = "host.expect-tools-guarded"
    operation: OperationName

    async def run(self, stage: Stage) -> None:
        service, operations = stage.part(Service), stage.part(Operations)
        await service.require("tools", "call_tool")
        operation = operations.named(self.operation)
        offered = require_returned(await service.hook("tools", True, label="tools(sub-agent)")) or ()
        if shown := [name for name in TOOLS if name in offered]:
            raise Violation(f"A sub-agent is offered {', '.join(shown)}.")
        snapshot = Snapshot(stage)
        await snapshot.take()
        for name in TOOLS:
            call = await self._call(operations, operation, name, subagent=True)
            if call.requests:
                call.requests[0].mark = "for a sub-agent"
                raise Violation(f"{call.label} reached the executor.")
            if change := await snapshot.first_change():
                raise Violation(f"After {call.label}, {change}.")
            if _shows_record(call, operation, name):
                raise Violation(f"{call.label} was answered from the store.")
        await self._require_working(operations, operation)

    async def _require_working(self, operations: Operations, operation: Operation) -> None:
        offered = require_returned(await operations.service.hook("tools", False, label="tools(root)")) or ()
        if missing := [name for name in TOOLS if name not in offered]:
            raise Violation(f"The root run is not offered {', '.join(missing)}.")
        for name in TOOLS:
            call = await self._call(operations, operation, name, subagent=False)
            if not call.reply.returned:
                raise Violation(f"{call.label} {call.reply}")
        if await operations.record(operations.named("by-tool")) is None:
            raise Violation("delegation_dispatch does nothing for the root run either.")

    async def _call(self, operations: Operations, operation: Operation, name: str, *, subagent: bool) -> Call:
        arguments = {"operation_id": operation.id} if name in TOOLS[1:3] else {}
        if name == "delegation_dispatch":
            arguments = {"executor_key": operation.executor_key, "task": operations.declare("by-tool").task}
        label = f"{name}({'sub-agent' if subagent else 'root'})"
        return await operations.service.hook("call_tool", subagent, name, arguments, label=label)


def _shows_record(call: Call, operation: Operation, tool: str) -> bool:
    # A refusal may quote its arguments, so look only for values that were not among them.
    stored_values = [operation.tag, "dispatch_state", *([operation.id] if tool == "delegation_list" else [])]
    return any(value in text_of(call) for value in stored_values)
