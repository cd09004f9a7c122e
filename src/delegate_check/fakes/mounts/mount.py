"""The base of the mounts for users' own tests: a fake on its own event loop, with faults that can be armed."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Self, TypeVar, get_args

from delegate_check.harness.faults import PROCESS_FAULTS, Fault, FaultKind, Faults
from delegate_check.harness.service import Request
from delegate_check.harness.trace import Trace

_Result = TypeVar("_Result")
_KINDS = [kind for kind in get_args(FaultKind) if kind not in PROCESS_FAULTS]
_LABELS = ("any", "create", "write", "read", "event", "callback", "message")


class UsersClock:
    def now(self) -> float:
        """Look up `time.time` on each call, so that freezegun and time-machine apply whenever they were started."""
        return time.time()


class _UnfrozenLoop(asyncio.SelectorEventLoop):
    def time(self) -> float:
        """Use a clock that freezegun does not stop. It stops `time.monotonic`, and so an ordinary loop's timers."""
        return time.clock_gettime(time.CLOCK_MONOTONIC)


class Mount:
    """A running fake. Its attributes are `url`, the fake's settings, and all that it offers, such as `board`."""

    url: str
    _trace: Trace
    _faults: Faults

    def __init__(self, fake: Any) -> None:
        self._fake = fake
        self._loop = _UnfrozenLoop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="delegate-check-fake", daemon=True)
        self._thread.start()

    def fault(
        self,
        kind: str,
        *,
        when: str = "any",
        at: int = 1,
        times: int | str | None = None,
        after: bool = False,
        seconds: float | None = None,
        status: int | None = None,
        echo: bool = False,
        retry_after: int | None = None,
    ) -> None:
        """Arm a fault for the requests that follow, as a scenario's `fault` step does."""
        times = ("always" if kind == "partition" else 1) if times is None else times
        for holds, rule in (
            (kind in _KINDS, f"`kind` is one of {', '.join(_KINDS)}"),
            (when in _LABELS, f"`when` is one of {', '.join(_LABELS)}"),
            (isinstance(at, int) and at >= 1, "`at` is a whole number from 1"),
            (times == "always" or (isinstance(times, int) and times >= 1), '`times` is a number from 1, or "always"'),
            (seconds is None or seconds >= 0, "`seconds` is not negative"),
            (status is None or 400 <= status <= 599, "`status` is from 400 to 599"),
        ):
            if not holds:
                raise ValueError(f"In a fault, {rule}.")
        count = None if times == "always" else int(times)
        fault = Fault(kind, when, at, count, after, seconds, status, echo, retry_after=retry_after)  # type: ignore[arg-type]
        self._call(self._arm, fault)

    def heal(self) -> None:
        """Disarm every fault."""
        self._call(self._heal)

    @property
    def requests(self) -> list[Request]:
        """The requests so far, oldest first, including those that a fault kept from the fake."""
        return [event.request for event in self._trace.requests if event.request]

    @property
    def notes(self) -> list[str]:
        """What the fake ignored, hid or refused, and what it does not model."""
        responses = [event.response for event in self._trace.requests if event.response]
        said = [text for each in responses for text in (*each.notes, each.unsupported, each.unmatched) if text]
        return list(dict.fromkeys(said))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop serving. What the fake holds can still be read."""
        if self._loop.is_closed():
            return
        try:
            self._wait(self._unmount())
        finally:
            self._wait(_cancel_other_tasks())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def __getattr__(self, name: str) -> Any:
        settings = self._fake.settings()
        return settings[name] if name in settings else getattr(_OnLoop(self._fake, self._call), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "url" or name.startswith("_"):
            super().__setattr__(name, value)
        else:
            setattr(self._fake, name, value)

    def _wait(self, work: Awaitable[_Result]) -> _Result:
        async def awaited() -> _Result:
            return await work

        return asyncio.run_coroutine_threadsafe(awaited(), self._loop).result()

    def _call(self, function: Callable[..., _Result], /, *arguments: Any, **named: Any) -> _Result:
        async def called() -> _Result:
            await self._catch_up()
            return function(*arguments, **named)

        return function(*arguments, **named) if self._loop.is_closed() else self._wait(called())

    def _arm(self, fault: Fault) -> None:
        self._faults.arm(fault)

    def _heal(self) -> None:
        self._faults.heal()

    async def _catch_up(self) -> None:
        """Carry out whatever has come due by the user's clock."""

    async def _unmount(self) -> None:
        raise NotImplementedError


class _OnLoop:
    """Calls an object's methods on the mount's thread, since a fake is not thread-safe."""

    def __init__(self, target: Any, call: Callable[..., Any]) -> None:
        self._target, self._call = target, call

    def __getattr__(self, name: str) -> Any:
        value = self._call(getattr, self._target, name)
        if name == "board":
            return _OnLoop(value, self._call)
        return partial(self._call, value) if callable(value) else value


async def _cancel_other_tasks() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)
