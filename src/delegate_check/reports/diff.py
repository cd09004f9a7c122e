"""`diff`: shows what changed between two runs, on a terminal or as a comment for a pull request."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from delegate_check.engine.gate.evidence import Evidence, Row
from delegate_check.engine.gate.variants import failed_variants, is_known_not_to_fail, variants_of
from delegate_check.engine.verdicts.rows import Key

from .markdown import code, escaped, prose, table_row
from .terminal import Terminal
from .text import facts, result_word

Kind = Literal["regressed", "no longer run", "fixed", "new", "fails otherwise"]
MAX_COMMENT_CHARACTERS = 65_000
_MESSAGE_CHARACTERS = 300
_TESTED_CHARACTERS = 400
_MAX_SUBJECTS = 10
_STYLES = {"regressed": "bold red", "fixed": "green", "new": "cyan"}


@dataclass(frozen=True)
class Change:
    kind: Kind
    row: Row
    """The new row, or the old one if the claim is gone."""
    before: str
    after: str
    seen: str
    is_worse: bool


class Diff:
    def __init__(self, old: Evidence, new: Evidence) -> None:
        old_names, new_names = ({row.subject for row in one.claims} for one in (old, new))
        # If each run has one subject, treat them as the same, even if its file or factory was renamed.
        self._several_subjects = len(old_names) > 1 or len(new_names) > 1
        earlier, later = ({row.key[not self._several_subjects :]: row for row in one.claims} for one in (old, new))
        old_rows = {row.key: row for row in old.claims}
        found = filter(None, (_change(earlier.get(key), later.get(key), old_rows) for key in later | earlier))
        self.changes = sorted(found, key=lambda change: get_args(Kind).index(change.kind))
        self.worse = sum(change.is_worse for change in self.changes)
        self._tested = [
            (f"{when}{f', {one.subject}' * self._several_subjects}", "; ".join(map(" ".join, facts(one).items())))
            for when, evidence in (("Before", old), ("After", new))
            for one in evidence.subjects[:_MAX_SUBJECTS]
        ]
        self._still_failing = sum(_fails(earlier.get(key)) and _fails(row) for key, row in later.items())

    def summary(self) -> str:
        counts = [f"{sum(change.kind == kind for change in self.changes)} {kind}" for kind in get_args(Kind)[:-1]]
        verdict = f"{self.worse} claim{'s' * (self.worse > 1)} got worse" if self.worse else "No claim got worse"
        return f"{verdict}: {', '.join(counts)}, {self._still_failing} still failing."

    def show(self, terminal: Terminal) -> None:
        for heading, text in self._tested:
            terminal.line((f"{heading}: {text}", "dim"))
        for change in self.changes:
            title = (f"{change.kind.upper()} {change.row.id}", _STYLES.get(change.kind, "yellow"))
            terminal.line(title, f" ({self._about(change.row)}): {change.before} -> {change.after}")
            if change.seen:
                terminal.line("  Seen: ", change.seen)
        terminal.line((self.summary(), "bold red" if self.worse else "bold green"))

    def markdown(self) -> str:
        """Render the changes within the size limit of a GitHub comment."""
        text = f"## delegate-check\n\n**{self.summary()}**\n\n"
        for heading, tested in self._tested:
            text += f"{escaped(heading)}: {code(tested[:_TESTED_CHARACTERS])}\n\n"
        if self.changes:
            text += f"{table_row(('Change', 'Claim', 'Before', 'After', 'Seen'))}\n{'|---' * 5}|\n"
        for number, change in enumerate(self.changes):
            kind = f"**{change.kind}**" if change.is_worse else change.kind
            claim = f"{code(change.row.id)} ({escaped(self._about(change.row))})"
            line = table_row((kind, claim, escaped(change.before), escaped(change.after), prose(change.seen)))
            if len(text) + len(line) > MAX_COMMENT_CHARACTERS:
                return f"{text}\nAnd {len(self.changes) - number} more.\n"
            text += f"{line}\n"
        return text

    def _about(self, row: Row) -> str:
        subject = [row.subject] if self._several_subjects else []
        runtime = [row.against] if row.against != "simulated" else []
        return ", ".join([row.level, *subject, *runtime])


def _fails(row: Row | None) -> bool:
    return row is not None and row.status in ("failed", "error")


def _change(old: Row | None, new: Row | None, old_rows: Mapping[Key, Row]) -> Change | None:
    kind, row = _kind(old, new), new or old
    if kind is None or row is None:
        return None
    before, after = (result_word(one) if one else "absent" for one in (old, new))
    is_worse = kind == "regressed" or (kind == "no longer run" and not _fails(old))
    seen = new.message if new else ""
    if old and kind == "fails otherwise":
        broken = [name for name in failed_variants(row) if is_known_not_to_fail(old, name, old_rows)]
        if is_worse := bool(broken):
            seen = f"It now also fails in {', '.join(f'`{name}`' for name in broken)}. "
            seen += variants_of(row)[broken[0]].message
    return Change(kind, row, before, after, seen[:_MESSAGE_CHARACTERS], is_worse)


def _kind(old: Row | None, new: Row | None) -> Kind | None:
    if new is None or new.status == "not_run":
        if old is None:
            return "new" if new and new.reason != "deselected" else None
        return "no longer run" if old.status != "not_run" else None
    if old is None or old.reason == "deselected":
        return "new"
    if _fails(new) and _fails(old):
        if old.variants and new.variants:
            return "fails otherwise" if set(failed_variants(new)) != set(failed_variants(old)) else None
        return "fails otherwise" if new.variant != old.variant else None
    if _fails(new):
        return "new" if old.reason == "blocked" else "regressed"
    if _fails(old) or old.reason == "blocked":
        return "fixed"
    return "new" if old.status == "not_run" else None
