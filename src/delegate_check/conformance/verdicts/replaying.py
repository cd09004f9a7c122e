"""Runs one scenario file for a developer: with its whole timeline, in the debugger, or with the fakes left up."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from delegate_check.harness.debugging import stop_in_subject
from delegate_check.harness.loopback import LoopbackRuntime
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.format import read_scenario
from delegate_check.scenarios.loading import is_path, split_source
from delegate_check.scenarios.runner import Run, run_steps
from delegate_check.scenarios.stage import Options, Stage

from ..catalog.serving import hold
from ..catalog.sources import driver_source, find_subject, require_sound_shape
from ..catalog.suites import invariants_of
from .claims import Claim
from .observing import Observer
from .rows import Row, rows_of


class Replay:
    def __init__(self, path: Path, source: str | None, options: Options) -> None:
        self.path, self.scenario = path, read_scenario(path)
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
        require_sound_shape(self.subject, self.options)
        observer = Observer(self.subject, [Claim(self.scenario, self.path)], self.options)
        [row] = rows_of([observer.observe(self.scenario.id)]).values()
        self._run = observer.telling_run
        row.timeline = row.timeline or (self._run.timeline() if self._run else [])
        return row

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
