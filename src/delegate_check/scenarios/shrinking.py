"""Makes a failing scenario as small as possible while it still fails in the same way.

It works on the steps and not on the generator's choices, so it needs few runs and works for any scenario.
"""

from collections.abc import Callable, Iterator

from .steps import Parallel, Steps

MAX_ATTEMPTS = 600


def shrink(steps: Steps, still_fails: Callable[[Steps], bool]) -> Steps:
    attempts = 0
    while attempts < MAX_ATTEMPTS:
        for candidate in _smaller(steps):
            attempts += 1
            if candidate and still_fails(candidate):
                steps = candidate
                break
            if attempts >= MAX_ATTEMPTS:
                break
        else:
            break
    return steps


def _smaller(steps: Steps) -> Iterator[Steps]:
    """Yield smaller versions of the steps, the largest cuts first."""
    size = max(len(steps) // 2, 1)
    while size:
        for start in range(0, len(steps) - size + 1, size if size > 2 else 1):
            yield steps[:start] + steps[start + size :]
        size = size // 2 if size > 3 else size - 1
    for index, step in enumerate(steps):
        options = _smaller_parallel(step) if isinstance(step, Parallel) else ([one] for one in step.simpler())
        for replacement in options:
            yield [*steps[:index], *replacement, *steps[index + 1 :]]


def _smaller_parallel(parallel: Parallel) -> Iterator[Steps]:
    branches = parallel.branches
    yield [step for branch in branches for step in branch]
    for index, branch in enumerate(branches):
        for smaller in ([], *_smaller(branch)):
            if remaining := [*branches[:index], *([smaller] if smaller else []), *branches[index + 1 :]]:
                yield [Parallel(remaining)]
