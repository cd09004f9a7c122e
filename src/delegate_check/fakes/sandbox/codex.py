"""A fake `codex exec --json`."""

import asyncio
import itertools
import posixpath
import re
import shlex
import tomllib
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from random import Random
from signal import SIGKILL, SIGTERM
from typing import Any

from delegate_check.fakes.sandbox.codex_arguments import BYPASS, CodexArguments, parse_codex_arguments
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
from delegate_check.fakes.sandbox.replies import BrokenStream, Exit, HttpError, Response, ShellCall, Usage, WriteCall
from delegate_check.fakes.sandbox.threads import Thread, Threads, Turn
from delegate_check.harness.program_endings import Kill, NotModelled
from delegate_check.harness.programs import Invocation
from delegate_check.harness.service import Clock

CURRENT_VERSION = "0.177.3"
OLD_VERSION = "0.139.0"
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_FIRST_BACKOFF_SECONDS = 0.2
_SILENT_RETRIES = 4
_STREAM_ERRORS = {
    "dropped": "Transport error: network error: error decoding response body",
    "unfinished": "stream closed before response.completed",
}


class Codex(CodingCli):
    name = "codex"

    def __init__(self, threads: Threads, clock: Clock, choices: Random, version: str = CURRENT_VERSION) -> None:
        super().__init__(threads, clock, choices)
        self.version = version
        self._native_runs: set[asyncio.Task[int]] = set()
        self.sandbox_modes: dict[str, str] = {}
        """By thread. A resumed thread keeps its mode unless it is given another."""

    async def run(self, invocation: Invocation) -> int:
        arguments = parse_codex_arguments(invocation.argv, self.version)
        options = arguments.options
        home = self._home(invocation)
        cwd = posixpath.normpath(posixpath.join(invocation.cwd, options.get("--cd", ".")))
        if not invocation.files.exists(cwd):
            raise NoTurn(f"{cwd} does not exist", 1, stderr="Error: No such file or directory (os error 2)\n")
        prompt = await self._prompt(invocation, arguments)
        if not ({"--skip-git-repo-check", BYPASS} & options.keys() or inside_git(invocation.files, cwd)):
            why = "Not inside a trusted directory and --skip-git-repo-check was not specified"
            raise NoTurn(why, 1, stderr=f"{why}.\n")
        if "--json" not in options:
            raise NotModelled("codex exec without --json")
        thread = self._resumed(arguments, home, cwd) or Thread(self._new_id(), self.name, home, cwd)
        thread.deleted = "--ephemeral" in options
        self.sandbox_modes[thread.id] = (
            arguments.sandbox_mode or self.sandbox_modes.get(thread.id) or _configured_mode(invocation, home, options)
        )
        turn = self.threads.start_turn(thread, prompt, prompt, invocation)
        return await self._through_wrapper(turn, _CodexRun(self, invocation, options, turn, cwd))

    async def _through_wrapper(self, turn: Turn, run: "_CodexRun") -> int:
        """npm's `codex` is a Node script that starts the native program and passes on the signals it can trap."""
        native = asyncio.ensure_future(play(turn, run.events()))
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

    def _home(self, invocation: Invocation) -> str:
        home = invocation.env.get("CODEX_HOME")
        if not home:
            return posixpath.join(invocation.env.get("HOME", "/"), ".codex")
        path = posixpath.normpath(posixpath.join(invocation.cwd, home))
        if not invocation.files.exists(path):
            message = f'Error finding codex home: CODEX_HOME points to "{home}", but that path does not exist\n'
            raise NoTurn("CODEX_HOME does not exist", 1, stderr=message)
        return path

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
        if wanted is None or not _UUID.fullmatch(wanted):
            return None
        for thread in known:
            if thread.id == wanted.lower():
                return thread
        message = f"thread/resume: thread/resume failed: no rollout found for thread id {wanted} (code -32600)"
        raise NoTurn(f"its home has no thread {wanted}", 1, stderr=f"Error: {message}\n")

    def _new_id(self) -> str:
        """A version 7 UUID."""
        milliseconds, bits = int(self.clock.now() * 1000), self.choices.getrandbits
        return str(uuid.UUID(int=milliseconds << 80 | 7 << 76 | bits(12) << 64 | 2 << 62 | bits(62)))


