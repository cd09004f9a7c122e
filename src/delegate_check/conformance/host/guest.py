"""Runs inside the subject's process: calls the port, and converts what it returns to JSON."""

import asyncio
import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from enum import Enum
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

from delegate_check.contract import DelegationHandle, DelegationRequest
from delegate_check.engine.common.copying import Bounds
from delegate_check.engine.common.declaring import with_env_and_checks
from delegate_check.scenarios.stage import Stage, Staged
from delegate_check.scenarios.subject import Guest, OwnCheck, Subject, resolved

from .declaration import CHANNEL, HostDeclaration
from .executor_search import METHODS, find_executor
from .port import HOOKS, REFERENCES, ROUTES, TOPIC_FIELDS
from .service import Service

# These are fetched by name, since on an object they may be properties or the columns of a database row.
_CONTRACT_FIELDS = (
    *("operation_id", "project_id", "initiator_run_id", "executor_key", "task", "dispatch_state", "remote_status"),
    *("result", "artifact_path", "text", "summary", "artifacts", "usage", *REFERENCES),
    *("owner_token", "lease_expires_at", "error_code", "error", "value", *TOPIC_FIELDS),
)
_MAX_DEPTH = 20
_MAX_ITEMS = 1_000_000


class _WithDatabase(HostDeclaration, Staged):
    def prepare(self, stage: Stage) -> None:
        stage.part(Service)


def host_subject(
    factory: Callable[..., Any], declared: HostDeclaration, env: Mapping[str, str], checks: Iterable[OwnCheck] = ()
) -> Subject:
    backends = tuple(dict.fromkeys([CHANNEL, *declared.executors]))
    subject = Subject("host", factory, HostGuest, ("host", "sync"), backends, _WithDatabase(**vars(declared)))
    return with_env_and_checks(subject, env, checks, also=[f"host.{name}" for name in Service.SETTINGS])


