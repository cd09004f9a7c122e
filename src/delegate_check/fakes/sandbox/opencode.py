"""A fake `opencode run --format json`."""

import asyncio
import posixpath
import string
from http import HTTPStatus
from typing import Any

from delegate_check.fakes.sandbox.coding_cli import (
    MODEL_URL,
    RETRIES,
    CodingCli,
    NoTurn,
    error_body,
    inside_git,
    play,
    print_event,
)
from delegate_check.fakes.sandbox.opencode_arguments import parse_opencode_arguments
from delegate_check.fakes.sandbox.replies import (
    BrokenStream,
    Exit,
    HttpError,
    Response,
    ShellCall,
    Stall,
    Usage,
    WriteCall,
)
from delegate_check.fakes.sandbox.threads import Thread, Turn
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.programs import Invocation

_EMPTY_GIT_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_FIRST_BACKOFF_SECONDS = 2
_CONNECTION_RESET = {
    "message": "Connection reset by server",
    "isRetryable": True,
    "metadata": {
        "code": "ECONNRESET",
        "syscall": "",
        "message": "ECONNRESET: The socket connection was closed unexpectedly. "
        "For more information, pass `verbose: true` in the second argument to fetch()",
    },
}


class Opencode(CodingCli):
    name = "opencode"

    async def run(self, invocation: Invocation) -> int:
        arguments = parse_opencode_arguments(invocation.argv)
        options, env = arguments.options, invocation.env
        # The real one trusts PWD over its real working directory.
        cwd = posixpath.normpath(posixpath.join(env.get("PWD", invocation.cwd), options.get("--dir", ".")))
        if "--dir" in options and not invocation.files.exists(cwd):
            raise _error(f"Failed to change directory to {options['--dir']}")
        piped = "" if invocation.stdin_is_terminal else await self.read_stdin(invocation)
        quoted = ['"' + word.replace('"', '\\"') + '"' if " " in word else word for word in arguments.operands]
        prompt, given = ("\n".join(filter(None, [" ".join(words), piped])) for words in (quoted, arguments.operands))
        if not prompt.strip():
            raise _error("You must provide a message or a command")
        if options.get("--format") != "json":
            raise NotModelled("opencode run without --format json")
        home = env.get("XDG_DATA_HOME") or posixpath.join(env.get("HOME", "/"), ".local/share")
        thread = self._resumed(options, home, cwd) or Thread(self.new_id("ses"), self.name, home, cwd)
        turn = self.threads.start_turn(thread, prompt, given, invocation)
        return await play(turn, _OpencodeRun(self, invocation, options, turn, cwd).events())

    def _resumed(self, options: dict[str, str], home: str, cwd: str) -> Thread | None:
        known = self.threads.resumable(self.name, home)
        if wanted := options.get("--session"):
            for thread in known:
                if thread.id == wanted:
                    return thread
            raise _error("Session not found")
        continues = options.get("--continue") == "true" and "--no-continue" not in options
        return next((thread for thread in known if thread.cwd == cwd), None) if continues else None

    def milliseconds(self) -> int:
        return int(self.clock.now() * 1000)

    def new_id(self, prefix: str) -> str:
        """Six bytes of time, which count down for a session, then fourteen random characters."""
        stamp = self.milliseconds() * 0x1000 + 1
        tail = "".join(self.choices.choices(string.digits + string.ascii_letters, k=14))
        return f"{prefix}_{(~stamp if prefix == 'ses' else stamp) % 2**48:012x}{tail}"


def _error(message: str) -> NoTurn:
    return NoTurn(message, 1, stderr=f"\x1b[91m\x1b[1mError: \x1b[0m{message}\n")


