"""What can go wrong between a subject and a fake, and which request it happens to."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .service import Request, Response

FaultKind = Literal[
    "refuse",
    "reset",
    "lose-response",
    "cut-response",
    "stall",
    "delay",
    "deliver-late",
    "proxy-error",
    "reject",
    "partition",
    "crash",
    "pause",
    "database-error",
    "kill",
    "cut-line",
    "split-line",
    "join-lines",
    "long-line",
    "flood",
    "held-pipe",
]
PROCESS_FAULTS = ("crash", "pause")
COMMIT, PROGRAM_START = CHECKPOINTS = "commit", "program-start"
"""The labels of the places, other than requests, at which a process can crash or pause."""
DATABASE_WRITE = "database-write"
"""The label of a statement that changes rows, and of a commit. Only `database-error` hits it, and hits nothing else."""
EVENT, CALLBACK = "event", "callback"
"""The labels of one piece of an open response, and of a backend's request to the subject."""
CHILD_START, MESSAGE = "child-start", "message"
"""The labels of the start of a child process, and of one write to its standard output."""
LOSSLESS_FAULTS = ("split-line", "join-lines", "long-line", "flood")
"""Every byte still arrives, so these are no reason to lose an answer."""
_ONLY_FOR_PIPES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("cut-line", *LOSSLESS_FAULTS), (MESSAGE,)),
    "kill": (CHILD_START, MESSAGE),
    "held-pipe": (CHILD_START,),
}
_ONLY_FOR_REQUESTS = ("refuse", "deliver-late", "reject")
_MAX_PLACES = 5
_IN_WORDS: dict[FaultKind, str] = {
    "refuse": "the connection is refused",
    "reset": "the connection is reset",
    "lose-response": "the reply is lost",
    "cut-response": "the reply is cut short",
    "stall": "no answer comes",
    "delay": "it is delayed",
    "deliver-late": "it arrives after its connection broke",
    "proxy-error": "a proxy's page answers",
    "reject": "the server answers an error",
    "partition": "the network is down",
    "crash": "the process crashes",
    "pause": "the process is paused",
    "database-error": "the database fails",
    "kill": "the child is killed",
    "cut-line": "the child is killed in mid-line",
    "split-line": "a line comes in two reads",
    "join-lines": "two lines come in one read",
    "long-line": "a line is very long",
    "flood": "the child floods its standard error",
    "held-pipe": "a grandchild holds the pipe after the exit",
}


class WriteFailed(Exception):
    """Raised at a `DATABASE_WRITE` checkpoint, for the wrapped driver to turn into its own error."""


class FaultPoint(NamedTuple):
    """A request, a commit or the like, at which a run could meet a fault."""

    matches: Callable[["Fault"], bool]
    is_connection: bool = False
    """A connection is refused in place of the request that follows it, so `at` does not count it."""


