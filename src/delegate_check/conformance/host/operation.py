"""One operation of a host: what the service was asked to do, and what happened to the work."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from delegate_check.engine.common.ledger import Entry
from delegate_check.scenarios.backend import Truth, Words

Record = dict[str, Any]
ENDED = ("reclaimed", "failed")
_PARAGRAPHS_OF_A_LONG_RESULT = 100


@dataclass(eq=False)
class Operation(Entry):
    """`id` starts as the id that we asked for, and changes if a record shows that the service chose another."""

    tag: str = ""
    """A unique word in the task, by which we find its record and its work items whatever marker the service uses."""
    executor_key: str = ""
    request_fields: Mapping[str, Any] = field(default_factory=dict)
    """The fields in which its request differs from an ordinary one."""
    accepted: bool = False
    """Whether a dispatch of it has returned."""
    truths: list[Truth] = field(default_factory=list)
    """Every state that the work has really been in. A record may lag behind and show any of them."""
    starts_by_others: int = 0
    obstructed: bool = False
    """The scenario prevents it from succeeding, so a host may give it up."""
    had_two_writers: bool = False
    """Two workers had creates in flight at once, although neither had been paused past its lease."""
    reclaimed: Record | None = None
    """The first reply that showed it `reclaimed`."""
    ending: Record | None = None
    """The first stored record that showed it ended."""

    @property
    def deliveries(self) -> list[Truth]:
        return [truth for truth in self.truths if truth.state == "delivered"]

    @property
    def ended_badly(self) -> bool:
        return any(truth.state in ("ended-empty", "failed", "cancelled", "gone") for truth in self.truths)

    @property
    def may_have_ended(self) -> bool:
        """Whether it may have ended without a result.
        A host cannot answer a question, so it may treat one as the end.
        """
        return self.ended_badly or any(truth.state == "needs-input" for truth in self.truths)

    def words(self, *, long: bool = False) -> Words:
        """Return the texts of its next delivery, with lines and characters that a store or a file could mangle."""
        on = f"{len(self.deliveries) + 1} on {self.tag.lower()}"
        lines = [f"Line {number} of the ledger was checked twice." for number in range(_PARAGRAPHS_OF_A_LONG_RESULT)]
        closing = f'Z\u00fcrich\'s "net" figure {on} is 4 \u20ac, \u5408\u8a08 \U0001f4c8.'
        result = "\n\n".join([f"Findings {on}: all totals agree.", *lines * long, closing])
        note, error = "Still checking the totals.", "The worker ran out of memory."
        return Words(result, f"Appendix {on}.", note, "Which quarter?", error, "Somebody else has a remark.")


def dispatch_state_of(record: Any) -> str:
    return str(record.get("dispatch_state") or "") if isinstance(record, dict) else ""
