"""The simulated wall clock, which is time-machine's."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .kernel import EPOCH_SECONDS


def _is_our_own_process() -> bool:
    started_with = getattr(getattr(sys.modules.get("__main__"), "__spec__", None), "name", "")
    return "delegate_check.cli" in sys.modules or started_with.startswith("delegate_check.")


# time-machine imports pytest if it can, to offer a fixture. That is a tenth of our start-up, and we never run pytest.
if _hides_pytest := "pytest" not in sys.modules and _is_our_own_process():
    sys.modules["pytest"] = None  # type: ignore[assignment]
try:
    import time_machine
finally:
    if _hides_pytest:
        del sys.modules["pytest"]


@contextmanager
def stopped_wall_clock() -> Iterator[Callable[[float], None]]:
    """Gives the function that sets it."""
    with time_machine.travel(EPOCH_SECONDS, tick=False) as traveller:
        yield traveller.move_to
