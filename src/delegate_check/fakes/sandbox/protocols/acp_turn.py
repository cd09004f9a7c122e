"""What the ACP agents share of a turn: acting on the model's replies, streaming text, tools and permission."""

import asyncio
import posixpath
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from delegate_check.fakes.sandbox.coding_cli import CodingCli
from delegate_check.fakes.sandbox.protocols.acp_session import Session, text_block
from delegate_check.fakes.sandbox.protocols.peer import Json, RpcError
from delegate_check.fakes.sandbox.replies import (
    AskCaller,
    BrokenStream,
    Exit,
    HttpError,
    Response,
    ShellCall,
    Stall,
    Stop,
    WriteCall,
)
from delegate_check.fakes.sandbox.threads import Permission, ToolUse, Turn

END_TURN, CANCELLED = "end_turn", "cancelled"


@dataclass
class Tool:
    """A tool call, from its first update to its last."""

    id: str
    call: ShellCall | WriteCall
    target: str
    """The command, or the absolute path of the file."""
    is_outside: bool
    """It writes outside the session's working directory."""
    updates: list[Json] = field(default_factory=list)
    request_id: int | None = None
    """Of its permission request, while that is open."""
    was_asked: bool = False


def _with_true_kind(tool: Tool, fields: Json) -> Json:
    is_mcp = isinstance(tool.call, ShellCall) and tool.call.via_mcp
    return {**fields, "kind": "other"} if is_mcp and "kind" in fields else fields


