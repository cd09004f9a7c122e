"""The port through which the `host` and `sync` claims see a service.

A `@host` factory returns any object that has some of the members of `HostPort`. A claim that needs a missing one is
not run, and names it. Methods may be plain or async. What they return is read by shape, as a mapping or as attributes,
and extra fields are ignored. A refusal is an exception with an `error_code`.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from delegate_check.contract import DelegationRequest

TOOLS = ("delegation_dispatch", "delegation_status", "delegation_collect", "delegation_list")

ROUTES: Mapping[str, str] = {
    "create": "POST /projects/{project_id}/delegations",
    "list": "GET /projects/{project_id}/delegations",
    "read": "GET /projects/{project_id}/delegations/{operation_id}",
    "collect": "POST /projects/{project_id}/delegations/{operation_id}/collect",
    "sync": "POST /projects/{project_id}/channels/multica/sync",
    "cursor": "GET /projects/{project_id}/channels/multica/cursor",
}


class HostPort(Protocol):
    """Every member is optional. A record has the contract's fields, such as `dispatch_state` and `owner_token`."""

    async def dispatch(self, executor_key: str, request: DelegationRequest, requires: Sequence[str] = ()) -> object:
        """Delegate. Leave out the `requires` parameter if callers cannot ask for a capability."""

    async def read(self, project_id: str, operation_id: str) -> Any:
        """One record, as a caller gets it. It may refresh the remote status."""

    async def collect(self, project_id: str, operation_id: str) -> object:
        """Fetch and store the result."""

    async def list(self, project_id: str) -> Iterable[Any]:
        """The project's records, as committed. It changes nothing."""

    async def converge(self) -> None:
        """One pass of the worker: re-dispatch, refresh, and free the expired leases of records and cursors."""

    async def start_worker(self) -> None:
        """Start the worker as the service does. It returns at once or, if async, may run until it is cancelled."""

    async def sync(self, project_id: str) -> Any:
        """One inbound sync. An incomplete one raises, or returns something with `error_code` or `error`."""

    async def cursor(self, project_id: str) -> Any:
        """`value` (the stored text), `owner_token`, and `error_code` or `error`. None if there is no cursor yet."""

    async def seed_cursor(self, project_id: str, value: str) -> None:
        """Store `value` as the cursor, unchecked, as an older release or an operator would have."""

    async def topics(self, project_id: str) -> Iterable[Any]:
        """The imported topics: `channel`, `external_id`, `review_state`, `title` and `url`."""

    async def review(self, project_id: str, external_id: str) -> None:
        """A person makes the topic `canonical`."""

    async def run_turns(self) -> None:
        """Run the sandbox turns that are queued, if dispatching only queues them."""

    async def http_app(self) -> Any:
        """The ASGI application. It is called without a lifespan."""

    async def login(self, project_id: str) -> Mapping[str, str]:
        """The headers of a user who sees this project and no other."""

    http_routes: Mapping[str, str | None]
    """The routes that differ from `ROUTES`. None for one that the service does not have."""

    async def http_body(self, executor_key: str, task: str) -> Any:
        """The JSON body of `create`, if it is not `{"executor_key": ..., "task": ...}`."""

    async def tools(self, subagent: bool) -> Iterable[str]:
        """The names of the tools that the root run, or a sub-agent of it, is offered."""

    async def call_tool(self, subagent: bool, name: str, arguments: Mapping[str, Any]) -> Any:
        """Call a tool, offered or not. The arguments are `executor_key` and `task`, or `operation_id`, or none."""

    async def runs(self, project_id: str) -> Iterable[str]:
        """The ids of the project's runs."""

    async def migrate(self) -> None:
        """Run the migrations. The factory has already run them once."""


HOOKS = tuple(name for name in vars(HostPort) if not name.startswith("_"))
