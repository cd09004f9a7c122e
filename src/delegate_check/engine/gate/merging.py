"""`merge`: joins the evidence of the shards of one run, or of runs with different subjects, claims or runtimes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from delegate_check.scenarios.documents import BadInput

from ..verdicts.rows import VariantResult
from .evidence import Evidence, Provenance, Row
from .outcome import Outcome
from .request import Callbacks, Request
from .sharding import Shard, rows_of_shards
from .subject_coverage import merge_coverage

_WORST_LAST = ("not_run", "passed", "blocked", "failed", "error")
"""`blocked` ranks as worse than `passed`, because a blocked claim was seen to be broken."""


@dataclass(frozen=True)
class Part:
    """The evidence of one run or shard, and where it was read from."""

    path: Path
    evidence: Evidence
    shard: Shard | None = None


def merge_and_decide(parts: Sequence[Part], request: Request, callbacks: Callbacks) -> Outcome:
    settings, evidence = request.settings(), merge(parts)
    if any(not evidence.provenance(row.subject) for row in evidence.claims):
        callbacks.warn("The parts tested different code, or do not record it, so the evidence cannot name the code.")
    for part in (part for part in parts if evidence.coverage is not None and part.evidence.coverage is None):
        callbacks.warn(f"The run in {part.path} had no --coverage, so what its claims reached is not counted.")
    selected = {row.id for row in evidence.claims if row.reason != "deselected"}
    policy = request.policy(settings, {row.id for row in evidence.claims}, selected)
    callbacks.require_writable(out := Path(settings.out), False)
    return Outcome(evidence, policy, out).conclude(update_baseline=request.write_baseline)


def merge(parts: Sequence[Part]) -> Evidence:
    """Join the parts. Where two runs judged one claim differently, keep the worse result."""
    first = parts[0]
    for part in parts:
        if part.evidence.interrupted:
            raise BadInput(f"The run in {part.path} was interrupted, so its results are incomplete. Run it again.")
        for name in ("version", "seed"):
            ours, theirs = getattr(first.evidence, name), getattr(part.evidence, name)
            if ours != theirs:
                raise BadInput(f"{part.path} has the {name} {theirs}, and {first.path} has {ours}. They must agree.")
    subjects = _merged_provenance(parts)
    runs: dict[object, list[Part]] = {}
    for number, part in enumerate(parts):
        runs.setdefault((part.shard.count, *part.shard.selected) if part.shard else number, []).append(part)
    rows: dict[tuple[str, str, str], Row] = {}
    for row in (row for run in runs.values() for row in _rows_of_run(run)):
        rows[row.key] = _worse(rows.get(row.key, row), row)
    # Keep the rows of each subject together, and within those the rows of each claim.
    positions: dict[object, int] = {}
    for subject, claim_id, _ in rows:
        positions.setdefault(subject, len(positions))
        positions.setdefault((subject, claim_id), len(positions))
    measured = [part.evidence.coverage for part in parts if part.evidence.coverage is not None]
    unmeasured = sum(part.evidence.runs_without_coverage or part.evidence.coverage is None for part in parts)
    return Evidence(
        version=first.evidence.version,
        seed=first.evidence.seed,
        subjects=subjects,
        claims=sorted(rows.values(), key=lambda row: (positions[row.subject], positions[row.subject, row.id])),
        explorations=[exploration for part in parts for exploration in part.evidence.explorations],
        coverage=merge_coverage(one for files in measured for one in files) if measured else None,
        runs_without_coverage=unmeasured if measured else 0,
    )


def _merged_provenance(parts: Sequence[Part]) -> list[Provenance]:
    """Return what was tested. Omit a subject if some part does not say, or if separate runs tested different code."""
    unknown = {
        row.subject for part in parts for row in part.evidence.claims if not part.evidence.provenance(row.subject)
    }
    known: dict[str, tuple[Part, Provenance]] = {}
    for part, theirs in ((each, one) for each in parts for one in each.evidence.subjects):
        first, ours = known.setdefault(theirs.subject, (part, theirs))
        if (difference := ours.difference(theirs)) and (first.shard or part.shard):
            raise BadInput(
                f"{first.path} and {part.path} tested different code of {ours.subject}: {difference}. "
                "Run every part on the same checkout, or compare them with `diff`."
            )
        if difference:
            unknown.add(ours.subject)
        elif theirs.commit:
            ours.commit, ours.dirty = theirs.commit, ours.dirty or theirs.dirty
    return [one for subject, (_, one) in known.items() if subject not in unknown]


def _worse(first: Row, second: Row) -> Row:
    """Return the worse row, with the worse result of each variant, so that neither run's failure is hidden."""
    variants: dict[str, VariantResult] = {}
    for one in (*first.variants, *second.variants):
        variants[one.name] = max(variants.get(one.name, one), one, key=_precedence)
    return max(first, second, key=_precedence).model_copy(update={"variants": list(variants.values())})


def _precedence(row: Row | VariantResult) -> tuple[bool, int]:
    return row.reason != "deselected", _WORST_LAST.index("blocked" if row.reason == "blocked" else row.status)


def _rows_of_run(run: Sequence[Part]) -> list[Row]:
    """Return the rows of one run, decided afresh from its shards if it was sharded."""
    rows, shards = run[0].evidence.claims, [part.shard for part in run if part.shard]
    if not shards:
        return rows
    count, seen = shards[0].count, Counter(shard.number for shard in shards)
    if twice := [part for part in run if part.shard and seen[part.shard.number] > 1]:
        raise BadInput(f"{twice[0].path}: Shard {twice[0].evidence.shard} is given more than once.")
    if missing := next((number for number in range(1, count + 1) if number not in seen), None):
        raise BadInput(
            f"Shard {missing}/{count} of the run in {run[0].path} is missing. "
            "Give every shard, each run with the same subject, --claim, --scenario and --runtime."
        )
    whole = {row.key: row for row in rows_of_shards(shards, [row.key for row in rows])}
    if len(whole) < len(shards[0].selected):
        raise BadInput(f"The shards of the run in {run[0].path} lack some of its claims. Run them again.")
    return [whole.get(row.key, row) for row in rows]
