"""The MCP servers of the fake Claude Code. The scripted model calls none of their tools.

A server inside the caller, as the Agent SDK makes one, gets its handshake. Any other is listed, and never started.
"""

import asyncio
import posixpath

from delegate_check.fakes.sandbox.claude_arguments import VERSION, ClaudeArguments, refusal, swallowed_advice
from delegate_check.fakes.sandbox.claude_input import ClaudeInput
from delegate_check.fakes.sandbox.claude_output import Json
from delegate_check.fakes.sandbox.claude_settings import parse_object, part
from delegate_check.harness.programs import Invocation

_CONNECT_SECONDS = 30
_HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "claude-code", "title": "Claude Code", "version": VERSION},
}


class McpServers:
    def __init__(self, arguments: ClaudeArguments, invocation: Invocation, caller: ClaudeInput) -> None:
        self.caller = caller
        self.servers: dict[str, Json] = {}
        self.handshakes: list[asyncio.Task[None]] = []
        for value in arguments.mcp_configs:
            for name, config in _servers_in(value, arguments, invocation).items():
                command = part(config, "command", "")
                if part(config, "type", "") == "sdk":
                    self.servers[name] = {"name": name, "status": "pending", "source": "sdk"}
                elif command or part(config, "url", ""):
                    is_missing = "/" in command and not invocation.files.exists(posixpath.join(invocation.cwd, command))
                    status = "failed" if is_missing and "$" not in command else "connected"
                    self.servers[name] = {"name": name, "status": status, "source": "dynamic"}

    def connect(self, more_names: list[object]) -> None:
        """Begins the handshake with each server in the caller that has had none."""
        for name in map(str, more_names):
            self.servers.setdefault(name, {"name": name, "status": "pending", "source": "sdk"})
        for server in self.servers.values():
            if server["status"] == "pending":
                server["status"] = "failed"
                greeting = self._send(server, method="initialize", params=_HELLO, id=0)
                self.handshakes.append(asyncio.ensure_future(self._finish_handshake(server, greeting)))

    async def connected(self) -> None:
        self.connect([])
        if waiting := [handshake for handshake in self.handshakes if not handshake.done()]:
            for late in (await asyncio.wait(waiting, timeout=_CONNECT_SECONDS))[1]:
                late.cancel()

    def _send(self, server: Json, **message: object) -> asyncio.Future[Json | None]:
        request = {"subtype": "mcp_message", "server_name": server["name"], "message": {"jsonrpc": "2.0", **message}}
        return self.caller.send(request)

    async def _finish_handshake(self, server: Json, greeting: asyncio.Future[Json | None]) -> None:
        if not (hello := _result_of(await greeting)):
            return
        await self._send(server, method="notifications/initialized")
        tools = []
        if "tools" in part(hello, "capabilities", {}):
            tools = part(_result_of(await self._send(server, method="tools/list", id=1)), "tools", [])
        server |= {"status": "connected", "serverInfo": part(hello, "serverInfo", {})}
        server["tools"] = [{"name": part(tool, "name", "")} for tool in tools]

    @property
    def listed(self) -> list[Json]:
        return [{key: server[key] for key in ("name", "status", "source")} for server in self.servers.values()]

    @property
    def tool_names(self) -> list[str]:
        return [f"mcp__{name}__{tool['name']}" for name, one in self.servers.items() for tool in one.get("tools", ())]


def _result_of(answer: Json | None) -> Json:
    return dict(part(part(part(answer, "response", {}), "mcp_response", {}), "result", {}))


def _servers_in(value: str, arguments: ClaudeArguments, invocation: Invocation) -> Json:
    invalid = "Error: Invalid MCP configuration:\n"
    if (config := parse_object(value)) is None:
        path = posixpath.normpath(posixpath.join(invocation.cwd, value))
        try:
            config = parse_object(invocation.files.read(path))
        except OSError:
            advice = f"\n{swallowed_advice(*arguments.swallowed)}" if arguments.swallowed else ""
            raise refusal(f"{invalid}MCP config file not found: {path}{advice}") from None
    if config is None:
        raise refusal(f"{invalid}MCP config is not a valid JSON")
    if not isinstance(config.get("mcpServers"), dict):
        raise refusal(f"{invalid}mcpServers: Invalid input: expected record, received undefined")
    return dict(config["mcpServers"])
