"""The conversations of all coding agents. A turn runs for as long as nobody tells it what its model says."""

import asyncio
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from delegate_check.fakes.sandbox.replies import Noise, Reply, Response, ShellCall, Usage, WriteCall
from delegate_check.fakes.sandbox.structured_output import structured_message
from delegate_check.harness.programs import Files, Invocation

TurnState = Literal["running", "completed", "failed", "killed"]
Permission = Literal["allow", "ask", "deny"]
Failure = Literal["model error", "token limit", "early exit"]
_FILE_NAME = re.compile(r"(?<![\w./+-])[\w+-]*+[./][\w./+-]*+")
_MAX_FILE_NAMES = 100
_MAX_FILE_BYTES = 4 * 2**20


@dataclass(eq=False)
class ToolUse:
    """What became of one tool call of the model."""

    call: ShellCall | WriteCall
    asked: bool = False
    """The agent asked its caller for permission."""
    answered: bool = False
    """The caller has answered that request, in whatever way."""
    decision: Literal["allow", "refuse", "cancel", "error", "invalid"] | None = None
    """How a JSON-RPC agent read that answer. `invalid` is a result in the wrong shape, or an option not on offer."""
    ran: bool = False


@dataclass(eq=False)
class Turn:
    """One run of a CLI that got as far as asking its model."""

    thread: "Thread"
    prompt: str
    """As the model sees it."""
    given: str
    """As the CLI was given it, with the text of each file that it names, which a model would read.

    opencode puts quotes around an argument, which is not the adapter's doing.
    """
    invocation: Invocation
    state: TurnState = "running"
    steps: list[Usage] = field(default_factory=list)
    """The tokens of each model request."""
    tool_uses: list[ToolUse] = field(default_factory=list)
    """One for each response with a tool call. The agent fills it in."""
    protocol: Literal["one-shot", "acp", "app-server"] = "one-shot"
    hidden_failures: frozenset[Failure] = frozenset()
    """The agent ends such a turn as it ends a successful one, so no caller can be blamed for taking it for one."""
    is_plain_text: bool = False
    """Its output is the answer alone, with no events."""
    is_one_document: bool = False
    """Its output is read as a whole, so no caller could be expected to skip a stray line. None is put there."""
    schema: object = None
    """The JSON Schema that the caller wants the answer to fit."""
    streamed: list[str] = field(default_factory=list)
    """The pieces of text that an ACP caller has been sent as the agent's words, with repeats, warnings and errors."""
    said: list[str] = field(default_factory=list)
    """Each whole message of the model."""
    answers: list[object] = field(default_factory=list)
    """The caller's result for each `AskCaller`, or None for an error."""
    exits_at_end: bool = False
    """A JSON-RPC agent exits 0 as soon as it has sent the ending of this turn."""
    task: "asyncio.Task[Any] | None" = field(default_factory=asyncio.current_task)
    """The CLI's process."""
    _replies: asyncio.Queue[Reply | Noise] = field(default_factory=asyncio.Queue)

    @property
    def usage(self) -> Usage:
        return sum(self.steps, Usage())

    def use_plain_text(self, *also_hidden: Failure) -> None:
        """Without events there is no closing one, so an early exit 0 looks like the end."""
        self.is_plain_text = self.is_one_document = True
        self.hidden_failures = frozenset(("early exit", *also_hidden))

    def messages_of(self, response: Response) -> Sequence[str]:
        """For an agent that passes the schema on to its model, whose every whole message is then JSON."""
        if self.schema is None or response.token_limit:
            return response.texts
        return [text and structured_message(self.schema, text) for text in response.texts]

    def tell(self, *replies: Reply | Noise) -> None:
        """The CLI acts on these in order, the next time that the event loop runs it."""
        for reply in replies:
            self._replies.put_nowait(reply)

    def repeat_unless_told(self, reply: Reply) -> None:
        """For a CLI that asks again where the others give up: the model stays with its word."""
        if self._replies.empty():
            self.tell(reply)

    async def next_reply(self, warn: Callable[[], None] | None = None) -> Reply:
        while isinstance(reply := await self._replies.get(), Noise):
            on_stdout = reply.on_stdout and not self.is_one_document
            (self.invocation.write_stdout if on_stdout else self.invocation.write_stderr)(reply.text.encode())
            if warn and reply.is_warning:
                warn()
        if isinstance(reply, Response) and reply.usage:
            self.steps.append(reply.usage)
        if isinstance(reply, Response):
            self.said += reply.texts
        if isinstance(reply, Response) and reply.tool:
            self.tool_uses.append(ToolUse(reply.tool))
        return reply


@dataclass(eq=False)
class Thread:
    """A conversation: codex calls it a thread, and the others a session."""

    id: str
    cli: str
    home: str
    """Where the real CLI would keep its history. Only a run with the same home can resume it."""
    cwd: str
    turns: list[Turn] = field(default_factory=list)
    deleted: bool = False


class Threads:
    """Every thread and turn, oldest first. With `autopilot`, each turn gets its replies as it starts."""

    def __init__(self, autopilot: Callable[[Turn], Sequence[Reply]] | None = None) -> None:
        self.by_id: dict[str, Thread] = {}
        self.turns: list[Turn] = []
        self.autopilot = autopilot
        self.waiting_on_stdin = 0
        """How many runs wait for their standard input to close, or were killed while they did."""
        self.refusals: list[str] = []
        """A sentence for each run that ended without a turn, saying why."""
        self.start_error: str | None = None
        """While it is set, a JSON-RPC agent answers each request for a new conversation with this error."""
        self.updates_come_first = False
        """An ACP agent sends a new session's first update before the reply that names it, as `openclaw acp` does."""

    def resumable(self, cli: str, home: str) -> list[Thread]:
        """The threads that a run can see, the one used last first."""
        used = dict.fromkeys(turn.thread for turn in reversed(self.turns))
        return [thread for thread in used if (thread.cli, thread.home) == (cli, home) and not thread.deleted]

    def start_turn(self, thread: Thread, prompt: str, given: str, invocation: Invocation) -> Turn:
        turn = Turn(thread, prompt, "\n".join([given, *_named_files(given, thread.cwd, invocation.files)]), invocation)
        self.by_id[thread.id] = thread
        thread.turns.append(turn)
        self.turns.append(turn)
        if self.autopilot:
            turn.tell(*self.autopilot(turn))
        return turn


def _named_files(prompt: str, cwd: str, files: Files) -> Iterator[str]:
    names = dict.fromkeys(name.rstrip(".") for name in _FILE_NAME.findall(prompt))
    for path in [posixpath.join(cwd, name) for name in names][:_MAX_FILE_NAMES]:
        with suppress(OSError):
            if 0 < files.size(path) <= _MAX_FILE_BYTES:
                yield files.read(path).decode(errors="replace")
