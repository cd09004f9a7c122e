import asyncio
import selectors

import pytest


class SkippingSelector(selectors.DefaultSelector):
    """Moves the clock instead of waiting."""

    seconds = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting, and no timer is set"
        self.seconds += timeout
        return []


def skipping_loop():
    selector = SkippingSelector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.seconds
    return loop


@pytest.fixture
def in_virtual_time():
    with asyncio.Runner(loop_factory=skipping_loop) as runner:
        yield runner.run
