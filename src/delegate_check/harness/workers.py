"""A worker is one process of a subject. Scenarios drive it through calls that are the same on every runtime."""

import asyncio
import enum
import os
import re
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from .application import Application
from .gateway import Gateway
from .kernel import Kernel, Killed
from .locations import describe_raise
from .service import Service
from .trace import Trace

MAX_FAILURE_CHARACTERS = 200_000


@dataclass(frozen=True)
class Failure:
    """An exception from a subject, as data."""

    type: str
    message: str
    error_code: str | None = None
    place: str = ""
    printed: str = ""
    """The text that a log would show for the exception, including its causes."""
    details: str = ""
    """What its attributes hold, which a caller can read and a log does not show."""

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        code = getattr(error, "error_code", None)
        chain: list[BaseException] = [error]
        while (cause := _cause(chain[-1])) is not None and cause not in chain:
            chain.append(cause)
        # `limit=0` keeps it from reading the source lines of every cause, which are not shown.
        summaries = [traceback.TracebackException(type(link), link, None, limit=0, compact=True) for link in chain]
        printed = "".join(line for summary in summaries for line in summary.format_exception_only())
        try:
            message = str(error)
        except Exception:
            message = "(its __str__ failed)"
        if isinstance(code, enum.Enum):
            code = code.value if isinstance(code.value, str) else code.name
        elif type(code) is int:
            code = str(code)
        elif code is not None and not isinstance(code, str):
            message += f" (its error_code is of the type {type(code).__name__})"
        return cls(
            type(error).__name__,
            message[:MAX_FAILURE_CHARACTERS],
            str.__str__(code) if isinstance(code, str) and code else None,
            describe_raise(error),
            printed[:MAX_FAILURE_CHARACTERS],
            _details(error)[:MAX_FAILURE_CHARACTERS],
        )

    def __str__(self) -> str:
        message = self.message if len(self.message) <= 300 else f"{self.message[:300].rpartition(' ')[0]} ..."
        return self.type + (f" [{self.error_code}]" if self.error_code else "") + (f": {message}" if message else "")


def _details(error: BaseException) -> str:
    try:
        return " ".join(value if isinstance(value, str) else repr(value) for value in vars(error).values())
    except Exception:
        return ""


def _cause(error: BaseException) -> BaseException | None:
    return error.__cause__ if error.__cause__ is not None or error.__suppress_context__ else error.__context__


@dataclass(frozen=True)
class Reply:
    """The outcome of one call to a worker."""

    ending: Literal["returned", "raised", "crashed", "hung"]
    value: Any = None
    failure: Failure | None = None
    place: str = ""
    """Where a call that hung was waiting."""

    @property
    def code(self) -> str | None:
        """The error code, whether it was raised or is in the result."""
        code = self.error_code or (self.value.get("error_code") if isinstance(self.value, dict) else None)
        return str(code) if code else None

    @property
    def returned(self) -> bool:
        return self.ending == "returned"

    @property
    def error_code(self) -> str | None:
        return self.failure.error_code if self.failure else None

    def __str__(self) -> str:
        if self.ending == "raised":
            return f"raised {self.failure}"
        if self.ending == "hung":
            return "did not end" + (f": it is waiting in {self.place}" if self.place else "")
        return "returned" if self.returned else "ended with its process"


class DriverError(Exception):
    """A subject's own process broke the protocol, or a variable of ours is wrong, so no claim can be judged."""


def seconds_in_variable(name: str, default: float) -> float:
    text = os.environ.get(name, "").strip() or str(default)
    found = re.fullmatch(r"([0-9]{1,9}\.?[0-9]*|\.[0-9]+) *s?", text, re.IGNORECASE)
    if not found or float(found[1]) == 0:
        raise DriverError(f"{name} is a number of seconds above 0, and it is {text!r}.")
    return float(found[1])


