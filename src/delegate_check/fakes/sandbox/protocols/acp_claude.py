"""A fake `claude-agent-acp`."""

import asyncio
import uuid
from contextlib import suppress

from delegate_check.fakes.sandbox.claude_settings import config_directory, parse_object, part
from delegate_check.fakes.sandbox.coding_cli import CodingCli, NoTurn
from delegate_check.fakes.sandbox.protocols.acp import AcpAgent
from delegate_check.fakes.sandbox.protocols.acp_session import (
    RESOURCE_NOT_FOUND,
    Quirks,
    Session,
    features,
    tool_output,
)
from delegate_check.fakes.sandbox.protocols.acp_turn import AcpTurn, Tool
from delegate_check.fakes.sandbox.protocols.peer import INTERNAL_ERROR, INVALID_REQUEST, Json, RpcError
from delegate_check.fakes.sandbox.replies import BrokenStream, HttpError, Response, ShellCall, Usage, WriteCall
from delegate_check.fakes.sandbox.threads import Permission
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.programs import Invocation

_VERSION = "0.117.1"
_MAX_RETRIES = 10
_CONTINUATIONS = 3
_CONTEXT_TOKENS = 1_000_000
_TOO_LONG = (
    "API Error: Claude's response exceeded the 128000 output token maximum. "
    "To configure this behavior, set the CLAUDE_CODE_MAX_OUTPUT_TOKENS environment variable."
)


def _not_found(session_id: str) -> RpcError:
    return RpcError(RESOURCE_NOT_FOUND, "Resource not found", {"sessionId": session_id})


_QUIRKS = Quirks(
    introduction={
        "protocolVersion": 1,
        "agentCapabilities": {
            "promptCapabilities": {"image": True, "embeddedContext": True},
            "mcpCapabilities": {"http": True, "sse": True, "acp": True},
            "auth": features("logout status"),
            **features("quota providers"),
            "loadSession": True,
            "sessionCapabilities": {
                **features("additionalDirectories close delete fork list options resume status title"),
                "systemPrompt": {"mode": features("override")},
            },
        },
        "agentInfo": {"name": "@agentclientprotocol/claude-agent-acp", "title": "Claude Agent", "version": _VERSION},
        "authMethods": [],
    },
    options={
        "model": ("default", "opus", "fable", "sonnet", "haiku"),
        "effort": ("default", "low", "medium", "high", "xhigh", "max"),
        "fast": ("off", "on"),
        "ultracode": ("off", "on"),
        "mode": ("auto", "default", "acceptEdits", "plan", "bypassPermissions"),
    },
    not_open=_not_found,
    not_saved=_not_found,
    commands=r"/(agents|clear|compact|config|context|init|mcp|model|rename|security-review|usage)(\s|$)",
    needs_existing_cwd=True,
    restores_mode=True,
    traps_signals=True,
)


def _new_uuid(cli: CodingCli) -> str:
    return str(uuid.UUID(int=cli.choices.getrandbits(128), version=4))


