"""A fake codex: its command line, and the turns of `codex exec`."""

import asyncio
import itertools
import json
import posixpath
import shlex
from datetime import UTC, datetime
from functools import partial
from random import Random
from signal import SIGKILL, SIGTERM
from typing import Any

from delegate_check.fakes.sandbox.codex_arguments import (
    BYPASS,
    CURRENT_VERSION,
    OLD_VERSION,
    UUID,
    CodexArguments,
    parse_codex_arguments,
)
from delegate_check.fakes.sandbox.codex_home import (
    DEFAULT_MODEL,
    find_home,
    model_warning,
    new_uuid,
    print_login_status,
    print_mcp_servers,
    read_config,
)
from delegate_check.fakes.sandbox.codex_retries import TOKEN_LIMIT, Retries
from delegate_check.fakes.sandbox.coding_cli import CodingCli, NoTurn, inside_git, play, print_event
from delegate_check.fakes.sandbox.plain_output import CodexText
from delegate_check.fakes.sandbox.protocols.app_server import AppServer
from delegate_check.fakes.sandbox.protocols.app_server_threads import CodexThread
from delegate_check.fakes.sandbox.replies import BrokenStream, Exit, HttpError, Response, ShellCall, Usage, WriteCall
from delegate_check.fakes.sandbox.threads import Thread, Threads, Turn
from delegate_check.harness.process_table import list_native_program
from delegate_check.harness.program_endings import Kill
from delegate_check.harness.programs import Invocation
from delegate_check.harness.service import Clock


class Codex(CodingCli):
    name = "codex"

    def __init__(self, threads: Threads, clock: Clock, choices: Random, version: str = CURRENT_VERSION) -> None:
        super().__init__(threads, clock, choices)
        self.version = version
        self._native_runs: set[asyncio.Task[int]] = set()
        self.sandbox_modes: dict[str, str] = {}
        """By thread. A resumed thread keeps its mode unless it is given another."""
        self.answers: dict[Turn, str] = {}
        """Of `codex exec`, for an app-server that reads its threads."""
        self.served_threads: dict[str, CodexThread] = {}
        """By id, the threads that an app-server has started or read."""
        self.turn_start_delay_seconds = 0.0
        """An app-server holds back its reply to `turn/start` for so long, or until the turn's ending has gone out."""

    async def run(self, invocation: Invocation) -> int:
        arguments = parse_codex_arguments(invocation.argv, self.version)
        home = find_home(invocation)
        match arguments.command:
            case "app-server":
                return await AppServer(self, invocation, home, arguments.settings).serve()
            case "status":
                print_login_status(invocation)
            case "list":
                print_mcp_servers(invocation, home, arguments)
            case _:
                return await self._exec(invocation, home, arguments)
        return 0

    async def _exec(self, invocation: Invocation, home: str, arguments: CodexArguments) -> int:
        options = arguments.options
        cwd = posixpath.normpath(posixpath.join(invocation.cwd, options.get("--cd", ".")))
        if not invocation.files.exists(cwd):
            raise NoTurn(f"{cwd} does not exist", 1, stderr="Error: No such file or directory (os error 2)\n")
        prompt = await self._prompt(invocation, arguments)
        schema = _read_schema(invocation, options["--output-schema"]) if "--output-schema" in options else None
        if not ({"--skip-git-repo-check", BYPASS} & options.keys() or inside_git(invocation.files, cwd)):
            why = "Not inside a trusted directory and --skip-git-repo-check was not specified"
            raise NoTurn(why, 1, stderr=f"{why}.\n")
        thread = self._resumed(arguments, home, cwd) or Thread(self.new_id(), self.name, home, cwd)
        thread.deleted = "--ephemeral" in options
        self.sandbox_modes[thread.id] = (
            arguments.sandbox_mode
            or self.sandbox_modes.get(thread.id)
            or str(read_config(invocation, home, options).get("sandbox_mode", "read-only"))
        )
        turn = self.threads.start_turn(thread, prompt, prompt, invocation)
        turn.schema = schema
        if "--json" not in options:
            turn.use_plain_text()
        return await self._through_wrapper(turn, _CodexRun(self, invocation, options, turn, cwd))

    async def _through_wrapper(self, turn: Turn, run: "_CodexRun") -> int:
        """npm's `codex` is a Node script that starts the native program and passes on the signals it can trap."""
        native = asyncio.ensure_future(play(turn, run.events()))
        list_native_program(native)
        self._native_runs.add(native)
        native.add_done_callback(self._native_runs.discard)
        try:
            return await asyncio.shield(native)
        except asyncio.CancelledError as cancellation:
            kill = Kill.behind(cancellation)
            if kill != Kill(SIGKILL, whole_group=False):
                native.cancel()
            if kill.signal == SIGKILL:
                raise
            return 0 if (self.version, kill.signal) == (OLD_VERSION, SIGTERM) else 1

    async def _prompt(self, invocation: Invocation, arguments: CodexArguments) -> str:
        prompt = arguments.prompt
        if prompt is None or prompt == "-":
            if prompt is None:
                invocation.write_stderr(b"Reading prompt from stdin...\n")
            prompt = await self.read_stdin(invocation)
            if not prompt.strip():
                raise NoTurn("it was given no prompt", 1, stderr="No prompt provided via stdin.\n")
        elif arguments.command == "exec" and not invocation.stdin_is_terminal:
            invocation.write_stderr(b"Reading additional input from stdin...\n")
            more = await self.read_stdin(invocation)
            if more.strip():
                prompt += "\n\n<stdin>\n" + more.removesuffix("\n") + "\n</stdin>"
        return prompt

    def _resumed(self, arguments: CodexArguments, home: str, cwd: str) -> Thread | None:
        """None starts a new thread, as the real one silently does for a reference that is not a UUID."""
        known = self.threads.resumable(self.name, home)
        if "--last" in arguments.options:
            return next((thread for thread in known if thread.cwd == cwd or "--all" in arguments.options), None)
        wanted = arguments.thread_id
        if wanted is None or not UUID.fullmatch(wanted):
            return None
        for thread in known:
            if thread.id == wanted.lower():
                return thread
        message = f"thread/resume: thread/resume failed: no rollout found for thread id {wanted} (code -32600)"
        raise NoTurn(f"its home has no thread {wanted}", 1, stderr=f"Error: {message}\n")

    def new_id(self) -> str:
        return new_uuid(self)


