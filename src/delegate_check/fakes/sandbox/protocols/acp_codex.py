"""A fake `codex-acp`."""

import asyncio
import re

from delegate_check.fakes.sandbox.codex_home import find_home, model_warning, new_uuid, read_config
from delegate_check.fakes.sandbox.codex_retries import TOKEN_LIMIT, Retries
from delegate_check.fakes.sandbox.coding_cli import NoTurn
from delegate_check.fakes.sandbox.protocols.acp import AcpAgent
from delegate_check.fakes.sandbox.protocols.acp_session import RESOURCE_NOT_FOUND, Quirks, Session, features
from delegate_check.fakes.sandbox.protocols.acp_turn import CANCELLED, END_TURN, AcpTurn, Tool
from delegate_check.fakes.sandbox.protocols.peer import INTERNAL_ERROR, Json, RpcError
from delegate_check.fakes.sandbox.replies import BrokenStream, HttpError, Response, ShellCall, WriteCall
from delegate_check.fakes.sandbox.threads import Permission
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.programs import Invocation

_INFO = {"name": "@agentclientprotocol/codex-acp", "title": "Codex", "version": "2.13.0"}
_AUTH_REQUIRED = -32000
_CONTEXT_TOKENS = 258_400
_QUIRKS = Quirks(
    introduction={
        "protocolVersion": 1,
        "agentInfo": _INFO,
        "agentCapabilities": {
            "auth": features("logout status"),
            "providers": {},
            "loadSession": True,
            "promptCapabilities": {"embeddedContext": True, "image": True},
            "sessionCapabilities": features(
                "resume list close delete fork options title additionalDirectories systemPrompt"
            ),
            "mcpCapabilities": {"acp": True, "http": True, "sse": False},
        },
        "authMethods": [{"id": "api-key", "name": "API Key", "_meta": {"api-key": {"provider": "openai"}}}],
    },
    options={
        "model": ("gpt-6.2-sol", "gpt-6.2-astra"),
        "mode": ("agent", "read-only", "workspace-write", "agent-full-access"),
        "collaboration_mode": ("default", "plan"),
    },
    not_open=lambda name: RpcError(RESOURCE_NOT_FOUND, f"Session {name} not found", {"sessionId": name}),
    not_saved=lambda name: RpcError(
        INTERNAL_ERROR, "Internal error", {"details": f"no rollout found for thread id {name}"}
    ),
    commands=r"/(compact|goal|logout|mcp|plan|rename|review|review-branch|review-commit|skills|status)(\s|$)",
    hidden_failures=frozenset({"token limit", "model error"}),
)


