"""Prints the matrix, and the timeline and advice for each failure, on a terminal."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from rich.console import Console
from rich.text import Text

from delegate_check.engine.gate.evidence import Evidence, Exploration, FileCoverage, Objection, Provenance, Row

from .coverage import coverage_left_out, coverage_summary, unreached
from .hooks import example_for
from .refusals import number_refusals
from .text import (
    WARNING_FACTS,
    caveats,
    facts,
    fold_deselected,
    has_story,
    next_step,
    notes_of,
    one_line,
    ran_against,
    refusal_lead,
    replay_command,
    result_word,
    tally,
    timeline_lines,
    unjudged_count,
)
from .variants import has_variants, name_of, other_unpassed_variants, variants_summary

_STYLES = {"passed": "green", "failed": "bold red", "not_run": "yellow", "error": "bold magenta"}
_MAX_TIMELINE_LINES = 40
_MAX_UNREACHED = 100
_MAX_VARIANT_LINES = 5
_MAX_VARIANT_NAMES = 4


class Terminal:
    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

    def line(self, *pieces: str | tuple[str, str]) -> None:
        """Print pieces of text, each with an optional style. Start a line with our own words, not the subject's."""
        safe = [one_line(piece) if isinstance(piece, str) else (one_line(piece[0]), piece[1]) for piece in pieces]
        text = Text.assemble(*safe)
        # A CI runner executes a line that starts with `::`, and the ids in merged evidence come from a file.
        self._console.print(Text("| ") + text if text.plain.lstrip().startswith("::") else text)

    def report(self, evidence: Evidence, out: Path | None, changes: Sequence[str] = ()) -> None:
        """Print the whole report. `out` is None for `--repeat`, which decides no gate."""
        evidence, refusals = number_refusals(evidence)
        assert evidence.gate is not None
        self.stories([row for row in evidence.claims if not row.excused], out)
        for exploration in evidence.explorations:
            self.exploration(exploration)
        self.matrix(evidence.claims, evidence.subjects)
        if evidence.coverage is not None:
            self.coverage(evidence.coverage, coverage_left_out(evidence))
        for refusal in refusals:
            self.line()
            self.line((f"{refusal.name.capitalize()}: ", "bold yellow"), f"{refusal.text} {refusal.reach}")
        self.objections(evidence.gate.objections)
        for line in ["", *changes] if changes else []:
            self.line(line)
        self.line()
        verdict = evidence.gate.explanation if out else "This is a repeat, and the evidence is as it was."
        self.line(f"{tally(evidence.claims)}. ", (verdict, "bold red" if evidence.gate.exit_code else "bold green"))
        if out:
            self.line(f"Evidence: {out / 'evidence.html'}")

    def matrix(self, rows: Sequence[Row], provenances: Sequence[Provenance] = ()) -> None:
        for subject, group in groupby(rows, key=lambda row: row.subject):
            own = list(group)
            shown, folded = fold_deselected(own)
            runtimes = list(dict.fromkeys(row.against for row in shown or own))
            width = max((len(row.id) for row in shown), default=0)
            provenance = next((one for one in provenances if one.subject == subject), None)
            self.line()
            self.line("Subject ", (subject, "bold"), f", against {' and '.join(runtimes)}")
            for label, text in facts(provenance, own).items():
                self.line((f"  {label}: {text}", "yellow" if label in WARNING_FACTS else "dim"))
            by_claim: dict[str, list[Row]] = {}
            for row in shown:
                by_claim.setdefault(row.id, []).append(row)
            for first, *others in by_claim.values():
                pieces = [piece for row in (first, *others) for piece in self._result(row, len(runtimes) > 1)]
                self.line(f"  {first.id:<{width}}  {first.level:<6}", *pieces)
            for result, alike in folded.items():
                self.line((f"  and {len(alike)} {result}", "dim"))
            self._footnotes(shown, provenance)

    def _footnotes(self, rows: Sequence[Row], provenance: Provenance | None) -> None:
        """Print what to do about the rows that did not run, and the caveats on those that did."""
        open_rows = [row for row in rows if row.reason and not row.excused]
        for reason, step in dict.fromkeys((row.reason, next_step(row)) for row in open_rows):
            self.line((f"  If {reason}: ", "cyan"), step)
            examples = dict.fromkeys(example_for(row, provenance) for row in open_rows if row.reason == reason)
            for where, alike in groupby(filter(None, examples), key=lambda example: example.where):
                self.line(f"    {where}:")
                for example in alike:
                    self.line(f"      {example.code}")
        for why, count in sum((Counter(row.unjudged) for row in rows), Counter[str]()).items():
            self.line((f"  Unjudged ({count:,}): ", "yellow"), why)
        for heading, text in caveats(rows):
            self.line((f"  {heading}: ", "yellow"), text)

    def coverage(self, files: Sequence[FileCoverage], left_out: Sequence[str]) -> None:
        self.line()
        self.line(("Coverage: ", "bold"), " ".join([coverage_summary(files), *left_out]))
        entries = unreached(files)
        for one in entries[:_MAX_UNREACHED]:
            self.line("  ", (one.place, "yellow"), f" in {one.function} {one.what}: ", (one.source, "dim"))
        if entries[_MAX_UNREACHED:]:
            self.line(f"  and {len(entries) - _MAX_UNREACHED} more, which evidence.html lists")

    def _result(self, row: Row, name_runtime: bool) -> list[str | tuple[str, str]]:
        detail = row.message if row.status == "not_run" and not (row.reason == "unsupported" and row.refusals) else ""
        detail = f"by {', '.join(row.blocked_by)}" if row.blocked_by else detail
        word = f"{row.against}: {result_word(row)}" if name_runtime else result_word(row)
        if row.excused:
            word, detail = f"{word}, excused", f"with {row.blocked_by[0]}" if row.blocked_by else f"({row.excused})"
        remarks = [detail[:160]] if detail else []
        if has_variants(row) and row.status != "not_run":
            remarks.append(f"({variants_summary(row)})")
        if row.left_out and row.status == "passed":
            remarks.append(f"with {len(row.left_out)} left out")
        if row.refusals:
            remarks.append(f"{refusal_lead(row)} {', '.join(row.refusals)}")
        if row.unjudged:
            remarks.append(f"({unjudged_count(row)})")
        style = "yellow" if row.excused else _STYLES[row.status]
        return ["  ", (word, style), ("".join(f" {remark}" for remark in remarks), "dim")]

    def stories(self, rows: Sequence[Row], out: Path | None) -> None:
        several_subjects = len({row.subject for row in rows}) > 1
        for row in rows:
            if has_story(row):
                self.story(row, out, name_subject=several_subjects)

    def story(self, row: Row, out: Path | None, *, name_subject: bool = False, whole: bool = False) -> None:
        about: list[str] = [row.level, row.subject] if name_subject else [row.level]
        if row.against != "simulated":
            about.append(ran_against(row))
        self.line()
        heading = f"{result_word(row).upper()} {row.id}"
        self.line((heading, _STYLES[row.status]), f" ({', '.join(about)})", f": {row.variant}" if row.variant else "")
        if row.claim:
            self.line((f"Claim: {row.claim}", "dim"))
        if row.message:
            self.line("Seen: ", (row.message, "bold"))
        lines = timeline_lines(row.timeline, whole=whole)
        if len(lines) > _MAX_TIMELINE_LINES and not whole:
            gap = f"{'':9}  ({len(lines) - _MAX_TIMELINE_LINES} more lines, which `replay` shows)"
            lines = [*lines[:10], gap, *lines[10 - _MAX_TIMELINE_LINES :]]
        for line in ["", *lines, ""] if lines else []:
            self.line((line, "red" if "   <- " in line else ""))
        self._other_variants(row)
        for note in notes_of(row):
            self.line(("Note: ", "cyan"), note)
        if row.advice:
            self.line(("Fix: ", "cyan"), row.advice)
        if row.replay and out is not None:
            self.line(("Replay: ", "cyan"), replay_command(row, out))

    def _other_variants(self, row: Row) -> None:
        groups = other_unpassed_variants(row)
        for group in groups[:_MAX_VARIANT_LINES]:
            names = "; ".join(map(name_of, group[:_MAX_VARIANT_NAMES]))
            more = f"; and {len(group) - _MAX_VARIANT_NAMES} more" if group[_MAX_VARIANT_NAMES:] else ""
            heading = f"Also {result_word(group[0])}: "
            self.line((heading, _STYLES[group[0].status]), f"{names}{more}. ", (group[0].message, "dim"))
        if rest := sum(map(len, groups[_MAX_VARIANT_LINES:])):
            self.line(f"And {rest} more that did not pass, which evidence.html lists.")

    def exploration(self, exploration: Exploration) -> None:
        self.line()
        ending = ", and was interrupted" if exploration.interrupted else ""
        self.line(f"Explored {exploration.subject} in {exploration.runs:,} runs with seed {exploration.seed}{ending}.")
        if exploration.lost_runs:
            self.line((f"{exploration.lost_runs:,} more runs were lost, because their worker died.", "yellow"))
        if exploration.inconclusive_runs:
            self.line((f"{exploration.inconclusive_runs:,} of the runs gave no verdict.", "yellow"))
        for why, count in exploration.why_inconclusive.items():
            self.line(f"  {count:>7,}  {why}")
        for title, counts in (("Faults fired", exploration.faults), ("Situations reached", exploration.situations)):
            self.line(f"{title}, in how many runs:")
            for name, count in counts.items():
                self.line(f"  {count:>7,}  {name}")

    def objections(self, objections: Sequence[Objection]) -> None:
        if objections:
            self.line()
        several_subjects = len({objection.subject for objection in objections} - {""}) > 1
        for objection in objections:
            about = [objection.subject if several_subjects else "", "live" if objection.against == "live" else ""]
            heading = " ".join([objection.kind.upper(), objection.claim, *(f"({word})" for word in about if word)])
            self.line((heading, "bold red"), f": {objection.sentence}")


@contextmanager
def progress(what: str, total: float | None) -> Iterator[Callable[..., None]]:
    """Yield a function that advances a progress bar. It is drawn only on a terminal, and only from this thread."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda *arguments, **named: None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    options = {"auto_refresh": False, "transient": True, "redirect_stdout": False, "redirect_stderr": False}
    with Progress(*columns, console=console, **options) as bar:  # type: ignore[arg-type]
        task = bar.add_task(one_line(what), total=total)

        def advance(doing: str = what, steps: float = 1) -> None:
            bar.update(task, advance=steps, description=one_line(doing)[:50].ljust(50), refresh=True)

        yield advance
