"""Words that every report shares, and the rule that text from outside stays text."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from delegate_check.conformance.gate.evidence import Row, count_statuses
from delegate_check.scenarios.story import Moment
from delegate_check.scenarios.verdicts import Reason

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_LINE_CHARACTERS = 240
_TARGET_COLUMN = 60
NEXT_STEPS: Mapping[Reason | None, str] = {
    "not_applicable": "Nothing to do: the claim is about another kind of subject.",
    "not_promised": "If the subject does keep this claim, declare that in its decorator.",
    "needs": "Give it what it needs, and run again.",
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


def timeline_lines(timeline: Sequence[Moment]) -> list[str]:
    several_workers = len({moment.worker for moment in timeline if moment.worker}) > 1
    width = min(max((len(moment.text) for moment in timeline if moment.kind == "request"), default=0), _TARGET_COLUMN)
    lines = []
    for moment in timeline:
        text = moment.text if len(moment.text) <= _LINE_CHARACTERS else f"{moment.text[:_LINE_CHARACTERS]}…"
        if moment.kind == "request":
            method, _, target = text.partition(" ")
            parts = [f"  {method:<4} {target:<{max(width - 4, 0)}}", str(moment.status or "---"), moment.summary]
            text = "  ".join(filter(None, [*parts, moment.fault and f"[{moment.fault}]"]))
        worker = f"{moment.worker}: " if several_workers and moment.worker else ""
        lines.append(
            one_line(f"{moment.seconds:9.3f}  {worker}{text}" + (f"   <- {moment.mark}" if moment.mark else ""))
        )
    return lines


def backend_notes(timeline: Sequence[Moment]) -> list[str]:
    """What the fakes ignored, hid or refused, each said once."""
    return list(dict.fromkeys(note for moment in timeline for note in moment.notes))
