"""What a backend declares, and the interface that a vendor implements to bring their own."""

from abc import abstractmethod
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
    """Everything that the remote worker was told."""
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
    """A fake service whose work advances only when told. Each scenario builds one from a `Clock` and a `Random`."""

    @abstractmethod
    def work_items(self) -> Sequence[WorkItem]:
        """Every item that requests have made, oldest first, deleted ones included."""

    @abstractmethod
    def progress(self, item_id: str, note: str) -> None:
        """The worker starts, and says something that is not the result."""

    @abstractmethod
    def finish(self, item_id: str, result: str) -> None:
        """The worker delivers `result`, and the work is complete in every sense that the backend has."""

    @abstractmethod
    def fail(self, item_id: str, message: str) -> "Truth | None":
        """The work ends without a result, for good. It gives a Truth only if a caller might not be able to tell."""

    @abstractmethod
    def delete(self, item_id: str) -> None:
        """The backend forgets the item."""


State = Literal["waiting", "working", "needs-input", "delivered", "ended-empty", "failed", "cancelled", "gone"]
"""`failed` includes work that was rejected, or that will never start."""
Ending = Literal["delivered", "unfinished", "failed", "artifacts", "own"]
"""Which claim plays a story. `own` means a claim of the backend's own suite."""


@dataclass(frozen=True)
class Words:
    """The texts used in a story. Each differs from the others, and from those of any other operation."""

    result: str
    second: str
    """Another part of the result."""
    note: str
    """A progress note of the worker's."""
    question: str
    error: str
    bystander: str
    """Text from anybody else, including the server and logs."""


@dataclass(frozen=True)
class Truth:
    """The true state of a work item, against which the subject's answers are judged."""

    state: State
    texts: tuple[str, ...] = ()
    """For delivered work: a successful result must hold all of these, in its text or its artifacts."""
    artifacts: tuple[str, ...] = ()
    """For each artifact, text that a lasting reference to it must hold, such as the end of its URL."""
    usage: Mapping[str, int] | None = None
    """The `input` and `output` token counts, if a reported usage can be checked against them."""
    unsettled: bool = False
    """A correct adapter may read it either way: it may refuse delivered work, or take ended work as unfinished."""
    may_refuse: bool = False
    """Delivered work may be refused with an error code, though not with the code for unfinished work."""
    rule: str | None = None
    """The claim that is broken if delivered work is never collected, if that is not the usual one."""
    alternatives: tuple["Truth", ...] = ()
    """Other readings of the state that are equally correct."""


@dataclass(frozen=True)
class Move:
    """One thing that happens to a work item on the backend."""

    told: str
    """The line for the timeline. `{item}` stands for the work item."""
    play: Callable[[Any, str, Words], object]
    """Takes the fake, the item's id and the words. Returns the new Truth if `state` does not say enough."""
    state: State = "working"
    """The state after the move. `delivered` means that `words.result` was delivered."""


@dataclass(frozen=True)
class Story:
    """One way in which real work goes, as a sequence of moves. The subject is queried after each move."""

    name: str
    moves: tuple[Move, ...]
    before: Callable[[Any], object] | None = None
    """Called with the fake before the dispatch, to set the server up differently."""
    tests: Ending | None = None
    """Which claim plays it. By default that follows from the `state` of its last move."""
    hits_all_work: bool = False
    """It affects the whole server, so `explore` plays it only if there is a single operation."""
    may_be_declined: bool = True
    """With `before`: a subject may refuse to work with a backend that is set up so."""

    @property
    def ending(self) -> Ending:
        state = self.moves[-1].state
        is_open = state in ("waiting", "working", "needs-input")
        return self.tests or ("delivered" if state == "delivered" else "unfinished" if is_open else "failed")


FakeType = TypeVar("FakeType", bound=Fake, covariant=True)


@dataclass(frozen=True, eq=False)
class BackendKind(Generic[FakeType]):
    """Everything that is known about a backend before an instance is built."""

    name: str
    build: Callable[[Clock, Random], FakeType]
    suite: str | None = None
    """The suite with the claims that only this backend has."""
    serve: Callable[[Clock, Random, Path | None], Fake] | None = None
    """Builds the fake for `serve`, whose work advances by itself. The path is that of `--script`."""
    stories: tuple[Story, ...] = ()
    """Its own stories, besides those that every backend can play."""
    untold: Mapping[Ending, tuple[str, ...]] = field(default_factory=dict)
    """The stories that a vendor's class cannot play, because it lacks their methods."""
    question: Move | None = None
    """The move in which running work stops to ask `words.question`."""
    blemishes: Mapping[str, Move] = field(default_factory=dict)
    """Setbacks that a good run recovers from: `a failed tool`, `a retry`, `a warning` or `a stray line`."""
    works_for_long: bool = True
    """Whether healthy work may take hours."""
    goes_on_regardless: bool = False
    """Nothing can stop its work, so a cancel only means that the result is dropped."""
    immediate: bool = False
    """Whether the work item exists as soon as `dispatch` has returned."""
    needs_forget: bool = False
    """Adapters keep records of their own, so deleting an item needs the `forget` hook."""
    can_cancel: bool = False
    keeps_conversations: bool = False
    """Whether the backend shows if a turn continues an earlier one."""
    delivers_again: bool = False
    """Whether finished work can be resumed and give another result."""
    file_item: Callable[[Any], str] | None = None
    """Takes the fake, and has a person file an item that a host can import. Returns a line for the timeline."""
    reference_executor: Callable[[Any], Any] | None = None
    """Takes `world.<backend>`, and builds our own executor to stand in for a host's."""
    on_server: Callable[[Callable[..., Any]], "BackendKind[Any]"] | None = None
    """Returns this backend with a vendor's real server, from `@executor(server=...)`, in place of the fake."""
    based_on: "BackendKind[Any] | None" = None
    """Another backend whose claims and steps hold for this one too."""
    has_server: bool = True
    vendors_module: str = ""
    """The module that defines it, if it is not one of ours."""
    missing: str = ""
    """Why it cannot be built here, such as an extra that is not installed."""

    @property
    def suites(self) -> tuple[str, ...]:
        return *(self.based_on.suites if self.based_on else ()), *filter(None, [self.suite])
