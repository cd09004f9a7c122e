"""A fake opencode: its commands, and the turns of `opencode run`."""

import asyncio
import posixpath
from random import Random
from typing import Any

from delegate_check.fakes.sandbox.coding_cli import (
    MODEL_URL,
    RETRIES,
    CodingCli,
    error_body,
    inside_git,
    play,
    print_event,
)
from delegate_check.fakes.sandbox.command_line import CommandLine
from delegate_check.fakes.sandbox.opencode_arguments import parse_opencode_arguments
from delegate_check.fakes.sandbox.opencode_home import (
    FIRST_BACKOFF_SECONDS,
    FORBIDDEN,
    REJECTED,
    data_home,
    fatal,
    guarded_as,
    is_retryable,
    new_id,
    permission_for,
    print_credentials,
    print_models,
    read_settings,
)
from delegate_check.fakes.sandbox.plain_output import print_opencode_text
from delegate_check.fakes.sandbox.protocols.acp_opencode import OpencodeAcp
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
from delegate_check.fakes.sandbox.threads import Thread, Threads, Turn
from delegate_check.harness.programs import Invocation
from delegate_check.harness.service import Clock

_EMPTY_GIT_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_APPROVES_ALL = ("--auto", "--yolo", "--dangerously-skip-permissions")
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

    def __init__(self, threads: Threads, clock: Clock, choices: Random) -> None:
        super().__init__(threads, clock, choices)
        self._acp = OpencodeAcp(threads, clock, choices)

    async def run(self, invocation: Invocation) -> int:
        arguments = parse_opencode_arguments(invocation.argv)
        match arguments.command:
            case "run":
                return await self._run_once(invocation, arguments)
            case "acp":
                return await self._acp.run(invocation)
            case "models":
                print_models(invocation, next(iter(arguments.operands), None))
            case _:
                print_credentials(invocation)
        return 0

    async def _run_once(self, invocation: Invocation, arguments: CommandLine) -> int:
        options, env = arguments.options, invocation.env
        # The real one trusts PWD over its real working directory.
        cwd = posixpath.normpath(posixpath.join(env.get("PWD", invocation.cwd), options.get("--dir", ".")))
        if "--dir" in options and not invocation.files.exists(cwd):
            raise fatal(f"Failed to change directory to {options['--dir']}")
        piped = "" if invocation.stdin_is_terminal else await self.read_stdin(invocation)
        quoted = ['"' + word.replace('"', '\\"') + '"' if " " in word else word for word in arguments.operands]
        prompt, given = ("\n".join(filter(None, [" ".join(words), piped])) for words in (quoted, arguments.operands))
        if not prompt.strip():
            raise fatal("You must provide a message or a command")
        home = data_home(invocation)
        thread = self._resumed(options, home, cwd) or Thread(new_id(self, "ses"), self.name, home, cwd)
        turn = self.threads.start_turn(thread, prompt, given, invocation)
        if options.get("--format") != "json":
            turn.use_plain_text("token limit")
        return await play(turn, _OpencodeRun(self, invocation, options, turn, cwd).events())

    def _resumed(self, options: dict[str, str], home: str, cwd: str) -> Thread | None:
        known = self.threads.resumable(self.name, home)
        if wanted := options.get("--session"):
            for thread in known:
                if thread.id == wanted:
                    return thread
            raise fatal("Session not found")
        continues = options.get("--continue") == "true" and "--no-continue" not in options
        return next((thread for thread in known if thread.cwd == cwd), None) if continues else None

    def milliseconds(self) -> int:
        return int(self.clock.now() * 1000)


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
        if self.options.get("--thinking") == "true" and "--no-thinking" not in self.options:
            self.say(response.reasoning or "", "reasoning")
        self.say("".join(response.texts))
        if response.token_limit:
            self.finish_step("length", response.usage)
            return 0
        if response.tool is None:
            self.finish_step("stop", response.usage)
            self.turn.state = "completed"
            return 0
        goes_on = await self.use_tool(response.tool)
        self.finish_step("tool-calls", response.usage)
        return None if goes_on else 0

    async def on_http_error(self, error: HttpError) -> int | None:
        body = error_body(error)
        retryable = is_retryable(error)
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
        await asyncio.sleep(wait_seconds or FIRST_BACKOFF_SECONDS * 2**self.retries)
        self.retries += 1
        self.in_step = False
        return None

    async def use_tool(self, call: ShellCall | WriteCall) -> bool:
        """Whether the turn goes on. Nobody can be asked for permission, and a refusal ends it with no answer."""
        started = self.cli.milliseconds()
        if isinstance(call, ShellCall):
            tool, given = "bash", {"command": call.command, "description": "run"}
        else:
            tool, given = "write", {"filePath": posixpath.join(self.cwd, call.path), "content": call.content}
        name, target = guarded_as(call, self.cwd)
        action = permission_for(call, read_settings(self.invocation, self.cwd), self.cwd, self.options.get("--agent"))
        if action == "deny":
            self.print_tool(tool, started, "error", given, error=FORBIDDEN)
        elif action == "ask" and not any(self.options.get(option) == "true" for option in _APPROVES_ALL):
            notice = f"\x1b[93m\x1b[1m! \x1b[0mpermission requested: {name} ({target}); auto-rejecting\n"
            self.invocation.write_stderr(notice.encode())
            self.print_tool(tool, started, "error", given, error=REJECTED)
            return False
        else:
            self.turn.tool_uses[-1].ran = True
            outcome = await self.run_shell(call) if isinstance(call, ShellCall) else self.write_file(call)
            self.print_tool(tool, started, "completed", given, **outcome)
        return True

    async def run_shell(self, call: ShellCall) -> dict[str, Any]:
        await asyncio.sleep(call.seconds)
        output = call.output or "(no output)"
        metadata = {"output": output, "exit": call.exit_code, "truncated": False}
        return {"output": output, "metadata": metadata, "title": call.command}

    def write_file(self, call: WriteCall) -> dict[str, Any]:
        files, path = self.invocation.files, posixpath.join(self.cwd, call.path)
        metadata = {"diagnostics": {}, "filepath": path, "exists": files.exists(path), "truncated": False}
        files.write(path, call.content.encode())
        return {"output": "Wrote file successfully.", "metadata": metadata, "title": call.path}

    def start_step(self) -> None:
        if not self.in_step:
            self.in_step, self.steps, self.message_id = True, self.steps + 1, new_id(self.cli, "msg")
            self.print_part("step_start", type="step-start", **self.snapshot)

    def say(self, text: str, kind: str = "text") -> None:
        if text:
            now = self.cli.milliseconds()
            self.print_part(kind, type=kind, text=text, time={"start": now, "end": now})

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
        ids = {"id": new_id(self.cli, "prt"), "messageID": self.message_id, "sessionID": self.turn.thread.id}
        self.print(kind, part={**ids, **fields})

    def print(self, kind: str, **fields: Any) -> None:
        head = {"type": kind, "timestamp": self.cli.milliseconds(), "sessionID": self.turn.thread.id}
        (print_opencode_text if self.turn.is_plain_text else print_event)(self.invocation, {**head, **fields})
