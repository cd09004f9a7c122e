"""One operation of a host: what it was asked, and what became of its work."""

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
    """Its `id` is what we asked for, until a record shows that the service chose another."""

    tag: str = ""
    """A word of the task, by which its record and its work items are known whatever the marker."""
    executor_key: str = ""
    request_fields: Mapping[str, Any] = field(default_factory=dict)
    """Those that differ from a plain request's."""
    accepted: bool = False
    """A dispatch of it returned."""
    truths: list[Truth] = field(default_factory=list)
    """Each that has held since its work began. A record may be as old as any of them."""
    starts_by_others: int = 0
    obstructed: bool = False
    """The scenario keeps it from ending well, so that a host may give it up."""
    had_two_writers: bool = False
    """Two workers were waiting for their creates at once, and neither had been kept from its lease."""
    reclaimed: Record | None = None
    """The first reply that showed it `reclaimed`."""
    ending: Record | None = None
    """The first stored record that had ended."""

    @property
    def deliveries(self) -> list[Truth]:
        return [truth for truth in self.truths if truth.state == "delivered"]

    @property
    def ended_badly(self) -> bool:
        return any(truth.state in ("ended-empty", "failed", "cancelled", "gone") for truth in self.truths)

    @property
    def may_have_ended(self) -> bool:
        """Without a result. A host cannot answer a question, so it may take one for the end."""
        return self.ended_badly or any(truth.state == "needs-input" for truth in self.truths)

    def words(self, *, long: bool = False) -> Words:
        """Those of its next delivery. A store or a file can mangle the result's lines and characters."""
        on = f"{len(self.deliveries) + 1} on {self.tag.lower()}"
        lines = [f"Line {number} of the ledger was checked twice." for number in range(_PARAGRAPHS_OF_A_LONG_RESULT)]
        closing = f'Z\u00fcrich\'s "net" figure {on} is 4 \u20ac, \u5408\u8a08 \U0001f4c8.'
        result = "\n\n".join([f"Findings {on}: all totals agree.", *lines * long, closing])
        note, error = "Still checking the totals.", "The worker ran out of memory."
        return Words(result, f"Appendix {on}.", note, "Which quarter?", error, "Somebody else has a remark.")


def describe(record: Any) -> str:
    return str(record.get("dispatch_state") or "") if isinstance(record, dict) else ""
