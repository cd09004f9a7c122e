"""The two ways in which a fake program ends other than by returning: a signal, and a gap in the fake."""

import asyncio
from dataclasses import dataclass
from signal import SIGKILL


class NotModelled(Exception):
    """The real thing would have done something here that the fake cannot, so the run gives no verdict."""


@dataclass(frozen=True)
class Kill:
    """A signal. It travels as the message of a cancellation, so a program that traps it can return an exit code."""

    signal: int
    whole_group: bool = True
    """False when only the launched process got it, and not the children that the real program would have."""

    def send(self, task: asyncio.Task[int]) -> None:
        task.cancel(self)

    @staticmethod
    def behind(cancellation: asyncio.CancelledError) -> "Kill":
        """A cancellation from anywhere else, such as the end of a run, cannot be trapped."""
        return next((message for message in cancellation.args if isinstance(message, Kill)), Kill(SIGKILL))

    @staticmethod
    def that_ended(task: asyncio.Task[int]) -> int:
        """The signal, whoever sent it, or 0 if the program returned. asyncio tells only the first who asks."""
        try:
            task.exception()
        except asyncio.CancelledError as cancellation:
            return Kill.behind(cancellation).signal
        return 0
