"""Runs a subject's claims and turns the judgements into rows: one cause, one failure."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from delegate_check.scenarios.documents import BadInput, did_you_mean
from delegate_check.scenarios.format import Scenario, read_scenario
from delegate_check.scenarios.stage import Options
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import NotRun

from .evidence import Row
from .judging import Finding, Judgement, compile_for, judge
from .loading import portable
from .sources import find_subject
from .suites import Suite, claims_of, find_claim, is_installed, load_suite


@dataclass(frozen=True)
class Claim:
    scenario: Scenario
    path: Path | None = None
    """Of a user's own scenario. None for a built-in one."""

    @property
    def id(self) -> str:
        return self.scenario.id


def read_own_scenarios(paths: Iterable[Path]) -> list[Claim]:
    """A folder stands for the YAML files in it and below it."""
    claims: dict[str, Claim] = {}
    files: dict[Path, Path] = {}
    for path in paths:
        found = [path]
        if path.is_dir():
            found = sorted(file for file in path.rglob("*") if file.suffix.lower() in (".yaml", ".yml"))
            found = [file for file in found if not file.name.startswith(".")]
            if not found:
                raise BadInput(f"{path}: The folder holds no .yaml or .yml file.")
        files |= {file.resolve(): file for file in found}
    for file in files.values():
        scenario = read_scenario(file)
        if find_claim(scenario.id.lower()) and (scenario.header.subject or scenario.header.command):
            # A saved replay of a built-in claim is kept beside that claim, not in its place.
            scenario = Scenario(scenario.header.model_copy(update={"id": f"replay.{scenario.id}"}), scenario.document)
        other = claims.get(scenario.id.lower())
        if other or find_claim(scenario.id.lower()):
            where = f"in {other.path}" if other else "a built-in claim"
            raise scenario.document.error(["id"], f"Duplicate id `{scenario.id}`: it is also {where}.")
        claims[scenario.id.lower()] = Claim(scenario, file)
    return list(claims.values())


def claims_for(subject: Subject, own: Sequence[Claim] = ()) -> list[Claim]:
    for claim in own:
        compile_for(claim.scenario, subject, built_in=False)
    return [*(Claim(scenario) for suite in subject.suites for scenario in claims_of(suite)), *own]


def matching(globs: Sequence[str], ids: Iterable[str], option: str = "--claim") -> set[str]:
    """Without globs, everything."""
    known = list(ids)
    selected = set() if globs else set(known)
    for glob in globs:
        found = {claim_id for claim_id in known if fnmatchcase(claim_id.lower(), glob.lower())}
        if not found:
            whole = [claim_id for claim_id in known if claim_id.partition(".")[2] == glob.lower()]
            suites = {f"{claim_id.partition('.')[0]}.*" for claim_id in known}
            hint = did_you_mean(whole[0] if whole else glob, [*known, *suites]) or " `delegate-check claims` lists all."
            raise BadInput(f"{option} `{glob}` matches no claim here.{hint}")
        selected |= found
    return selected


