"""One turn of an agent that speaks the Agent Client Protocol, as a plain call.

It needs PyPI's `agent-client-protocol`, which frames the messages, keeps updates ahead of the prompt's reply, and
answers each request that we do not handle with an error. The process, the time limits and the answer are ours.
"""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from signal import SIGKILL
from typing import Any, cast

import acp
from acp import schema
from acp.client import ClientSideConnection

Approve = Callable[[str, dict[str, Any]], object]

START_SECONDS = 120.0
STOP_SECONDS = 3.0
_EXIT_CHECK_SECONDS = 30.0
_ERROR_TAIL_BYTES = 2000


@dataclass(frozen=True)
class Agent:
    """`mode` and `env` let it edit files in its working directory, and make it ask before it goes further."""

    command: Sequence[str]
    mode: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)


OPENCODE = Agent(("opencode", "acp"), env={"OPENCODE_PERMISSION": '{"bash": "ask"}'})
CODEX = Agent(("codex-acp",), mode="workspace-write")
CLAUDE = Agent(("claude-agent-acp",), mode="acceptEdits")


class AgentError(Exception):
    """There is no answer, and the message says why."""


async def ask_agent(
    agent: Agent,
    task: str,
    *,
    cwd: str | os.PathLike[str],
    session: dict[str, Any] | None = None,
    approve: Approve | None = None,
    limit_seconds: float = 7200.0,
) -> str:
    """What the agent says after its last tool call. Cancelling the call stops the turn and the process.

    Calls with the same `session` continue one conversation. `approve(tool, arguments)` decides on what the agent may
    not do unasked. Without it, or if it raises, the answer is no. ACP cannot tell a long silent command from a hung
    agent, so `limit_seconds` is the only limit on a turn.
    """
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *agent.command,
        cwd=cwd,
        env={**os.environ, **agent.env},
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        start_new_session=True,
    )
    caller = _Caller(process, approve or (lambda *_: False))
    turn = asyncio.create_task(caller.converse(agent, task, os.path.abspath(cwd), {} if session is None else session))
    try:
        async with asyncio.timeout(limit_seconds):
            # If a process that the agent started holds its output open, only the exit code shows that it has died.
            while not turn.done() and process.returncode is None:
                await asyncio.wait([turn], timeout=_EXIT_CHECK_SECONDS)
            return await asyncio.wait_for(asyncio.shield(turn), STOP_SECONDS)
    except acp.RequestError as error:
        raise AgentError(f"{agent.command[0]} reported an error: {error} {error.data or ''}".strip()) from error
    except (ConnectionError, TimeoutError) as error:
        timed_out = isinstance(error, TimeoutError) and process.returncode is None
        what = "did not finish in time" if timed_out else "ended before its turn did"
        raise AgentError(f"{agent.command[0]} {what}. {await caller.last_errors()}".strip()) from error
    finally:
        await caller.close(turn)