class _OpencodeRun:
    """Prints one turn: a step for each response of the model."""

    def __init__(self, cli: Opencode, invocation: Invocation, options: dict[str, str], turn: Turn, cwd: str) -> None:
        self.cli, self.invocation, self.options, self.turn, self.cwd = cli, invocation, options, turn, cwd
        self.snapshot = {"snapshot": _EMPTY_GIT_TREE} if inside_git(invocation.files, cwd) else {}
        self.message_id = ""
        self.in_step = False
        self.steps = self.retries = 0

    async def events(self) -> int:
        exit_code = None
        while exit_code is None:
            match await self.turn.next_reply():
                case Response() as response:
                    exit_code = await self.on_response(response)
                case HttpError() as error:
                    exit_code = await self.on_http_error(error)
                case BrokenStream("dropped"):
                    self.start_step()
                    exit_code = await self.retry(_CONNECTION_RESET)
                case BrokenStream(_, whole_text, partial_text):
                    self.start_step()
                    self.say(whole_text or partial_text)
                    self.finish_step("unknown", None)
                case Stall():
                    self.start_step()
                case Exit(code):
                    exit_code = code
        return exit_code

    async def on_response(self, response: Response) -> int | None:
        self.retries = 0
        self.start_step()
        self.say("".join(response.texts))
        if response.token_limit:
            self.finish_step("length", response.usage)
            return 0
        if response.tool is None:
            self.finish_step("stop", response.usage)
            self.turn.state = "completed"
            return 0
        goes_on = True
        if isinstance(response.tool, ShellCall):
            await self.run_shell(response.tool)
        else:
            goes_on = self.write_file(response.tool)
        self.finish_step("tool-calls", response.usage)
        return None if goes_on else 0

    async def on_http_error(self, error: HttpError) -> int | None:
        body = error_body(error)
        retryable = error.status == HTTPStatus.TOO_MANY_REQUESTS or error.status >= HTTPStatus.INTERNAL_SERVER_ERROR
        data = {
            "message": error.message,
            "statusCode": error.status,
            "isRetryable": retryable,
            "responseHeaders": {"content-length": str(len(body)), "content-type": "application/json"},
            "responseBody": body,
            "metadata": {"url": f"{MODEL_URL}/chat/completions"},
        }
        return await self.retry(data, error.retry_after_seconds) if retryable else self.fail(data)

    async def retry(self, data: dict[str, Any], wait_seconds: float | None = None) -> int | None:
        if self.retries == RETRIES:
            return self.fail(data)
        await asyncio.sleep(wait_seconds or _FIRST_BACKOFF_SECONDS * 2**self.retries)
        self.retries += 1
        self.in_step = False
        return None

    async def run_shell(self, call: ShellCall) -> None:
        started = self.cli.milliseconds()
        await asyncio.sleep(call.seconds)
        output = call.output or "(no output)"
        metadata = {"output": output, "exit": call.exit_code, "truncated": False}
        given = {"command": call.command, "description": "run"}
        self.print_tool("bash", started, "completed", given, output=output, metadata=metadata, title=call.command)

    def write_file(self, call: WriteCall) -> bool:
        """Whether the turn goes on. Nobody can be asked for permission, and a refusal ends it with no answer."""
        path = posixpath.join(self.cwd, call.path)
        given, now = {"filePath": path, "content": call.content}, self.cli.milliseconds()
        if self.options.get("--agent") == "plan":
            error = "The user has specified a rule which prevents you from using this specific tool call."
            self.print_tool("write", now, "error", given, error=error)
            return True
        if posixpath.commonpath([self.cwd, posixpath.normpath(path)]) != self.cwd:
            folder = posixpath.join(posixpath.dirname(posixpath.normpath(path)), "*")
            notice = f"\x1b[93m\x1b[1m! \x1b[0mpermission requested: external_directory ({folder}); auto-rejecting\n"
            self.invocation.write_stderr(notice.encode())
            error = "The user rejected permission to use this specific tool call."
            self.print_tool("write", now, "error", given, error=error)
            return False
        files = self.invocation.files
        metadata = {"diagnostics": {}, "filepath": path, "exists": files.exists(path), "truncated": False}
        files.write(path, call.content.encode())
        output = "Wrote file successfully."
        self.print_tool("write", now, "completed", given, output=output, metadata=metadata, title=call.path)
        return True

    def start_step(self) -> None:
        if not self.in_step:
            self.in_step, self.steps, self.message_id = True, self.steps + 1, self.cli.new_id("msg")
            self.print_part("step_start", type="step-start", **self.snapshot)

    def say(self, text: str) -> None:
        if text:
            now = self.cli.milliseconds()
            self.print_part("text", type="text", text=text, time={"start": now, "end": now})

    def finish_step(self, reason: str, usage: Usage | None) -> None:
        used = usage or Usage()
        tokens = {
            **({"total": used.input + used.output} if usage else {}),
            "input": used.input - used.cached,
            "output": used.output - used.reasoning,
            "reasoning": used.reasoning,
            "cache": {"write": 0, "read": used.cached},
        }
        self.print_part("step_finish", type="step-finish", reason=reason, tokens=tokens, cost=0, **self.snapshot)
        self.in_step = False

    def fail(self, data: dict[str, Any]) -> int:
        self.print("error", error={"name": "APIError", "data": data})
        return 1

    def print_tool(self, tool: str, started: int, status: str, given: dict[str, str], **fields: Any) -> None:
        state = {"status": status, "input": given, **fields, "time": {"start": started, "end": self.cli.milliseconds()}}
        self.print_part("tool_use", type="tool", tool=tool, callID=f"call_{self.steps}_0", state=state)

    def print_part(self, kind: str, **fields: Any) -> None:
        ids = {"id": self.cli.new_id("prt"), "messageID": self.message_id, "sessionID": self.turn.thread.id}
        self.print(kind, part={**ids, **fields})

    def print(self, kind: str, **fields: Any) -> None:
        head = {"type": kind, "timestamp": self.cli.milliseconds(), "sessionID": self.turn.thread.id}
        print_event(self.invocation, {**head, **fields})
