"""The wording that all reports share, and the escaping that keeps outside text harmless."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from delegate_check.engine.gate.evidence import ConfinementUsed, Provenance, Row, count_statuses
from delegate_check.engine.verdicts.notes import explaining_notes
from delegate_check.engine.verdicts.rows import Key, VariantResult
from delegate_check.scenarios.timeline import Moment

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_LINE_CHARACTERS = 240
_TARGET_COLUMN = 60
_REASONS_WITH_DETAILS = ("unsupported", "not_exercised", "blocked")
_NEXT_STEPS: Mapping[str, str] = {
    "not_applicable": "Nothing to do: the claim is not about this subject.",
    "not_promised": "If the subject does keep this claim, declare that in its decorator.",
    "needs": "Supply what the row names, and run again.",
    "blocked": "Fix the claim that blocks it, and run again.",
    "not_exercised": "The situation never arose. If it cannot with this subject, excuse the claim in the baseline.",
    "unsupported": "The gap is ours. Please report it, and meanwhile excuse the claim in the baseline.",
    "deselected": "Run without `--claim` and the `claims` setting, or `merge` all the shards.",
    "interrupted": "Run again, and let the run finish.",
    "refused": "Keep the subject from doing what was refused, or allow it with the flag that the refusal names.",
}
WARNING_FACTS = ("Substitution", "Confinement incomplete")
"""The labels of `facts` that a reader must not miss."""
_NOT_RUN_PHRASES: Mapping[str, tuple[str, str]] = {
    "needs": ("needs a hook or an option", "need a hook or an option"),
    "blocked": ("waits for another fix", "wait for another fix"),
    "not_exercised": ("never met its situation", "never met their situation"),
    "unsupported": ("used what we do not model", "used what we do not model"),
    "refused": ("was stopped by the confinement", "were stopped by the confinement"),
    "not_promised": ("was not promised", "were not promised"),
    "not_applicable": ("does not apply", "do not apply"),
    "deselected": ("was deselected", "were deselected"),
    "interrupted": ("was left by the interruption", "were left by the interruption"),
}


def one_line(text: str) -> str:
    """Escape line breaks, terminal escapes, changes of writing direction and CI runners' commands."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text).replace("##[", "## [")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def result_word(row: Row | VariantResult) -> str:
    return f"not run ({row.reason})" if row.status == "not_run" else row.status


def replay_command(row: Row, out: Path = Path()) -> str:
    """Without `out`, the command works from inside the evidence folder."""
    file = str(out / (row.replay or ""))
    return shlex.join(["delegate-check", "replay", f"./{file}" if file.startswith("-") else file])


def _not_run_cause(row: Row) -> str:
    """Return why the row was not run, singling out the two cases that need different advice."""
    if row.reason == "unsupported" and row.refusals:
        return "refused"
    return "interrupted" if row.reason == "deselected" and row.message else row.reason or ""


def next_step(row: Row) -> str:
    return _NEXT_STEPS.get(_not_run_cause(row), "")


def why_not_run(row: Row) -> str:
    """Say what was missing, and what to do about it."""
    return f"{row.message} {next_step(row)}".strip()


def not_run_summary(rows: Sequence[Row]) -> str:
    """Return a summary such as `5 need a hook or an option, 1 waits for another fix`."""
    counts = Counter(map(_not_run_cause, rows))
    return ", ".join(
        f"{count} {singular if count == 1 else plural}"
        for reason, (singular, plural) in _NOT_RUN_PHRASES.items()
        if (count := counts[reason])
    )


def fold_deselected(rows: Sequence[Row], keep: Collection[Key] = ()) -> tuple[list[Row], dict[str, list[Row]]]:
    """Split the rows into those to show and those to fold into one line. Rows in `keep` are always shown."""
    shown, folded = [], defaultdict(list)
    for row in rows:
        if row.reason == "deselected" and row.key not in keep:
            folded[f"not run ({_not_run_cause(row)})"].append(row)
        else:
            shown.append(row)
    return shown, folded


def ran_against(row: Row) -> str:
    return f"live at {row.live.server} on {row.live.date}" if row.live else row.against


def unjudged_count(row: Row) -> str:
    return f"{counted(sum(row.unjudged.values()), 'answer')} went unjudged"


