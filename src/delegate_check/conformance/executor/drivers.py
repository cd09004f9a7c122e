"""An executor in another language. Its answer to `start` says what `@executor` would."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.runner import run_steps
from delegate_check.scenarios.stage import MAIN, Options, Stage
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import NotRun, Violation

from .declaration import executor


class _StartDriver(Step):
    step = "start"

    async def run(self, stage: Stage) -> None:
        started = (await stage.worker()).started
        if not started.returned:
            raise Violation(f"The driver's `start` {started}")


def driven_executor(backend: str, command: Sequence[str]) -> Subject:
    """Starts the driver once, to hear its declaration."""
    subject = executor(backend=backend)(lambda world: None)
    subject.command = command
    run = run_steps([_StartDriver()], subject, [], 0, Options(runtime="loopback"))
    if run.status == "error":
        raise RuntimeError(f"{shlex.join(command)}: {run.message}")
    if run.status != "passed":
        raise BadInput(run.message)
    declared = run.stage.workers[MAIN].started.value["declaration"]
    subject.deadline_seconds = declared["deadline_seconds"]
    subject.options = replace(subject.options, concurrent_dispatch=declared["concurrent_dispatch"])
    usual_lacks = subject.lacks

    def lacks(need: str) -> NotRun | None:
        if need != "env":
            return usual_lacks(need)
        unpromised = NotRun("needs", 'It needs `"checks_settings": true` in the result of `start`.')
        return None if declared["checks_settings"] else unpromised

    subject.lacks = lacks
    return subject
