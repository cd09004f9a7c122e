"""The subject's service during one run: its settings and database, and how steps call it and inspect it."""

import asyncio
import json
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from difflib import get_close_matches
from types import ModuleType
from typing import Annotated, Any

from pydantic import Field

from delegate_check.engine.common import patience
from delegate_check.scenarios.basics import require_time_for
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import MAIN, Call, Stage
from delegate_check.scenarios.steps import KnownStep, Step
from delegate_check.scenarios.verdicts import NotRun, Unmet

from .declaration import HostDeclaration
from .drivers.clock import simulated_sql_clock
from .drivers.database import postgres_database
from .postgres import NoPostgres, shared_server

PROJECT = "11111111-1111-4111-8111-111111111111"
OTHER_PROJECT = "22222222-2222-4222-8222-222222222222"
UNKNOWN_PROJECT = "99999999-9999-4999-8999-999999999999"
RUN = "33333333-3333-4333-8333-333333333333"
OBSERVER = "observer"
"""A process of the subject that only reads. No fault hits it, and it sees only what is committed."""

PLAIN_ROUND = "host.one-view"
PLAIN_IMPORT = "sync.keeps-source"
EXECUTOR = "host.executor-is-sound"
STARTS_TWICE = "host.migration-idempotent"
_PLAIN_CASES = {
    **dict.fromkeys(["dispatch", "read", "collect", "list"], (PLAIN_ROUND,)),
    **dict.fromkeys(["sync", "topics"], (PLAIN_IMPORT,)),
}
"""For each hook, the claim whose first variant fails if the hook never works."""
LEASE_SECONDS, REAL_LEASE_SECONDS = 120.0, 4.0
PAGE_SIZE, PAGE_CAP = 50, 10
RECOVERY_SECONDS = 3600.0
EXECUTOR_HOOK_ADVICE = "Give the port an `executor(key)` that returns it."
# Nested deeply, so that a path that climbs out of it with `..` still lands in the run's own folder.
_WORKDIR = "volume/srv/host/data/users/ada/projects/workdir"

OperationName = Annotated[Name, Field(description="The operation's name in this scenario.")]
WorkerName = Annotated[Name, Field(description="The process that does it. Each name is a process of its own.")]


class HostStep(KnownStep):
    needs = ("service",)


def steps_in(*modules: ModuleType) -> list[type[Step]]:
    """Return the steps that these modules define, in the order in which they are written."""
    own = [
        one for module in modules for one in vars(module).values() if getattr(one, "__module__", "") == module.__name__
    ]
    return [one for one in own if isinstance(one, type) and "step" in vars(one)]


