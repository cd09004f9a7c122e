"""Decides what can be played on a real Multica, before it runs, so that no variant files issues and then stops."""

from collections.abc import Sequence
from itertools import takewhile
from typing import TypeVar

from delegate_check.engine.common.live.settings import LiveFlags
from delegate_check.scenarios.basics import BASIC_STEPS, Heal, InjectFault, SkipUnless
from delegate_check.scenarios.stage import Options
from delegate_check.scenarios.steps import Parallel, Step, Steps, Variant, flattened
from delegate_check.scenarios.verdicts import NotRun

from ...executor.convergence import Converge
from ...executor.dispatching import Dispatch
from ...executor.expectations import Expect, ExpectShape, StartWithout
from ...executor.operations import PLAIN_STATUS
from ...executor.reading import Collect, Status
from ...executor.remote import Crowd, Delete, Fail, Finish, Progress
from ..steps import AddIssues, Comment, ExpectOfMultica, Quote, Update
from .existing_issue import existing_issue
from .steps import CollectOfExistingIssue, DispatchToExistingIssue, NobodyFinishes, StatusOfExistingIssue

MAX_FILED_AT_ONCE = 25

_ABOUT_ANY_READ = {
    "executor.calls-end",
    "executor.no-echoed-secret",
    "executor.no-secret-leak",
    "executor.reads-do-not-write",
    "executor.rejections-are-structured",
    "executor.transport-errors-are-structured",
    "multica.workspace-on-reads",
}
"""These claims hold whatever state the work is in, so they can be tested on any issue."""
_ABOUT_A_RESULT = {"executor.collect-repeatable", "executor.collect-returns-result", "executor.handle-survives-restart"}
"""These can be tested on an existing issue whose agent has delivered."""
_WITHOUT_AN_AGENT = _ABOUT_ANY_READ | {
    "executor.metadata-stays-local",
    "executor.missing-remote",
    "multica.workspace-on-create",
}
"""These can be tested on an issue of our own that nobody works on."""

_LOOKING = (Expect, ExpectShape, ExpectOfMultica)
_CALLS = (Dispatch, Status, Collect, StartWithout, Converge)
_POSSIBLE = (*BASIC_STEPS, *_LOOKING, *_CALLS, Finish, Delete, Update, Quote, Crowd)
_ON_EXISTING_ISSUE = (*BASIC_STEPS, ExpectOfMultica, Dispatch, Status, Collect, Finish, Progress)
_Step = TypeVar("_Step", bound=Step)
_Played = tuple[Sequence[Step], list[str]]
"""The steps to play, and a line for each part that is left out."""


def playable_live(
    flags: LiveFlags, options: Options, claim_id: str, variants: list[Variant]
) -> tuple[list[Variant], list[str]]:
    """Return each variant whole if possible, or else the part of it that still tests its claim."""
    if claim_id == PLAIN_STATUS:
        return _status_as_it_is(flags)
    playable, left_out, flags_needed, obstacles = [], [], [], []
    for variant in variants:
        steps = list(flattened(variant.steps))
        if obstacle := next((step for at, step in enumerate(steps) if not _is_possible(step, steps[at + 1 :])), None):
            left_out.append(f"{variant.name} (its step `{obstacle.step}` cannot be played on a real server)")
            obstacles.append(obstacle.step)
        elif not (missing := " ".join(_missing_flags(flags, options, steps))):
            playable.append(variant)
        elif played := _playable_part(flags, claim_id, variant.steps, missing):
            playable.append(Variant(variant.name, [*played[0]]))
            left_out += played[1]
        else:
            missing = "--allow-writes" if claim_id in _WITHOUT_AN_AGENT else missing
            left_out.append(f"{variant.name} (needs {missing})")
            flags_needed.append(missing)
    if playable:
        return playable, left_out
    if not flags_needed:
        raise NotRun("needs", f"Its step `{obstacles[0]}` cannot be played on a real server.")
    issue = "an issue to read, or " if claim_id in _ABOUT_ANY_READ else ""
    issue = "an --issue that its agent has delivered, or " if claim_id in _ABOUT_A_RESULT else issue
    raise NotRun("needs", f"It needs {issue}{min(flags_needed, key=len)}.")


def _status_as_it_is(flags: LiveFlags) -> tuple[list[Variant], list[str]]:
    """A real agent cannot be paused, so only work that has ended has a status that we know."""
    if not ((issue := existing_issue(flags.issue)) and issue.answer):
        raise NotRun("needs", "It needs an --issue that its agent has delivered.")
    steps = [Dispatch(operation="a"), Finish(operation="a"), Status(operation="a", outcome="current")]
    left_out = "a status that changes (it cannot be played on a real server)"
    return [Variant("finished", [*_on_existing_issue(steps)])], [left_out]


