"""`replay`: runs one scenario file to show its timeline, stop in the debugger, or leave the fakes serving."""

import asyncio
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from delegate_check.harness.debugging import breakpoints_stop, stop_in_subject
from delegate_check.harness.loopback import LoopbackRuntime
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.format import Scenario
from delegate_check.scenarios.logs import timeline_with_logs
from delegate_check.scenarios.runner import Run, run_steps
from delegate_check.scenarios.stage import Options, Stage

from ..catalog.serving import serve_until_stopped
from ..catalog.sources import driver_source, find_subject, require_sound_shape
from ..catalog.starting import options_for
from ..catalog.suites import invariants_of
from .claims import Claim
from .observing import Observer
from .rows import Row, rows_of


class Replay:
    def __init__(self, scenario: Scenario, path: Path, source: str | None, options: Options) -> None:
        self.path, self.scenario, header = path, scenario, scenario.header
        recorded = driver_source(header.command) if header.command else header.subject
        if not (source := source or recorded):
            raise self.scenario.document.error([], "The file records no subject. Name one with --subject.")
        self.subject = find_subject(source)
        runtime = None if header.command else header.runtime
        self.options = options_for(
            self.subject, replace(options, seed=header.seed or 0, runtime=runtime or "simulated")
        )
        self._run: Run | None = None

    def play(self, *, logs: bool = False, breakpoints: bool = False) -> Row:
        """Run the scenario. If it has several variants, stop at the first that fails."""
        require_sound_shape(self.subject, self.options)
        observer = Observer(self.subject, [Claim(self.scenario, self.path)], self.options)
        observer.stops_at_first_failure = True
        with breakpoints_stop() if breakpoints else nullcontext():
            [row] = rows_of([observer.observe(self.scenario.id)]).values()
        if run := observer.deciding_run:
            self._run, row.timeline = run, timeline_with_logs(run) if logs else row.timeline or run.timeline()
        row.notes = row.notes or []
        return row

    @property
    def has_output(self) -> bool:
        return bool(self._run and self._run.stage.trace.output)

    def debug(self, say: Callable[[str], object]) -> None:
        """Run again and stop in the failing call. Runs repeat exactly, so the first pass shows which call that is."""
        if self.subject.command or not self.options.can.shares_interpreter:
            raise BadInput("--pdb needs a Python subject on the simulated runtime, where it runs in this process.")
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
        with breakpoints_stop():
            run_steps(self._run.steps, self.subject, invariants_of(self.subject), options.seed, options)
        return None

    def serve(self, port: int, announce: Callable[[str], object]) -> None:
        if self._run is None or not self._run.stage.backends:
            raise BadInput("The scenario did not run against a fake, so there is nothing to serve.")
        stage = self._run.stage

        async def serve_fakes() -> None:
            runtime = LoopbackRuntime()
            # The fakes keep the clock that they were built with, so continue it from where the run stopped.
            stopped_at = stage.runtime.now()
            vars(stage.runtime)["now"] = lambda: stopped_at + runtime.trace.clock()
            try:
                await serve_until_stopped(runtime, stage.backends, port, announce)
            finally:
                await runtime.close()

        asyncio.run(serve_fakes())