class HostGuest(Guest):
    async def begin(self) -> dict[str, Any]:
        self.world.host.workdir = Path(self.world.host.workdir)
        self.port = await self.build(self.world)
        hooks = [name for name in HOOKS if callable(getattr(self.port, name, None))]
        if "dispatch" in hooks:
            parameters = inspect.signature(self.port.dispatch).parameters.values()
            if any(one.name == "requires" or one.kind is one.VAR_KEYWORD for one in parameters):
                hooks.append("requires")
        self.routes = {**ROUTES, **getattr(self.port, "http_routes", {})}
        self._app: Any = None
        self._requests: list[Any] = []
        self._watching = self.clean_up.enter_context(ExitStack())
        self._background: dict[str, asyncio.Task[Any]] = {}
        routes = {action: route for action, route in self.routes.items() if route}
        others = [name for name in dir(self.port) if not name.startswith("_") and name not in HOOKS]
        return {"hooks": hooks, "others": others, "routes": routes, "replaced": await self._replace_executor()}

    async def _replace_executor(self) -> bool:
        """Put our reference executor in place, if asked for. Return False if there is no executor to replace."""
        declared, given = self.subject.declared(HostDeclaration), getattr(self.world, CHANNEL.name)
        if not (declared.reference_executor and given.url and CHANNEL.reference_executor):
            return True
        key = declared.executors.get(CHANNEL, "")
        if (theirs := await self._executor(key)) is None:
            return False
        ours = CHANNEL.reference_executor(given)
        ours.key = key
        self.clean_up.push_async_callback(ours.aclose)
        for name in (*METHODS, "capabilities"):
            object.__setattr__(theirs, name, getattr(ours, name))
        return True

    async def _executor(self, key: str) -> Any:
        # If the service is its own port, its `executor` may be something else, such as a thread pool.
        with suppress(Exception):
            offered = await self._call("executor", key)
            if all(callable(getattr(offered, name)) for name in METHODS):
                return offered
        return find_executor(self.port, key)

    async def reaches_executor(self, key: str) -> bool:
        return await self._executor(key) is not None

    async def ask_executor(self, key: str, name: str, fields: Mapping[str, Any]) -> Any:
        """Call the executor itself, with a request or a handle of these fields."""
        argument = _request(fields) if name == "dispatch" else DelegationHandle(**fields)
        return to_json(await resolved(getattr(await self._executor(key), name)(argument)))

    async def watch_executor(self, key: str) -> None:
        """Record each request that the executor gets, until `requests_seen`. If it cannot be wrapped, record none."""
        executor = await self._executor(key)
        if (dispatch := getattr(executor, "dispatch", None)) is None:
            return

        def note(*arguments: Any, **options: Any) -> Any:
            self._requests.append([arguments, options])
            return dispatch(*arguments, **options)

        async def note_and_await(*arguments: Any, **options: Any) -> Any:
            return await note(*arguments, **options)

        with suppress(AttributeError):
            object.__setattr__(executor, "dispatch", note_and_await if inspect.iscoroutinefunction(dispatch) else note)
            self._watching.callback(object.__setattr__, executor, "dispatch", dispatch)

    async def requests_seen(self) -> list[str]:
        self._watching.close()
        seen, self._requests = self._requests, []
        return [json.dumps(to_json(request)) for request in seen]

    async def hook(self, name: str, arguments: list[Any]) -> Any:
        return to_json(await self._call(name, *arguments))

    async def ping(self) -> None:
        """Does nothing. It is answered only while no synchronous hook is blocking the process."""

    async def dispatch(self, executor_key: str, request: Mapping[str, Any], requires: list[str]) -> Any:
        options = {"requires": tuple(requires)} if requires else {}
        return to_json(await self._call("dispatch", executor_key, _request(request), **options))

    async def begin_hook(self, name: str) -> None:
        """Start a hook that may keep running in the background, unless it is running already."""
        if name not in self._background or self._background[name].done():
            task = self._background[name] = asyncio.create_task(self._call(name))
            self.clean_up.callback(task.cancel)
            if (await asyncio.wait([task], timeout=0.1))[0]:
                task.result()

    async def http(self, action: str, user_of: str | None, names: Mapping[str, str], body: list[str]) -> Any:
        """`user_of` is the project whose user logs in. `body` is the executor's key and the task."""
        import httpx

        self._app = self._app or await self._call("http_app")
        method, _, path = self.routes[action].partition(" ")
        path = path.strip().format_map({name: quote(value, safe="") for name, value in names.items()})
        headers = await self._call("login", user_of) if user_of else {}
        sent = None
        if action == "create":
            own = hasattr(self.port, "http_body")
            sent = await self._call("http_body", *body) if own else {"executor_key": body[0], "task": body[1]}
        transport = httpx.ASGITransport(self._app, raise_app_exceptions=False)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost", headers=headers) as client:
            reply = await client.request(method.upper(), path, json=sent)
        return {"status": reply.status_code, "body": reply.text, "headers": list(reply.headers.values())}

    async def _call(self, name: str, *arguments: Any, **options: Any) -> Any:
        return await resolved(getattr(self.port, name)(*arguments, **options))


def _request(fields: Mapping[str, Any]) -> DelegationRequest:
    return DelegationRequest(**{**fields, "context_refs": tuple(fields.get("context_refs", ()))})


def to_json(value: Any, bounds: Bounds | None = None) -> Any:
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str) else value.name
    if value is None or isinstance(value, str | int | float):
        return value
    bounds, fields = bounds or Bounds(_MAX_DEPTH), value
    if not isinstance(value, Mapping):
        fields = {name: item for name, item in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
        fields |= {name: getattr(value, name) for name in _CONTRACT_FIELDS if _has_field(value, name)}
    if fields or isinstance(value, Mapping):
        return bounds.inside(value, lambda: {str(name): to_json(item, bounds) for name, item in fields.items()})
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return bounds.inside(value, lambda: [to_json(item, bounds) for item in islice(value, _MAX_ITEMS)])
    return str(value)


def _has_field(value: Any, name: str) -> bool:
    try:
        return not callable(getattr(value, name))
    except Exception:  # An ORM may raise for a column that it has not loaded.
        return False
