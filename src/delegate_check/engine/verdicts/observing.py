"""Runs the scenario of one claim, in all of its variants, and records what each run showed."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from delegate_check.scenarios.basics import Armed
from delegate_check.scenarios.loading import portable
from delegate_check.scenarios.runner import Run
from delegate_check.scenarios.stage import Options
from delegate_check.scenarios.steps import Variant, to_data
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.sweep import EarlierRuns, expanded, runs_of
from delegate_check.scenarios.verdicts import STUCK, NotRun, Verdict

from ..catalog.suites import MissingExtra, invariants_of, is_installed, load_suite
from ..common.program import Program
from .claims import Claim, check_needs, compile_for, own_invariants
from .notes import explaining_notes
from .rows import FaultHit, Observation, Observed, Row, VariantResult, seen_in, weight

_CONCLUSIVE = weight("failed", ())
_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MAX_REFUSALS = 20
_ENOUGH_FAILURES = 5
"""A sweep goes on after a failure that another claim may explain, until it has seen this many."""
_NEVER_CALLED = Verdict("not_run", "The scenario never called the subject.", "not_exercised")

Playable = Callable[[list[Variant]], tuple[list[Variant], list[str]]]
"""Returns the variants to run, and a line about each of the others. Raises NotRun if none can run."""


def every_variant(variants: list[Variant]) -> tuple[list[Variant], list[str]]:
    return variants, []


@dataclass(frozen=True)
class Plan:
    """What is known about a subject before it runs, as plain data that a job can send back."""

    name: str
    source: str
    passing_rows: Mapping[str, Row]
    """For each claim, the row that it gets if it passes."""
    foundations: Sequence[str]
    watched: Sequence[str]
    """The claims that any scenario can show to be broken."""
    own_invariants: Sequence[str]
    sweeping: Sequence[str]
    """The claims that try a fault at every step, and so take longest."""


class Observer:
    """Runs the claims of one subject in this process."""

    def __init__(
        self,
        subject: Subject,
        claims: Sequence[Claim],
        options: Options,
        playable: Playable = every_variant,
    ) -> None:
        self.subject, self.options, self._playable = subject, options, playable
        self.claims = {claim.id: claim for claim in claims}
        self.stops_at_first_failure = False
        self.deciding_run: Run | None = None
        """The run that decided the latest observation or, if the claim passed, its last run."""
        self._suites = [load_suite(name) for name in subject.suites if is_installed(name)]

    def plan(self) -> Plan:
        return Plan(
            self.subject.name,
            self.subject.source,
            {claim.id: self._passing_row(claim) for claim in self.claims.values()},
            [suite.foundation for suite in self._suites if suite.foundation in self.claims],
            [claim_id for suite in self._suites for claim_id in suite.watched],
            own_invariants(self.subject),
            [claim.id for claim in self.claims.values() if "every-step" in str(claim.scenario.header.steps)],
        )

    def observe(self, claim_id: str) -> Observed:
        claim = self.claims[claim_id]
        options = self._options_for(claim)
        try:
            invariants, variants = invariants_of(self.subject), compile_for(claim, self.subject)
            variants, left_out = self._playable(variants)
            check_needs(claim.scenario, variants, self.subject, options)
        except MissingExtra as missing:
            return Observed(own=self.to_observation(claim, Verdict("not_run", str(missing), "needs")))
        except NotRun as not_run:
            return Observed(own=self.to_observation(claim, not_run.verdict))
        seed = options.seed if claim.scenario.header.seed is None else claim.scenario.header.seed
        observed, tally = Observed(own=self.to_observation(claim, Verdict("passed"))), _Tally(left_out)
        concrete = (one for variant in variants for one in expanded(variant, self.subject, options))
        earlier_sweeps: dict[str, EarlierRuns] = {}
        for variant, its_left_out in concrete:
            tally.left_out += its_left_out
            runs = runs_of(variant, self.subject, invariants, seed, options, earlier_sweeps)
            seen, run = self._observe_variant(claim, variant.name, runs, seed, observed, tally)
            if seen.weight > observed.own.weight:
                observed.own, seen, self.deciding_run = seen, observed.own, run
            elif observed.own.row.status == "passed":
                self.deciding_run = run
            if seen.row.status == "failed":
                observed.others.append(seen)
            is_stuck = STUCK in (seen.kind, observed.own.kind) or observed.own.row.status == "error"
            if is_stuck or (self.stops_at_first_failure and observed.own.weight >= _CONCLUSIVE):
                break
            if len(observed.others) >= _ENOUGH_FAILURES and not options.can.virtual_time:
                tally.left_out.append(f"the variants after {len(observed.others) + 1} that failed")
                break
        assert tally.runs, "A claim is never decided without a run."
        if observed.own.row.status == "passed" and not tally.was_called:
            observed.own = self.to_observation(claim, _NEVER_CALLED)
        elif observed.own.row.status == "passed" and tally.runs_left_out == tally.runs:
            why = f"All of it was left out: {'; '.join(dict.fromkeys(tally.left_out))}."
            observed.own, tally.left_out = self.to_observation(claim, Verdict("not_run", why, "not_applicable")), []
        tally.write(observed.own.row)
        return observed

    def _observe_variant(
        self, claim: Claim, name: str, runs: Iterable[tuple[str, Run]], seed: int, observed: Observed, tally: "_Tally"
    ) -> tuple[Observation, Run]:
        """Return the worst verdict of a variant's runs. Breaches of other claims are added to `observed`."""
        result = VariantResult(name=name, status="passed", runs=0)
        worst, failures, was_called = None, 0, False
        for run_name, run in runs:
            tally.add(run, result)
            was_called |= any(event.kind == "call" for event in run.stage.trace.events)
            own, elsewhere = self._attribute_breaches(claim, run)
            if worst is None or own.status == worst[0].status == "passed" or _weight(own) > _weight(worst[0]):
                worst = own, run, run_name
            for other in sorted(elsewhere):
                earlier = [breach.variant for breach in observed.breaches if breach.row.id == other]
                if seen_in(claim.id, name) not in earlier:
                    # Only the first breach gets a timeline, since the others would look much the same.
                    breach = self.to_observation(
                        self.claims[other], elsewhere[other], None if earlier else run, run_name, seed
                    )
                    breach.variant = seen_in(claim.id, name)
                    breach.row.command = self._command(self.claims[other], claim)
                    observed.breaches.append(breach)
            failures += own.status == "failed"
            if _weight(own) >= _CONCLUSIVE or failures >= _ENOUGH_FAILURES:
                break
        assert worst, "A variant has at least one run."
        own, run, run_name = worst
        shown = _NEVER_CALLED if own.status == "passed" and not was_called else own
        tally.was_called |= was_called
        if own.status == "passed" and result.runs == 1 and run.ended_early and run.stage.left_out:
            shown = Verdict("not_run", f"Left out: {run.stage.left_out[-1]}.", "not_applicable")
        result.status, result.reason, result.message = shown.status, shown.reason, shown.message
        if name or shown is own:
            tally.variants.append(result)
        seen = observed.own if own.status == observed.own.row.status == "passed" else None
        seen = seen or self.to_observation(claim, own, None if own.status == "passed" else run, run_name, seed)
        seen.variant = name
        return seen, run

    def _attribute_breaches(self, claim: Claim, run: Run) -> tuple[Verdict, dict[str, Verdict]]:
        """Split a run's result into this claim's verdict and the breaches of other claims.

        A breach fails a user's scenario. Otherwise it is charged to the claim that it breaks, so one leak fails one
        row.
        """
        own, header = run.verdict, claim.scenario.header
        others = [other for other in run.breaches if other in self.claims and other != claim.id]
        if claim.path:
            others = [] if header.subject or header.command else [o for o in others if self.claims[o].borrowed_from]
        here = [other for other in run.breaches if other == claim.id or (claim.path and other not in others)]
        if here and own.status != "error" and (claim.id in here or weight(own.status, own.causes) < _CONCLUSIVE):
            own = max([run.breaches[claim.id if claim.id in here else here[0]], own], key=_weight)
        elif claim.borrowed_from and own.status == "failed":
            own = replace(own, causes=(*own.causes, claim.borrowed_from))
        elsewhere = {other: run.breaches[other] for other in others}
        broken = self.claims.get(own.kind) if own.status == "failed" and not claim.path else None
        if broken and [one.scenario.level_on(self.subject.backend) for one in (claim, broken)] == ["should", "must"]:
            # Breaking a `must` rule fails that `must` claim, even when a `should` scenario is where it shows.
            elsewhere[broken.id], own = replace(own, causes=()), replace(own, causes=(broken.id,))
        return own, elsewhere

    def to_observation(
        self, claim: Claim, verdict: Verdict, run: Run | None = None, variant: str = "", seed: int = 0
    ) -> Observation:
        """Turn a verdict into an observation, with the advice, timeline and replay file that explain it."""
        related = [suite.explains[claim.id] for suite in self._suites if claim.id in suite.explains]
        causes = tuple(one for one in (*verdict.causes, *related) if one != claim.id and verdict.status == "failed")
        seen = Observation(row=self._passing_row(claim), causes=causes, kind=verdict.kind)
        row, scenario, subject = seen.row, claim.scenario, self.subject
        row.status, row.reason, row.message, row.variant = verdict.status, verdict.reason, verdict.message, variant
        if run and row.status == "failed" and verdict.kind != STUCK:
            hints = [suite.advice.get(claim.id) for suite in self._suites]
            usual = " ".join(filter(None, [scenario.header.advice, *hints]))
            row.advice = usual if verdict.advice is None else verdict.advice
        if run:
            row.timeline = run.timeline()
            about = {claim.id, verdict.kind, *verdict.causes}
            row.notes = explaining_notes(row.timeline, about, [suite.notes for suite in self._suites])
        if run and row.reason not in ("needs", "not_applicable"):
            origin = (
                {"command": shlex.join(subject.command)} if subject.is_users_driver else {"subject": subject.source}
            )
            how: dict[str, object] = {"seed": seed, "runtime": row.against, "level": row.level, "levels": {}}
            seen.replay_text = scenario.changed(steps=to_data(run.steps), **how, **origin).to_yaml()
        return seen

    def subject_arguments(self) -> list[str]:
        if self.subject.is_users_driver:
            words = list(map(portable, self.subject.command))
            return program.as_arguments() if (program := Program.of(words)) else ["--command", shlex.join(words)]
        source = portable(self.subject.source)
        return [f"./{source}" if source.startswith("-") else source]

    def _flag_for(self, claim: Claim) -> str | None:
        return next((suite.on_loopback[claim.id] for suite in self._suites if claim.id in suite.on_loopback), None)

    def _options_for(self, claim: Claim) -> Options:
        return replace(self.options, runtime="loopback") if self._flag_for(claim) else self.options

    def _command(self, claim: Claim, *seen_in: Claim) -> str:
        command = ["delegate-check", "run", *self.subject_arguments()]
        for one in (claim, *seen_in):
            command += ["--claim", one.id, *(["--scenario", portable(str(one.path))] if one.path else [])]
            command += filter(None, [self._flag_for(one)])
        command += ["--seed", str(self.options.seed)] if self.options.seed else []
        if self.options.runtime == "loopback" and not self.subject.is_users_driver:
            command += ["--runtime", "loopback"]
        openings = self.options.openings
        command += [word for name in openings.pass_env for word in ("--pass-env", name)]
        command += [word for path in openings.allow_write for word in ("--allow-write", os.path.relpath(path))]
        command += [word for address in openings.allow_connect for word in ("--allow-connect", address)]
        return shlex.join([*command, *(["--slow"] if self.options.slow else []), "--repeat"])

    def _passing_row(self, claim: Claim) -> Row:
        header = claim.scenario.header
        return Row.model_validate(
            header.model_dump(include={"id", "claim", "failure", "owner"})
            | {
                "subject": self.subject.name,
                "level": claim.scenario.level_on(self.subject.backend),
                "status": "passed",
                "against": self._options_for(claim).runtime,
                "negative_case": header.catches,
                "command": self._command(claim),
                "behavioural": not any(claim.id in suite.structural for suite in self._suites),
            }
        )


