"""`run`: checks the subjects of a request, and decides the gate."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from delegate_check.scenarios.documents import BadInput

from .catalog.sources import driver_source
from .gate.covering import MeasuredJobs, measuring
from .gate.evidence import Row, new_evidence
from .gate.outcome import Outcome
from .gate.provenance import describe
from .gate.request import Callbacks, Request
from .gate.settings import Settings
from .gate.sharding import Shard
from .jobs import Jobs
from .verdicts.checking import Matrix, Order, matrices_of
from .verdicts.claims import matching, scenario_files


@dataclass(frozen=True)
class RunRequest(Request):
    shard: tuple[int, int] | None = None
    """Its number, and how many there are."""
    coverage: bool = False
    check_live: Callable[[Order, set[str]], Iterable[Row]] | None = None
    """Runs the selected claims against the real backend."""


def run(request: RunRequest, callbacks: Callbacks | None = None) -> Outcome:
    """If it is interrupted once a claim has been judged, it gives the rows that were finished."""
    callbacks = callbacks or Callbacks()
    if request.shard and (request.write_baseline or request.check_live):
        raise BadInput("--shard goes with neither --live nor --write-baseline. Run those apart, or on `merge`.")
    settings = request.settings(callbacks.warn)
    order, out = _order(request, settings), Path(settings.out)
    shard = Shard(number=request.shard[0], count=request.shard[1]) if request.shard else None
    # Real processes may share ports and files, so they run side by side only when asked to.
    count = settings.jobs or (None if order.options.can.shares_interpreter else 1)
    with ExitStack() as stack:
        openings = order.options.openings
        if data := stack.enter_context(measuring()) if request.coverage else "":
            openings = replace(openings, allow_write=(*openings.allow_write, data))
        pool = stack.enter_context(Jobs(count, openings))
        subjects, files = describe(order, out, pool)
        measured = MeasuredJobs(pool, files, data) if request.coverage else None
        matrices, others = matrices_of(order, measured or pool)
        claim_ids = dict.fromkeys(claim_id for matrix in matrices for claim_id in matrix.claims)
        selected = matching(settings.claims, claim_ids, "--claim" if request.globs else "[tool.delegate-check] claims")
        policy = replace(request.policy(settings, claim_ids, selected, others), one_shard=bool(shard))
        if request.writes_evidence:
            callbacks.require_writable(out, bool(shard))
        live_rows: list[Row] = []
        evidence = new_evidence([], settings.seed, subjects)
        try:
            for row in request.check_live(order, selected) if request.check_live else ():
                live_rows.append(row)
            rows = fill(matrices, selected, callbacks, shard)
            evidence.coverage = measured.results() if measured else None
        except KeyboardInterrupt:
            rows = [row for matrix in matrices for row in matrix.finished_rows(selected)]
            if all(row.reason == "deselected" for row in (*rows, *live_rows)):
                raise
            evidence.interrupted = True
        evidence.claims = _side_by_side(rows, live_rows)
    outcome = Outcome(evidence, policy, out if request.writes_evidence else None, settings.subject, settings.command)
    outcome.scenarios, outcome.shard = order.scenarios, None if evidence.interrupted else shard
    return outcome.conclude(update_baseline=request.write_baseline)


def fill(
    matrices: Sequence[Matrix], selected: Collection[str], callbacks: Callbacks, shard: Shard | None = None
) -> list[Row]:
    shares = shard.deal(matrices, selected) if shard else [matrix.needed_for(selected) for matrix in matrices]
    with callbacks.progress("Checking", sum(map(len, shares))) as advance:
        rows = [
            row for matrix, share in zip(matrices, shares, strict=True) for row in matrix.run(selected, advance, share)
        ]
    if shard:
        shard.judged = [observed for matrix in matrices for observed in matrix.observations()]
    return rows


def _order(request: RunRequest, settings: Settings) -> Order:
    options = request.options(settings)
    if settings.command is not None:
        if request.runtime and options.can.shares_interpreter:
            raise BadInput("A driver is a real process, so --command runs on the loopback runtime.")
        source, options = driver_source(settings.command), replace(options, runtime="loopback")
    elif settings.subject is not None:
        source = settings.subject
    else:
        raise BadInput("Give SUBJECT or --command, or set one in [tool.delegate-check], as `init` does.")
    if request.coverage and not options.can.shares_interpreter:
        raise BadInput("--coverage needs a Python subject on the simulated runtime.")
    return Order(source, options, scenario_files(map(Path, settings.scenarios)))


def _side_by_side(rows: Sequence[Row], live_rows: Sequence[Row]) -> list[Row]:
    """Each live row follows the other row of its claim."""
    live = {(row.subject, row.id): row for row in live_rows}
    return [each for row in rows for each in (row, live.get((row.subject, row.id))) if each]