class Check:
    """One subject's claims. A claim is judged once, also when it is needed only to explain another's failure."""

    def __init__(
        self,
        subject: Subject,
        claims: Sequence[Claim],
        options: Options,
        obstacle: Callable[[Claim], NotRun | None] = lambda claim: None,
    ) -> None:
        """`obstacle` gives a reason not to try a claim at all. A pool's workers do not ask it."""
        self.subject, self.options, self._obstacle = subject, options, obstacle
        self.claims = {claim.id: claim for claim in claims}
        self._judgements: dict[str, Judgement] = {}
        suites = [load_suite(name) for name in subject.suites if is_installed(name)]
        self._foundations = [suite.foundation for suite in suites if suite.foundation in self.claims]
        self._structural = {claim_id for suite in suites for claim_id in suite.structural}

    def run(
        self, selected: set[str], pool: Executor | None = None, on_done: Callable[[str], object] = lambda claim_id: None
    ) -> list[Row]:
        """A row for every claim, selected or not."""
        wanted = [claim_id for claim_id in self.claims if claim_id in selected]
        for claim_id in self._judge_all(wanted, pool):
            on_done(claim_id)
        rows = [self.row(claim_id) if claim_id in selected else self.deselected(claim_id) for claim_id in self.claims]
        return [each for row in rows for each in (row, self._live_twin(row)) if each]

    def _live_twin(self, row: Row) -> Row | None:
        if not (why := _suite_of(self.claims[row.id]).never_live.get(row.id)):
            return None
        verdict = {} if row.reason == "deselected" else {"reason": "needs", "message": why}
        return self.deselected(row.id).model_copy(update={"against": "live", "command": "", **verdict})

    def row(self, claim_id: str) -> Row:
        judgement = self._judgement(claim_id)
        finding = self._finding(claim_id)
        row = self.told(claim_id, finding)
        row.evidence, row.limits = evidence_of(judgement), judgement.limits
        row.simulated_seconds = judgement.simulated_seconds
        cause = finding and root_cause(finding.suspects, {claim_id}, self._suspects_if_failed)
        return as_blocked(row, cause) if cause else row

    @property
    def judgements(self) -> Mapping[str, Judgement]:
        """Of the claims that have been run so far."""
        return self._judgements

    def told(self, claim_id: str, finding: Finding | None) -> Row:
        """The row of a finding that no other claim explains."""
        row = self._blank(claim_id)
        if finding is None:
            return row
        row.status, row.reason, row.message = finding.status, finding.reason, finding.message
        row.variant = finding.variant
        if finding.steps:
            claim = self.claims[claim_id]
            scenario = claim.scenario
            row.timeline = finding.timeline
            if row.status == "failed":
                hints = [load_suite(suite).advice.get(claim_id) for suite in self.subject.suites]
                row.advice = " ".join(filter(None, [scenario.header.advice, *hints]))
            if row.reason not in ("needs", "not_applicable"):
                row.replay_text = replay_text(scenario, finding, self.subject, _options_for(claim, self.options))
        return row

    def deselected(self, claim_id: str) -> Row:
        return self._blank(claim_id).model_copy(update={"status": "not_run", "reason": "deselected"})

    def _judge_all(self, wanted: list[str], pool: Executor | None) -> Iterator[str]:
        if len(wanted) > 1:
            for foundation in self._foundations:
                self._judgement(foundation)
        waiting = [claim_id for claim_id in wanted if claim_id not in self._judgements]
        if pool is not None and self._spinning_foundation() is None:
            work = partial(_judge_elsewhere, self.subject.source, self.options)
            judged = pool.map(work, [self.claims[claim_id] for claim_id in waiting])
            for claim_id in wanted:
                if claim_id in waiting:
                    self._judgements[claim_id] = next(judged)
                yield claim_id
        else:
            for claim_id in wanted:
                self._judgement(claim_id)
                yield claim_id

    def _judgement(self, claim_id: str) -> Judgement:
        if claim_id not in self._judgements:
            claim, spinning = self.claims[claim_id], self._spinning_foundation()
            if obstacle := self._obstacle(claim):
                self._judgements[claim_id] = Judgement(Finding("not_run", str(obstacle), obstacle.reason))
            elif spinning and claim_id not in self._structural:
                self._judgements[claim_id] = Judgement(Finding("failed", "It was not tried.", suspects=(spinning,)))
            else:
                built_in, options = claim.path is None, _options_for(claim, self.options)
                self._judgements[claim_id] = judge(claim.scenario, self.subject, options, built_in=built_in)
        return self._judgements[claim_id]

    def _spinning_foundation(self) -> str | None:
        for foundation in self._foundations:
            finding = self._judgements.get(foundation, Judgement()).finding
            if finding and finding.stuck and finding.status == "failed":
                return foundation
        return None

    def _finding(self, claim_id: str) -> Finding | None:
        """Its own, unless an invariant saw it broken while another scenario ran."""
        own = self._judgement(claim_id).finding
        judged = [self._judgements[other] for other in self.claims if other in self._judgements]
        elsewhere = next((other.breaches[claim_id] for other in judged if claim_id in other.breaches), None)
        return elsewhere if elsewhere and (own is None or own.weight < elsewhere.weight) else own

    def _suspects_if_failed(self, claim_id: str) -> Sequence[str] | None:
        finding = self._finding(claim_id) if claim_id in self.claims else None
        return finding.suspects if finding and finding.status == "failed" else None

    def _blank(self, claim_id: str) -> Row:
        claim = self.claims[claim_id]
        header = claim.scenario.header
        command = ["delegate-check", "run", *subject_arguments(self.subject), "--claim", claim_id]
        command += ["--scenario", portable(str(claim.path))] if claim.path else []
        command += ["--seed", str(self.options.seed)] if self.options.seed else []
        command += ["--runtime", "loopback"] if self.options.runtime == "loopback" and not self.subject.command else []
        command += filter(None, [_suite_of(claim).on_loopback.get(claim_id)])
        return Row.model_validate(
            header.model_dump(include={"id", "claim", "failure", "owner"})
            | {
                "subject": self.subject.name,
                "level": claim.scenario.level_on(self.subject.backend),
                "status": "passed",
                "against": _options_for(claim, self.options).runtime,
                "negative_case": header.catches,
                "command": shlex.join(command),
                "behavioural": claim_id not in self._structural,
            }
        )