def refusal_lead(row: Row) -> str:
    """Return the words that introduce a row's refusals."""
    return "in spite of" if row.status == "passed" else "after"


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
            status = "" if method == "RUN" else str(moment.status or "---")  # A child process has no HTTP status.
            parts = [f"  {method:<4} {target:<{max(width - 4, 0)}}", status, moment.summary]
            text = "  ".join(filter(None, [*parts, moment.fault and f"[{moment.fault}]"]))
        worker = f"{moment.worker}: " if several_workers and moment.worker else ""
        lines.append(
            one_line(f"{moment.seconds:9.3f}  {worker}{text}" + (f"   <- {moment.mark}" if moment.mark else ""))
        )
    return lines


def has_story(row: Row) -> bool:
    """Whether the row has details to show. A blocked row has its cause's timeline, if the cause is not shown."""
    return row.status in ("failed", "error") or (
        row.reason in _REASONS_WITH_DETAILS and bool(row.timeline or row.replay)
    )


def notes_of(row: Row) -> list[str]:
    return explaining_notes(row.timeline) if row.notes is None else row.notes


def _first_few(omissions: Sequence[str]) -> str:
    more = [f"and {len(omissions) - 3} more, which evidence.json lists"] if len(omissions) > 4 else omissions[3:]
    return "; ".join([*omissions[:3], *more])


def caveats(rows: Sequence[Row]) -> list[tuple[str, str]]:
    """Return the limits and omissions of a subject's rows, each with a heading."""
    found = [("Limit of the backend", limit) for row in rows for limit in row.limits]
    found += [(f"Left out of {row.id}", _first_few(row.left_out)) for row in rows if row.left_out]
    return list(dict.fromkeys(found))


def source_of(rows: Sequence[Row]) -> str:
    """Return the subject's file or module, or its driver's command, as the commands in its rows name it."""
    for row in rows:
        with suppress(ValueError, IndexError):
            words = shlex.split(row.command)
            return words[3] if words[2].startswith("--") else words[2]
    return ""


def identity(provenance: Provenance | None, rows: Sequence[Row]) -> str:
    """A subject's file, package and commit on one line."""
    file = re.sub(r":\w+$", "", source_of(rows)) or "file unknown (no row names it)"
    if provenance is None:
        return f"{file}, package and commit unknown (this evidence does not record them)"
    package = _package(provenance) if provenance.package else f"package {_package(provenance)}"
    return f"{file}, {package}, commit {_commit(provenance, digits=10)}"


def _package(provenance: Provenance) -> str:
    return (
        f"{provenance.package} {provenance.version}".strip() or "unknown (no pyproject.toml or package.json names it)"
    )


def _commit(provenance: Provenance, digits: int | None = None) -> str:
    tree = {True: " (dirty)", False: " (clean)", None: ""}[provenance.dirty]
    return f"{provenance.commit[:digits]}{tree}" if provenance.commit else "unknown (git found none for its folder)"


def facts(provenance: Provenance | None, rows: Sequence[Row] = ()) -> dict[str, str]:
    """Return what was tested, by label. The rows show whether the backend was a real server."""
    if provenance is None:
        return {}
    whose = {"delegate-check": "delegate-check's fake", "vendor": "the vendor's own"}
    is_live = {row.against == "live" for row in rows if row.reason != "deselected"}
    if is_live == {True}:
        whose = dict.fromkeys(whose, "the real server")
    elif True in is_live:
        whose = {origin: f"the real server in live rows, otherwise {text}" for origin, text in whose.items()}
    found = {
        "Package": _package(provenance),
        "Commit": _commit(provenance),
        "Digest": provenance.digest and f"{provenance.digest} ({counted(provenance.modules, 'file')})",
        "Backend": ", ".join(f"{one.name} ({whose[one.origin]})" for one in provenance.backends),
        "Live": "; ".join(dict.fromkeys(f"{row.live.server} on {row.live.date}" for row in rows if row.live)),
        "Imports": ", ".join(f"{name} {version}" for name, version in provenance.libraries.items()),
        "Runtime": provenance.fallback,
        "Substitution": " ".join(provenance.substitutions),
    }
    if provenance.confinement:
        found["Confinement opened by"] = _openings(provenance.confinement)
        found["Confinement incomplete"] = " ".join(provenance.confinement.missing_layers)
    return {label: text for label, text in found.items() if text}


def _openings(confinement: ConfinementUsed) -> str:
    given = {
        "--pass-env": confinement.pass_env,
        "--allow-write": confinement.allow_write,
        "--allow-connect": confinement.allow_connect,
    }
    return shlex.join(word for flag, values in given.items() for value in values for word in (flag, value))