class Service:
    SETTINGS = (
        *("database_url", "workdir", "lease_seconds", "page_size", "page_cap"),
        *("project_id", "other_project_id", "run_id"),
    )

    def __init__(self, stage: Stage) -> None:
        self.stage, self.options = stage, stage.subject.declared(HostDeclaration)
        self.volume, self.workdir = stage.state_dir / "volume", stage.state_dir / _WORKDIR
        self.workdir.mkdir(parents=True)
        usual_lease = LEASE_SECONDS if stage.runtime.can.virtual_time else REAL_LEASE_SECONDS
        self.lease_seconds: float = self.options.lease_seconds or usual_lease
        self.database_url = self._open_database()
        stage.on_exit.enter_context(simulated_sql_clock())
        stage.gateway.faults.any_includes_commits = True
        self.settings: dict[str, Any] = {
            "database_url": self.database_url,
            "workdir": str(self.workdir),
            "lease_seconds": self.lease_seconds,
            "page_size": self.options.page_size or PAGE_SIZE,
            "page_cap": self.options.page_cap or PAGE_CAP,
            "project_id": PROJECT,
            "other_project_id": OTHER_PROJECT,
            "run_id": RUN,
        }
        """The subject sees this as `world.host`. A change reaches the workers that start after it."""
        stage.world_extras["host"] = self.settings
        self.open_hooks: Counter[str] = Counter()
        self._port: Mapping[str, Any] | None = None
        self._starting = asyncio.Lock()

    async def port(self, worker: str = MAIN) -> Mapping[str, Any]:
        """Return the subject's `hooks`, its `routes`, and as `others` the names of the port's remaining members."""
        if self._port is None:
            await self.start(worker)
        assert self._port is not None
        return self._port

    async def has(self, *hooks: str) -> bool:
        return set(hooks) <= set((await self.port())["hooks"])

    async def offers(self, *hooks: str) -> bool:
        """Like `has`, for an optional part of a scenario. A missing hook is counted and named in the row."""
        missing = [hook for hook in hooks if not await self.has(hook)]
        self.stage.unjudged.update(f"skipped, since the port has no `{hook}`" for hook in missing[:1])
        return not missing

    async def require(self, *hooks: str) -> None:
        for hook in hooks:
            if not await self.has(hook):
                what = "a `requires` parameter on `dispatch`" if hook == "requires" else f"the `{hook}` hook"
                similar = get_close_matches(hook, (await self.port())["others"], n=1)
                raise NotRun("needs", f"It needs {what}." + "".join(f" The port has `{one}`." for one in similar))

    async def start(self, worker: str) -> None:
        """Start the process, unless it is running. Faults spare the factory, which is the author's test code."""
        stage, spared = self.stage, self.stage.gateway.faults.spared
        process = stage.workers.get(worker)
        if process is None or not (process.alive and process.started.returned):
            # Start one at a time, as a deployment would when it runs its migrations.
            async with self._starting:
                spared.add(worker)
                async for _ in self._tries():
                    process = await stage.worker(worker)
                    if process.started.returned:
                        break
                    process.crash()
                if worker != OBSERVER:
                    spared.discard(worker)
        assert process is not None
        if not process.started.returned:
            unmet = Unmet(f"The factory {process.started}", STARTS_TWICE if self._port else PLAIN_ROUND)
            raise unmet if self._port else unmet.advising("")
        self._port = self._port or process.started.value
        if self.options.reference_executor and not process.started.value["replaced"]:
            raise NotRun("needs", f"`reference_executor` found no executor to replace. {EXECUTOR_HOOK_ADVICE}")

    async def _tries(self) -> AsyncIterator[None]:
        """Yield once, and then again after each pause for as long as a paused process may hold a lock."""
        for seconds in self.pauses():
            await asyncio.sleep(seconds)
            yield
            if not self.stage.paused_seconds:
                return

    async def call(self, method: str, arguments: Mapping[str, Any], *, label: str, worker: str, **how: Any) -> Call:
        """Call a method of the guest, as `Stage.call` does."""
        await self.start(worker)
        return await self.stage.call(method, arguments, label=label, worker=worker, **how)

    async def hook(
        self,
        name: str,
        *arguments: Any,
        label: str = "",
        worker: str = MAIN,
        describe: Callable[[Any], str] = lambda value: "",
    ) -> Call:
        """Call a member of the port, and record the call in the timeline."""
        await self.require(name)
        sent = {"name": name, "arguments": list(arguments)}
        self.open_hooks[name] += 1
        try:
            return await self.call("hook", sent, label=label or f"{name}()", worker=worker, describe=describe)
        finally:
            self.open_hooks[name] -= 1

    async def observe(self, name: str, *arguments: Any) -> Any:
        """Read through the port without recording it in the timeline. Retry while a paused process holds a lock."""
        await self.require(name)
        async for _ in self._tries():
            await self.start(OBSERVER)
            sent = {"name": name, "arguments": list(arguments)}
            reply = await self.stage.workers[OBSERVER].call("hook", sent, within_seconds=self.stage.patience_seconds)
            if reply.returned:
                return reply.value
        raise Unmet(f"`{name}` {reply}", *_PLAIN_CASES.get(name, ())).advising("")

    async def observe_all(self, name: str, *arguments: Any) -> list[dict[str, Any]]:
        """Like `observe`, for `list` and `topics`, which must return lists of records."""
        found = await self.observe(name, *arguments)
        if not isinstance(found, list) or not all(isinstance(one, dict) for one in found):
            raise Unmet(
                f"`{name}` must give a list of mappings or objects, and gave {found!r:.100}.", *_PLAIN_CASES[name]
            )
        return found

    def files(self) -> dict[str, str]:
        """Return the text of each file in the workdir, without following links."""
        found = sorted(path for path in self.workdir.rglob("*") if path.is_file() and not path.is_symlink())
        return {str(path.relative_to(self.workdir)): path.read_text("utf-8", "replace") for path in found}

    async def wait_out_lease(self) -> None:
        require_time_for(self.stage, self.lease_seconds + 1)
        self.stage.trace.add("note", f"{self.lease_seconds + 1:g} s pass, which is more than a lease")
        await asyncio.sleep(self.lease_seconds + 1)

    def pauses(self) -> Iterator[float]:
        """Yield the wait before each try. A service that backs off gets an hour to come back to a record."""
        yield 0
        yield from patience.pauses(self.stage, RECOVERY_SECONDS + 2 * self.lease_seconds)

    def _open_database(self) -> str:
        url = self.stage.options.postgres
        if self.options.database == "sqlite" or (self.options.database == "either" and not url):
            return f"sqlite:///{self.stage.state_dir / 'host.db'}"
        server = shared_server(url)
        if isinstance(server, NoPostgres):
            raise NotRun("needs", str(server))
        self.stage.secrets += server.passwords
        return self.stage.on_exit.enter_context(postgres_database(server))


def require_returned(call: Call) -> Any:
    """Return the value of a call that the scenario depends on, or raise Unmet if it did not return."""
    if not call.reply.returned:
        plain_cases = _PLAIN_CASES.get(hook_of(call), ())
        raise Unmet(f"{call.label} {call.reply}", *plain_cases).advising("" if plain_cases else None)
    return call.reply.value


def hook_of(call: Call) -> str:
    return str(call.arguments["name"]) if call.method == "hook" else call.method


def text_of(call: Call) -> str:
    """Return everything that the caller got, whether it was returned or raised."""
    failure = call.reply.failure
    return f"{failure.message} {failure.printed}" if failure else json.dumps(call.reply.value, ensure_ascii=False)


def error_in(value: Any) -> Any:
    """Return the error in a sync's outcome or in a cursor."""
    return (value.get("error_code") or value.get("error")) if isinstance(value, dict) else None