def _suite_of(claim: Claim) -> Suite:
    name = claim.id.partition(".")[0]
    return load_suite(name) if claim.path is None and is_installed(name) else Suite()


def _options_for(claim: Claim, options: Options) -> Options:
    return replace(options, runtime="loopback") if claim.id in _suite_of(claim).on_loopback else options


def root_cause(
    suspects: Sequence[str], asking: set[str], suspects_if_failed: Callable[[str], Sequence[str] | None]
) -> str | None:
    """The failed claim that explains a finding with these suspects, if there is one."""
    for suspect in suspects:
        if suspect not in asking and (theirs := suspects_if_failed(suspect)) is not None:
            return root_cause(theirs, asking | {suspect}, suspects_if_failed) or suspect
    return None


def as_blocked(row: Row, cause: str) -> Row:
    """The story is told once, in the row of the cause."""
    blocked = {"status": "not_run", "reason": "blocked", "blocked_by": [cause]}
    untold: dict[str, object] = {"timeline": [], "advice": "", "replay_text": None}
    return row.model_copy(update={**blocked, **untold, "message": f"Blocked by {cause}. {row.message}"})


def subject_arguments(subject: Subject) -> list[str]:
    if subject.command:
        return ["--command", shlex.join(portable(word) for word in subject.command)]
    return [portable(subject.source)]


def replay_text(scenario: Scenario, finding: Finding, subject: Subject, options: Options) -> str:
    origin = {"command": shlex.join(subject.command)} if subject.command else {"subject": subject.source}
    level = scenario.level_on(subject.backend)
    fields = {"steps": finding.steps, "seed": finding.seed, "runtime": options.runtime, "level": level, "levels": {}}
    return scenario.changed(**fields, **origin).to_yaml()


def _judge_elsewhere(source: str, options: Options, claim: Claim) -> Judgement:
    return judge(claim.scenario, find_subject(source), _options_for(claim, options), built_in=claim.path is None)


def evidence_of(judgement: Judgement) -> str:
    if not judgement.runs:
        return ""
    faults = ", ".join(f"{kind} x{count}" if count > 1 else kind for kind, count in sorted(judgement.faults.items()))
    counts = f"{judgement.runs} run{'s' * (judgement.runs != 1)}, {judgement.requests} request"
    return counts + "s" * (judgement.requests != 1) + (f"; fired: {faults}" if faults else "")