def _read_schema(invocation: Invocation, name: str) -> object:
    """codex only reads it as JSON. Keeping to the schema is left to the model."""
    try:
        return json.loads(invocation.files.read(posixpath.join(invocation.cwd, name)).decode())
    except OSError as error:
        why = f"Failed to read output schema file {name}: {error.strerror} (os error {error.errno})"
    except UnicodeError:
        why = f"Failed to read output schema file {name}: stream did not contain valid UTF-8"
    except (json.JSONDecodeError, RecursionError) as error:
        place = f"line {getattr(error, 'lineno', 1)} column {getattr(error, 'colno', 1)}"
        why = f"Output schema file {name} is not valid JSON: expected value at {place}"
    raise NoTurn(why[:200], 1, stderr=f"{why}\n")


class _CodexRun:
    """Prints one turn."""

    def __init__(self, cli: Codex, invocation: Invocation, options: dict[str, str], turn: Turn, cwd: str) -> None:
        self.cli, self.invocation, self.options, self.turn, self.cwd = cli, invocation, options, turn, cwd
        self.item_ids = (f"item_{number}" for number in itertools.count())
        self.retries = Retries()
        self.last_message = ""
        self.write = CodexText(invocation).print if turn.is_plain_text else partial(print_event, invocation)

    async def events(self) -> int:
        self.print("thread.started", thread_id=self.turn.thread.id)
        if self.cli.version != OLD_VERSION and (warning := model_warning(self.options.get("--model", DEFAULT_MODEL))):
            self.complete_item("error", message=warning)
        self.print("turn.started")
        exit_code = None
        while exit_code is None:
            match await self.turn.next_reply():
                case Response() as response:
                    exit_code = await self.on_response(response)
                case HttpError() | BrokenStream() as reply:
                    exit_code = await self.on_failure(reply)
                case Exit(code):
                    exit_code = code
        return exit_code

    async def on_response(self, response: Response) -> int | None:
        self.retries = Retries()
        if response.reasoning:
            self.complete_item("reasoning", text=response.reasoning)
        for text in self.turn.messages_of(response):
            self.last_message = text
            self.complete_item("agent_message", text=text)
        if response.token_limit:
            return self.fail(TOKEN_LIMIT)
        if isinstance(response.tool, ShellCall):
            await self.run_shell(response.tool)
        elif response.tool:
            self.write_file(response.tool)
        return None if response.tool else self.complete()

    async def on_failure(self, reply: HttpError | BrokenStream) -> int | None:
        if isinstance(reply, BrokenStream) and reply.whole_text is not None:
            self.complete_item("agent_message", text=reply.whole_text)
        failure = self.retries.after(reply)
        if failure.retry_in_seconds is None:
            return self.fail(failure.message)
        if failure.announcement:
            self.print("error", message=f"{failure.announcement} ({failure.message})")
        await asyncio.sleep(failure.retry_in_seconds)
        return None

    async def run_shell(self, call: ShellCall) -> None:
        """`codex exec` asks nobody, so what needs approval runs only without a sandbox, or with its own reviewer."""
        has_sandbox = self.cli.sandbox_modes[self.turn.thread.id] != "danger-full-access"
        if (call.needs_approval or call.via_mcp) and has_sandbox and "--approve-for-me" not in self.options:
            return
        self.turn.tool_uses[-1].ran = True
        command = f"/bin/bash -lc {shlex.quote(call.command)}"
        item = {"id": next(self.item_ids), "type": "command_execution", "command": command}
        self.print("item.started", item={**item, "aggregated_output": "", "exit_code": None, "status": "in_progress"})
        await asyncio.sleep(call.seconds)
        outcome = {"exit_code": call.exit_code, "status": "failed" if call.exit_code else "completed"}
        self.print("item.completed", item={**item, "aggregated_output": call.output, **outcome})

    def write_file(self, call: WriteCall) -> None:
        if self.cli.sandbox_modes[self.turn.thread.id] == "read-only":
            now = datetime.fromtimestamp(self.cli.clock.now(), UTC)
            why = "patch rejected: writing is blocked by read-only sandbox; rejected by user approval settings"
            line = f"{now:%Y-%m-%dT%H:%M:%S.%f}Z ERROR codex_core::tools::router: error={why}\n"
            self.invocation.write_stderr(line.encode())
            return
        path = posixpath.join(self.cwd, call.path)
        item = {"id": next(self.item_ids), "type": "file_change", "changes": [{"path": path, "kind": "add"}]}
        self.print("item.started", item={**item, "status": "in_progress"})
        self.invocation.files.write(path, call.content.encode())
        self.turn.tool_uses[-1].ran = True
        self.print("item.completed", item={**item, "status": "completed"})

    def complete(self) -> int:
        total = sum((turn.usage for turn in self.turn.thread.turns), Usage())
        usage = {
            "input_tokens": total.input,
            "cached_input_tokens": total.cached,
            **({} if self.cli.version == OLD_VERSION else {"cache_write_input_tokens": 0}),
            "output_tokens": total.output,
            "reasoning_output_tokens": total.reasoning,
        }
        self.print("turn.completed", usage=usage)
        self.turn.state = "completed"
        self.cli.answers[self.turn] = self.last_message
        if path := self.options.get("--output-last-message"):
            try:
                self.invocation.files.write(posixpath.join(self.invocation.cwd, path), self.last_message.encode())
            except OSError as error:
                self.invocation.write_stderr(f"Failed to write last message file {path}: {error.strerror}\n".encode())
        return 0

    def fail(self, message: str) -> int:
        self.print("error", message=message)
        self.print("turn.failed", error={"message": message})
        return 1

    def complete_item(self, kind: str, **fields: str) -> None:
        self.print("item.completed", item={"id": next(self.item_ids), "type": kind, **fields})

    def print(self, kind: str, **fields: Any) -> None:
        self.write({"type": kind, **fields})
