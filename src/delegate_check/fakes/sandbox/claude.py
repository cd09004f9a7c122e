"""A fake `claude -p`: its prompts, sessions and endings. A turn is one prompt, however many results answer it."""

import asyncio
import re
from contextlib import suppress
from random import Random
from signal import SIGINT, SIGKILL
from typing import Any

from delegate_check.fakes.sandbox.claude_arguments import (
    KEY_SOURCE,
    VERSION,
    ClaudeArguments,
    parse_claude_arguments,
    refusal,
    swallowed_advice,
)
from delegate_check.fakes.sandbox.claude_hooks import ClaudeHooks
from delegate_check.fakes.sandbox.claude_input import ClaudeInput
from delegate_check.fakes.sandbox.claude_mcp import McpServers
from delegate_check.fakes.sandbox.claude_output import ClaudeOutput, Json
from delegate_check.fakes.sandbox.claude_permissions import Interrupted
from delegate_check.fakes.sandbox.claude_round import HOOK_STOPPED, Exited, Round, Session, cost, totals
from delegate_check.fakes.sandbox.claude_settings import config_directory, part, read_settings
from delegate_check.fakes.sandbox.claude_tools import STRUCTURED_OUTPUT, ClaudeTools
from delegate_check.fakes.sandbox.coding_cli import CodingCli, play
from delegate_check.fakes.sandbox.replies import Usage
from delegate_check.fakes.sandbox.threads import Thread, Threads, Turn
from delegate_check.harness.program_endings import Kill, NotModelled
from delegate_check.harness.programs import PIECE_BYTES, Invocation
from delegate_check.harness.service import Clock

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_STDIN_SECONDS = 3
_NO_STDIN = (
    "Warning: no stdin data received in 3s, proceeding without it. If piping from a slow command, "
    "redirect stdin explicitly: < /dev/null to skip, or wait longer.\n"
)
_MODELS = {"haiku": "claude-haiku-5-5", "opus": "claude-opus-5-6", "sonnet": "claude-sonnet-5-6"}
_SLASH_COMMANDS = (
    *("agents", "batch", "clear", "code-review", "compact", "config", "context", "debug", "doctor", "effort", "goal"),
    *("init", "loop", "mcp", "model", "rename", "run", "security-review", "simplify", "usage", "verify"),
)
_EXIT_BY_SIGNAL = 128


class Claude(CodingCli):
    name = "claude"

    def __init__(self, threads: Threads, clock: Clock, choices: Random) -> None:
        super().__init__(threads, clock, choices)
        self.sessions: dict[tuple[str, str], Session] = {}
        """By home and id, the one used last at the end."""
        self.names: set[str] = set()

    async def run(self, invocation: Invocation) -> int:
        run = _ClaudeRun(self, invocation, parse_claude_arguments(invocation))
        try:
            return await run.to_the_end()
        except Exited as exited:
            return exited.code
        except asyncio.CancelledError as cancellation:
            signal = Kill.behind(cancellation).signal
            if signal == SIGKILL:
                raise
            if signal != SIGINT:
                return _EXIT_BY_SIGNAL + signal
            if run.round:
                run.print_result(run.round, run.round.interrupted())
            run.output.finish()
            return 0
        finally:
            for task in (*run.tools.background, *run.mcp.handshakes):
                task.cancel()


