"""A fake `opencode acp`."""

import asyncio

from delegate_check.fakes.sandbox import opencode_home as home
from delegate_check.fakes.sandbox.coding_cli import RETRIES
from delegate_check.fakes.sandbox.protocols.acp import AcpAgent
from delegate_check.fakes.sandbox.protocols.acp_session import Quirks, Session, features, tool_output
from delegate_check.fakes.sandbox.protocols.acp_turn import CANCELLED, END_TURN, AcpTurn, Tool
from delegate_check.fakes.sandbox.protocols.peer import INTERNAL_ERROR, INVALID_PARAMS, Json, RpcError
from delegate_check.fakes.sandbox.replies import BrokenStream, HttpError, Response, ShellCall, Usage, WriteCall
from delegate_check.fakes.sandbox.threads import Permission
from delegate_check.harness.programs import Invocation

_QUIRKS = Quirks(
    introduction={
        "protocolVersion": 1,
        "agentCapabilities": {
            "loadSession": True,
            "mcpCapabilities": {"http": True, "sse": True},
            "promptCapabilities": {"embeddedContext": True, "image": True},
            "sessionCapabilities": features("close fork list resume"),
        },
        "authMethods": [{"name": "Login with opencode", "id": "opencode-login"}],
        "agentInfo": {"name": "OpenCode", "version": home.VERSION},
    },
    options={"model": (home.DEFAULT_MODEL,), "mode": ("build", "plan")},
    not_open=lambda name: RpcError(INVALID_PARAMS, f"Invalid params: session not found: {name}", {"sessionId": name}),
    not_saved=lambda _: RpcError(INTERNAL_ERROR, "Internal error: OpenCode service failure", {"service": "session"}),
    commands=r"\s*/",
    is_strict=False,
    saves_empty_sessions=True,
    hidden_failures=frozenset({"token limit"}),
)
_OPTIONS = {
    "allow_once": ("once", "Allow once"),
    "allow_always": ("always", "Always allow"),
    "reject_once": ("reject", "Reject"),
}