def _configured_mode(invocation: Invocation, home: str, options: dict[str, str]) -> str:
    names = [f"{options['--profile']}.config.toml"] if "--profile" in options else []
    for name in [] if "--ignore-user-config" in options else [*names, "config.toml"]:
        with suppress(OSError, ValueError, KeyError):
            return str(tomllib.loads(invocation.files.read(posixpath.join(home, name)).decode())["sandbox_mode"])
    return "read-only"


class _CodexRun:
    """Prints one turn."""

    def __init__(self, cli: Codex, invocation: Invocation, options: dict[str, str], turn: Turn, cwd: str) -> None:
        self.cli, self.invocation, self.options, self.turn, self.cwd = cli, invocation, options, turn, cwd
        self.item_ids = (f"item_{number}" for number in itertools.count())
        self.reconnects = self.silent_retries = 0
        self.last_message = ""

    async def events(self) -> int:
        self.print("thread.started", thread_id=self.turn.thread.id)
        model = self.options.get("--model", "fake-model")
        if self.cli.version != OLD_VERSION and not model.startswith("gpt-"):
            consequence = "Defaulting to fallback metadata; this can degrade performance and cause issues."
            self.complete_item("error", message=f"Model metadata for `{model}` not found. {consequence}")
        self.print("turn.started")
        exit_code = None
        while exit_code is None:
            match await self.turn.next_reply():
                case Response() as response:
                    exit_code = await self.on_response(response)
                case HttpError() as error:
                    exit_code = await self.on_http_error(error)
                case BrokenStream(how, whole_text):
                    if whole_text is not None:
                        self.complete_item("agent_message", text=whole_text)
                    exit_code = await self.reconnect(f"stream disconnected before completion: {_STREAM_ERRORS[how]}")
                case Exit(code):
                    exit_code = code
        return exit_code

    async def on_response(self, response: Response) -> int | None:
        self.reconnects = self.silent_retries = 0
        if response.reasoning:
            self.complete_item("reasoning", text=response.reasoning)
        for self.last_message in response.texts:
            self.complete_item("agent_message", text=self.last_message)
        if response.token_limit:
            return self.fail("Incomplete response returned, reason: max_output_tokens")
        if isinstance(response.tool, ShellCall):
            await self.run_shell(response.tool)
        elif response.tool:
            self.write_file(response.tool)
        return None if response.tool else self.complete()

    async def on_http_error(self, error: HttpError) -> int | None:
        if error.status == HTTPStatus.BAD_REQUEST:
            return self.fail(error_body(error))
        if error.status == HTTPStatus.TOO_MANY_REQUESTS:
            message = "exceeded retry limit, last status: 429 Too Many Requests"
            if error.retry_after_seconds is None:
                return self.fail(message)
            return await self.reconnect(message, error.retry_after_seconds)
        if error.status != HTTPStatus.INTERNAL_SERVER_ERROR:
            status = f"{error.status} {HTTPStatus(error.status).phrase}"
            return await self.reconnect(f"unexpected status {status}: {error.message}, url: {MODEL_URL}/responses")
        if self.silent_retries < _SILENT_RETRIES:
            await asyncio.sleep(_FIRST_BACKOFF_SECONDS * 2**self.silent_retries)
            self.silent_retries += 1
            return None
        self.silent_retries = 0
        return await self.reconnect("We’re currently experiencing high demand, which may cause temporary errors.")

    async def reconnect(self, message: str, wait_seconds: float | None = None) -> int | None:
        if self.reconnects == RETRIES:
            return self.fail(message)
        self.reconnects += 1
        self.print("error", message=f"Reconnecting... {self.reconnects}/{RETRIES} ({message})")
        await asyncio.sleep(wait_seconds or _FIRST_BACKOFF_SECONDS * 2 ** (self.reconnects - 1))
        return None

    async def run_shell(self, call: ShellCall) -> None:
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
        print_event(self.invocation, {"type": kind, **fields})
