"""Runs all that a scenario stands for: each variant, and with `at: every-step` each place for its fault."""

from collections.abc import Iterator, Sequence

from delegate_check.harness.faults import PROCESS_FAULTS, Fault

from .basics import Armed, Heal, InjectFault
from .runner import Run, run_steps
from .stage import Options
from .steps import Invariant, Parallel, Step, Steps, Variant, flattened
from .subject import Subject

MAX_PLACES = 200

Places = dict[object, int]
"""How many places a sweep has, shared by the variants that differ only in the kind of their fault."""


def swept_faults(steps: Steps) -> list[InjectFault]:
    return [step for step in flattened(steps) if isinstance(step, InjectFault) and step.at == "every-step"]


def expanded(
    variant: Variant, subject: Subject, options: Options, places: Places | None = None
) -> Iterator[tuple[Variant, Places, Sequence[str]]]:
    """A variant for each story or kind of fault that a step stands for, with what had to be left out."""
    for step in flattened(variant.steps):
        if expansion := step.expansion(subject, options):
            shared: Places | None = {} if step in swept_faults(variant.steps) else None
            for name, concrete in expansion.steps.items() or [("", Heal())]:
                steps: Steps = _replaced(variant.steps, step, concrete) if name else [concrete]
                inner = Variant(", ".join(filter(None, [variant.name, name])), steps)
                for one, its_places, left_out in expanded(inner, subject, options, shared):
                    yield one, its_places, [*expansion.left_out, *left_out]
            return
    yield variant, {} if places is None else places, ()


def runs_of(
    variant: Variant,
    subject: Subject,
    invariants: Sequence[Invariant],
    seed: int,
    options: Options,
    places: Places | None = None,
) -> Iterator[tuple[str, Run]]:
    """Each run with its name. A sweep ends at the first place that the subject never reaches."""
    places = {} if places is None else places
    swept = swept_faults(variant.steps)
    if not swept:
        yield variant.name, run_steps(variant.steps, subject, invariants, seed, options)
        return
    [fault] = swept
    both_sides = fault.kind in PROCESS_FAULTS and "after" not in fault.model_fields_set
    # A transaction has two places before its commit and one after it, so each side ends by itself.
    sides = [False, True] if both_sides else [fault.after]
    # Until its fault fires, one simulated run is like another, so kinds that hit the same places have as many.
    assert fault.kind != "every"
    hits = Fault(fault.kind).reach
    for place in range(1, places.get(hits, MAX_PLACES) + 1):
        for after in list(sides):
            concrete = fault.model_copy(update={"at": place, **({"after": True} if after else {})})
            run = run_steps(_replaced(variant.steps, fault, concrete), subject, invariants, seed, options)
            armed = run.stage.part(Armed).by_step.get(id(concrete))
            fired = armed is not None and armed.fired > 0
            if fired and place == MAX_PLACES:
                run.stage.left_out.append(f"the sweep of {fault.kind} past step {MAX_PLACES}")
            if fired or run.verdict.status in ("failed", "error") or (place == 1 and after == sides[0]):
                name = f"{'after' if after else 'at'} step {place}"
                name = name if fault.kind in variant.name.rpartition(", ")[2].split() else f"{fault.kind} {name}"
                yield (f"{variant.name}, {name}" if variant.name else name), run
            if not fired and (not after or sides == [True]):
                if place > 1 and options.can.repeats_exactly and run.verdict.status != "failed":
                    places[hits] = place - 1
                return
            if not fired:
                sides.remove(after)


def _replaced(steps: Steps, old: Step, new: Step) -> Steps:
    return [
        Parallel([_replaced(branch, old, new) for branch in step.branches])
        if isinstance(step, Parallel)
        else (new if step is old else step)
        for step in steps
    ]
