"""Opens pdb inside a simulated worker."""

import pdb
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from .descriptors import Descriptors
from .kernel import Kernel, this_thread
from .locations import is_subjects
from .patches.output import Breakpoints
from .simulated import SimulatedWorker
from .transactions import outside_simulation
from .workers import Worker


class _Debugger(pdb.Pdb):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__(nosigint=True, readrc=False)
        self._kernel = kernel

    def interaction(self, *arguments: Any) -> None:
        """Pause the simulation and its watchdog at the prompt, and do not count its output as the subject's."""
        self._kernel.at_prompt = True
        try:
            with self._kernel.part(Descriptors).released(), outside_simulation():
                super().interaction(*arguments)
        finally:
            self._kernel.at_prompt = False

    def do_quit(self, arg: str) -> Any:
        """Quitting lets the scenario run to its end."""
        return self.do_continue("")

    do_q = do_exit = do_EOF = do_quit


@contextmanager
def breakpoints_stop() -> Iterator[None]:
    """Within this context, `breakpoint()` and `pdb.set_trace()` in a simulation open the debugger."""

    def stop(frame: FrameType) -> None:
        assert this_thread.simulated is not None
        _Debugger(this_thread.simulated.kernel).set_trace(frame)

    before, Breakpoints.stop = Breakpoints.stop, stop
    try:
        yield
    finally:
        Breakpoints.stop = before


def stop_in_subject(worker: Worker) -> None:
    """Open the debugger at the first line of the subject's own code in the worker's next call."""
    assert isinstance(worker, SimulatedWorker)

    def watch(frame: FrameType, event: str, argument: Any) -> Any:
        return stop if is_subjects(frame.f_code.co_filename) else None

    def stop(frame: FrameType, event: str, argument: Any) -> Any:
        debugger = _Debugger(worker.process.kernel)
        debugger.set_trace(frame)
        debugger.set_step()
        return debugger.trace_dispatch(frame, event, argument)

    worker.before_next_call = lambda: sys.settrace(watch)
