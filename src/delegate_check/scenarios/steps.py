"""The base class of steps, and the compiler that turns a file's `steps` into step objects."""

import itertools
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from .documents import Document, Location, Strict, did_you_mean
from .format import Scenario
from .stage import Options, Stage
from .subject import Subject

MAX_VARIANTS = 200


class Step(Strict):
    """One entry of `steps`. Its fields are its arguments, and its docstring is its documentation."""

    step: ClassVar[str]
    needs: ClassVar[tuple[str, ...]] = ()
    """These are added to the `needs` of every scenario that uses the step."""

    async def run(self, stage: Stage) -> None:
        """Carry out the step. May raise Violation, Unmet or NotRun."""
        raise NotImplementedError

    def expansion(self, subject: Subject, options: Options) -> "Expansion | None":
        """If this step stands for several, return them. Each then gets a run of its own."""
        return None

    def leaves_work_alone(self) -> bool:
        """False if the step may change a work item's state without telling the judge, which then abstains."""
        return False

    def tested_rule(self) -> str | None:
        """The id of an invariant that this step also tests. Breaking it then fails this scenario, not blocks it."""
        return None

    def simpler(self) -> Iterator["Step"]:
        """Yield simpler versions of this step for the shrinker. A correct subject must pass each of them too."""
        return iter(())

    def without_each(self, *names: str) -> Iterator["Step"]:
        given = self.model_dump(by_alias=True, exclude_unset=True)
        for name in names:
            if name in given:
                yield self.model_validate({key: value for key, value in given.items() if key != name})

    def to_data(self) -> dict[str, Any]:
        return {self.step: self.model_dump(mode="json", by_alias=True, exclude_unset=True)}


@dataclass(frozen=True)
class Expansion:
    steps: Mapping[str, Step]
    """The steps, by the name of their variant."""
    left_out: Sequence[str] = ()


class KnownStep(Step):
    """A step that tells the judge about any effect that it has on the work."""

    def leaves_work_alone(self) -> bool:
        return True


Invariant = Callable[[Stage], Awaitable[None] | None]
"""Called after every step. It records a breach with `stage.breach`, or raises as a step does."""


@dataclass(frozen=True)
class Parallel:
    """Branches that start together. The step ends when all of them have ended."""

    branches: list[list["Step | Parallel"]]

    def to_data(self) -> dict[str, Any]:
        return {"parallel": [to_data(branch) if len(branch) > 1 else branch[0].to_data() for branch in self.branches]}


Steps = list[Step | Parallel]


@dataclass(frozen=True)
class Variant:
    name: str
    steps: Steps


def to_data(steps: Steps) -> list[dict[str, Any]]:
    return [step.to_data() for step in steps]


def flattened(steps: Steps) -> Iterator[Step]:
    for step in steps:
        if isinstance(step, Parallel):
            for branch in step.branches:
                yield from flattened(branch)
        else:
            yield step


class Vocabulary:
    def __init__(self, steps: Iterable[type[Step]]) -> None:
        self.steps = {step.step: step for step in steps}

    def compile(self, scenario: Scenario) -> list[Variant]:
        """Return one list of steps for each combination of variants. Raises BadInput."""
        return self._sequence(scenario.document, scenario.header.steps, ("steps",), allow_variants=True)

    def _sequence(self, document: Document, entries: Any, location: Location, *, allow_variants: bool) -> list[Variant]:
        if not isinstance(entries, list):
            raise document.error(location, "Expected a list of steps, each on a line that starts with `- `.")
        choices, count = [], 1
        for index, entry in enumerate(entries):
            choices.append(self._entry(document, entry, (*location, index), allow_variants))
            count *= len(choices[-1])
            if count > MAX_VARIANTS:
                raise document.error((*location, index), f"A scenario has at most {MAX_VARIANTS} variants in all.")
        return [
            Variant(", ".join(part.name for part in parts if part.name), [s for part in parts for s in part.steps])
            for parts in itertools.product(*choices)
        ]

    def _entry(self, document: Document, entry: Any, location: Location, allow_variants: bool) -> list[Variant]:
        entry = {entry: {}} if isinstance(entry, str) else entry
        if not isinstance(entry, dict) or len(entry) != 1:
            hint = " Are its arguments indented under its name?" if isinstance(entry, dict) else ""
            raise document.error(location, f"A step is one name with its arguments, as in `- restart: {{}}`.{hint}")
        [(written, arguments)] = entry.items()
        name = str(written).lower()
        location = (*location, name)
        if name == "variants" and allow_variants:
            return self._variants(document, arguments, location)
        if name == "variants":
            raise document.error(location, "`variants` cannot be inside `parallel`. Put it around it.")
        if name == "parallel":
            return [Variant("", [self._parallel(document, arguments, location)])]
        if name not in self.steps:
            hint = did_you_mean(name, [*self.steps, "variants", "parallel"])
            raise document.error(location, f"Unknown step `{written}`.{hint}")
        arguments = {} if arguments is None else arguments
        return [Variant("", [document.validate(self.steps[name], arguments, location, what=f"the step `{name}`")])]

    def _variants(self, document: Document, arguments: Any, location: Location) -> list[Variant]:
        if not isinstance(arguments, dict) or not arguments:
            raise document.error(location, "`variants` maps the name of each variant to its list of steps.")
        variants = []
        for name, entries in arguments.items():
            for inner in self._sequence(document, entries, (*location, str(name)), allow_variants=True):
                variants.append(Variant(f"{name}, {inner.name}" if inner.name else str(name), inner.steps))
        return variants

    def _parallel(self, document: Document, arguments: Any, location: Location) -> Parallel:
        if not isinstance(arguments, list) or not arguments or [] in arguments:
            raise document.error(location, "`parallel` is a list of branches, each a step or a list of steps.")
        branches = []
        for index, branch in enumerate(arguments):
            if isinstance(branch, list):
                [only] = self._sequence(document, branch, (*location, index), allow_variants=False)
            else:
                [only] = self._entry(document, branch, (*location, index), False)
            branches.append(only.steps)
        return Parallel(branches)
