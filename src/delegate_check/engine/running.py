"""`run`: checks the subjects of a request, and decides the gate."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.loading import is_node_source

from .catalog.sources import driver_source
from .gate.evidence import Row, new_evidence
from .gate.outcome import Outcome
from .gate.provenance import provenance_of
from .gate.request import Callbacks, Request
from .gate.settings import Settings
from .gate.sharding import Shard
from .gate.subject_coverage import MeasuredJobs, coverage_folder
from .jobs import Jobs
from .verdicts.checking import JobSpec, Matrix, matrices_of
from .verdicts.claims import matching, scenario_files


@dataclass(frozen=True)
class RunRequest(Request):
    shard: tuple[int, int] | None = None
    """The number of this shard, and the total number of shards."""
    coverage: bool = False
    check_live: Callable[[JobSpec, set[str]], Iterable[Row]] | None = None
    """Runs the selected claims against the real backend."""


def run(request: RunRequest, callbacks: Callbacks | None = None) -> Outcome:
    """Check the subjects. If interrupted after at least one claim was judged, return the finished rows."""
    callbacks = callbacks or Callbacks()
    if request.shard and (request.write_baseline or request.check_live):
        raise BadInput("--shard cannot be used with --live or --write-baseline. Run those separately, or on `merge`.")
    settings = request.settings(callbacks.warn)
    spec, out = _job_spec(request, settings), Path(settings.out)
    shard = Shard(number=request.shard[0], count=request.shard[1]) if request.shard else None
    # Real processes may share ports and files, so they run in parallel only when asked to.
    count = settings.jobs or (None if spec.options.can.shares_interpreter else 1)
    with ExitStack() as stack:
        openings = spec.options.openings
        if data := stack.enter_context(coverage_folder()) if request.coverage else "":
            openings = replace(openings, allow_write=(*openings.allow_write, data))
        pool = stack.enter_context(Jobs(count, openings))
        subjects, files = provenance_of(spec, out, pool)
        if note := next((one.fallback for one in subjects if one.fallback), None):
            callbacks.warn(note)
            pool.shutdown()
            pool = stack.enter_context(Jobs(settings.jobs or 1, openings, fresh=True))  # There are threads by now.
        measured = MeasuredJobs(pool, files, data) if request.coverage else None
        matrices, others = matrices_of(spec, measured or pool)
        claim_ids = dict.fromkeys(claim_id for matrix in matrices for claim_id in matrix.claims)
        selected = matching(settings.claims, claim_ids, "--claim" if request.globs else "[tool.delegate-check] claims")
        policy = replace(request.policy(settings, claim_ids, selected, others), one_shard=bool(shard))
        if request.writes_evidence:
            callbacks.require_writable(out, bool(shard))
        live_rows: list[Row] = []
        evidence = new_evidence([], settings.seed, subjects)
        try:
            for row in request.check_live(spec, selected) if request.check_live else ():
                live_rows.append(row)
            rows = run_matrices(matrices, selected, callbacks, shard)
            evidence.coverage = measured.results() if measured else None
        except KeyboardInterrupt:
            rows = [row for matrix in matrices for row in matrix.finished_rows(selected)]
            if all(row.reason == "deselected" for row in (*rows, *live_rows)):
                raise
            evidence.interrupted = True
        evidence.claims = _side_by_side(rows, live_rows)
    outcome = Outcome(evidence, policy, out if request.writes_evidence else None, settings.subject, settings.command)
    outcome.scenarios, outcome.shard = spec.scenarios, None if evidence.interrupted else shard
    return outcome.conclude(update_baseline=request.write_baseline)


def run_matrices(
    matrices: Sequence[Matrix], selected: Collection[str], callbacks: Callbacks, shard: Shard | None = None
) -> list[Row]:
    shares = shard.assign_claims(matrices, selected) if shard else [matrix.needed_for(selected) for matrix in matrices]
    with callbacks.progress("Checking", sum(map(len, shares))) as advance:
        rows = [
            row for matrix, share in zip(matrices, shares, strict=True) for row in matrix.run(selected, advance, share)
        ]
    if shard:
        shard.judged = [observed for matrix in matrices for observed in matrix.observations()]
    return rows


def _job_spec(request: RunRequest, settings: Settings) -> JobSpec:
    options = request.options(settings)
    if settings.command is not None:
        if request.runtime and options.can.shares_interpreter:
            raise BadInput("A driver or a program is a real process, so it runs on the loopback runtime.")
        source, options = driver_source(settings.command), replace(options, runtime="loopback")
    elif settings.subject is not None:
        source = settings.subject
    else:
        raise BadInput("Give SUBJECT, --program or --command, or set one in [tool.delegate-check], as `init` does.")
    if request.coverage and (is_node_source(source) or not options.can.shares_interpreter):
        raise BadInput("--coverage needs a Python subject on the simulated runtime.")
    return JobSpec(source, options, scenario_files(map(Path, settings.scenarios)))


def _side_by_side(rows: Sequence[Row], live_rows: Sequence[Row]) -> list[Row]:
    """Put each live row right after the other row of its claim."""
    live = {(row.subject, row.id): row for row in live_rows}
    return [each for row in rows for each in (row, live.get((row.subject, row.id))) if each]
