"""The HTTP routes. Every one passes through `admit`: first the login, then the project."""

from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from delegate_check.contract import DelegationError
from delegate_check.references.host.delegations import Delegations
from delegate_check.references.host.directory import Directory
from delegate_check.references.host.requests import MAX_REQUEST_BYTES, NewDelegation, explain
from delegate_check.references.host.sync import InboundSync
from delegate_check.references.host.text import Scrubber
from delegate_check.references.host.tools import Page

Handler = Callable[[Request, str], Awaitable[Any]]

# Any other code came from an executor, and is a 502.
STATUSES = {
    "login_required": 401,
    "project_not_found": 404,
    "delegation_not_found": 404,
    "delegation_lease_lost": 409,
    "delegation_not_ready": 409,
    "delegation_state_invalid": 409,
    "sync_in_progress": 409,
    "sync_lease_lost": 409,
    "request_too_large": 413,
    "delegation_request_invalid": 422,
    "executor_capability_missing": 422,
    "artifact_write_failed": 500,
    "channel_unavailable": 503,
    "executor_unavailable": 503,
    "store_unavailable": 503,
}


class Routes:
    def __init__(self, directory: Directory, delegations: Delegations, sync: InboundSync, scrubber: Scrubber) -> None:
        self.directory = directory
        self.delegations = delegations
        self.sync = sync
        self.scrubber = scrubber

    def app(self) -> Starlette:
        return Starlette(
            routes=[
                self._route("POST", "/delegations", self.create, status=201),
                self._route("GET", "/delegations", self.list),
                self._route("GET", "/delegations/{operation_id}", self.read),
                self._route("POST", "/delegations/{operation_id}/collect", self.collect),
                self._route("POST", "/channels/multica/sync", self.start_sync),
                self._route("GET", "/channels/multica/cursor", self.cursor),
            ]
        )

    def _route(self, method: str, path: str, handler: Handler, status: int = 200) -> Route:
        async def endpoint(request: Request) -> JSONResponse:
            try:
                return JSONResponse(await handler(request, await self.admit(request)), status)
            except ValidationError as error:
                return self._refusal(explain(error))
            except DelegationError as error:
                return self._refusal(error)

        return Route("/projects/{project_id}" + path, endpoint, methods=[method], name=handler.__name__)

    def _refusal(self, error: DelegationError) -> JSONResponse:
        status = STATUSES.get(error.error_code, 502)
        body = {"error_code": error.error_code, "message": self.scrubber.text(str(error))}
        return JSONResponse(body, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)

    async def admit(self, request: Request) -> str:
        """The id of the project, if the caller is logged in and may see it."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        user_id = await self.directory.user_of(token.strip()) if scheme.lower() == "bearer" else None
        if user_id is None:
            raise DelegationError("Send a valid token as `Authorization: Bearer`.", "login_required")
        project_id: str = request.path_params["project_id"]
        if not await self.directory.can_see(user_id, project_id):
            raise DelegationError("There is no such project.", "project_not_found")
        return project_id

    async def create(self, request: Request, project_id: str) -> Any:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                raise DelegationError(f"The body is over {MAX_REQUEST_BYTES} bytes.", "request_too_large")
        new = NewDelegation.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
        return await self.delegations.dispatch(new.executor_key, new.request(project_id, None), new.requires)

    async def list(self, request: Request, project_id: str) -> Any:
        page = Page.model_validate(dict(request.query_params))
        return {"delegations": await self.delegations.list(project_id, after=page.after, limit=page.limit)}

    async def read(self, request: Request, project_id: str) -> Any:
        return await self.delegations.read(project_id, request.path_params["operation_id"])

    async def collect(self, request: Request, project_id: str) -> Any:
        return await self.delegations.collect(project_id, request.path_params["operation_id"])

    async def start_sync(self, request: Request, project_id: str) -> Any:
        return await self.sync.run(project_id)

    async def cursor(self, request: Request, project_id: str) -> Any:
        return await self.sync.cursor(project_id)
