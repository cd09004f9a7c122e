"""Merges what the subject printed and logged into a timeline."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from delegate_check.harness.trace import Output

from .runner import Run
from .timeline import Moment, to_timeline

MAX_LINES = 10_000
_LINE_CHARACTERS = 2_000


def timeline_with_logs(run: Run) -> list[Moment]:
    scrub, trace = run.scrubber(), run.stage.trace
    placed = [(number + 0.5, to_timeline([event], scrub)[0]) for number, event in enumerate(trace.events)]
    lines = [(piece, line) for piece in _whole_lines(trace.output) for line in piece.text.splitlines() if line.strip()]
    # Keep the last lines, since the failure is at the end.
    if len(lines) > MAX_LINES:
        lines[:-MAX_LINES] = [(lines[-MAX_LINES][0], f"({len(lines) - MAX_LINES:,} earlier lines are left out)")]
    for piece, line in lines:
        text = f"  {'log' if piece.channel == 'log' else 'out'}| {scrub(line, _LINE_CHARACTERS)}"
        placed.append((piece.position, Moment(seconds=piece.seconds, kind="note", text=text, worker=piece.worker)))
    return [moment for _, moment in sorted(placed, key=lambda pair: pair[0])]


def _whole_lines(output: Sequence[Output]) -> Iterator[Output]:
    """Join writes into whole lines, so that a secret can be masked. A record that was also printed appears once."""
    unfinished: dict[str, list[Output]] = {}
    for worker, pieces in groupby(output, key=lambda piece: piece.worker):
        printed = ""
        for piece in pieces:
            if piece.channel == "log":
                message = piece.text.partition(": ")[2].partition("\n")[0]
                if not message or message not in printed:
                    yield piece
                printed = ""
                continue
            unfinished.setdefault(worker, []).append(piece)
            if piece.text.endswith("\n"):
                yield (line := _joined(unfinished.pop(worker)))
                printed = line.text
    yield from map(_joined, unfinished.values())


def _joined(pieces: Sequence[Output]) -> Output:
    return replace(pieces[-1], text="".join(piece.text for piece in pieces))