def _weight(verdict: Verdict) -> int:
    return weight(verdict.status, verdict.causes, verdict.reason)


class _Tally:
    """Adds up what the runs of one claim did, for the row's evidence."""

    def __init__(self, left_out: Sequence[str]) -> None:
        self.runs = self.runs_left_out = self.requests = 0
        self.was_called = False
        self.variants: list[VariantResult] = []
        self.faults: Counter[str] = Counter()
        self.unjudged: Counter[str] = Counter()
        self.refusals: list[str] = []
        self.limits: list[str] = []
        self.left_out = list(left_out)

    def add(self, run: Run, variant: VariantResult) -> None:
        variant.runs += 1
        for fault in run.stage.part(Armed).by_step.values():
            scrub = run.scrubber() if fault.places else str
            hits = [FaultHit(fault=str(fault), at=_ID.sub("{id}", scrub(place))) for place in fault.places]
            variant.faults += [hit for hit in dict.fromkeys(hits) if hit not in variant.faults]
        self.runs += 1
        self.runs_left_out += run.was_left_out
        self.requests += len(run.stage.trace.requests)
        self.faults.update(fault.kind for fault in run.stage.part(Armed).by_step.values() if fault.fired)
        self.unjudged += run.stage.unjudged
        self.refusals += run.refusals
        self.limits += run.stage.limits
        self.left_out += run.stage.left_out

    def write(self, row: Row) -> None:
        row.evidence = f"{self.runs} run{'s' * (self.runs != 1)}, {self.requests} request{'s' * (self.requests != 1)}"
        if faults := self.faults.total():
            row.evidence += f"; {faults} fault{'s' * (faults != 1)} fired ({', '.join(sorted(self.faults))})"
        row.evidence += f"; {count} answer{'s' * (count != 1)} unjudged" if (count := self.unjudged.total()) else ""
        row.variants = self.variants
        row.unjudged = dict(sorted(self.unjudged.items()))
        row.refusals = list(dict.fromkeys(self.refusals))[:_MAX_REFUSALS]
        row.limits, row.left_out = list(dict.fromkeys(self.limits)), list(dict.fromkeys(self.left_out))