@dataclass(frozen=True)
class Launch:
    """How to start a worker: `guest` in a simulation, `command` as a real process."""

    guest: Callable[[], Any]
    """Called in the new process. Builds an object whose coroutine methods answer the calls."""
    command: Sequence[str] = ()
    env: Mapping[str, str | None] = field(default_factory=dict)
    application: Application | None = None
    """If set, a simulated process starts without the subject's modules, and `guest` imports them afresh."""
    is_driver: bool = False
    """Whether the command is the user's own driver program. Otherwise it runs our module with `python -m`."""
    is_node: bool = False
    """Whether the driver is our guest for Node, in which case Node flags may be added after the
    command's first word.
    """


class Worker(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        self.alive = True
        self.started = Reply("crashed")
        """How its `start` call ended."""
        self._pending: dict[asyncio.Future[Reply], None] = {}

    async def call(self, method: str, arguments: Mapping[str, Any], *, within_seconds: float) -> Reply:
        if not self.alive:
            return Reply("crashed")
        answer: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._pending[answer] = None
        where_it_waits = self._send(method, arguments, answer)
        timer = answer.get_loop().call_later(
            within_seconds, lambda: settle(answer, Reply("hung", place=where_it_waits()))
        )
        try:
            return await answer
        finally:
            timer.cancel()
            del self._pending[answer]

    def crash(self) -> None:
        if self.alive:
            self.alive = False
            self._kill()
            for answer in self._pending:
                settle(answer, Reply("crashed"))

    @abstractmethod
    def pause(self) -> None: ...

    @abstractmethod
    def resume(self) -> None: ...

    def step_clock(self, seconds: float) -> None:
        """Move this process's wall clock."""
        raise NotImplementedError

    @abstractmethod
    def _send(self, method: str, arguments: Mapping[str, Any], answer: asyncio.Future[Reply]) -> Callable[[], str]: ...

    @abstractmethod
    def _kill(self) -> None: ...


def settle(answer: asyncio.Future[Reply], reply: Reply) -> None:
    if not answer.done():
        answer.set_result(reply)


async def answer_call(guest: Any, method: str, arguments: Mapping[str, Any]) -> Reply:
    """Call a method of the guest. A call that is cancelled by an orderly stop counts as `crashed`."""
    task, open_calls = asyncio.current_task(), getattr(guest, "open_calls", {})
    open_calls[task] = None
    try:
        return Reply("returned", await getattr(guest, method)(**arguments))
    except GeneratorExit:
        raise
    except BaseException as error:
        if isinstance(error, Killed) or (getattr(guest, "is_stopping", False) and method != "stop"):
            return Reply("crashed")
        # A stray CancelledError or a sys.exit() is an outcome of the call like any other.
        return Reply("raised", failure=Failure.of(error))
    finally:
        del open_calls[task]


@dataclass(frozen=True)
class Abilities:
    """What a runtime can do. Code checks these flags rather than the runtime's name."""

    virtual_time: bool = False
    """Whether time is simulated, so that waiting takes no real time."""
    repeats_exactly: bool = False
    crash_points: bool = False
    """A process can be stopped at a commit or a program's start, and not only at a request."""
    shares_interpreter: bool = False
    """The subject runs in our process, where a debugger or coverage.py can reach it."""


RUNTIMES = {
    "simulated": Abilities(virtual_time=True, repeats_exactly=True, crash_points=True, shares_interpreter=True),
    "loopback": Abilities(),
}


class Runtime(Protocol):
    """`simulated`: virtual time and an in-memory network. `loopback`: real ports, processes and time."""

    can: Abilities
    latency_factor: float
    """Multiplies the network's delays, where we make those."""
    trace: Trace
    gateway: Gateway
    patience_seconds: float
    """How long a call may take before it counts as hung."""

    @property
    def kernel(self) -> Kernel | None:
        """The scheduler of the subject's processes, or None if they do not share our interpreter."""

    def now(self) -> float:
        """The backends' wall clock, in seconds since the Unix epoch."""

    async def mount(self, backend: str, service: Service, worker: str) -> str:
        """The URL at which that worker reaches the service. It stays the same when the worker restarts."""

    async def launch(self, name: str, launch: Launch) -> Worker: ...
