"""Keeps fakes on loopback ports until the user stops them."""

import asyncio
import json
import signal
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from delegate_check.harness.loopback import LoopbackRuntime
from delegate_check.harness.trace import Event
from delegate_check.scenarios.documents import BadInput, did_you_mean
from delegate_check.scenarios.format import read_scenario
from delegate_check.scenarios.runner import Run, run_steps
from delegate_check.scenarios.stage import MAIN, Options
from delegate_check.scenarios.steps import Steps, flattened
from delegate_check.scenarios.subject import Guest, Subject
from delegate_check.scenarios.sweep import swept_faults

from .suites import MissingExtra, folders_with, installed_suites, part_of, vocabulary

_KEPT_EVENTS = 1_000
_WITHOUT_A_SUBJECT = ("fault", "heal", "wait")


def serve(
    backend: str, *, port: int, scenario: Path | None, script: Path | None, seed: int, announce: Callable[[str], object]
) -> None:
    known = folders_with("serving.py")
    if backend not in known:
        raise BadInput(f"There is no fake `{backend}`.{did_you_mean(backend, known) or ' Use ' + ', '.join(known)}")
    try:
        module: Any = part_of(backend, "serving")
    except MissingExtra as missing:
        raise BadInput(f"Cannot serve {backend}. {missing}") from None
    nobody = Subject("server", Guest, Guest, (), {backend: lambda clock, choices: module.serve(clock, choices, script)})

    async def keep_serving(run: Run) -> None:
        if run.status != "passed" and not run.stage.gateway.faults.armed:
            raise BadInput(f"{scenario}: {run.message}")
        assert isinstance(run.stage.runtime, LoopbackRuntime)
        await hold(run.stage.runtime, run.stage.backends, port, announce)

    steps = _starting_steps(scenario, backend) if scenario else []
    run = run_steps(steps, nobody, [], seed, Options(seed, "loopback", slow=True), afterwards=keep_serving)
    if run.status == "error":
        raise RuntimeError(run.message)


async def hold(
    runtime: LoopbackRuntime, fakes: Mapping[str, Any], port: int, announce: Callable[[str], object]
) -> None:
    """The first fake gets `port`. Returns on SIGINT or SIGTERM."""
    loop, stopped = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stopped.set)

    def forget_old_events(event: Event) -> None:
        if len(runtime.trace.events) > 2 * _KEPT_EVENTS:
            del runtime.trace.events[:-_KEPT_EVENTS], runtime.trace.requests[:-_KEPT_EVENTS]

    runtime.gateway.max_requests = None
    runtime.gateway.observers.append(forget_old_events)
    for name, fake in fakes.items():
        try:
            url = await runtime.mount(name, fake, MAIN, port)
        except OSError as error:
            raise BadInput(f"Cannot listen on port {port}: {error.strerror}. --port 0 takes any free one.") from None
        announce(json.dumps({"url": url, **fake.settings()}))
        port = 0
    await stopped.wait()


def _starting_steps(path: Path, backend: str) -> Steps:
    scenario = read_scenario(path)
    [first, *others] = vocabulary(installed_suites()).compile(scenario)
    if others or swept_faults(first.steps):
        raise scenario.document.error(["steps"], "A server has one state: leave out `variants` and `every-step`.")
    for index, step in enumerate(first.steps):
        for inner in flattened([step]):
            if inner.step not in _WITHOUT_A_SUBJECT and inner.needs != (backend,):
                message = f"The step `{inner.step}` needs a subject. `replay --serve` serves what a run left."
                raise scenario.document.error(["steps", index], message)
    return first.steps
