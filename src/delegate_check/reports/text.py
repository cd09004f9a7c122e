"""Words that every report shares, and the rule that text from outside stays text."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from delegate_check.engine.gate.baseline import Entry
from delegate_check.engine.gate.evidence import Provenance, Row, count_statuses
from delegate_check.engine.verdicts.notes import explaining_notes
from delegate_check.scenarios.story import Moment
from delegate_check.scenarios.verdicts import Reason

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_LINE_CHARACTERS = 240
_TARGET_COLUMN = 60
_TOLD_REASONS = ("unsupported", "not_exercised", "blocked")
NEXT_STEPS: Mapping[Reason | None, str] = {
    "not_applicable": "Nothing to do: the claim is about another kind of subject.",
    "not_promised": "If the subject does keep this claim, declare that in its decorator.",
    "needs": "Supply what the row names, and run again.",
    "blocked": "Fix the claim that blocks it, and run again.",
    "not_exercised": "The situation never arose. If it cannot with this subject, excuse the claim in the baseline.",
    "unsupported": "The gap is ours. Please report it, and meanwhile excuse the claim in the baseline.",
    "deselected": "Run without `--claim` and the `claims` setting, or `merge` all the shards.",
}


def one_line(text: str) -> str:
    """No line break, escape sequence or change of writing direction gets through, nor a CI runner's command."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text).replace("##[", "## [")


def result_word(row: Row) -> str:
    return f"not run ({row.reason})" if row.status == "not_run" else row.status


def replay_command(row: Row, out: Path = Path()) -> str:
    """Without `out`, as typed in the evidence folder."""
    file = str(out / (row.replay or ""))
    return shlex.join(["delegate-check", "replay", f"./{file}" if file.startswith("-") else file])


def why_not_run(row: Row) -> str:
    """What was missing, and what to do about it."""
    return f"{row.message} {NEXT_STEPS.get(row.reason, '')}".strip()


def tally(rows: Sequence[Row]) -> str:
    counts = count_statuses(rows)
    errors = f", {counts['error']} in error" if counts["error"] else ""
    return f"{counts['passed']} passed, {counts['failed']} failed, {counts['not_run']} not run{errors}"


def timeline_lines(timeline: Sequence[Moment], *, whole: bool = False) -> list[str]:
    several_workers = len({moment.worker for moment in timeline if moment.worker}) > 1
    width = min(max((len(moment.text) for moment in timeline if moment.kind == "request"), default=0), _TARGET_COLUMN)
    lines = []
    for moment in timeline:
        text = moment.text if whole or len(moment.text) <= _LINE_CHARACTERS else f"{moment.text[:_LINE_CHARACTERS]}…"
        if moment.kind == "request":
            method, _, target = text.partition(" ")
            parts = [f"  {method:<4} {target:<{max(width - 4, 0)}}", str(moment.status or "---"), moment.summary]
            text = "  ".join(filter(None, [*parts, moment.fault and f"[{moment.fault}]"]))
        worker = f"{moment.worker}: " if several_workers and moment.worker else ""
        lines.append(
            one_line(f"{moment.seconds:9.3f}  {worker}{text}" + (f"   <- {moment.mark}" if moment.mark else ""))
        )
    return lines


def has_story(row: Row) -> bool:
    """A blocked row has that of its cause, if the cause is not shown."""
    return row.status in ("failed", "error") or (row.reason in _TOLD_REASONS and bool(row.timeline))


def notes_of(row: Row) -> list[str]:
    return explaining_notes(row.timeline) if row.notes is None else row.notes


def caveats(rows: Sequence[Row]) -> list[tuple[str, str]]:
    """What a subject's rows do not show by themselves, each with its heading."""
    found = [("Limit of the backend", limit) for row in rows for limit in row.limits]
    found += [(f"Left out of {row.id}", "; ".join(row.left_out)) for row in rows if row.left_out]
    return list(dict.fromkeys(found))


def facts(provenance: Provenance | None) -> dict[str, str]:
    """What was tested, by label."""
    if provenance is None:
        return {}
    whose = {"delegate-check": "delegate-check's fake", "vendor": "the vendor's own"}
    tree = {True: " (dirty)", False: " (clean)", None: ""}[provenance.dirty]
    count = provenance.modules
    found = {
        "Package": f"{provenance.package} {provenance.version}".strip() or "unknown",
        "Commit": f"{provenance.commit}{tree}" if provenance.commit else "unknown",
        "Digest": provenance.digest and f"{provenance.digest} ({count} file{'s' * (count != 1)})",
        "Backend": ", ".join(f"{one.name} ({whose[one.origin]})" for one in provenance.backends),
        "Imports": ", ".join(f"{name} {version}" for name, version in provenance.libraries.items()),
    }
    return {label: text for label, text in found.items() if text}


def baseline_changes(path: Path, added: Sequence[Entry], removed: Sequence[Entry]) -> list[str]:
    lines = [f"No longer excused: {entry.claim} ({entry.reason})" for entry in removed if entry.status != "passed"]
    lines += [f"Newly excused: {entry.claim}" for entry in added if entry.status != "passed"]
    return [*lines, f"Baseline {path}: {len(added)} added, {len(removed)} removed."]
