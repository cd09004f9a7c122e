"""What happened in one run, in order."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from .service import Request, Response

MAX_OUTPUT_CHARACTERS = 8_000_000

Kind = Literal["call", "reply", "request", "remote", "process", "note"]


@dataclass(slots=True, eq=False)
class Event:
    """`call` and `reply` frame a call of the subject. `remote` is what people and agents do at the backend."""

    seconds: float
    kind: Kind
    worker: str
    text: str
    mark: str = ""
    """Points the reader at this line, as in `the duplicate`."""
    backend: str = ""
    label: str = ""
    request: Request | None = None
    response: Response | None = None
    """What the fake answered, whether or not that reached the subject. None if it never saw the request."""
    status: int | None = None
    """The status that was sent towards the subject."""
    fault: str = ""
    rejected: bool = False
    """A fault answered with an error in the backend's own style."""
    echoed: bool = False
    """A fault's error reply quoted the request."""
    overtaken: bool = False
    """A fault held it on its way, and a later request reached the server first."""
    doomed: bool = False
    """A fault is waiting to destroy the reply."""
    hung_up: Callable[[], bool] = bool
    """The request's connection has closed."""


@dataclass
class Trace:
    clock: Callable[[], float]
    events: list[Event] = field(default_factory=list)
    requests: list[Event] = field(default_factory=list)
    output: list[tuple[str, str]] = field(default_factory=list)
    """What the subject wrote, as (`log` or `output`, text)."""
    escapes: list[str] = field(default_factory=list)
    _output_characters: int = 0

    def add(self, kind: Kind, text: str, worker: str = "") -> Event:
        event = Event(self.clock(), kind, worker, text)
        self.events.append(event)
        if kind == "request":
            self.requests.append(event)
        return event

    def add_escape(self, what: str) -> None:
        if what not in self.escapes:
            self.escapes.append(what)
            self.add("note", what)

    def add_output(self, channel: str, text: str) -> None:
        if self._output_characters < MAX_OUTPUT_CHARACTERS:
            self._output_characters += len(text)
            self.output.append((channel, text))
