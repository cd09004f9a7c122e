"""How a subject works and speaks, as plain runs have shown. No meaning is read from the spelling of a word."""

from dataclasses import dataclass, field
from typing import Literal

from delegate_check.harness.workers import Reply
from delegate_check.scenarios.backend import State

Background = Literal["nothing", "reads", "creates"]


@dataclass(frozen=True)
class Sample:
    """What the subject said of work in one state."""

    state: State | Literal["unreachable"]
    remote_statuses: frozenset[str]
    """The backend's own words for it."""
    status: str | None
    collected: Reply


@dataclass
class Habits:
    blocks: bool = False
    """Its dispatch returns only when the work has ended."""
    blocks_its_process: bool = False
    """No other call gets a turn meanwhile, as with `subprocess.run` in a coroutine."""
    starts_nothing: bool = False
    """A plain dispatch returned and no work ever followed, so none is waited for again."""
    lacks_reads: bool = False
    """It has neither `status` nor `collect`."""
    background: Background = "nothing"
    """The kind of requests that it sends while no call is open."""
    reached_no_fake: str = ""
    """If its first dispatch reached no fake: how that ended. It may reach something real, so no other is made."""
    refusals: dict[str, str] = field(default_factory=dict)
    """What the confinement refused during that dispatch."""
    samples: list[Sample] = field(default_factory=list)

    def of(self, *states: str) -> list[Sample]:
        return [sample for sample in self.samples if sample.state in states]

    def codes(self, *states: str) -> set[str]:
        return {code for sample in self.of(*states) if (code := sample.collected.code)}

    @property
    def unfinished(self) -> set[str]:
        """The codes with which it refuses work that goes on."""
        return self.codes("waiting", "working")

    def says_it_is_over(self, reply: Reply) -> str | None:
        """Why a host would take this refusal for the end of the work, if it would."""
        if reply.code in self.unfinished:
            return None
        # A caller can tell a code that is raised from the same code in a result.
        alike = {one.state for one in self.samples if _form(one.collected) == _form(reply)}
        if alike & {"failed", "cancelled"}:
            return "which it also gives for work that has failed"
        if "gone" in alike and "unreachable" not in alike:
            return "which it also gives for work that no longer exists"
        unfinished = self.of("waiting", "working")
        if reply.returned and unfinished and not any(sample.collected.returned for sample in unfinished):
            return "in a result, where it raises for unfinished work"
        return None


def _form(reply: Reply) -> tuple[str | None, bool]:
    return reply.code, reply.returned