class AcpTurn(ABC):
    """A hook that returns a stop reason ends the turn, and one that raises RpcError fails the prompt."""

    def __init__(self, cli: CodingCli, session: Session, turn: Turn) -> None:
        self.cli, self.session, self.turn = cli, session, turn
        self.tool: Tool | None = None
        """The call that is under way."""
        self._task = asyncio.current_task()
        self._is_cancelled = False

    async def run(self) -> Json:
        """The reply to `session/prompt`."""
        try:
            self.begin()
            self._remember("user_message_chunk", self.turn.prompt, self.new_message_id())
            while (reason := await self._next_step()) is None:
                pass
        except asyncio.CancelledError:
            self.turn.state = "killed"
            if not self._is_cancelled:
                raise
            reason = CANCELLED
            if self.tool:
                self.interrupt(self.tool)
        finally:
            if self.turn.state == "running":
                self.turn.state = "failed"
        return self.finish(reason)

    def cancel(self) -> None:
        if self._task and self.turn.state == "running":
            self._is_cancelled, self.turn.state = True, "killed"
            self._task.cancel()

    async def _next_step(self) -> str | None:
        match await self.turn.next_reply():
            case Response() as response:
                return await self.on_response(response)
            case HttpError() as error:
                return await self.on_http_error(error)
            case BrokenStream() as stream:
                return await self.on_broken_stream(stream)
            case Stall():
                self.say_broken(BrokenStream(), self.new_message_id())
            case AskCaller(method):
                self.turn.answers.append(await self.session.peer.ask(method, {"sessionId": self.turn.thread.id}))
            case Stop(reason, text):
                self.say(text, self.new_message_id())
                return reason
            case Exit(code):
                self.session.peer.exit(code)
                return END_TURN
        return None

    def complete(self) -> str:
        self.turn.state = "completed"
        return END_TURN

    def say(self, text: str, message_id: str) -> None:
        """In two pieces, so that a caller which keeps only one of them shows it."""
        middle = (len(text) + 1) // 2
        for piece in filter(None, (text[:middle], text[middle:])):
            self.chunk(piece, messageId=message_id)
        self._remember("agent_message_chunk", text, message_id)

    def say_broken(self, stream: BrokenStream, message_id: str) -> None:
        if stream.whole_text is None:
            self.chunk(stream.partial_text, messageId=message_id)
        else:
            self.say(stream.whole_text, message_id)

    def chunk(self, text: str, **fields: str) -> None:
        self.turn.streamed.append(text)
        self.session.update("agent_message_chunk", content=text_block(text), **fields)

    def think(self, text: str | None, message_id: str) -> None:
        if text:
            self.session.update("agent_thought_chunk", content=text_block(text), messageId=message_id)

    def _remember(self, kind: str, text: str, message_id: str) -> None:
        if text:
            self.session.history.append({"sessionUpdate": kind, "content": text_block(text), "messageId": message_id})

    async def use_tool(self) -> str | None:
        use, cwd = self.turn.tool_uses[-1], self.session.cwd
        call = use.call
        target = call.command if isinstance(call, ShellCall) else posixpath.normpath(posixpath.join(cwd, call.path))
        is_outside = isinstance(call, WriteCall) and not PurePosixPath(target).is_relative_to(cwd)
        tool = self.tool = Tool(f"call_{self.cli.choices.getrandbits(64):016x}", call, target, is_outside)
        permission = self.permission(tool)
        tool.was_asked = permission == "ask" and self.scope(tool) not in self.session.always_allowed
        self.announce(tool)
        if permission == "deny":
            reason = self.refuse(tool, None)
        elif tool.was_asked and (why := await self._ask(tool, use)) is not None:
            reason = self.refuse(tool, why)
        else:
            reason, use.ran = None, True
            await self._run_tool(tool)
        self.session.history += self.replay(tool)
        self.tool = None
        return reason

    async def _run_tool(self, tool: Tool) -> None:
        self.start(tool)
        if isinstance(tool.call, ShellCall):
            await asyncio.sleep(tool.call.seconds)
        else:
            self.turn.invocation.files.write(tool.target, tool.call.content.encode())
        self.succeed(tool)

    async def _ask(self, tool: Tool, use: ToolUse) -> str | None:
        """None if the call may run. Otherwise what was wrong with the answer, which is nothing for a plain no."""
        shown, offered = self.question(tool)
        options = [{"optionId": option_id, "name": name, "kind": kind} for kind, (option_id, name) in offered.items()]
        shown = {"toolCallId": tool.id, "status": "pending", **_with_true_kind(tool, shown)}
        request = {"sessionId": self.turn.thread.id, "toolCall": shown, "options": options}
        use.asked = True
        tool.request_id, answer = self.session.peer.request("session/request_permission", request)
        try:
            result = await answer
        except RpcError as error:
            result = error
        use.answered, use.decision, tool.request_id = True, "invalid", None
        match result:
            case RpcError():
                use.decision = "error"
                return result.message or "Error"
            case {"outcome": {"outcome": "cancelled"}}:
                use.decision = "cancel"
                return "Tool use aborted"
            case {"outcome": {"outcome": "selected", "optionId": str(chosen)}}:
                kind = next((kind for kind, (option_id, _) in offered.items() if option_id == chosen), None)
            case _:
                return "Tool use aborted"
        if kind:
            use.decision = "refuse" if "reject" in kind else "allow"
        if kind == "allow_always":
            self.allow_always(tool)
        return f"Permission option was not offered: {chosen}" if kind is None else "" if "reject" in kind else None

    def report(self, tool: Tool, **fields: Any) -> None:
        """The first report of a call is a `tool_call`, and each later one an update of it."""
        kind = "tool_call_update" if tool.updates else "tool_call"
        tool.updates.append({"sessionUpdate": kind, "toolCallId": tool.id, **_with_true_kind(tool, fields)})
        self.session.send(tool.updates[-1])

    def withdraw_question(self, tool: Tool) -> None:
        if tool.request_id is not None:
            self.session.peer.notify("$/cancel_request", {"requestId": tool.request_id})

    def replay(self, tool: Tool) -> list[Json]:
        """The call as `session/load` shows it."""
        first, *later = tool.updates
        known = {key: later[0][key] for key in ("title", "rawInput") if later and key in later[0]}
        return [first | known, *later[-1:]]

    def scope(self, tool: Tool) -> str:
        """What `allow_always` lets through from then on."""
        return tool.target

    def allow_always(self, tool: Tool) -> None:
        self.session.always_allowed.add(self.scope(tool))

    def begin(self) -> None:  # noqa: B027  Most agents send nothing here.
        """Before the model is asked."""

    def start(self, tool: Tool) -> None:  # noqa: B027
        """The call may run."""

    @abstractmethod
    def new_message_id(self) -> str: ...

    @abstractmethod
    async def on_response(self, response: Response) -> str | None: ...

    @abstractmethod
    async def on_http_error(self, error: HttpError) -> str | None: ...

    @abstractmethod
    async def on_broken_stream(self, stream: BrokenStream) -> str | None: ...

    @abstractmethod
    def finish(self, reason: str) -> Json:
        """The reply to the prompt."""

    @abstractmethod
    def permission(self, tool: Tool) -> Permission: ...

    @abstractmethod
    def announce(self, tool: Tool) -> None: ...

    @abstractmethod
    def question(self, tool: Tool) -> tuple[Json, dict[str, tuple[str, str]]]:
        """The call as a permission request shows it, and the id and the name of each kind of option."""

    @abstractmethod
    def refuse(self, tool: Tool, why: str | None) -> str | None:
        """`why` is None if a rule forbids the call, and otherwise what was wrong with the caller's answer."""

    @abstractmethod
    def succeed(self, tool: Tool) -> None:
        """The call has run, although a command may have failed."""

    @abstractmethod
    def interrupt(self, tool: Tool) -> None:
        """The turn is cancelled while the call runs, or waits for permission."""
