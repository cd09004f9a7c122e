"""Runs one scenario file for a developer: with its whole timeline, in the debugger, or with the fakes left up."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from delegate_check.harness.debugging import stop_in_subject
from delegate_check.harness.loopback import LoopbackRuntime
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.format import read_scenario
from delegate_check.scenarios.runner import Run, run_steps
from delegate_check.scenarios.stage import Options, Stage
from delegate_check.scenarios.sweep import runs_of
from delegate_check.scenarios.verdicts import NotRun

from .evidence import Row
from .judging import Finding, check_needs, compile_for, finding_of
from .loading import is_path, split_source
from .serving import hold
from .sources import driver_source, find_subject, require_sound_shape
from .suites import MissingExtra, invariants_of


class Replay:
    def __init__(self, path: Path, source: str | None, options: Options) -> None:
        self.scenario = read_scenario(path)
        header = self.scenario.header
        recorded = (
            driver_source(header.command) if header.command else header.subject and _located(header.subject, path)
        )
        if not (source := source or recorded):
            raise self.scenario.document.error([], "The file records no subject. Name one with --subject.")
        self.subject = find_subject(source)
        runtime = "loopback" if self.subject.command else "simulated" if header.command else header.runtime
        self.options = replace(options, seed=header.seed or 0, runtime=runtime or "simulated")
        self._run: Run | None = None

    def play(self) -> Row:
        """Of several variants, the first that fails."""
        header = self.scenario.header
        row = Row.model_validate(
            header.model_dump(include={"id", "claim", "level"})
            | {"subject": self.subject.name, "status": "passed", "against": self.options.runtime}
        )
        try:
            variants = compile_for(self.scenario, self.subject, built_in=False)
            check_needs(self.scenario, variants, self.subject, self.options)
            invariants = invariants_of(self.subject)
        except (NotRun, MissingExtra) as lack:
            return row.model_copy(update={"status": "not_run", "reason": "needs", "message": str(lack)})
        require_sound_shape(self.subject, self.options)
        worst: Finding | None = None
        for variant in variants:
            for name, run in runs_of(variant, self.subject, invariants, self.options.seed, self.options):
                finding = finding_of(run, header.id, name, self.options.seed, built_in=False)
                if worst is None or (finding and finding.weight > worst.weight):
                    worst, self._run = finding, run
        if worst is None:
            row.timeline = self._run.timeline() if self._run else []
            return row
        advice = header.advice if worst.status == "failed" else ""
        told = {name: getattr(worst, name) for name in ("status", "reason", "message", "variant", "timeline")}
        return row.model_copy(update={**told, "advice": advice})

    def debug(self, say: Callable[[str], object]) -> None:
        """The run repeats exactly, so the first pass tells which call to stop in."""
        if self.options.runtime != "simulated":
            raise BadInput("--pdb needs the simulated runtime, where the subject runs in this process.")
        calls = self._run.stage.calls if self._run else []
        if self._run is None or not calls:
            return say("The subject was never called, so there is nowhere to stop.")  # type: ignore[return-value]
        marked = [call for call in calls if call.ending.mark or any(event.mark for event in call.requests)]
        failing = (marked or calls)[-1]
        say(f"Stopping in {failing.label}. Time stands still until you continue.")

        def before_call(stage: Stage, number: int, worker: str) -> None:
            if number == failing.number:
                stop_in_subject(stage.workers[worker])

        options = replace(self.options, before_call=before_call)
        run_steps(self._run.steps, self.subject, invariants_of(self.subject), options.seed, options)
        return None

    def serve(self, port: int, announce: Callable[[str], object]) -> None:
        if self._run is None or not self._run.stage.backends:
            raise BadInput("The scenario did not run against a fake, so there is nothing to serve.")
        stage = self._run.stage

        async def serve_fakes() -> None:
            runtime = LoopbackRuntime()
            # The fakes keep the clock that they were built with, so it has to go on from where the run stopped.
            stopped_at = stage.runtime.now()
            vars(stage.runtime)["now"] = lambda: stopped_at + runtime.trace.clock()
            try:
                await hold(runtime, stage.backends, port, announce)
            finally:
                await runtime.close()

        asyncio.run(serve_fakes())


def _located(source: str, replay: Path) -> str:
    """A recorded path starts where the run did, which is usually a folder above the evidence."""
    target, name = split_source(source)
    if is_path(target) and not Path(target).is_file():
        for folder in replay.resolve().parents:
            if (folder / target).is_file():
                return f"{folder / target}:{name}" if name else str(folder / target)
    return source