class _CodexTurn(AcpTurn):
    def begin(self) -> None:
        self._retries, self._has_failed = Retries(), False
        if warning := model_warning(self.session.settings["model"]):
            self.chunk(f"Warning: {warning}\n\n")
        self._status("active", activeFlags=[])
        if len(self.turn.thread.turns) == 1:
            self.session.update("session_info_update", title=self.turn.prompt[:80])

    def _status(self, kind: str, **fields: object) -> None:
        self.session.update("session_info_update", _meta={"codex": {"threadStatus": {"type": kind, **fields}}})

    def new_message_id(self) -> str:
        return f"msg_{self.cli.choices.getrandbits(96):024x}"

    async def on_response(self, response: Response) -> str | None:
        self._retries = Retries()
        self.think(response.reasoning, self.new_message_id())
        for text in response.texts:
            self.say(text, self.new_message_id())
        if response.usage:
            self.session.update("usage_update", used=response.usage.input + response.usage.output, size=_CONTEXT_TOKENS)
        if response.token_limit:
            return self._fail(TOKEN_LIMIT)
        return await self.use_tool() if response.tool else self.complete()

    async def on_http_error(self, error: HttpError) -> str | None:
        return await self._retry_or_fail(error, error.status)

    async def on_broken_stream(self, stream: BrokenStream) -> str | None:
        self.say_broken(stream, self.new_message_id())
        return await self._retry_or_fail(stream, None)

    async def _retry_or_fail(self, reply: HttpError | BrokenStream, status: int | None) -> str | None:
        failure = self._retries.after(reply)
        if failure.retry_in_seconds is None:
            if status == 401:
                self._status("systemError")
                raise RpcError(_AUTH_REQUIRED, "Authentication required")
            return self._fail(failure.message)
        if failure.announcement and status != 401:
            error = {
                "message": failure.announcement,
                "codexErrorInfo": {"responseStreamDisconnected": {"httpStatusCode": status}},
                "additionalDetails": failure.message,
                "willRetry": True,
            }
            self.session.update("session_info_update", _meta={"codex": {"error": error}})
        await asyncio.sleep(failure.retry_in_seconds)
        return None

    def _fail(self, message: str) -> str:
        """Only `_meta` tells it from a success."""
        self._has_failed = True
        self._status("systemError")
        self.chunk(f"{message}\n\n")
        return END_TURN

    def finish(self, reason: str) -> Json:
        if not self._has_failed:
            self._status("idle")
        used = self.turn.usage
        usage = {
            "totalTokens": used.input + used.output,
            "inputTokens": used.input - used.cached,
            "cachedReadTokens": used.cached,
            "cachedWriteTokens": 0,
            "outputTokens": used.output,
            "thoughtTokens": used.reasoning,
        }
        return {"stopReason": reason, "usage": usage if self.turn.steps else None}

    def permission(self, tool: Tool) -> Permission:
        """In the mode `agent` a second model decides, and the fake's agrees to everything."""
        mode = self.session.settings["mode"]
        if isinstance(tool.call, ShellCall):
            is_beyond_sandbox = tool.call.needs_approval
        else:
            is_beyond_sandbox = tool.is_outside or mode == "read-only"
        return "ask" if is_beyond_sandbox and mode in ("read-only", "workspace-write") else "allow"

    def _command(self, tool: Tool) -> Json:
        return {"kind": "execute", "title": tool.target, "rawInput": {"command": tool.target, "cwd": self.session.cwd}}

    def announce(self, tool: Tool) -> None:
        if isinstance(tool.call, WriteCall):
            diff = {"type": "diff", "oldText": None, "newText": tool.call.content, "path": tool.target}
            content = [{**diff, "_meta": {"kind": "add"}}]
            self.report(tool, kind="edit", title="Editing files", status="in_progress", content=content)
        if tool.was_asked:
            self._status("active", activeFlags=["waitingOnApproval"])
        if isinstance(tool.call, ShellCall):
            self.report(
                tool,
                **self._command(tool),
                **({} if tool.was_asked else {"name": "exec_command"}),
                status="in_progress",
                content=[{"type": "terminal", "terminalId": tool.id}],
                _meta={"terminal_info": {"cwd": self.session.cwd, "terminal_id": tool.id}},
            )

    def question(self, tool: Tool) -> tuple[Json, dict[str, tuple[str, str]]]:
        shown: Json = {"title": "Edit files", "locations": [{"path": tool.target}], "kind": "edit"}
        always = ("allow_for_session", "Yes, and don't ask again for these files")
        if isinstance(tool.call, ShellCall):
            name = f"Yes, and don't ask again for commands that start with `{tool.target}`"
            shown, always = self._command(tool), ("accept_execpolicy_amendment", name)
        never = ("cancel", "No, and tell Codex what to do differently")
        return shown, {"allow_once": ("allow_once", "Yes, proceed"), "allow_always": always, "reject_once": never}

    def start(self, tool: Tool) -> None:
        if tool.was_asked:
            self._status("active", activeFlags=[])

    def refuse(self, tool: Tool, why: str | None) -> str | None:
        if isinstance(tool.call, ShellCall):
            self.report(tool, status="failed", _meta=_terminal_exit(tool, None))
        self._status("active", activeFlags=[])
        self.turn.state = "killed"
        return CANCELLED

    def succeed(self, tool: Tool) -> None:
        if isinstance(tool.call, WriteCall):
            self.report(tool, status="completed")
            return
        output = {"terminal_output_delta": {"data": tool.call.output, "terminal_id": tool.id}}
        self.report(
            tool,
            **({"name": "exec_command"} if tool.was_asked else {}),
            status="failed" if tool.call.exit_code else "completed",
            _meta=(output if tool.call.output else {}) | _terminal_exit(tool, tool.call.exit_code),
        )

    def interrupt(self, tool: Tool) -> None:
        if tool.request_id is not None:
            self.withdraw_question(tool)
            self.refuse(tool, "")

    def replay(self, tool: Tool) -> list[Json]:
        first, last = tool.updates[0], dict(tool.updates[-1])
        return [first | {"status": last.pop("status")}, last] if len(tool.updates) > 1 else [first]


def _terminal_exit(tool: Tool, code: int | None) -> Json:
    return {"terminal_exit": {"exit_code": code, "signal": None, "terminal_id": tool.id}}


class CodexAcp(AcpAgent):
    name, quirks, turn_class = "codex-acp", _QUIRKS, _CodexTurn

    async def run(self, invocation: Invocation) -> int:
        """It ignores every other argument."""
        if "--version" in invocation.argv:
            raise NoTurn("", 0, stdout=f"{_INFO['name']} {_INFO['version']}\n")
        if command := {"login", "cli"} & set(invocation.argv[1:2]):
            raise NotModelled(f"codex-acp {command.pop()}")
        return await super().run(invocation)

    def home(self, invocation: Invocation) -> str:
        return find_home(invocation)

    def new_session_id(self) -> str:
        return new_uuid(self)

    def initial_settings(self, invocation: Invocation, cwd: str) -> dict[str, str]:
        model = read_config(invocation, self.home(invocation), {}).get("model")
        mode = invocation.env.get("INITIAL_AGENT_MODE", "")
        return ({"model": str(model)} if model else {}) | ({"mode": mode} if mode in _QUIRKS.options["mode"] else {})

    def describe(self, session: Session) -> Json:
        models = [{"modelId": f"{name}[medium]", "name": f"{name} (medium)"} for name in _QUIRKS.options["model"]]
        current = f"{session.settings['model']}[medium]"
        return {"models": {"availableModels": models, "currentModelId": current}, **session.description()}

    def set_model(self, session: Session, model: str) -> None:
        if not (parts := re.fullmatch(r"([^[]+)\[[^]]+\]", model)):
            details = f"Unsupported format of modelId: {model}. Expected: modelId[effort]."
            raise RpcError(INTERNAL_ERROR, "Internal error", {"details": details})
        session.settings["model"] = parts[1]
        session.announce_options()
