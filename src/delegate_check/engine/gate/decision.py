"""Decides the gate: from the rows of a run and the project's policy, works out the exit code and its explanation."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from delegate_check.scenarios.documents import did_you_mean
from delegate_check.scenarios.loading import portable

from ..verdicts.rows import INCONCLUSIVE, Key
from .baseline import Baseline, Entry
from .evidence import Gate, Objection, Row
from .variants import variants_of

_MAX_HINTS = 20
_UPDATE = "Update the entry, or pass --write-baseline."


class Exit(IntEnum):
    """Exit codes. Code 2, for bad input, is missing because bad input is refused before any decision."""

    HOLDS = 0
    FAILED = 1
    INCONCLUSIVE = 3
    OUR_BUG = 4


@dataclass(frozen=True)
class Policy:
    """Which results fail the gate, as set by the flags, the settings and the baseline."""

    strict: bool = False
    required: Collection[str] = ()
    """Ids of the claims that must pass, whatever their level."""
    required_live: bool = False
    """Whether their live rows must pass too. Few claims can run live, so this is off unless asked for."""
    baseline: Baseline | None = None
    one_shard: bool = False
    """This run is one shard. Another shard may see a failure that it did not, so some checks are left to `merge`."""
    is_repeat: bool = False
    """This run repeats one row of a report, so it may pass without running any behavioural claim."""

    def requires(self, row: Row) -> bool:
        return row.id in self.required and (self.required_live or row.against != "live")

    def gates(self, row: Row) -> bool:
        """Whether a failure of this row would fail the gate, unless it is excused."""
        return self.strict or row.level == "must" or row.id in self.required

    def entry_for(self, row: Row, claim_id: str | None = None) -> Entry | None:
        return self.baseline.entry_for(row, claim_id) if self.baseline else None


@dataclass(frozen=True)
class Decision:
    exit: Exit
    explanation: str
    objections: list[Objection] = field(default_factory=list)
    excuses: dict[tuple[str, str, str], str] = field(default_factory=dict)
    """The reason why each excused row is tolerated, by the row's key."""
    failing: list[Key] = field(default_factory=list)

    def to_gate(self) -> Gate:
        return Gate(exit_code=self.exit, explanation=self.explanation, objections=self.objections, failing=self.failing)


def decide(rows: Sequence[Row], policy: Policy | None = None, *, interrupted: bool = False) -> Decision:
    policy = policy or Policy()
    excuses = {row.key: excuse for row in rows if (excuse := excuse_for(row, policy))}
    unexcused = {row.key for row in rows if row.status == "failed" and row.key not in excuses}
    for row in rows:  # A blocked claim is excused only while every failing variant of its cause is excused.
        if not policy.entry_for(row) and any((row.subject, one, row.against) in unexcused for one in row.blocked_by):
            excuses.pop(row.key, None)
    gating_rows = [row for row in rows if row.key not in excuses and policy.gates(row)]
    failed = [row for row in gating_rows if row.status == "failed"]
    unjudged = [row for row in gating_rows if row.reason in INCONCLUSIVE]
    missed = [
        _objection("required", row, f"It is required, and was not run ({row.reason}). {row.message}".strip())
        for row in gating_rows
        if row.status == "not_run" and policy.requires(row) and not (policy.one_shard and row.reason == "deselected")
    ]
    failing = {row.key for row in failed}
    disagreements = list(_disagreements(rows, failing, policy))
    stale = [one for one in disagreements if one.kind != "regressed"]
    regressed = [one for one in disagreements if one.kind == "regressed" and one.key not in failing]

    causes = [f"{_name_or_count(failed)} failed"] if failed else []
    if missed:
        causes.append(f"{len(missed)} required {'claim was' if len(missed) == 1 else 'claims were'} not run")
    if regressed:
        causes.append(f"{regressed[0].claim if len(regressed) == 1 else f'{len(regressed)} claims'} regressed")
    if stale:
        causes.append(f"the baseline is stale in {len(stale)} {'entry' if len(stale) == 1 else 'entries'}")
    if causes and interrupted:
        causes.append("the run was interrupted")
    if errors := [row for row in rows if row.status == "error"]:
        verdict = Exit.OUR_BUG, f"delegate-check itself failed on {_name_or_count(errors)}. Please report it."
    elif causes:
        verdict = Exit.FAILED, f"The gate fails: {', and '.join(causes)}."
    elif interrupted:
        verdict = Exit.INCONCLUSIVE, "Inconclusive: the run was interrupted."
    elif unjudged:
        verdict = Exit.INCONCLUSIVE, f"Inconclusive: {_name_or_count(unjudged)} could not be judged."
    elif not policy.one_shard and _proves_nothing(rows, excuses, policy):
        verdict = Exit.INCONCLUSIVE, "Inconclusive: no behavioural claim ran."
    else:
        holds = "This shard holds, and `merge` decides the gate" if policy.one_shard else "The gate holds"
        verdict = Exit.HOLDS, f"{holds}; the baseline excuses {len(excuses)}." if excuses else f"{holds}."
    return Decision(*verdict, [*missed, *disagreements], excuses, [row.key for row in failed])