class _ClaudeTurn(AcpTurn):
    _retries = _continuations = 0
    _was_nudged = False

    def new_message_id(self) -> str:
        return f"msg_{self.cli.choices.getrandbits(96):024x}"

    async def on_response(self, response: Response) -> str | None:
        self._retries, message_id = 0, self.new_message_id()
        self.think(response.reasoning, message_id)
        for text in response.texts:
            self.say(text, message_id)
        if response.usage:
            self.session.update("usage_update", used=response.usage.input + response.usage.output, size=_CONTEXT_TOKENS)
        if response.tool:
            return await self.use_tool()
        if response.token_limit:
            if self._continuations == _CONTINUATIONS:
                raise self._failure("max_output_tokens", _TOO_LONG)
            self._continuations += 1
        elif response.texts or self._was_nudged:
            return self.complete()
        else:
            self._was_nudged = True
        self.turn.repeat_unless_told(response)
        return None

    async def on_http_error(self, error: HttpError) -> str | None:
        text, kind = f"API Error: {error.status} {error.message}", "unknown"
        if error.status in (401, 403):
            text, kind = f"Failed to authenticate. {text}", "authentication_failed"
        elif error.status == 429 or error.status >= 500:
            kind = "rate_limit" if error.status == 429 else "server_error"
        if kind == "unknown" or error.status == 403:
            raise self._failure(kind, text)
        await self._retry_or_fail(kind, text, error.retry_after_seconds)
        return None

    async def on_broken_stream(self, stream: BrokenStream) -> str | None:
        self.turn.steps.append(Usage(stream.input_tokens))
        self.say_broken(stream, self.new_message_id())
        if stream.whole_text is None:
            await self._retry_or_fail("server_error", "API Error: Connection dropped (ECONNRESET).", None)
        return None

    async def _retry_or_fail(self, kind: str, text: str, seconds: float | None) -> None:
        if self._retries == _MAX_RETRIES:
            raise self._failure(kind, text)
        await asyncio.sleep(seconds or min(0.5 * 2**self._retries, 32))
        self._retries += 1

    def _failure(self, kind: str, text: str) -> RpcError:
        """The error also comes as a message of the model."""
        self.chunk(text, messageId=_new_uuid(self.cli))
        self._name_session_later()
        return RpcError(INTERNAL_ERROR, f"Internal error: {text}", {"errorKind": kind})

    def _name_session_later(self) -> None:
        """So the prompt's reply is not the last message of a turn."""
        update = {"sessionUpdate": "session_info_update", "title": self.turn.prompt[:80]}
        asyncio.get_running_loop().call_soon(self.session.send, update)

    def finish(self, reason: str) -> Json:
        used = self.turn.usage
        usage = {
            "inputTokens": used.input - used.cached,
            "outputTokens": used.output,
            "cachedReadTokens": used.cached,
            "cachedWriteTokens": 0,
            "totalTokens": used.input + used.output,
        }
        self._name_session_later()
        return {"stopReason": reason, "usage": usage}

    def permission(self, tool: Tool) -> Permission:
        mode = self.session.settings["mode"]
        if mode == "bypassPermissions":
            return "allow"
        if isinstance(tool.call, ShellCall):
            return "ask" if tool.call.needs_approval else "allow"
        return "deny" if mode == "plan" else "ask" if mode == "default" or tool.is_outside else "allow"

    def allow_always(self, tool: Tool) -> None:
        super().allow_always(tool)
        if isinstance(tool.call, WriteCall):
            self.session.settings["mode"] = "acceptEdits"
            self.session.update("current_mode_update", currentModeId="acceptEdits")
            self.session.announce_options()

    def _report(self, tool: Tool, **fields: object) -> None:
        self.report(tool, _meta={"claudeCode": {"toolName": _identity(tool)["name"]}}, **fields)

    def announce(self, tool: Tool) -> None:
        blank: Json = {"title": "Terminal"}
        if isinstance(tool.call, WriteCall):
            blank = {"title": "Preparing file…", "locations": []}
        self._report(tool, **_identity(tool), **blank, rawInput={}, status="pending", content=[])
        self._report(tool, **_details(tool))

    def question(self, tool: Tool) -> tuple[Json, dict[str, tuple[str, str]]]:
        shown, yes, no = {**_identity(tool), "content": [], **_details(tool)}, ("allow-once", "Yes"), ("reject", "No")
        if self.session.settings["mode"] == "auto":
            return shown, {"reject_once": no, "allow_once": yes}
        always = f"Yes, and don't ask again for {tool.target} commands"
        if isinstance(tool.call, WriteCall):
            always = "Yes, allow all edits during this session"
        return shown, {"allow_once": yes, "allow_always": ("allow-with-updates", always), "reject_once": no}

    def refuse(self, tool: Tool, why: str | None) -> str | None:
        text = f"Tool permission request failed: Error: {why}" if why else "User refused permission to run tool"
        self._fail(tool, f"Cannot write to {tool.target} while in plan mode." if why is None else text)
        return None

    def succeed(self, tool: Tool) -> None:
        if isinstance(tool.call, WriteCall):
            self._report(tool, status="completed", rawOutput=f"File created successfully at: {tool.target}")
        elif tool.call.exit_code:
            self._fail(tool, f"Exit code {tool.call.exit_code}\n{tool.call.output}".rstrip())
        elif text := tool.call.output.rstrip("\n"):
            self._report(tool, status="completed", rawOutput=text, content=tool_output(f"```console\n{text}\n```"))
        else:
            self._report(tool, status="completed", rawOutput="(Bash completed with no output)")

    def interrupt(self, tool: Tool) -> None:
        self.withdraw_question(tool)
        self._fail(tool, "The user doesn't want to proceed with this tool use.")

    def _fail(self, tool: Tool, text: str) -> None:
        self._report(tool, status="failed", rawOutput=text, content=tool_output(f"```\n{text}\n```"))


def _identity(tool: Tool) -> Json:
    return (
        {"name": "Bash", "kind": "execute"} if isinstance(tool.call, ShellCall) else {"name": "Write", "kind": "edit"}
    )


def _details(tool: Tool) -> Json:
    if isinstance(tool.call, ShellCall):
        return {"rawInput": {"command": tool.target}, "title": tool.target}
    return {
        "rawInput": {"file_path": tool.target, "content": tool.call.content},
        "title": f"Write {tool.call.path}",
        "content": [{"type": "diff", "path": tool.target, "oldText": None, "newText": tool.call.content}],
        "locations": [{"path": tool.target}],
    }


class ClaudeAcp(AcpAgent):
    name, quirks, turn_class = "claude-agent-acp", _QUIRKS, _ClaudeTurn

    async def run(self, invocation: Invocation) -> int:
        """It ignores every other argument."""
        if "--cli" in invocation.argv:
            raise NotModelled("claude-agent-acp --cli")
        if {"--version", "-v"} & set(invocation.argv):
            raise NoTurn("", 0, stdout=f"{_VERSION}\n")
        return await super().run(invocation)

    def home(self, invocation: Invocation) -> str:
        return config_directory(invocation)

    def new_session_id(self) -> str:
        return _new_uuid(self)

    def initial_settings(self, invocation: Invocation, cwd: str) -> dict[str, str]:
        mode = _QUIRKS.options["mode"][0]
        for path in (f"{self.home(invocation)}/settings", f"{cwd}/.claude/settings", f"{cwd}/.claude/settings.local"):
            with suppress(OSError):
                source = parse_object(invocation.files.read(f"{path}.json"))
                mode = part(part(source, "permissions", {}), "defaultMode", mode)
        if mode not in _QUIRKS.options["mode"]:
            raise NotModelled(f"claude-agent-acp in the mode {mode[:40]}")
        return {"mode": mode}

    def describe(self, session: Session) -> Json:
        return {"sessionId": session.thread.id, **session.description()}

    def run_command(self, name: str) -> Json:
        if name == "/clear":
            why = "/clear would start a new conversation that this session can't follow"
            raise RpcError(INVALID_REQUEST, f"Invalid request: {why}. Start a new session to clear the context.")
        return super().run_command(name)

    def announce_setting(self, session: Session, name: str, method: str) -> None:
        if name == "mode":
            if method == "session/set_config_option":
                session.update("current_mode_update", currentModeId=session.settings[name])
            session.announce_options()