def _playable_part(flags: LiveFlags, claim_id: str, steps: Steps, missing: str) -> _Played | None:
    if not (sequence := [step for step in steps if not isinstance(step, Parallel)]) or sequence != steps:
        return None
    if flags.allow_writes and claim_id in _WITHOUT_AN_AGENT:
        return _without_a_worker(sequence), [f"finished work (needs {missing})"]
    if claim_id not in _ABOUT_ANY_READ | _ABOUT_A_RESULT or not all(map(_suits_existing_issue, sequence)):
        return None
    if not (issue := existing_issue(flags.issue)):
        return None
    left_out = [] if flags.allow_writes else ["dispatch, whose create was not sent (needs --allow-writes)"]
    if any(isinstance(step, Progress) for step in sequence):
        if claim_id in _ABOUT_A_RESULT:
            return None
        left_out.append(f"work that is under way (needs {missing})")
    if issue.answer:
        return _on_existing_issue([step for step in sequence if not isinstance(step, Progress)]), left_out
    if claim_id in _ABOUT_A_RESULT:
        return None
    left_out.append(f"a result that we know (needs an --issue that its agent has delivered, or {missing})")
    return _on_existing_issue(_without_a_worker(sequence)), left_out


def _without_a_worker(steps: Sequence[Step]) -> list[Step]:
    played: list[Step] = []
    for step in steps:
        if isinstance(step, Finish):
            played.append(_converted(NobodyFinishes, step))
        elif isinstance(step, Collect) and step.outcome in ("delivered", "ok"):
            played.append(step.model_copy(update={"outcome": "any"}))
        elif not isinstance(step, Progress):
            played.append(step)
    return played


def _suits_existing_issue(step: Step) -> bool:
    return type(step) in _ON_EXISTING_ISSUE and not (isinstance(step, InjectFault) and step.when in ("create", "write"))


def _on_existing_issue(steps: Sequence[Step]) -> list[Step]:
    """Rewrite the steps so that the existing issue stands for the first operation, and drop the others."""
    first = next(step for step in steps if isinstance(step, Dispatch))
    if any(isinstance(step, InjectFault) for step in steps):
        # A fault may keep every read from the server, and a pass needs at least one that arrived.
        steps = [*steps, Heal(), *(read(operation=first.operation, outcome="any") for read in (Status, Collect))]
    played: list[Step] = []
    for step in steps:
        if step is first:
            played.append(_converted(DispatchToExistingIssue, step))
        elif isinstance(step, Dispatch) or getattr(step, "operation", first.operation) != first.operation:
            continue
        elif isinstance(step, Status | Collect):
            played.append(
                _converted(StatusOfExistingIssue if isinstance(step, Status) else CollectOfExistingIssue, step)
            )
        else:
            played.append(step)
    return played


def _converted(kind: type[_Step], step: Step) -> _Step:
    return kind.model_validate(step.model_dump(by_alias=True, exclude_unset=True))


def _missing_flags(flags: LiveFlags, options: Options, steps: Sequence[Step]) -> list[str]:
    waits = any(isinstance(step, Finish | Converge) for step in steps)
    has_runs = any(isinstance(step, Progress) or (isinstance(step, ExpectOfMultica) and step.started) for step in steps)
    missing = {
        "--allow-writes": any(isinstance(step, Dispatch | AddIssues) for step in steps) and not flags.allow_writes,
        "--agent": (waits or has_runs) and not flags.agent,
        "--slow": waits and not options.slow,
    }
    return [flag for flag, is_missing in missing.items() if is_missing]


def _is_possible(step: Step, later: Sequence[Step]) -> bool:
    match step:
        case Progress():
            # A real agent cannot be paused halfway, so no later step may expect to find it there.
            meanwhile = takewhile(lambda one: not _ends(one, step.operation), later)
            return all(one.outcome == "any" for one in meanwhile if isinstance(one, Status | Collect))
        case Finish():
            return not step.pad_to  # A real agent chooses its own words, so its result cannot be padded.
        case Fail():
            return step.how == "cancelled"
        case Comment():
            return step.author == "person"
        case AddIssues():
            return step.count <= MAX_FILED_AT_ONCE
        case InjectFault():
            return step.kind != "every"  # That sweep would start the agent about a hundred times.
        case Crowd():
            return not step.required  # The rules keep a subject from other people's issues, so no damage could show.
        case SkipUnless():
            return step.need != "simulated"
    return type(step) in _POSSIBLE


def _ends(step: Step, operation: str) -> bool:
    return isinstance(step, Converge) or (isinstance(step, Finish | Fail) and step.operation == operation)