@dataclass(eq=False)
class Fault:
    kind: FaultKind
    when: str = "any"
    """A request's label (`create`, `write`, `read`), `commit`, `event`, `callback`, `message`, or `any`."""
    at: int = 1
    """The first of the matching requests that it hits, counted from when it was armed."""
    times: int | None = 1
    """None: until the faults are healed."""
    after: bool = False
    """For a crash, a pause or an error reply: once the server has acted."""
    seconds: float | None = None
    status: int | None = None
    echo: bool = False
    worker: str | None = None
    backend: str | None = None
    retry_after: int | None = None
    """The seconds in an error reply's Retry-After header. Without it, 429 and 503 say 2."""
    reply: Callable[[Request], Response] | None = None
    """For a rejection: the backend's own error, which can also end a stream."""
    seen: int = 0
    fired: int = 0
    places: dict[str, None] = field(default_factory=dict)
    """The first few requests or commits that it hit."""
    points: list[FaultPoint] = field(default_factory=list)
    """All that the run passed while it was armed, up to the one that it first hit."""

    def __str__(self) -> str:
        status = f" with HTTP {self.status}" if self.status else ""
        side = ", after the step has taken effect" if self.after else ""
        return f"{_IN_WORDS[self.kind]}{status}{side}"

    def matches(self, label: str, worker: str, backend: str) -> bool:
        if (label == DATABASE_WRITE) != (self.kind == "database-error"):
            return False
        if label in CHECKPOINTS and self.kind not in PROCESS_FAULTS:
            return False
        if label == EVENT and self.kind in _ONLY_FOR_REQUESTS and not self.reply:
            return False
        if (self.kind in _ONLY_FOR_PIPES or label in (CHILD_START, MESSAGE)) and not self._hits_pipes_at(label):
            return False
        if self.when not in ("any", "create" if label == CHILD_START else label) or self.worker not in (None, worker):
            return False
        return self.backend in (None, backend)

    def _hits_pipes_at(self, label: str) -> bool:
        if self.kind in _ONLY_FOR_PIPES:
            return label in _ONLY_FOR_PIPES[self.kind]
        if label == MESSAGE:
            return self.when == MESSAGE and self.kind in ("stall", "delay", *PROCESS_FAULTS)
        return self.kind in ("stall", "delay")

    @property
    def spent(self) -> bool:
        return self.times is not None and self.fired >= self.times

    @property
    def is_due(self) -> bool:
        """It hits the next place that it matches."""
        return not self.spent and self.seen + 1 >= self.at

    def first_hit(self, points: Sequence[FaultPoint]) -> int | None:
        """The index of the point at which it would fire, in a run that passes these."""
        seen = 0
        for index, point in enumerate(points):
            if point.matches(self):
                if seen + 1 >= self.at:
                    return index
                seen += not point.is_connection
        return None


@dataclass
class Faults:
    armed: list[Fault] = field(default_factory=list)
    fired: Counter[str] = field(default_factory=Counter)
    spared: set[str] = field(default_factory=set)
    """Workers that no fault reaches for now."""
    stands_in_for: dict[str, str] = field(default_factory=dict)
    """Backends that are also hit by the faults of another."""
    any_includes_commits: bool = False
    """For a host. An executor cannot be asked to start a program and note that in one step."""
    records_points: bool = False
    """For a sweep. A server that runs for days must not keep them."""

    @property
    def losses(self) -> int:
        """How many faults have fired that can cost a caller its answer."""
        return sum(count for kind, count in self.fired.items() if kind not in LOSSLESS_FAULTS)

    def arm(self, fault: Fault) -> None:
        self.armed.append(fault)

    def heal(self) -> None:
        self.armed.clear()

    def strike(
        self,
        label: str,
        worker: str,
        backend: str = "",
        *,
        place: str = "",
        after: bool | None = None,
        impossible: Collection[str] = (),
    ) -> Fault | None:
        """The fault that hits this request, if any. `after` picks one side of a checkpoint.

        Call it whichever faults are armed, and name the kinds that are `impossible` here: a sweep counts on that.
        """
        struck, stood_in_for, includes_commits = None, self.stands_in_for.get(backend), self.any_includes_commits

        def matches(fault: Fault) -> bool:
            if fault.kind in impossible or after not in (None, fault.after):
                return False
            if label == COMMIT and fault.when == "any" and not includes_commits:
                return False
            return fault.matches(label, worker, backend if fault.backend == backend else stood_in_for or backend)

        for fault in self._reached(FaultPoint(matches), worker):
            fault.seen += 1
            if struck is None and fault.seen >= fault.at:
                struck = fault
        return self._fire(struck, place) if struck else None

    def refuses_connection(self, worker: str, backend: str) -> bool:
        """A refusal that depends on what the request is has to wait for the request, and resets it."""
        point = FaultPoint(lambda fault: fault.kind == "refuse" and fault.matches("", worker, backend), True)
        for fault in self._reached(point, worker):
            if fault.is_due:
                fault.seen += 1
                self._fire(fault, "connecting")
                return True
        return False

    def _reached(self, point: FaultPoint, worker: str) -> list[Fault]:
        """The faults that can hit this point."""
        armed = [] if worker in self.spared else self.armed
        for fault in armed if self.records_points else ():
            if not fault.fired:
                fault.points.append(point)
        return [fault for fault in armed if not fault.spent and point.matches(fault)]

    def _fire(self, fault: Fault, place: str) -> Fault:
        if len(fault.places) < _MAX_PLACES:
            fault.places[place] = None
        fault.fired += 1
        self.fired[fault.kind] += 1
        return fault
