"""Judges one scenario against one subject, over all of its variants."""

from collections import Counter
from dataclasses import dataclass, field, replace

from delegate_check.scenarios.basics import Armed
from delegate_check.scenarios.documents import did_you_mean
from delegate_check.scenarios.format import Scenario
from delegate_check.scenarios.runner import Invariants, Run, Status
from delegate_check.scenarios.stage import Options
from delegate_check.scenarios.steps import Variant, flattened, to_data
from delegate_check.scenarios.story import Moment
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.sweep import runs_of, swept_faults
from delegate_check.scenarios.verdicts import NotRun, Reason

from .suites import MissingExtra, folders_with, installed_suites, invariants_of, load_suite, vocabulary

_RUNTIMES = ("simulated", "loopback")


@dataclass
class Finding:
    """How one run ended badly, with all that a report needs of it."""

    status: Status
    message: str
    reason: Reason | None = None
    suspects: tuple[str, ...] = ()
    variant: str = ""
    stuck: bool = False
    timeline: list[Moment] = field(default_factory=list)
    steps: list[dict[str, object]] = field(default_factory=list)
    seed: int = 0

    @classmethod
    def of(cls, run: Run, variant: str, seed: int, *, breach: str | None = None) -> "Finding":
        told = cls("failed", run.message, variant=variant, timeline=run.timeline(), steps=to_data(run.steps), seed=seed)
        if breach is not None:
            told.message = run.breaches[breach]
        else:
            told.status, told.reason, told.suspects, told.stuck = run.status, run.reason, run.suspects, run.stuck
        return told

    @property
    def weight(self) -> int:
        """Of several, the heaviest is reported: a violation that was seen outranks all but our own bug."""
        if self.status == "failed":
            return 2 if self.suspects else 3
        return 4 if self.status == "error" else 1


@dataclass
class Judgement:
    finding: Finding | None = None
    """None: it passed."""
    breaches: dict[str, Finding] = field(default_factory=dict)
    """What the always-on invariants saw, by the claim that it belongs to."""
    runs: int = 0
    requests: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    limits: list[str] = field(default_factory=list)
    simulated_seconds: float = 0.0


def compile_for(scenario: Scenario, subject: Subject, *, built_in: bool) -> list[Variant]:
    """Raises BadInput, so calling it early checks a user's file before anything runs."""
    suites = subject.suites if built_in else installed_suites()
    variants = vocabulary(suites).compile(scenario)
    if any(len(swept_faults(variant.steps)) > 1 for variant in variants):
        raise scenario.document.error(["steps"], "Only one fault in a scenario can be `at: every-step`.")
    if not built_in:
        known = [*_RUNTIMES, *subject.backends, *folders_with("__init__.py")]
        known += [need for suite in suites for need in load_suite(suite).needs]
        for index, need in enumerate(scenario.header.needs):
            if need.lower() not in known:
                raise scenario.document.error(["needs", index], f"Unknown need `{need}`.{did_you_mean(need, known)}")
    return variants


def judge(scenario: Scenario, subject: Subject, options: Options, *, built_in: bool) -> Judgement:
    """A built-in scenario leaves breaches of the always-on invariants to their claims. Any other fails on them."""
    try:
        invariants = invariants_of(subject)
        variants = compile_for(scenario, subject, built_in=built_in)
        check_needs(scenario, variants, subject, options)
    except MissingExtra as missing:
        return Judgement(Finding("not_run", str(missing), "needs"))
    except NotRun as not_run:
        return Judgement(Finding("not_run", str(not_run), not_run.reason))
    seed = options.seed if scenario.header.seed is None else scenario.header.seed
    judgement = Judgement()
    for variant in variants:
        for name, run in runs_of(variant, subject, invariants, seed, options):
            _count(judgement, run)
            finding = finding_of(run, scenario.id, name, seed, built_in=built_in)
            for claim in run.breaches.keys() - judgement.breaches.keys() if built_in else ():
                judgement.breaches[claim] = Finding.of(run, name, seed, breach=claim)
            if built_in and finding and run.invariant and _is_beside_the_point(run, invariants):
                judgement.breaches.setdefault(run.invariant, replace(finding))
                finding.suspects = (run.invariant,)
            if finding and (judgement.finding is None or finding.weight > judgement.finding.weight):
                judgement.finding = finding
            if finding and finding.weight >= 3:
                return judgement
    return judgement


def _is_beside_the_point(run: Run, invariants: Invariants) -> bool:
    """An invariant stopped a scenario that is about something else, so the failure is its own claim's."""
    broken = next(invariant for build in invariants if (invariant := build()).claim == run.invariant)
    return hasattr(broken, "is_tested_by") and not broken.is_tested_by(run.steps)


def finding_of(run: Run, scenario_id: str, variant: str, seed: int, *, built_in: bool) -> Finding | None:
    breach = scenario_id if scenario_id in run.breaches else None
    if breach is None and not built_in and (run.status != "failed" or run.suspects):
        breach = next(iter(run.breaches), None)
    if run.status == "error" or (breach is None and run.status != "passed"):
        return Finding.of(run, variant, seed)
    return Finding.of(run, variant, seed, breach=breach) if breach else None


def _count(judgement: Judgement, run: Run) -> None:
    judgement.runs += 1
    judgement.requests += len(run.stage.trace.requests)
    judgement.faults.update(fault.kind for fault in run.stage.part(Armed).by_step.values() if fault.fired)
    judgement.limits += [limit for limit in run.stage.limits if limit not in judgement.limits]
    judgement.simulated_seconds += run.seconds


def check_needs(scenario: Scenario, variants: list[Variant], subject: Subject, options: Options) -> None:
    if lack := subject.lacks("start"):
        raise lack
    needs = [need.lower() for need in scenario.header.needs]
    needs += [need for variant in variants for step in flattened(variant.steps) for need in step.needs]
    for need in dict.fromkeys(needs):
        if need in (subject.kind, options.runtime) or need in subject.backends or need in subject.suites:
            continue
        if need in _RUNTIMES:
            raise NotRun("needs", f"It runs only with --runtime {need}.")
        if need in folders_with("__init__.py"):
            raise NotRun("not_applicable", f"It is for {need} subjects.")
        if lack := subject.lacks(need):
            raise lack
