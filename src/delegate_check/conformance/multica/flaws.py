"""The machinery of a mutant of the Multica reference, which serves the `executor` claims too."""

import os
from collections.abc import Callable

from delegate_check.references.multica import MulticaExecutor
from delegate_check.scenarios.world import World

from ..executor.declaration import executor
from ..suites import Mutant
from .subjects import ENV, reference

Flawed = type[MulticaExecutor]


def collector(mutants: list[Mutant]) -> Callable[[str], Callable[[Flawed], Flawed]]:
    """Gives a decorator that adds a subclass of the reference to `mutants`, under the claim that must catch it."""

    def caught_by(claim: str) -> Callable[[Flawed], Flawed]:
        def add(flawed: Flawed) -> Flawed:
            def build(world: World) -> MulticaExecutor | None:
                return flawed.from_environment(os.environ)

            subject = executor(backend="multica", env=ENV, deadline_seconds=reference.deadline_seconds)(build)
            subject.name = flawed.__name__
            mutants.append(Mutant(claim, subject))
            return flawed

        return add

    return caught_by
