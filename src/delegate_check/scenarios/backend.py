"""What a backend declares, and the port that a vendor with another backend implements."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any, Generic, Literal, Protocol, TypeVar

from delegate_check.harness.service import Clock, Service


@dataclass(frozen=True)
class WorkItem:
    """One piece of remote work: an issue, a CLI thread, a conversation."""

    id: str
    text: str
    """All that the remote worker was told."""
    names: frozenset[str] = frozenset()
    """The references by which a handle may name it. Empty where handles hold only the adapter's own ids."""
    statuses: frozenset[str] = frozenset()
    """The words that truthfully describe it now. Empty where the adapter chooses its own words."""
    starts: int = 0
    """How many times a worker was started on it."""
    label: str = ""
    """What to call it in a timeline, if not its id."""


class Fake(Service, Protocol):
    def settings(self) -> Mapping[str, str]:
        """The attributes of `world.<backend>` besides `url`. A key that ends in `token` is a secret."""


class Backend(Fake, Protocol):
    """A fake service, built for each scenario from a `Clock` and a `random.Random`, whose work waits for our word."""

    def work_items(self) -> Sequence[WorkItem]:
        """Every item that requests have made, oldest first, deleted ones included."""

    def progress(self, item_id: str, note: str) -> None:
        """The worker starts, and says something that is not the result."""

    def finish(self, item_id: str, result: str) -> None:
        """The worker delivers `result`, and the work is complete in every sense that the backend has."""

    def fail(self, item_id: str, message: str) -> None:
        """The work ends without a result, for good."""

    def delete(self, item_id: str) -> None:
        """The backend forgets the item."""


State = Literal["waiting", "working", "needs-input", "delivered", "ended-empty", "failed", "cancelled", "gone"]
"""`failed` includes work that was rejected, or that will never start."""
Ending = Literal["delivered", "unfinished", "failed", "artifacts", "own"]
"""With `own`, a claim of the backend's own suite tells the story."""


@dataclass(frozen=True)
class Words:
    """What is said in a story. Each differs from the others, and from those of any other operation."""

    result: str
    second: str
    """Another part of the result."""
    note: str
    """The worker's, on the way."""
    question: str
    error: str
    bystander: str
    """Anybody else's, the server's and a log's included."""


@dataclass(frozen=True)
class Truth:
    """What has become of a work item."""

    state: State
    texts: tuple[str, ...] = ()
    """Of delivered work: a success holds all of these, in its text or its artifacts."""
    artifacts: tuple[str, ...] = ()
    """For each artifact, what a lasting reference to it holds, such as the end of its URL."""
    usage: Mapping[str, int] | None = None
    """The `input` and `output` tokens, if a reported usage can be held against them."""
    unsettled: bool = False
    """A sound adapter may read it either way: delivered work may be refused, and ended work taken for unfinished."""
    may_refuse: bool = False
    """Delivered work may get an error code of its own, though not that of unfinished work."""
    rule: str | None = None
    """The claim that is broken if delivered work is never collected, where that is not the usual one."""
    alternatives: tuple["Truth", ...] = ()
    """Other readings that are as sound."""


@dataclass(frozen=True)
class Move:
    told: str
    """For the timeline. `{item}` is the work item."""
    play: Callable[[Any, str, Words], object]
    """Given the fake, the item's id and the words. It returns the new Truth, where `state` does not say enough."""
    state: State = "working"
    """`delivered` means that `words.result` was."""


@dataclass(frozen=True)
class Story:
    """One way in which real work goes. The subject is asked after each move."""

    name: str
    moves: tuple[Move, ...]
    before: Callable[[Any], object] | None = None
    """Given the fake before the dispatch, for a server that is set up otherwise."""
    tests: Ending | None = None
    """Which claim tells it. By default that follows from the `state` of its last move."""
    hits_all_work: bool = False
    """It affects the whole server, so `explore` tells it only where there is one operation."""

    @property
    def ending(self) -> Ending:
        state = self.moves[-1].state
        is_open = state in ("waiting", "working", "needs-input")
        return self.tests or ("delivered" if state == "delivered" else "unfinished" if is_open else "failed")


FakeType = TypeVar("FakeType", bound=Fake, covariant=True)


@dataclass(frozen=True, eq=False)
class BackendKind(Generic[FakeType]):
    """All that is known of a backend before one is built."""

    name: str
    build: Callable[[Clock, Random], FakeType]
    suite: str | None = None
    """The claims that only this backend has."""
    serve: Callable[[Clock, Random, Path | None], Fake] | None = None
    """Builds the fake of `serve`, whose work goes on by itself, given `--script`."""
    stories: tuple[Story, ...] = ()
    """Besides those that the port can tell on any backend."""
    untold: Mapping[Ending, tuple[str, ...]] = field(default_factory=dict)
    """The stories that a vendor's class lacks the methods for."""
    question: Move | None = None
    """Work that is under way stops to ask `words.question`."""
    blemishes: Mapping[str, Move] = field(default_factory=dict)
    """What a good run may get over: `a failed tool`, `a retry`, `a warning` or `a stray line`."""
    works_for_long: bool = True
    """Healthy work may take hours."""
    goes_on_regardless: bool = False
    """Nothing can stop its work, so a cancel only means that the result is dropped."""
    immediate: bool = False
    """The work item exists once `dispatch` has returned."""
    needs_forget: bool = False
    """Adapters keep records of their own, so deleting an item needs the `forget` hook."""
    can_cancel: bool = False
    keeps_conversations: bool = False
    """It shows whether a turn continues an earlier one."""
    delivers_again: bool = False
    """Finished work can be taken up again, and give another result."""
    file_item: Callable[[Any], str] | None = None
    """Given the fake, a person files an item that a host can import. Gives a line for the timeline."""
    reference_executor: Callable[[Any], Any] | None = None
    """Given `world.<backend>`, builds our own executor, to stand in for a host's."""
    on_server: Callable[[Callable[..., Any]], "BackendKind[Any]"] | None = None
    """The same backend with a vendor's real server, given as `@executor(server=...)`, in place of the fake."""
    based_on: "BackendKind[Any] | None" = None
    """Another backend whose claims and steps hold for this one too."""
    has_server: bool = True
    vendors_module: str = ""
    """Where it is defined, if it is not one of ours."""
    missing: str = ""
    """Why it cannot be built here, such as an extra that is not installed."""

    @property
    def suites(self) -> tuple[str, ...]:
        return *(self.based_on.suites if self.based_on else ()), *filter(None, [self.suite])
