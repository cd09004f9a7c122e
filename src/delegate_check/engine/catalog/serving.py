"""`serve`: keeps fakes running on loopback ports until the user stops them."""

import asyncio
import json
import signal
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from random import Random

from delegate_check.harness.loopback import LoopbackRuntime
from delegate_check.harness.service import Clock
from delegate_check.harness.trace import Event
from delegate_check.scenarios.backend import BackendKind, Fake
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.format import read_scenario
from delegate_check.scenarios.loading import load_object, split_source
from delegate_check.scenarios.runner import Run, run_steps
from delegate_check.scenarios.stage import MAIN, Options
from delegate_check.scenarios.steps import Steps, flattened
from delegate_check.scenarios.subject import Guest, Subject
from delegate_check.scenarios.sweep import swept_faults

from ..common.backends import WorkKind
from .suites import find_backend, installed_suites, vocabulary

_KEPT_EVENTS = 1_000
_WITHOUT_A_SUBJECT = ("fault", "heal", "wait")


def build_served(kind: WorkKind, script: Path | None, clock: Clock, choices: Random) -> Fake:
    if kind.serve is None and script is not None:
        raise BadInput(f"--script is for the fake model, and not for {kind.name}.")
    return kind.serve(clock, choices, script) if kind.serve else kind.build(clock, choices)


def serve(
    backend: str, *, port: int, scenario: Path | None, script: Path | None, seed: int, announce: Callable[[str], object]
) -> None:
    """`backend` is the name of one of our fakes, or `file.py:Class` for a vendor's."""
    kind = find_backend(load_object(backend) if split_source(backend)[1] else backend)
    build = partial(build_served, kind, script)
    empty_subject = Subject("server", Guest, Guest, (), (BackendKind(kind.name, build),))

    async def keep_serving(run: Run) -> None:
        if run.verdict.status != "passed" and not run.stage.gateway.faults.armed:
            raise BadInput(f"{scenario}: {run.verdict.message}")
        assert isinstance(run.stage.runtime, LoopbackRuntime)
        await serve_until_stopped(run.stage.runtime, run.stage.backends, port, announce)

    steps = _starting_steps(scenario, kind.name) if scenario else []
    run = run_steps(steps, empty_subject, [], seed, Options(seed, "loopback", slow=True), afterwards=keep_serving)
    if run.verdict.status == "error":
        raise RuntimeError(run.verdict.message)


async def serve_until_stopped(
    runtime: LoopbackRuntime, fakes: Mapping[str, Fake], port: int, announce: Callable[[str], object]
) -> None:
    """Serve until SIGINT or SIGTERM. The first fake gets `port`, and the others get free ports."""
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
    if others or swept_faults(first.steps) or "every" in (dict(step).get("kind") for step in flattened(first.steps)):
        raise scenario.document.error(
            ["steps"], "A server has one state: leave out `variants`, `every` and `every-step`."
        )
    for index, step in enumerate(first.steps):
        for inner in flattened([step]):
            if inner.step not in _WITHOUT_A_SUBJECT and inner.needs != (backend,):
                message = f"The step `{inner.step}` needs a subject. `replay --serve` serves what a run left."
                raise scenario.document.error(["steps", index], message)
    return first.steps
