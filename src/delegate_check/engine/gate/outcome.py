"""The result that `run`, `merge` and `explore` hand to the reports."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from delegate_check.scenarios.documents import BadInput

from .baseline import read_baseline
from .baseline_writing import write_baseline
from .decision import Policy, decide
from .evidence import Evidence
from .sharding import Shard


@dataclass
class Outcome:
    evidence: Evidence
    policy: Policy
    out: Path | None
    """Where the evidence is to be written, if anywhere."""
    subject: str | None = None
    driver: str | None = None
    scenarios: tuple[Path, ...] = ()
    shard: Shard | None = None
    baseline_changes: list[str] = field(default_factory=list)
    write_errors: list[str] = field(default_factory=list)
    """These are printed after the results, so that a failed write does not cost the user the run."""

    def conclude(self, *, update_baseline: bool) -> "Outcome":
        """Update the baseline if asked, decide the gate, and mark the rows that the baseline excuses."""
        rows, baseline = self.evidence.claims, self.policy.baseline
        if baseline and update_baseline and not self.evidence.interrupted:
            try:
                self.baseline_changes = write_baseline(baseline, rows, self.policy)
                self.policy = replace(self.policy, baseline=read_baseline(baseline.path, baseline.other_subjects))
            except BadInput as error:
                self.write_errors.append(str(error))
        decision = decide(rows, self.policy, interrupted=self.evidence.interrupted)
        for row in rows:
            row.excused = decision.excuses.get(row.key, "")
        self.evidence.gate = decision.to_gate()
        return self
