"""The matrix and the story of each failure, on a terminal."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from rich.console import Console
from rich.text import Text

from delegate_check.engine.gate.evidence import Evidence, Exploration, FileCoverage, Objection, Provenance, Row

from .coverage import coverage_summary, unreached
from .text import (
    NEXT_STEPS,
    caveats,
    facts,
    has_story,
    notes_of,
    one_line,
    replay_command,
    result_word,
    tally,
    timeline_lines,
)

_STYLES = {"passed": "green", "failed": "bold red", "not_run": "yellow", "error": "bold magenta"}
_MAX_TIMELINE_LINES = 40
_MAX_UNREACHED = 100


class Terminal:
    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

    def line(self, *pieces: str | tuple[str, str]) -> None:
        """A piece is text, or text and its style. A line that shows outside text begins with words of ours."""
        safe = [one_line(piece) if isinstance(piece, str) else (one_line(piece[0]), piece[1]) for piece in pieces]
        text = Text.assemble(*safe)
        # The ids in merged evidence come from a file, and a CI runner obeys a line that starts with `::`.
        self._console.print(Text("| ") + text if text.plain.lstrip().startswith("::") else text)

    def report(self, evidence: Evidence, out: Path | None, changes: Sequence[str] = ()) -> None:
        """Without `out` it is a repeat, which decides no gate."""
        assert evidence.gate is not None
        self.stories([row for row in evidence.claims if not row.excused], out)
        for exploration in evidence.explorations:
            self.exploration(exploration)
        self.matrix(evidence.claims, evidence.subjects)
        if evidence.coverage is not None:
            self.coverage(evidence.coverage)
        self.objections(evidence.gate.objections)
        for line in ["", *changes] if changes else []:
            self.line(line)
        self.line()
        verdict = evidence.gate.explanation if out else "This is a repeat, and the evidence is as it was."
        self.line(f"{tally(evidence.claims)}. ", (verdict, "bold red" if evidence.gate.exit_code else "bold green"))
        if out:
            self.line(f"Evidence: {out}")

    def matrix(self, rows: Sequence[Row], provenances: Sequence[Provenance] = ()) -> None:
        for subject, group in groupby(rows, key=lambda row: row.subject):
            own = list(group)
            shown = [row for row in own if row.reason != "deselected"]
            runtimes = list(dict.fromkeys(row.against for row in shown or own))
            width = max((len(row.id) for row in shown), default=0)
            self.line()
            self.line("Subject ", (subject, "bold"), f", against {' and '.join(runtimes)}")
            for label, text in facts(next((one for one in provenances if one.subject == subject), None)).items():
                self.line((f"  {label}: {text}", "dim"))
            by_claim: dict[str, list[Row]] = {}
            for row in shown:
                by_claim.setdefault(row.id, []).append(row)
            for first, *others in by_claim.values():
                pieces = [piece for row in (first, *others) for piece in self._result(row, len(runtimes) > 1)]
                self.line(f"  {first.id:<{width}}  {first.level:<6}", *pieces)
            if len(shown) < len(own):
                self.line((f"  and {len(own) - len(shown)} not run (deselected)", "dim"))
            for reason in dict.fromkeys(row.reason for row in shown if row.reason and not row.excused):
                self.line((f"  If {reason}: ", "cyan"), NEXT_STEPS[reason])
            for heading, text in caveats(own):
                self.line((f"  {heading}: ", "yellow"), text)

    def coverage(self, files: Sequence[FileCoverage]) -> None:
        self.line()
        self.line(("Coverage: ", "bold"), coverage_summary(files))
        entries = unreached(files)
        for one in entries[:_MAX_UNREACHED]:
            self.line("  ", (one.place, "yellow"), f" in {one.function} {one.what}: ", (one.source, "dim"))
        if entries[_MAX_UNREACHED:]:
            self.line(f"  and {len(entries) - _MAX_UNREACHED} more, which evidence.html lists")

    def _result(self, row: Row, name_runtime: bool) -> list[str | tuple[str, str]]:
        detail = f"by {', '.join(row.blocked_by)}" if row.blocked_by else row.message if row.status == "not_run" else ""
        word = f"{row.against}: {result_word(row)}" if name_runtime else result_word(row)
        if row.left_out and row.status == "passed":
            detail = f"with {len(row.left_out)} left out"
        if row.excused:
            word, detail = f"{word}, excused", f"with {row.blocked_by[0]}" if row.blocked_by else f"({row.excused})"
        return [
            "  ",
            (word, "yellow" if row.excused else _STYLES[row.status]),
            (f" {detail[:160]}" if detail else "", "dim"),
        ]

    def stories(self, rows: Sequence[Row], out: Path | None) -> None:
        several_subjects = len({row.subject for row in rows}) > 1
        for row in rows:
            if has_story(row):
                self.story(row, out, name_subject=several_subjects)

    def story(self, row: Row, out: Path | None, *, name_subject: bool = False, whole: bool = False) -> None:
        about = [row.level, *([row.subject] if name_subject else []), *([row.against] * (row.against != "simulated"))]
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
        for note in notes_of(row):
            self.line(("Note: ", "cyan"), note)
        if row.advice:
            self.line(("Fix: ", "cyan"), row.advice)
        if row.replay and out is not None:
            self.line(("Replay: ", "cyan"), replay_command(row, out))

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
            about = [objection.subject] * several_subjects + ["live"] * (objection.against == "live")
            heading = " ".join([objection.kind.upper(), objection.claim, *(f"({word})" for word in about if word)])
            self.line((heading, "bold red"), f": {objection.sentence}")


@contextmanager
def progress(what: str, total: float | None) -> Iterator[Callable[..., None]]:
    """Gives a function that advances the bar. Drawn only on a terminal, and from this thread."""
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
