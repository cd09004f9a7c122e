"""Adapts the reference host to the port, and builds its mutants."""

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from delegate_check.contract import DelegatedExecutor, DelegationRequest
from delegate_check.references.host import MulticaBoard, ReferenceHost, Run
from delegate_check.references.multica import MulticaExecutor
from delegate_check.references.sandbox import CodexExecutor
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.world import World

from ..multica.backend import MULTICA
from ..sandbox.backend import SANDBOX
from .declaration import HostDeclaration
from .guest import host_subject

_TIMEOUT_SECONDS = 150
"""Longer than a lease, so that the host has to renew its lease during a slow call."""


class _SharedStatementCache(dict[Any, Any]):
    """A statement cache that all engines share. SQLAlchemy's is per engine, and a run makes thousands of them."""

    def get(self, key: Any, default: Any = None) -> Any:
        return super().get((key[0].name, *key[1:]), default)

    def __setitem__(self, key: Any, compiled: Any) -> None:
        super().__setitem__((key[0].name, *key[1:]), compiled)


_STATEMENT_CACHE = _SharedStatementCache()


class ReferencePort:
    def __init__(self, service: ReferenceHost, root: Run) -> None:
        self.service, self.root = service, root
        self.read, self.collect = service.delegations.read, service.delegations.collect
        self.list, self.executor = service.delegations.list, service.delegations.executor
        self.converge, self.start_worker, self.migrate = service.converge, service.work, service.migrate
        self.sync, self.cursor = service.sync.run, service.sync.cursor
        self.seed_cursor, self.topics = service.sync.store.set_cursor, service.sync.store.topics

    async def dispatch(self, executor_key: str, request: DelegationRequest, requires: Sequence[str] = ()) -> Any:
        return await self.service.delegations.dispatch(executor_key, request, requires)

    async def review(self, project_id: str, external_id: str) -> None:
        await self.service.sync.store.review(project_id, external_id, "canonical")

    def http_app(self) -> Any:
        return self.service.app

    async def login(self, project_id: str) -> Mapping[str, str]:
        user_id = f"member of {project_id}"
        await self.service.directory.add_member(project_id, user_id)
        return {"Authorization": f"Bearer {await self.service.directory.add_login(user_id)}"}

    def tools(self, subagent: bool) -> Sequence[str]:
        return [tool["name"] for tool in self.service.tools.offered(self._run(subagent))]

    async def call_tool(self, subagent: bool, name: str, arguments: Mapping[str, Any]) -> Any:
        return await self.service.tools.call(self._run(subagent), name, arguments)

    async def runs(self, project_id: str) -> Sequence[str]:
        return [run.run_id for run in await self.service.directory.runs(project_id)]

    def _run(self, subagent: bool) -> Run:
        return Run("child", self.root.project_id, self.root.run_id) if subagent else self.root


def reference_host(
    name: str,
    host_class: type[ReferenceHost] = ReferenceHost,
    board_class: type[MulticaBoard] = MulticaBoard,
    executor_class: type[MulticaExecutor] = MulticaExecutor,
) -> Subject:
    """Build the reference as a subject or, with one class replaced, as a mutant."""

    async def build(world: World) -> AsyncIterator[ReferencePort]:
        given, multica, sandbox = world.host, world.multica, world.sandbox
        codex = CodexExecutor(base_url=sandbox.url, token=sandbox.token, state_dir=world.state_dir)
        executors: list[DelegatedExecutor] = [codex]
        board = None
        if multica.url:
            access = {"base_url": multica.url, "token": multica.token, "workspace_id": multica.workspace_id}
            executors.append(executor_class(**access, agent_id=multica.agent_id, timeout_seconds=_TIMEOUT_SECONDS))
            board = board_class(**access, issues_url=f"{multica.url}/{multica.workspace_slug}/issues")
        service = host_class(
            database_url=given.database_url,
            workdir=given.workdir,
            executors=executors,
            board=board,
            secrets=[sandbox.token],
            lease_seconds=given.lease_seconds,
            page_size=given.page_size,
            page_cap=given.page_cap,
        )
        service.database.engine.update_execution_options(compiled_cache=_STATEMENT_CACHE)
        async with service:
            root = Run(given.run_id, given.project_id)
            if root not in await service.directory.runs(root.project_id):
                await service.directory.add_run(root)
            yield ReferencePort(service, root)

    build.__name__ = name
    return host_subject(build, HostDeclaration({MULTICA: "multica", SANDBOX: "codex"}, "either"), {})


def flawed_host(flaw: type) -> Subject:
    """Build the reference with `flaw` in place of the class that it derives from."""
    if issubclass(flaw, MulticaBoard):
        return reference_host(flaw.__name__, board_class=flaw)
    if issubclass(flaw, MulticaExecutor):
        return reference_host(flaw.__name__, executor_class=flaw)
    parts = {
        name: flaw for name, part in vars(ReferenceHost).items() if name.endswith("_class") and issubclass(flaw, part)
    }
    return reference_host(flaw.__name__, type(flaw.__name__, (ReferenceHost,), parts) if parts else flaw)
