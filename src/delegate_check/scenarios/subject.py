"""The subject: the code under test, as the runner sees it. Each suite's decorator creates one."""

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from delegate_check.harness.application import Application

from .backend import BackendKind, Fake
from .verdicts import NotRun
from .world import World

_CLEAN_UP_SECONDS = 10.0
_Declared = TypeVar("_Declared", bound="Declaration")


class Declaration:
    """What a decorator was given besides the factory."""

    def lacks(self, need: str, subject: "Subject") -> NotRun | None:
        """Return NotRun if the subject lacks this need. Not called for the names of backends and runtimes."""
        return None

    def leaves_out(self, needs: Sequence[str]) -> bool:
        """Whether a built-in claim with these needs makes no sense for the subject, and so gets no row."""
        return False

    def substitutions(self) -> list[str]:
        """A sentence for each part of the subject that one of ours stands in for."""
        return []


@dataclass(frozen=True)
class OwnCheck:
    """A user's step or invariant. It can still be called, for example by another one."""

    name: str
    function: Callable[..., Any]
    is_step: bool

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.function(*arguments, **named)


@dataclass(eq=False)
class Subject:
    kind: str
    factory: Callable[..., Any]
    guest: type["Guest"]
    suites: tuple[str, ...]
    """The suites whose claims are in its report."""
    backends: tuple[BackendKind[Fake], ...] = ()
    """The backends in its world. The first one decides a claim's level."""
    declaration: Declaration = field(default_factory=Declaration)
    env: Mapping[str, str] = field(default_factory=dict)
    checks: tuple[OwnCheck, ...] = ()
    deadline_seconds: float = 3600.0
    name: str = ""
    source: str = ""
    """How to load it again: `path/to/file.py:name` or `package.module:name`."""
    command: Sequence[str] = ()
    """For a subject in another language: its driver."""
    is_node: bool = False
    """Its driver is our guest for Node: `command` is `node`, then Node's flags, the guest and the subject's file."""
    worker_module: Sequence[str] = ()
    """For a whole program, whose `command` only names it: the module of ours that is its worker, and its arguments."""
    hidden: tuple[str, ...] = ()
    """Values that the user gave it, and that no report may show."""
    application: Application | None = None
    """The modules that each simulated process imports anew. None if it has no modules of its own."""
    reimport: Callable[["Subject"], "Subject"] | None = None
    """Called in each simulated process, to get that process's copy of this subject."""

    def __post_init__(self) -> None:
        self.name = self.name or getattr(self.factory, "__name__", "subject")

    def __call__(self, *args: Any, **options: Any) -> Any:
        """A decorated factory can still be called, for example by another one."""
        return self.factory(*args, **options)

    def new_guest(self) -> "Guest":
        """Called in a simulated process as it starts."""
        return self.guest(self.reimport(self) if self.reimport else self)

    @property
    def is_users_driver(self) -> bool:
        """Whether it is named by a command, and not by a file."""
        return bool(self.command) and not self.is_node

    @property
    def backend(self) -> str | None:
        return self.backends[0].name if self.backends else None

    @property
    def missing(self) -> NotRun | None:
        """Why it cannot be started on this machine at all, if so."""
        return next((NotRun("needs", kind.missing) for kind in self.backends if kind.missing), None)

    def lacks(self, need: str) -> NotRun | None:
        return self.missing or self.declaration.lacks(need, self)

    def declared(self, kind: type[_Declared]) -> _Declared:
        if not isinstance(self.declaration, kind):
            raise NotRun("not_applicable", f"The step is not for {self.kind} subjects.")
        return self.declaration


class Guest:
    """The part of the harness that runs inside a worker's process. Steps can call each of its coroutine methods.

    Arguments and results are JSON, so that the process can be a real one.
    """

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.clean_up = AsyncExitStack()
        self.open_calls: dict[asyncio.Task[Any], None] = {}
        self.is_stopping = False
        self._our_tasks: set[asyncio.Task[Any]] = set()

    async def start(self, *, protocol: int, world: Mapping[str, Any]) -> Any:
        self.world, self._our_tasks = World._from_json(world), asyncio.all_tasks()
        return await self.begin()

    async def begin(self) -> Any:
        """Build the subject. The result is `worker.started.value`."""
        raise NotImplementedError

    @staticmethod
    def misshapen(started: Any) -> str | None:
        """Given what `begin` returned, say why no claim can be checked on this subject, or return None."""
        return None

    async def stop(self) -> None:
        """Shut down as a server does: cancel the open calls, clean up, and then cancel the other tasks."""
        self.is_stopping = True
        await _cancel(list(self.open_calls))
        try:
            await self.clean_up.aclose()
        finally:
            others = asyncio.all_tasks() - self._our_tasks
            await _cancel(sorted(others, key=lambda task: (len(task.get_name()), task.get_name())))

    async def build(self, *arguments: Any) -> Any:
        """Call the factory, which may be a function, a coroutine or a generator that cleans up after its `yield`."""
        made = self.subject.factory(*arguments)
        if inspect.isasyncgen(made):
            return await self.clean_up.enter_async_context(asynccontextmanager(lambda: made)())
        if inspect.isgenerator(made):
            return self.clean_up.enter_context(contextmanager(lambda: made)())
        return await resolved(made)


async def _cancel(tasks: Sequence[asyncio.Task[Any]]) -> None:
    tasks = [task for task in tasks if task is not asyncio.current_task()]
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks, timeout=_CLEAN_UP_SECONDS)


async def resolved(value: Any) -> Any:
    """Await the value if it is awaitable, since hooks may be plain functions or coroutines."""
    return await value if inspect.isawaitable(value) else value