class _ClaudeRun:
    def __init__(self, cli: Claude, invocation: Invocation, arguments: ClaudeArguments) -> None:
        self.cli, self.invocation, self.arguments, self.options = cli, invocation, arguments, arguments.options
        self.output = ClaudeOutput(invocation, self.options, cli.clock, cli.choices)
        self.input = ClaudeInput(self.output, self.control)
        self.settings = read_settings(arguments, invocation)
        self.hooks = ClaudeHooks(self.settings, self.output, self.input)
        self.tools = ClaudeTools(arguments, self.hooks)
        self.mcp = McpServers(arguments, invocation, self.input)
        self.home = config_directory(invocation)
        self.is_preparing = self.is_interrupted_early = False
        """Whether a prompt has been taken up and its round has not begun, and whether an interrupt came by then."""
        self.round: Round | None = None
        self.interruptible: asyncio.Timeout | None = None
        self.began_at = cli.clock.now()

    @property
    def full_model(self) -> str:
        return _MODELS.get(self.settings.model, self.settings.model)

    async def to_the_end(self) -> int:
        # It never reads a terminal, whatever the format.
        streamed = self.options.get("--input-format") == "stream-json" and not self.invocation.stdin_is_terminal
        prompt = None if streamed else await self.prompt()
        self.session = self.open_session()
        self.output.session_id = self.session.id
        self.cli.names.add(self.options.get("--name", ""))
        self.budget = cost(self.session.spent, self.full_model) + self.arguments.limit("--max-budget-usd")
        source = "resume" if self.session.thread.turns else "startup"
        await self.hooks.run("SessionStart", source, source=source)
        if prompt is None:
            await self.converse()
        else:
            self.input.closed = True
            await self.answer({"text": prompt, "message": {"role": "user", "content": prompt}})
        self.output.finish()
        await self.hooks.run("SessionEnd", reason="other")
        return int(any(result["is_error"] for result in self.output.results[-1:]))

    async def prompt(self) -> str:
        piped, missing = (
            "",
            "Error: Input must be provided either through stdin or as a prompt argument when using --print",
        )
        if self.arguments.swallowed:
            name, advice = self.arguments.swallowed[0], swallowed_advice(*self.arguments.swallowed)
            missing = f"{advice}\n{missing}"
            if name == "--allowedTools" and not self.arguments.positionals:
                example = 'for a tool list, use one value, such as --allowedTools "Read,Grep"'
                raise refusal(f"{advice}\nClaude Code stopped before granting tools · {example}")
        if not self.invocation.stdin_is_terminal:
            piped = await self.piped()
        prompt = "\n".join(filter(None, [*self.arguments.positionals[:1], piped]))
        if not prompt:
            raise refusal(missing)
        if prompt.isspace():
            how = "Provide a prompt with text through stdin or as a prompt argument when using --print"
            raise refusal(f"Error: Input contained only whitespace. {how}")
        return prompt

    async def piped(self) -> str:
        """It waits three seconds for the first byte, and after that for the end of input, however long."""
        try:
            async with asyncio.timeout(_STDIN_SECONDS):
                first = await self.invocation.read_stdin(PIECE_BYTES)
        except TimeoutError:
            self.invocation.write_stderr(_NO_STDIN.encode())
            return ""
        self.cli.threads.waiting_on_stdin += 1
        data = first + await self.invocation.read_stdin()
        self.cli.threads.waiting_on_stdin -= 1
        return data.decode(errors="replace")

    def open_session(self) -> Session:
        options, cwd = self.options, self.invocation.cwd
        known = {
            session.id: session
            for (home, _), session in self.cli.sessions.items()
            if home == self.home and not session.thread.deleted
        }
        new_id = options.get("--session-id") or self.output.session_id
        if not _UUID.fullmatch(new_id):
            raise refusal("Error: Invalid session ID. Must be a valid UUID.")
        if new_id in known:
            raise refusal(f"Error: Session ID {new_id} is already in use.")
        earlier = None
        if "--resume" in options:
            if not (earlier := known.get(options["--resume"])):
                raise self.cannot_resume(options["--resume"])
        elif "--continue" in options:
            earlier = next((session for session in reversed(known.values()) if session.thread.cwd == cwd), None)
        if earlier:
            return Session(new_id, earlier.thread, earlier.spent) if "--fork-session" in options else earlier
        return Session(new_id, Thread(new_id, self.cli.name, self.home, cwd), Usage())

    def cannot_resume(self, wanted: str) -> Exception:
        why = "Error: --resume requires a valid session ID or session title when used with --print. "
        why += "Usage: claude -p --resume <session-id|title>"
        if _UUID.fullmatch(wanted):
            why, self.output.session_id = f"No conversation found with session ID: {wanted}", wanted
        elif wanted:
            why += f'. Provided value "{wanted}" is not a UUID and does not match any session title.'
            if wanted in self.cli.names:
                return NotModelled("claude --resume with a session's name")
        self.print_result(None, {"subtype": "error_during_execution", "is_error": True, "errors": [why]})
        return refusal(why)

    async def converse(self) -> None:
        """Answers each prompt in turn, and ends only when its input does."""
        reading = asyncio.ensure_future(self.input.read())
        reading.add_done_callback(self.stop_if_unreadable)
        try:
            async with asyncio.timeout(None) as self.readable:
                idle = True
                while prompt := await self.input.prompts.get():
                    if idle:
                        self.output.state("running")
                    await self.answer(prompt)
                    if idle := self.input.prompts.qsize() == self.input.closed:
                        self.output.state("idle")
        except TimeoutError:
            reading.result()
        finally:
            reading.remove_done_callback(self.stop_if_unreadable)
            reading.cancel()

    def stop_if_unreadable(self, reading: asyncio.Task[None]) -> None:
        if not reading.cancelled() and reading.exception():
            self.readable.reschedule(0)

    def control(self, request: Json) -> Json:
        match request:
            case {"subtype": "initialize"}:
                state: Json = {"current_permission_mode": self.settings.mode, "session_state": "idle"}
                if hooks := part(request, "hooks", {}):
                    self.hooks.register(hooks)
                    state |= {"hooks_applied": True, "hook_on_failure_supported": True}
                if self.arguments.schema is None:
                    self.arguments.schema = request.get("jsonSchema")
                self.mcp.connect(part(request, "sdkMcpServers", []))
                return {"commands": [], "agents": [], "models": [], "claude_code_version": VERSION, **state}
            case {"subtype": "interrupt"}:
                if not self.interruptible:
                    self.is_interrupted_early = self.is_preparing or not self.input.prompts.empty()
                elif not self.interruptible.expired():
                    self.input.withdraw_requests()
                    self.interruptible.reschedule(0)
                return {"still_queued": []}
            case {"subtype": "mcp_status"}:
                return {"mcpServers": list(self.mcp.servers.values())}
            case {"subtype": "set_max_thinking_tokens"}:
                return {}
            case {"subtype": "set_permission_mode", "mode": str(mode)}:
                self.settings.mode = mode.replace("manual", "default")
                return {"mode": self.settings.mode}
            case {"subtype": "set_model", "model": str(model)}:
                self.settings.model = model
                return {"model": self.full_model}
        raise NotModelled(f"claude's control request {str(request.get('subtype'))[:40]}")

    async def answer(self, prompt: Json) -> None:
        text, prompt_id = prompt["text"], prompt.get("uuid")
        command = re.match(r"/([\w-]+)(\s|$)", text)
        if command and command[1] in _SLASH_COMMANDS and not prompt.get("client_composed"):
            return self.run_command(command[1])
        marks = {"user_message_uuid": prompt_id, "user_message_uuids": [prompt_id]} if prompt_id else {}
        for state in ("queued", "started") if prompt_id else ():
            self.output.event("command_lifecycle", command_uuid=prompt_id, state=state)
        self.is_preparing = True
        await self.mcp.connected()
        hooked = await self.hooks.run("UserPromptSubmit", prompt=text)
        self.is_preparing = False
        if hooked.decision == "deny":
            return self.reject_prompt(text, hooked.reason)
        if not self.session.thread.turns:
            self.session.thread.deleted = "--no-session-persistence" in self.options
        key = (self.home, self.session.id)
        self.cli.sessions[key] = self.cli.sessions.pop(key, self.session)
        turn = self.cli.threads.start_turn(self.session.thread, text, text, self.invocation)
        turn.schema, turn.is_one_document = self.arguments.schema, self.output.format == "json"
        if self.output.format == "text":
            turn.use_plain_text()
        self.print_init()
        if "--replay-user-messages" in self.options:
            self.output.message(prompt["message"], isReplay=True)
        await play(turn, self.rounds(turn, marks))
        if prompt_id:
            self.output.event("command_lifecycle", command_uuid=prompt_id, state="completed")
        return None

    async def rounds(self, turn: Turn, marks: Json) -> int:
        """A command in the background starts another round when it ends, so a result need not be the last."""
        origin: Json = {}
        while True:
            self.round = this = Round(turn, self.session, self.tools, self.full_model, self.budget, **marks)
            ending = None
            with suppress(TimeoutError, Interrupted):
                async with asyncio.timeout(None) as self.interruptible:
                    ending = None if self.is_interrupted_early else await this.run()
            self.round, self.interruptible, self.is_interrupted_early = None, None, False
            self.print_result(this, (ending or this.interrupted()) | marks | origin)
            if not ending or ending["terminal_reason"] == HOOK_STOPPED:
                turn.state = "killed"
                return 0
            if ending["is_error"] or not self.tools.background:
                turn.state = "failed" if ending["is_error"] else "completed"
                return 0
            await self.tools.background[0]
            del self.tools.background[0]
            marks, origin = {}, {"origin": {"kind": "task-notification"}}
            self.print_init()

    def reject_prompt(self, prompt: str, reason: str) -> None:
        """The model never sees it, and the run ends as a success."""
        self.cli.threads.refusals.append("A UserPromptSubmit hook blocked the prompt, so claude started no turn.")
        text = f"UserPromptSubmit operation blocked by hook:\n{reason}\n\nOriginal prompt: {prompt}"
        self.print_init()
        self.output.system("informational", content=text, level="warning")
        self.print_result(None, {"subtype": "success", "is_error": False, "result": text})

    def run_command(self, name: str) -> None:
        """The model never sees the prompt, and the run ends as a success."""
        self.cli.threads.refusals.append(f"claude took the prompt for its own command /{name}, and started no turn.")
        text = ""
        if "--disable-slash-commands" in self.options:
            self.print_init()
            self.output.speak_as_model(text := f"/{name} isn't available in this environment.", "end_turn")
        elif name == "clear":
            reset = {"new_conversation_id": self.output.new_id(), "timestamp": self.output.timestamp()}
            self.output.event("conversation_reset", trigger="clear", **reset)
            self.output.system("background_tasks_changed", tasks=[])
            self.output.session_id = new_id = self.output.new_id()
            self.session = Session(new_id, Thread(new_id, self.cli.name, self.home, self.invocation.cwd), Usage())
            self.print_init()
        else:
            raise NotModelled(f"claude's command /{name}")
        self.print_result(None, {"subtype": "success", "is_error": False, "result": text})

    def print_init(self) -> None:
        lists: dict[str, list[str]] = {name: [] for name in ("slash_commands", "agents", "skills")}
        structured = [] if self.arguments.schema is None else [STRUCTURED_OUTPUT]
        self.output.system(
            "init",
            cwd=self.invocation.cwd,
            tools=[*self.tools.offered, *structured, *self.mcp.tool_names],
            mcp_servers=self.mcp.listed,
            model=self.full_model,
            permissionMode=self.settings.mode,
            apiKeySource=KEY_SOURCE,
            claude_code_version=VERSION,
            **lists,
        )

    def print_result(self, of: Round | None, ending: Json) -> None:
        milliseconds = round((self.cli.clock.now() - self.began_at) * 1000)
        fields: dict[str, Any] = {
            "duration_ms": milliseconds,
            "duration_api_ms": milliseconds,
            "num_turns": of.number if of else 0,
            "stop_reason": None,
            **totals(of.usage if of else Usage(), self.session.spent if of else Usage(), self.full_model),
            "permission_denials": self.tools.permissions.denials,
            "result_index": len(self.output.results),
        }
        self.output.event("result", **fields | ending)
        self.tools.permissions.denials, self.began_at = [], self.cli.clock.now()