def excuse_for(row: Row, policy: Policy) -> str:
    """Return the reason why the baseline tolerates this row, or an empty string if it does not."""
    if row.status not in ("failed", "not_run") or row.reason == "deselected":
        return ""
    entry = policy.entry_for(row)
    if entry and entry.status == row.status:
        return "" if entry.new_failures(row) else entry.reason
    if (entry and entry.status == "passed") or policy.requires(row):
        return ""
    for claim_id in row.breaks if entry is None else ():
        if (known := policy.entry_for(row, claim_id)) and known.status == "failed":
            return f"As {claim_id}: {known.reason}"
    causes = [policy.entry_for(row, cause) for cause in row.blocked_by]
    if causes and all(cause and cause.status == "failed" for cause in causes):
        return f"Excused with {', '.join(row.blocked_by)}."
    return ""


def _disagreements(rows: Sequence[Row], failing: set[tuple[str, str, str]], policy: Policy) -> Iterator[Objection]:
    """Yield each place where the baseline disagrees with the results, unless another claim's failure explains it."""
    if (baseline := policy.baseline) is None:
        return
    file, by_key = portable(str(baseline.path)), {row.key: row for row in rows}
    for row in rows:
        entry = baseline.entry_for(row)
        if entry is None or row.status == "error" or row.reason == "deselected":
            continue
        if entry.variants and (row.status != "not_run" or row.blocked_by):
            if new := entry.new_failures(row):
                message = f"It now also fails in {_quoted_list(new)}, which the baseline does not excuse."
                yield _objection("regressed", row, f"{message} {variants_of(row)[new[0]].message}", file, entry.line)
            if (fixed := entry.fixed_variants(row, by_key)) and not policy.one_shard:
                message = (
                    f"It is excused as failed in {_quoted_list(fixed)}, and now passes there, or has no such variant."
                )
                yield _objection("stale", row, f"{message} {_UPDATE}", file, entry.line)
            continue
        if entry.status == row.status:
            continue
        is_explained = any((row.subject, cause, row.against) in failing for cause in row.blocked_by)
        if is_explained or (row.key in failing and entry.status != "passed"):
            continue
        now = {"passed": "passes", "failed": "fails"}.get(row.status, f"is not run ({row.reason})")
        if entry.status == "passed":
            message = f"It used to pass, and now {now}. {row.message}".strip()
            yield _objection("regressed", row, message, file, entry.line)
        elif entry.status == "not_run" or not (policy.one_shard or row.blocked_by):
            was = entry.status.replace("_", " ")
            message = f"It is excused as {was}, and now {now}. {_UPDATE}"
            yield _objection("stale", row, message, file, entry.line)
    subjects = {row.subject.lower(): row.subject for row in rows}
    for number, entry in enumerate(baseline.unmatched_entries(rows)):
        if entry.subject and entry.subject.lower() not in subjects:
            message = f"There is no subject `{entry.subject}`. This run has: {', '.join(subjects.values())}."
        else:
            hint = did_you_mean(entry.claim, (row.id for row in rows)) if number < _MAX_HINTS else ""
            message = f"There is no such claim in this run.{hint}"
        yield Objection(kind="unknown", claim=entry.claim, message=message, file=file, line=entry.line)


def _proves_nothing(rows: Sequence[Row], excuses: Collection[Key], policy: Policy) -> bool:
    """True if a subject had no behavioural claim run, unless the baseline excuses each one."""
    selected: dict[str, list[Row]] = {}
    for row in rows:
        if row.reason != "deselected":
            selected.setdefault(row.subject, []).extend([row] if row.behavioural or policy.is_repeat else [])
    return not selected or not all(
        any(row.status != "not_run" for row in own) or (own and all(row.key in excuses for row in own))
        for own in selected.values()
    )


def _objection(kind: str, row: Row, message: str, file: str = "", line: int | None = None) -> Objection:
    where = {"claim": row.id, "subject": row.subject, "against": row.against, "file": file, "line": line}
    return Objection.model_validate({"kind": kind, "message": message, **where})


def _quoted_list(variants: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in variants)


def _name_or_count(rows: Sequence[Row]) -> str:
    level = "must " if all(row.level == "must" for row in rows) else ""
    return rows[0].id if len(rows) == 1 else f"{len(rows)} {level}claims"
