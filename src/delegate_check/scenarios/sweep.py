"""Runs all that a scenario stands for: each variant, and with `at: every-step` each place for its fault.

Where runs repeat exactly, one run is like another until its fault fires. So, as Filibuster does, a sweep skips a run
that cannot differ from one already made: its fault would never fire, or would do the same thing at the same point.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from delegate_check.harness.faults import PROCESS_FAULTS, Fault, FaultPoint

from .basics import Armed, Heal, InjectFault
from .runner import Run, run_steps
from .stage import Options
from .steps import Invariant, Parallel, Step, Steps, Variant, flattened, to_data
from .subject import Subject

MAX_PLACES = 200


@dataclass
class EarlierRuns:
    """What is known of the runs that differ only in their swept fault."""

    points: list[FaultPoint] | None = None
    """Those of a run in which the fault never fired."""
    passed: set[object] = field(default_factory=set)
    """The effect of the fault in each run that passed. A failure is run again, since each variant has to show it."""

    def add(self, run: Run, fault: Fault) -> None:
        if not fault.fired:
            if fault.at > 1 and run.verdict.status not in ("failed", "error"):
                self.points = fault.points
        elif fault.times == 1 and run.verdict.status == "passed" and not run.breaches:
            self.passed.add(_effect(fault, fault.points, len(fault.points) - 1))

    def never_fires(self, fault: Fault) -> bool:
        return self.points is not None and fault.first_hit(self.points) is None

    def has_passed(self, fault: Fault) -> bool:
        if self.points is None or (index := fault.first_hit(self.points)) is None:
            return False
        return _effect(fault, self.points, index) in self.passed


def _effect(fault: Fault, points: Sequence[FaultPoint], index: int) -> object:
    """Where it hits and what it does there. On a connection that is open already, a refusal is a reset."""
    kind = "reset" if fault.kind == "refuse" and not points[index].is_connection else fault.kind
    how = fault.times, fault.after, fault.seconds, fault.status, fault.echo, fault.retry_after, fault.reply
    return index, kind, how


def swept_faults(steps: Steps) -> list[InjectFault]:
    return [step for step in flattened(steps) if isinstance(step, InjectFault) and step.at == "every-step"]


def expanded(variant: Variant, subject: Subject, options: Options) -> Iterator[tuple[Variant, Sequence[str]]]:
    """A variant for each story or kind of fault that a step stands for, with what had to be left out."""
    for step in flattened(variant.steps):
        if expansion := step.expansion(subject, options):
            for name, concrete in expansion.steps.items() or [("", Heal())]:
                steps: Steps = _replaced(variant.steps, step, concrete) if name else [concrete]
                inner = Variant(", ".join(filter(None, [variant.name, name])), steps)
                for one, left_out in expanded(inner, subject, options):
                    yield one, [*expansion.left_out, *left_out]
            return
    yield variant, ()


def runs_of(
    variant: Variant,
    subject: Subject,
    invariants: Sequence[Invariant],
    seed: int,
    options: Options,
    earlier_sweeps: dict[str, EarlierRuns] | None = None,
) -> Iterator[tuple[str, Run]]:
    """Each run with its name. A sweep ends at the first place that the subject never reaches.

    `earlier_sweeps` is shared by the variants of one scenario. Without it no run is skipped.
    """
    swept = swept_faults(variant.steps)
    if not swept:
        yield variant.name, run_steps(variant.steps, subject, invariants, seed, options)
        return
    [fault] = swept
    earlier = None
    if earlier_sweeps is not None and options.can.repeats_exactly:
        other_steps = to_data(_replaced(variant.steps, fault, InjectFault(kind="every", at="every-step")))
        earlier = earlier_sweeps.setdefault(repr((fault.step, other_steps)), EarlierRuns())
    both_sides = fault.kind in PROCESS_FAULTS and "after" not in fault.model_fields_set
    # A transaction has two places before its commit and one after it, so each side ends by itself.
    sides = [False, True] if both_sides else [fault.after]
    armed: Fault | None = None
    for place in range(1, MAX_PLACES + 1):
        for after in list(sides):
            planned = armed and replace(armed, at=place, after=after)
            if earlier and planned and place < MAX_PLACES and earlier.has_passed(planned):
                continue
            fired = False
            if not (earlier and planned and earlier.never_fires(planned)):
                concrete = fault.model_copy(update={"at": place, **({"after": True} if after else {})})
                run = run_steps(_replaced(variant.steps, fault, concrete), subject, invariants, seed, options)
                armed = run.stage.part(Armed).by_step.get(id(concrete))
                fired = armed is not None and armed.fired > 0
                if earlier and armed:
                    earlier.add(run, armed)
                if fired and place == MAX_PLACES:
                    run.stage.left_out.append(f"the sweep of {fault.kind} past step {MAX_PLACES}")
                if fired or run.verdict.status in ("failed", "error") or (place == 1 and after == sides[0]):
                    yield _run_name(variant, fault, place, after), run
            if not fired:
                if not after or sides == [True]:
                    return
                sides.remove(after)


def _run_name(variant: Variant, fault: InjectFault, place: int, after: bool) -> str:
    name = f"{'after' if after else 'at'} step {place}"
    name = name if fault.kind in variant.name.rpartition(", ")[2].split() else f"{fault.kind} {name}"
    return f"{variant.name}, {name}" if variant.name else name


def _replaced(steps: Steps, old: Step, new: Step) -> Steps:
    return [
        Parallel([_replaced(branch, old, new) for branch in step.branches])
        if isinstance(step, Parallel)
        else (new if step is old else step)
        for step in steps
    ]
