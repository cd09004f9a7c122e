"""Numbers the things that the confinement refused. One refusal can affect every row, so rows only cite it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from delegate_check.engine.gate.evidence import Evidence, Row

from .text import counted


@dataclass(frozen=True)
class Refusal:
    name: str
    """The name by which rows cite it, such as `refusal 2`."""
    text: str
    rows: Sequence[Row]

    @property
    def reach(self) -> str:
        passed = sum(row.status == "passed" for row in self.rows)
        in_spite = f", of which {passed} passed in spite of it" if passed else ""
        return f"It touched {counted(len(self.rows), 'claim')}{in_spite}."


def number_refusals(evidence: Evidence) -> tuple[Evidence, list[Refusal]]:
    """Return a copy of the evidence with each refusal's text replaced by its name, and the refusals."""
    touched: dict[str, list[Row]] = {}
    for row in evidence.claims:
        for text in filter(None, dict.fromkeys(row.refusals)):
            touched.setdefault(text, []).append(row)
    if not touched:
        return evidence, []
    names = {text: f"refusal {number}" for number, text in enumerate(touched, 1)}
    any_refusal = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))

    def cite(text: str) -> str:
        return any_refusal.sub(lambda found: f"[{names[found[0]]}]", text)

    copy, already_shown = evidence.model_copy(deep=True), set()
    for row in copy.claims:
        if row.reason == "unsupported" and (cause := any_refusal.match(row.message)):
            if cause[0] in already_shown:
                row.timeline = []
            already_shown.add(cause[0])
        row.message = cite(row.message)
        row.refusals = [names[text] for text in dict.fromkeys(row.refusals) if text]
        row.notes = row.notes and [cite(note) for note in row.notes]
        row.timeline = [moment.model_copy(update={"text": cite(moment.text)}) for moment in row.timeline]
        for variant in row.variants:
            variant.message = cite(variant.message)
    for objection in copy.gate.objections if copy.gate else ():
        objection.message = cite(objection.message)
    return copy, [Refusal(names[text], text, rows) for text, rows in touched.items()]
