"""Opens pdb inside a simulated worker."""

import pdb
import sys
from types import FrameType
from typing import Any

from .locations import is_subjects
from .simulated import SimulatedWorker
from .workers import Worker


class _Debugger(pdb.Pdb):
    def do_quit(self, arg: str) -> Any:
        """Let the scenario run to its end."""
        return self.do_continue("")

    do_q = do_exit = do_EOF = do_quit


def stop_in_subject(worker: Worker) -> None:
    """At the first line of the subject's own code in the worker's next call."""
    assert isinstance(worker, SimulatedWorker)
    worker.process.kernel.extensions["debugging"] = True

    def watch(frame: FrameType, event: str, argument: Any) -> Any:
        return stop if is_subjects(frame.f_code.co_filename) else None

    def stop(frame: FrameType, event: str, argument: Any) -> Any:
        debugger = _Debugger(nosigint=True, readrc=False)
        debugger.set_trace(frame)
        debugger.set_step()
        return debugger.trace_dispatch(frame, event, argument)

    worker.before_next_call = lambda: sys.settrace(watch)