class _OpencodeTurn(AcpTurn):
    _retries = 0
    _broken_id: str | None = None
    """After a dropped stream, the text of the next attempt goes into the same message."""

    def new_message_id(self) -> str:
        broken_id, self._broken_id = self._broken_id, None
        return broken_id or home.new_id(self.cli, "msg")

    async def on_response(self, response: Response) -> str | None:
        self._retries = 0
        self.think(response.reasoning, home.new_id(self.cli, "prt"))
        self.say("".join(response.texts), self.new_message_id())
        if response.token_limit:
            return END_TURN
        return await self.use_tool() if response.tool else self.complete()

    async def on_http_error(self, error: HttpError) -> str | None:
        await self._retry_or_fail(error.message, home.is_retryable(error), error.retry_after_seconds)
        return None

    async def on_broken_stream(self, stream: BrokenStream) -> str | None:
        self.say_broken(stream, message_id := self.new_message_id())
        if stream.how == "dropped":
            self._broken_id = message_id
            await self._retry_or_fail("Connection reset by server", True, None)
        return None

    async def _retry_or_fail(self, message: str, is_retryable: bool, seconds: float | None) -> None:
        if not is_retryable or self._retries == RETRIES:
            raise RpcError(
                INTERNAL_ERROR, f"Internal error: {message}", {"service": "session", "errorName": "APIError"}
            )
        await asyncio.sleep(seconds or home.FIRST_BACKOFF_SECONDS * 2**self._retries)
        self._retries += 1

    def finish(self, reason: str) -> Json:
        del self.turn.steps[:-1]  # It reports only the last request, so no caller can know of the others.
        used = Usage() if reason == CANCELLED else self.turn.usage
        parts = {"cachedReadTokens": used.cached, "thoughtTokens": used.reasoning}
        usage = {
            "inputTokens": used.input - used.cached,
            "outputTokens": used.output - used.reasoning,
            "totalTokens": used.input + used.output,
            **{name: count for name, count in parts.items() if count},
        }
        return {"stopReason": reason, "usage": usage, "_meta": {}}

    def permission(self, tool: Tool) -> Permission:
        cwd, agent = self.session.cwd, self.session.settings["mode"]
        return home.permission_for(tool.call, home.read_settings(self.turn.invocation, cwd), cwd, agent)

    def scope(self, tool: Tool) -> str:
        name, target = home.guarded_as(tool.call, self.session.cwd)
        return name if name == "edit" else target

    def _details(self, tool: Tool) -> Json:
        if isinstance(tool.call, ShellCall):
            given = {"command": tool.target, "cwd": self.session.cwd}
            return {"kind": "execute", "title": tool.target, "locations": [{"path": given["cwd"]}], "rawInput": given}
        given = {"filePath": tool.target, "content": tool.call.content}
        return {"kind": "edit", "title": "write", "locations": [{"path": tool.target}], "rawInput": given}

    def announce(self, tool: Tool) -> None:
        blank: Json = {"title": "bash", "rawInput": {"cwd": self.session.cwd}}
        if isinstance(tool.call, WriteCall):
            blank = {"locations": [], "rawInput": {}}
        self.report(tool, **self._details(tool) | blank, status="pending")
        self.report(tool, **self._details(tool), status="in_progress")

    def question(self, tool: Tool) -> tuple[Json, dict[str, tuple[str, str]]]:
        if isinstance(tool.call, ShellCall):
            return self._details(tool) | {"locations": [], "rawInput": {"command": tool.target}}, _OPTIONS
        path, lines = tool.target, tool.call.content.splitlines(keepends=True)
        head = f"Index: {path}\n{'=' * 67}\n--- {path}\n+++ {path}\n@@ -0,0 +1,{len(lines)} @@\n"
        given = {"filepath": path, "diff": head + "".join(f"+{line}" for line in lines)}
        content = [{"type": "diff", "path": path, "oldText": "", "newText": tool.call.content}]
        return self._details(tool) | {"title": path, "rawInput": given, "content": content}, _OPTIONS

    def start(self, tool: Tool) -> None:
        if isinstance(tool.call, ShellCall):
            self.report(tool, **self._details(tool), status="in_progress")
        elif tool.was_asked and not tool.is_outside:
            # It asks even a caller that has not offered `fs`, and does not wait for the answer.
            request = {"sessionId": self.turn.thread.id, "path": tool.target, "content": tool.call.content}
            self.session.peer.request("fs/write_text_file", request)[1].cancel()

    def refuse(self, tool: Tool, why: str | None) -> str | None:
        self._fail(tool, home.FORBIDDEN if why is None else home.REJECTED)
        return None if why is None else END_TURN

    def succeed(self, tool: Tool) -> None:
        if isinstance(tool.call, WriteCall):
            self._complete(tool, "Wrote file successfully.", diagnostics={}, filepath=tool.target, exists=False)
            return
        if tool.call.output:
            self.report(tool, **self._details(tool), status="in_progress", content=tool_output(tool.call.output))
        output = tool.call.output or "(no output)"
        self._complete(tool, output, output=output, exit=tool.call.exit_code)

    def interrupt(self, tool: Tool) -> None:
        if tool.request_id is None:
            output = "(no output)\n\n<shell_metadata>\nUser aborted the command\n</shell_metadata>"
            self._complete(tool, output, output=output, exit=None)
        else:
            self._fail(tool, "Tool execution aborted", metadata={"interrupted": True})

    def _complete(self, tool: Tool, text: str, **metadata: object) -> None:
        """Also for a command that failed."""
        raw = {"output": text, "metadata": {**metadata, "truncated": False}}
        title = tool.target if isinstance(tool.call, ShellCall) else tool.call.path
        self.report(tool, status="completed", title=title, content=tool_output(text), rawOutput=raw)

    def _fail(self, tool: Tool, error: str, **more: object) -> None:
        raw = {"error": error, **more}
        self.report(tool, **self._details(tool), status="failed", content=tool_output(error), rawOutput=raw)


class OpencodeAcp(AcpAgent):
    name, quirks, turn_class = "opencode", _QUIRKS, _OpencodeTurn

    def home(self, invocation: Invocation) -> str:
        return home.data_home(invocation)

    def new_session_id(self) -> str:
        return home.new_id(self, "ses")

    def initial_settings(self, invocation: Invocation, cwd: str) -> dict[str, str]:
        return {"model": home.configured_model(home.read_settings(invocation, cwd))}

    def announce_setting(self, session: Session, name: str, method: str) -> None:
        if name == "model":
            session.announce_options()

    def run_command(self, name: str) -> Json:
        """It drops a prompt whose command it does not have, and reports a success."""
        return super().run_command(name) if name in ("/compact", "/init", "/review") else {"stopReason": END_TURN}

    def set_model(self, session: Session, model: str) -> None:
        session.settings["model"] = model
        session.announce_options()