class _Caller:
    """The SDK calls `session_update` and `request_permission`."""

    def __init__(self, process: asyncio.subprocess.Process, approve: Approve) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process, self._stdin, self._stdout, self._approve = process, process.stdin, process.stdout, approve
        self._connection = ClientSideConnection(cast(acp.Client, self), process.stdin, process.stdout)
        self._error_tail = b""
        self._error_reader = asyncio.create_task(self._read_errors(process.stderr))
        self._session_id: str | None = None
        """Set only once the prompt is sent. What comes before that is history."""
        self._messages: dict[str | None, list[str]] = {}
        """The pieces of each, by its id, since the last tool call."""
        self._codex_status: str | None = None

    async def converse(self, agent: Agent, task: str, cwd: str, session: dict[str, Any]) -> str:
        async with asyncio.timeout(START_SECONDS):
            session_id = await self._open(cwd, session.get("acp_session_id"))
            if agent.mode:
                await self._connection.set_session_mode(session_id=session_id, mode_id=agent.mode)
        self._session_id = session["acp_session_id"] = session_id
        # An agent takes a prompt that starts with a slash for one of its own commands.
        text = f"Your task:\n{task}" if task.lstrip().startswith("/") else task
        block = schema.TextContentBlock(type="text", text=text)
        reply = await self._connection.prompt(session_id=session_id, prompt=[block])
        if reply.stop_reason != "end_turn":
            raise AgentError(f"The turn ended as {reply.stop_reason}.")
        return self._answer()

    async def _open(self, cwd: str, session_id: str | None) -> str:
        connection = self._connection
        hello = await connection.initialize(protocol_version=1)
        if hello.protocol_version != 1:
            raise AgentError(f"The agent speaks version {hello.protocol_version} of ACP, and we speak 1.")
        if session_id is None:
            return (await connection.new_session(cwd=cwd, mcp_servers=[])).session_id
        if not (hello.agent_capabilities and hello.agent_capabilities.load_session):
            raise AgentError("The agent cannot continue a session.")
        await connection.load_session(cwd=cwd, session_id=session_id, mcp_servers=[])
        return session_id

    def _answer(self) -> str:
        separator = ""  # Claude Code goes on in a new message where its token limit cut the last one.
        if self._codex_status:
            # codex-acp ends even a failed turn with `end_turn`. Its errors and warnings are the text without an id.
            remarks, separator = "".join(self._messages.pop(None, [])), "\n\n"
            if self._codex_status == "systemError":
                raise AgentError(f"The turn failed: {remarks.strip()}")
        answer = separator.join("".join(pieces) for pieces in self._messages.values())
        if not answer.strip():
            raise AgentError("The turn ended without an answer.")
        return answer

    async def session_update(self, session_id: str, update: object, **_: object) -> None:
        if session_id != self._session_id:
            return
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._messages.setdefault(update.message_id, []).append(text)
            case schema.ToolCallStart():
                self._messages.clear()
            case schema.SessionInfoUpdate(field_meta={"codex": {"threadStatus": {"type": str(status)}}}):
                self._codex_status = status
            case schema.SessionInfoUpdate(field_meta={"codex": {"error": {"willRetry": True}}}):
                self._messages.clear()

    async def request_permission(
        self, options: list[schema.PermissionOption], tool_call: schema.ToolCallUpdate, **_: object
    ) -> schema.RequestPermissionResponse:
        """Ids and order differ between agents, so an option is chosen by its kind. One yes is for one call."""
        arguments = tool_call.raw_input
        if not isinstance(arguments, dict):
            arguments = {"paths": [location.path for location in tool_call.locations or ()]}
        is_approved = False
        with suppress(Exception):
            # In a thread, because a person takes time.
            is_approved = bool(await asyncio.to_thread(self._approve, tool_call.kind or "other", arguments))
        ids = {option.kind: option.option_id for option in options}
        chosen = (is_approved and ids.get("allow_once")) or ids.get("reject_once") or ids.get("reject_always")
        if chosen is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen))

    async def _read_errors(self, stderr: asyncio.StreamReader) -> None:
        while piece := await stderr.read(2**16):
            self._error_tail = (self._error_tail + piece)[-_ERROR_TAIL_BYTES:]

    async def last_errors(self) -> str:
        await asyncio.wait([self._error_reader], timeout=0.2)
        return self._error_tail.decode(errors="replace")

    async def close(self, turn: asyncio.Task[str]) -> None:
        """A cancel lets the agent stop its commands, and at the end of its input it exits. Killing makes sure."""
        try:
            with suppress(TimeoutError, ConnectionError):
                async with asyncio.timeout(STOP_SECONDS):
                    if self._session_id and not turn.done():
                        await self._connection.cancel(session_id=self._session_id)
                        await asyncio.wait([turn])
                    self._stdin.close()
                    await self._process.wait()
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, SIGKILL)
            self._stdin.close()
            turn.cancel()
            with suppress(TimeoutError):
                async with asyncio.timeout(STOP_SECONDS):
                    await asyncio.gather(turn, self._connection.close(), self._error_reader, return_exceptions=True)
                    await self._stdout.read()  # asyncio frees the process once all its pipes have ended.
                    await self._process.wait()
