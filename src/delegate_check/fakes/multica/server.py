"""The fake's entry point. It checks the token, then the workspace, and then routes the request."""

from random import Random

from delegate_check.harness.service import Clock, Request, Response

from . import routes
from .agent import Agent
from .board import Board
from .call import EndpointCall
from .site import Site
from .wire import TEXT_TYPE, Refusal, Unsupported, parse_uuid, reply
from .workspace import Workspace

_NAME_THE_WORKSPACE = (
    "Every request for issues must name its workspace, even a fetch by id: send the workspace's UUID in the "
    "X-Workspace-ID header or as `workspace_id` in the query string."
)


class FakeMultica:
    """A Multica server with one user, and a default workspace that has one project and one agent.

    With `agent_delay_seconds` the agent delivers that long after a run is queued. Without, `board` moves the runs.
    """

    def __init__(self, clock: Clock, choices: Random, *, agent_delay_seconds: float | None = None) -> None:
        self.token = f"mul_{choices.getrandbits(160):040x}"
        self._site = Site(clock, choices, agent_delay_seconds)
        self._home = home = Workspace(self._site, "Acme", "acme", "ACME")
        home.agent = Agent(home)
        self._workspaces = {home.id: home}
        self.workspace_id, self.workspace_slug, self.agent_id = home.id, home.slug, home.agent.id
        self.project_id = home.add_project({"title": "Delegated work"}, home.created_micros).id
        self.board = Board(home, home.agent)
        self.workspace_refusals: list[str] = []
        """The label of each request that was refused for a missing or invalid workspace."""

    @property
    def later_release(self) -> bool:
        """If set, every record and envelope gains an unknown field, and search omits its total."""
        return self._site.later_release

    @later_release.setter
    def later_release(self, value: bool) -> None:
        self._site.later_release = value

    @property
    def utc_offset_minutes(self) -> int:
        """The server's time zone, which shows in its timestamps."""
        return self._site.utc_offset_minutes

    @utc_offset_minutes.setter
    def utc_offset_minutes(self, value: int) -> None:
        if abs(value) >= 24 * 60:
            raise ValueError(f"An offset from UTC is less than a day, and {value} minutes is not.")
        self._site.utc_offset_minutes = value

    @staticmethod
    def label(request: Request) -> str:
        if request.method == "POST" and request.path in ("/api/issues", "/api/issues/"):
            return "create"
        is_query = (request.method, request.path) == ("POST", "/api/issues/query")
        return "read" if is_query or request.method in ("GET", "HEAD", "OPTIONS") else "write"

    def handle(self, request: Request) -> Response:
        self._site.catch_up()
        path = request.path
        if path == "/health":
            return reply(200, {"status": "ok"}, "ok") if request.method == "GET" else _wrong_method(request, ["GET"])
        if routes.ABSENT_AREAS.fullmatch(path):
            return _unsupported(f"{request.method} {path}")
        area, _, rest = path.removeprefix("/api/").partition("/")
        if not path.startswith("/api/") or area not in routes.MODELLED_AREAS:
            return _no_route()
        if refused := self._authenticate(request):
            return refused
        try:
            if area != "workspaces":
                workspace = self._named_workspace(request)
            else:
                workspace = self._workspace_by_id(rest.partition("/")[0]) if rest else self._home
        except Refusal as refusal:
            self.workspace_refusals.append(self.label(request))
            return refusal.response(ending=b"")
        return self._dispatch(request, workspace)

    def _authenticate(self, request: Request) -> Response | None:
        header = request.headers.get("authorization", "").strip()
        if header == f"Bearer {self.token}":
            return None
        if header.startswith("Bearer "):
            return Refusal(401, "invalid token", "The token is not one that this server issued.").response(TEXT_TYPE)
        if "multica_auth=" in request.headers.get("cookie", ""):
            return _unsupported("login by cookie")
        note = "Multica reads the token only from the header `Authorization: Bearer TOKEN`, with a capital B."
        return Refusal(401, "missing authorization", note).response(TEXT_TYPE)

    def _named_workspace(self, request: Request) -> Workspace:
        if slug := request.query.get("workspace_slug") or request.headers.get("x-workspace-slug"):
            for workspace in self._workspaces.values():
                if workspace.slug == slug:
                    return workspace
            note = "No workspace has that slug. When a slug is sent, Multica does not look at a workspace id beside it."
            raise Refusal(404, "workspace not found", note)
        if text := request.query.get("workspace_id") or request.headers.get("x-workspace-id"):
            return self._workspace_by_id(text)
        note = _NAME_THE_WORKSPACE
        if b'"workspace_' in request.body:
            note += " A workspace in the JSON body is not read."
        if "project_id" in request.query or b'"project_id"' in request.body:
            note += " `project_id` is no substitute."
        raise Refusal(400, "workspace_id or workspace_slug is required", note)

    def _workspace_by_id(self, text: str) -> Workspace:
        workspace_id = parse_uuid(text)
        if not workspace_id:
            note = "A workspace id is a UUID. A slug goes in the X-Workspace-Slug header or in `workspace_slug`."
            raise Refusal(400, "invalid workspace_id", note)
        if workspace_id not in self._workspaces:
            mistaken = "That is the id of a project, not of a workspace. " if workspace_id == self.project_id else ""
            raise Refusal(404, "workspace not found", f"{mistaken}GET /api/workspaces lists the token's workspaces.")
        return self._workspaces[workspace_id]

    def _dispatch(self, request: Request, workspace: Workspace) -> Response:
        sent_path = request.target.partition("?")[0]
        # Go's router does not treat an escaped slash as a separator.
        methods, variables = routes.find(request.method, sent_path if "%2f" in sent_path.lower() else request.path)
        if request.method not in methods:
            return _wrong_method(request, list(methods)) if methods else _no_route()
        endpoint = methods[request.method]
        if endpoint is None:
            return _unsupported(f"{request.method} {request.path}")
        call = EndpointCall(request, self._site, self._workspaces, workspace, variables, request.query)
        writes_before = self._site.write_count
        try:
            response = endpoint(call)
        except Refusal as refusal:
            response = refusal.response()
        except Unsupported as missing:
            return _unsupported(str(missing))
        if not call.query_checked:
            call.reads(())
        response.notes += call.notes
        response.changed = self._site.write_count != writes_before
        return response


def access_denied(status: int) -> Response:
    """Return the reply for a revoked token (401), a disabled user (403) or a lost membership (404)."""
    if status == 401:
        return Refusal(401, "invalid token").response(TEXT_TYPE)
    return Refusal(status, {403: "account disabled", 404: "workspace not found"}[status]).response(ending=b"")


def _no_route() -> Response:
    note = "Multica has no such path. Issues are at /api/issues and /api/issues/{id}, with no version in the path."
    return Response(404, b"404 page not found\n", [("Content-Type", TEXT_TYPE)], summary="no such path", notes=[note])


def _wrong_method(request: Request, allowed: list[str]) -> Response:
    note = f"This path takes only {', '.join(allowed)}."
    if request.method == "PATCH" and "PUT" in allowed:
        note += " Multica's PUT is a partial update, so use it in place of PATCH."
    return Response(405, headers=[("Allow", method) for method in allowed], summary="wrong method", notes=[note])


def _unsupported(feature: str) -> Response:
    sentence = f"The fake Multica does not model {feature[:200]}."
    response = Refusal(501, sentence).response()
    response.summary, response.unsupported = "not modelled", sentence
    return response
