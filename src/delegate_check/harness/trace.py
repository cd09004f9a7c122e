"""The record of what happened in one run, in order."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from .confinement.rules import Refusal
from .service import Request, Response

MAX_OUTPUT_CHARACTERS = 8_000_000
_EXCERPT_CHARACTERS = 500
_MAX_REFUSALS = 20

Kind = Literal["call", "reply", "request", "remote", "process", "note"]


@dataclass(slots=True, eq=False)
class Event:
    """`call` and `reply` enclose a call of the subject. `remote` is what people and agents do on the backend."""

    seconds: float
    kind: Kind
    worker: str
    text: str
    mark: str = ""
    """A remark that draws the reader to this line, such as `the duplicate`."""
    backend: str = ""
    label: str = ""
    request: Request | None = None
    response: Response | None = None
    """What the fake answered, whether or not that reached the subject. None if it never saw the request."""
    status: int | None = None
    """The status that was sent towards the subject."""
    fault: str = ""
    rejected: bool = False
    """Whether a fault answered with an error in the backend's own style."""
    echoed: bool = False
    """Whether a fault's error reply quoted the request."""
    overtaken: bool = False
    """Whether a fault delayed it so that a later request reached the server first."""
    doomed: bool = False
    """Whether a fault is going to destroy the reply."""
    hung_up: Callable[[], bool] = bool
    """Returns whether the request's connection has closed."""


@dataclass(frozen=True, slots=True)
class Output:
    """One write by the subject. A log record that a handler prints appears twice: as `log` and as `output`."""

    channel: str
    """`log` for a whole record, `output` for any piece of what it printed."""
    text: str
    seconds: float
    worker: str
    position: int
    """How many events came before it."""


@dataclass
class Trace:
    clock: Callable[[], float]
    events: list[Event] = field(default_factory=list)
    requests: list[Event] = field(default_factory=list)
    output: list[Output] = field(default_factory=list)
    sought: list[str] = field(default_factory=list)
    """The secrets to look for. Past the limit on output, only the text around one of these is kept."""
    escapes: list[str] = field(default_factory=list)
    """The subject's attempts to reach something outside the run."""
    refusals: dict[str, str] = field(default_factory=dict)
    """Everything that the subject was kept from doing, including escapes: a sentence for each action."""
    _output_characters: int = 0
    _last_written: str = ""

    def add(self, kind: Kind, text: str, worker: str = "") -> Event:
        event = Event(self.clock(), kind, worker, text)
        self.events.append(event)
        if kind == "request":
            self.requests.append(event)
        return event

    def add_escape(self, what: str | Refusal) -> None:
        """Record something that the simulation cannot do (a string) or that the confinement forbids (a Refusal)."""
        action = what if isinstance(what, str) else what.action
        if action not in self.refusals and len(self.refusals) < _MAX_REFUSALS:
            self.refusals[action] = self.add("note", str(what)).text
            if isinstance(what, str) or action.startswith(("connect", "look up")):
                self.escapes.append(str(what))

    def take_escapes(self) -> list[str]:
        """Remove and return the escapes, for a step that forbids them. They then no longer excuse its failure."""
        taken, self.escapes = self.escapes, []
        self.refusals = {action: sentence for action, sentence in self.refusals.items() if sentence not in taken}
        return taken

    def add_server_output(self, text: str) -> None:
        """Record the output of a vendor's real server, apart from the subject's. Routine lines are dropped."""
        if text.strip() and not text.startswith(("DEBUG ", "INFO ")):
            first, *rest = text.strip().splitlines()
            self.add("remote", f"the server wrote: {' ... '.join([first, *rest[-1:]])}")

    def add_output(self, channel: str, text: str, worker: str = "") -> None:
        # Keep the previous output's tail, since a secret may be written in pieces.
        before = self._last_written if channel == "output" else ""
        if channel == "output":
            self._last_written = (before + text[-_EXCERPT_CHARACTERS:])[-_EXCERPT_CHARACTERS:]
        if self._output_characters >= MAX_OUTPUT_CHARACTERS and not (text := self._excerpt(before, text)):
            return
        self._output_characters += min(len(text), MAX_OUTPUT_CHARACTERS // 2)
        self.output.append(Output(channel, text, self.clock(), worker, len(self.events)))

    def _excerpt(self, before: str, text: str) -> str:
        whole = before + text
        for sought in self.sought if self._output_characters < 2 * MAX_OUTPUT_CHARACTERS else ():
            if (start := whole.find(sought, max(0, len(before) - len(sought) + 1))) >= 0:
                line = whole.rfind("\n", 0, start) + 1
                return "\n" + whole[max(line, start - _EXCERPT_CHARACTERS) : start + len(sought)] + "\n"
        return ""
