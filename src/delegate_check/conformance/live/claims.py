"""Runs against a real Multica those claims whose steps can be taken there."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from delegate_check.scenarios.basics import BASIC_STEPS
from delegate_check.scenarios.steps import Step, flattened
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import NotRun

from ..executor.dispatching import Dispatch
from ..executor.expectations import Expect, ExpectShape, StartWithout
from ..executor.reading import Collect, Status
from ..executor.remote import Delete, Fail, Finish, Progress
from ..multica.backend import MULTICA
from ..multica.steps import Comment, ExpectOfMultica, Update
from ..verdicts.checking import Check
from ..verdicts.claims import Claim, compile_for
from ..verdicts.observing import Observer
from ..verdicts.rows import Row
from .gateway import Gateway
from .real_multica import LiveBackend
from .settings import LiveSettings

_LOOKING = (Expect, ExpectShape, ExpectOfMultica)
_POSSIBLE = (*BASIC_STEPS, *_LOOKING, Dispatch, Status, Collect, Finish, Delete, Update, StartWithout)


def can_run_live(subject: Subject) -> bool:
    return subject.kind == "executor" and MULTICA in subject.backends


def run_live(plain: Observer, gateway: Gateway, selected: set[str], on_done: Callable[[str], object]) -> list[Row]:
    """A `live` row for each claim of `plain`, whose subject has the backend Multica."""
    subject = replace(plain.subject, backends=(replace(MULTICA, build=lambda clock, choices: LiveBackend(gateway)),))  # type: ignore[arg-type, return-value]
    options = replace(plain.options, runtime="loopback")
    obstacle = partial(_obstacle, plain, gateway.settings)
    rows = Check(subject, list(plain.claims.values()), options, obstacle).run(selected, on_done)
    flags = " --live" + " --allow-writes" * gateway.settings.allow_writes + " --slow" * options.slow
    flags += f" --agent {gateway.settings.agent_id}" if gateway.settings.agent_id else ""
    blanks = plain.plan().blanks
    for row in rows:
        row.against, row.command = "live", blanks[row.id].command + flags
        for moment in row.timeline:
            if moment.status == 200:
                moment.response_body = ""  # Evidence gets shared, and a list holds other people's issues.
    return rows


def _obstacle(plain: Observer, settings: LiveSettings, claim: Claim) -> NotRun | None:
    """Decided beforehand, so that a scenario which cannot reach its end leaves no issues behind."""
    variants = compile_for(claim, plain.subject)
    sequences = [list(flattened(variant.steps)) for variant in variants]
    for steps in sequences:
        for step, following in zip_longest(steps, steps[1:]):
            if not _is_possible(step, following):
                return NotRun("needs", f"Its step `{step.step}` needs a fake.")
    steps = [step for sequence in sequences for step in sequence]
    waits = any(isinstance(step, Finish) for step in steps)
    watches_runs = any(isinstance(step, ExpectOfMultica) and step.started for step in steps)
    missing = {
        "--allow-writes": any(isinstance(step, Dispatch) for step in steps) and not settings.allow_writes,
        "--agent": (waits or watches_runs) and not settings.agent_id,
        "--slow": waits and not plain.options.slow,
    }
    flags = [flag for flag, is_missing in missing.items() if is_missing]
    return NotRun("needs", f"It needs {' '.join(flags)}.") if flags else None


def _is_possible(step: Step, following: Step | None) -> bool:
    match step:
        case Progress():
            return isinstance(following, Finish) and following.operation == step.operation
        case Fail():
            return step.how == "cancelled"
        case Comment():
            return step.author == "person"
    return type(step) in _POSSIBLE
