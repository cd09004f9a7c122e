"""What a CLI's model can do next. A scenario speaks in these; each CLI turns them into its own events."""

from dataclasses import dataclass
from typing import Literal, Self


@dataclass(frozen=True)
class Usage:
    """Tokens of one model request. `cached` is part of `input`, and `reasoning` part of `output`."""

    input: int = 0
    output: int = 0
    cached: int = 0
    reasoning: int = 0

    def __add__(self, other: Self) -> "Usage":
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cached + other.cached,
            self.reasoning + other.reasoning,
        )


@dataclass(frozen=True)
class ShellCall:
    """A call of the CLI's shell tool. Its outcome is scripted, and nothing runs."""

    command: str
    output: str = ""
    exit_code: int = 0
    seconds: float = 0.0
    background: bool = False
    """Claude Code goes on meanwhile, and asks its model again when the command has ended. The others wait for it."""
    needs_approval: bool = False
    """It goes beyond what the agent may do unasked, so an agent that is set to ask its caller does."""
    via_mcp: bool = False
    """It is a tool of an MCP server. codex's app-server asks by an elicitation, and over ACP its kind is `other`."""


@dataclass(frozen=True)
class WriteCall:
    """A call of the CLI's file tool. `path` is relative to the working directory."""

    path: str
    content: str


@dataclass(frozen=True)
class Response:
    """One response of the model. The turn goes on after a tool call or a broken stream."""

    texts: tuple[str, ...] = ()
    tool: ShellCall | WriteCall | None = None
    usage: Usage | None = Usage(100, 10)
    reasoning: str | None = None
    token_limit: bool = False


@dataclass(frozen=True)
class BrokenStream:
    """A response that stops early: the connection is `dropped`, or the body ends `unfinished`."""

    how: Literal["dropped", "unfinished"] = "dropped"
    whole_text: str | None = None
    partial_text: str = "Half a sen"
    input_tokens: int = 100
    """Reported as it began. Only Claude Code counts them."""


@dataclass(frozen=True)
class HttpError:
    status: int
    message: str
    retry_after_seconds: float | None = None


@dataclass(frozen=True)
class Stall:
    """A response begins, and nothing more comes until the next reply."""


@dataclass(frozen=True)
class SubAgent:
    """The model starts a sub-agent. Only codex's app-server shows it, as a second thread on the same connection."""

    answer: str
    seconds: float = 0.0
    """How long it works, while its parent goes on. With 0 it has ended before the parent's next step."""
    task: str = "Look into a part of this."
    tool: ShellCall | None = None
    """It calls this first."""
    fails: bool = False
    """Its model gives HTTP 400, with `answer` as the message."""


@dataclass(frozen=True)
class AskCaller:
    """Not from the model: over JSON-RPC, the agent sends a request of its own making, and waits for any answer."""

    method: str = "_vendor/pending_input"


@dataclass(frozen=True)
class Stop:
    """An ACP agent ends the turn with this stop reason. codex's app-server ends it as `interrupted`."""

    reason: Literal["cancelled", "refusal", "max_tokens", "max_turn_requests"] = "cancelled"
    text: str = "Half a sen"
    """What the model has said by then."""


@dataclass(frozen=True)
class Exit:
    """The CLI ends at once, without a closing event."""

    code: int = 0


@dataclass(frozen=True)
class Noise:
    """Not from the model: the CLI prints something that is no event, such as a log line."""

    text: str
    on_stdout: bool = False
    is_warning: bool = False
    """A CLI that has an event for warnings prints that too."""


Reply = Response | BrokenStream | HttpError | Stall | SubAgent | AskCaller | Stop | Exit
