"""Which variants can be played on a real Multica. Decided beforehand, so that none files issues and then stops."""

from collections.abc import Sequence
from itertools import takewhile

from delegate_check.scenarios.basics import BASIC_STEPS, InjectFault
from delegate_check.scenarios.stage import Options
from delegate_check.scenarios.steps import Step, Variant, flattened
from delegate_check.scenarios.verdicts import NotRun

from ...executor.convergence import Converge
from ...executor.dispatching import Dispatch
from ...executor.expectations import Expect, ExpectShape, StartWithout
from ...executor.reading import Collect, Status
from ...executor.remote import Crowd, Delete, Fail, Finish, Progress
from ..steps import AddIssues, Comment, ExpectOfMultica, Quote, Update
from .settings import LiveSettings

MAX_FILED_AT_ONCE = 25

_LOOKING = (Expect, ExpectShape, ExpectOfMultica)
_CALLS = (Dispatch, Status, Collect, StartWithout, Converge)
_POSSIBLE = (*BASIC_STEPS, *_LOOKING, *_CALLS, Finish, Delete, Update, Quote, Crowd)


def playable_live(settings: LiveSettings, options: Options, variants: list[Variant]) -> tuple[list[Variant], list[str]]:
    playable, left_out, fewest_flags, first_obstacle = [], [], None, None
    for variant in variants:
        steps = list(flattened(variant.steps))
        if obstacle := next((step for at, step in enumerate(steps) if not _is_possible(step, steps[at + 1 :])), None):
            left_out.append(f"{variant.name} (its step `{obstacle.step}` needs a fake)")
            first_obstacle = first_obstacle or obstacle.step
        elif flags := " ".join(_missing_flags(settings, options, steps)):
            left_out.append(f"{variant.name} (needs {flags})")
            fewest_flags = min(fewest_flags or flags, flags, key=len)
        else:
            playable.append(variant)
    if not playable:
        why = f"It needs {fewest_flags}." if fewest_flags else f"Its step `{first_obstacle}` needs a fake."
        raise NotRun("needs", why)
    return playable, left_out


def _missing_flags(settings: LiveSettings, options: Options, steps: Sequence[Step]) -> list[str]:
    waits = any(isinstance(step, Finish | Converge) for step in steps)
    has_runs = any(isinstance(step, Progress) or (isinstance(step, ExpectOfMultica) and step.started) for step in steps)
    missing = {
        "--allow-writes": any(isinstance(step, Dispatch | AddIssues) for step in steps) and not settings.allow_writes,
        "--agent": (waits or has_runs) and not settings.agent_id,
        "--slow": waits and not options.slow,
    }
    return [flag for flag, is_missing in missing.items() if is_missing]


def _is_possible(step: Step, later: Sequence[Step]) -> bool:
    match step:
        case Progress():
            # Nothing holds a real agent halfway, so nothing may count on finding it there.
            meanwhile = takewhile(lambda one: not _ends(one, step.operation), later)
            return all(one.outcome == "any" for one in meanwhile if isinstance(one, Status | Collect))
        case Fail():
            return step.how == "cancelled"
        case Comment():
            return step.author == "person"
        case AddIssues():
            return step.count <= MAX_FILED_AT_ONCE
        case InjectFault():
            return step.kind != "every"  # That sweep would start the agent about a hundred times.
    return type(step) in _POSSIBLE


def _ends(step: Step, operation: str) -> bool:
    return isinstance(step, Converge) or (isinstance(step, Finish | Fail) and step.operation == operation)
