"""A host that follows the contract to the letter and no further, and shares no code with the reference host.

It is built the way most services are: SQLAlchemy's async ORM, naive times, plain offset paging.
So it passes every `must`, and has the three known limits of that paging.
"""

import asyncio
import json
import logging
import uuid
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, fields
from datetime import UTC, datetime, timedelta

import httpx
from sqlalchemy import JSON, event, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from delegate_check.contract import DelegationHandle, DelegationRequest

logger = logging.getLogger(__name__)

TOOLS = ["delegation_dispatch", "delegation_status", "delegation_collect", "delegation_list"]
HANDLE_FIELDS = [field.name for field in fields(DelegationHandle)]
WORKER_PERIOD_SECONDS = 60


class Refused(Exception):
    def __init__(self, error_code):
        super().__init__(error_code)
        self.error_code = error_code


def now():
    return datetime.now(UTC).replace(tzinfo=None)


def in_utc(text):
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


class Base(DeclarativeBase):
    pass


class Leased:
    owner_token: Mapped[str | None]
    lease_expires_at: Mapped[datetime | None]
    error_code: Mapped[str | None]

    def held(self):
        return self.owner_token is not None and self.lease_expires_at > now()

    def take(self, seconds):
        self.owner_token, self.lease_expires_at = str(uuid.uuid4()), now() + timedelta(seconds=seconds)

    def release(self):
        self.owner_token = self.lease_expires_at = None


class Delegation(Leased, Base):
    __tablename__ = "delegations"
    operation_id: Mapped[str] = mapped_column(primary_key=True)
    project_id: Mapped[str]
    initiator_run_id: Mapped[str | None]
    executor_key: Mapped[str]
    task: Mapped[str]
    request: Mapped[dict] = mapped_column(JSON)
    session_id: Mapped[str | None]
    turn_id: Mapped[str | None]
    external_ref: Mapped[str | None]
    external_url: Mapped[str | None]
    dispatch_state: Mapped[str] = mapped_column(default="pending")
    attempts: Mapped[int] = mapped_column(default=0)
    remote_status: Mapped[str | None]
    result: Mapped[dict | None] = mapped_column(JSON)
    artifact_path: Mapped[str | None]

    def handle(self):
        return DelegationHandle(**{name: getattr(self, name) for name in HANDLE_FIELDS})

    def view(self):
        shown = {name: getattr(self, name) for name in self.__table__.columns.keys()}  # noqa: SIM118
        return shown | {"request": None, "lease_expires_at": self.lease_expires_at and str(self.lease_expires_at)}


class Cursor(Leased, Base):
    __tablename__ = "cursors"
    project_id: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str | None]


class Topic(Base):
    __tablename__ = "topics"
    project_id: Mapped[str] = mapped_column(primary_key=True)
    channel: Mapped[str] = mapped_column(primary_key=True)
    external_id: Mapped[str] = mapped_column(primary_key=True)
    title: Mapped[str]
    url: Mapped[str]
    review_state: Mapped[str] = mapped_column(default="proposed")


class PlainHost:
    def __init__(self, settings, multica, executors):
        self.settings, self.multica = settings, multica
        self.executors = {executor.key: executor for executor in executors}
        url = settings.database_url.replace("sqlite:", "sqlite+aiosqlite:")
        self.engine = create_async_engine(url.replace("postgresql:", "postgresql+asyncpg:"))
        if self.engine.name == "sqlite":
            # SQLite ignores FOR UPDATE, so every transaction takes the write lock.
            event.listen(self.engine.sync_engine, "begin", lambda c: c.exec_driver_sql("BEGIN IMMEDIATE"))
        self.transaction = async_sessionmaker(self.engine, expire_on_commit=False).begin

    async def migrate(self):
        async with self.engine.begin() as connection:
            await connection.run_sync(Base.metadata.create_all)

    @asynccontextmanager
    async def locked(self, table, key):
        async with self.transaction() as session:
            yield await session.get(table, key, with_for_update=True)

    @asynccontextmanager
    async def as_owner(self, table, key, token):
        async with self.locked(table, key) as row:
            if row.owner_token != token or not row.held():
                raise Refused("delegation_lease_lost")
            yield row

    async def rows(self, table, *conditions):
        async with self.transaction() as session:
            return (
                await session.scalars(select(table).where(*conditions).order_by(*table.__table__.primary_key))
            ).all()

    def executor(self, key):
        if key not in self.executors:
            raise Refused("executor_unavailable")
        return self.executors[key]

    async def dispatch(self, executor_key, request, requires=()):
        capabilities = self.executor(executor_key).capabilities()
        if not all(capabilities.get(name) for name in requires):
            raise Refused("capability_missing")
        named = {name: getattr(request, name) for name in ("operation_id", "project_id", "initiator_run_id", "task")}
        with suppress(IntegrityError):
            async with self.transaction() as session:
                session.add(Delegation(**named, executor_key=executor_key, request=asdict(request)))
        if (await self.find(request.project_id, request.operation_id)).task != request.task:
            raise Refused("delegation_state_invalid")
        await self.send(request.operation_id)
        return (await self.find(request.project_id, request.operation_id)).view()

    async def send(self, operation_id):
        async with self.locked(Delegation, operation_id) as claimed:
            if claimed.dispatch_state != "pending" or claimed.held():
                return
            claimed.take(self.settings.lease_seconds)
            claimed.attempts += 1
        try:
            async with asyncio.timeout(self.settings.lease_seconds / 2):
                handle = await self.executor(claimed.executor_key).dispatch(DelegationRequest(**claimed.request))
        except Exception as error:
            async with self.as_owner(Delegation, operation_id, claimed.owner_token) as row:
                row.error_code = getattr(error, "error_code", "executor_dispatch_failed")
                row.release()
            raise Refused("executor_dispatch_failed") from None
        async with self.as_owner(Delegation, operation_id, claimed.owner_token) as row:
            for name in HANDLE_FIELDS:
                setattr(row, name, getattr(handle, name))
            row.dispatch_state, row.error_code = "dispatched", None
            row.release()

    async def find(self, project_id, operation_id):
        for row in await self.rows(Delegation, Delegation.operation_id == operation_id):
            if row.project_id == project_id:
                return row
        raise Refused("delegation_not_found")

    async def read(self, project_id, operation_id):
        row = await self.find(project_id, operation_id)
        if row.dispatch_state != "dispatched":
            return row.view()
        with suppress(Exception):
            status = await self.executor(row.executor_key).status(row.handle())
            async with self.locked(Delegation, operation_id) as row:
                if row.dispatch_state == "dispatched":
                    row.remote_status = status
        return row.view()

    async def list(self, project_id):
        return [row.view() for row in await self.rows(Delegation, Delegation.project_id == project_id)]

    async def collect(self, project_id, operation_id):
        await self.find(project_id, operation_id)
        async with self.locked(Delegation, operation_id) as claimed:
            if claimed.dispatch_state != "dispatched":
                raise Refused("delegation_state_invalid")
            claimed.dispatch_state = "collecting"
            claimed.take(self.settings.lease_seconds)
        try:
            result = await self.executor(claimed.executor_key).collect(claimed.handle())
            async with self.as_owner(Delegation, operation_id, claimed.owner_token) as row:
                row.artifact_path = self.write_result(operation_id, result.text or "")
                row.result, row.error_code = asdict(result), result.error_code
                row.dispatch_state = "failed" if result.error_code else "reclaimed"
                row.release()
        except Exception as error:
            async with self.as_owner(Delegation, operation_id, claimed.owner_token) as row:
                row.dispatch_state = "dispatched"
                row.release()
            raise Refused(getattr(error, "error_code", "executor_collect_failed")) from None
        return row.view()

    def write_result(self, operation_id, text):
        workdir = self.settings.workdir.resolve()
        path = (workdir / ".plain" / "delegations" / operation_id / "result.md").resolve()
        if not path.is_relative_to(workdir):
            raise Refused("artifact_outside_workdir")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return str(path)

    async def converge(self):
        for listed in await self.rows(Cursor, Cursor.lease_expires_at <= now()):
            async with self.locked(Cursor, listed.project_id) as cursor:
                if not cursor.held():
                    cursor.release()
        for listed in await self.rows(Delegation, Delegation.dispatch_state.not_in(["reclaimed", "failed"])):
            async with self.locked(Delegation, listed.operation_id) as row:
                if row.dispatch_state == "collecting" and not row.held():
                    row.dispatch_state = "dispatched"
                    row.release()
            with suppress(Refused):
                await self.send(row.operation_id)
                await self.read(row.project_id, row.operation_id)

    async def start_worker(self):
        async def work():
            while True:
                try:
                    await self.converge()
                    for cursor in await self.rows(Cursor):
                        await self.sync(cursor.project_id)
                except Exception as error:
                    logger.warning("A pass failed: %s", type(error).__name__)
                await asyncio.sleep(WORKER_PERIOD_SECONDS)

        self.worker = asyncio.create_task(work())

    async def ensure_cursor(self, project_id):
        if self.multica is None:
            raise Refused("channel_unavailable")
        if not await self.rows(Cursor, Cursor.project_id == project_id):
            with suppress(IntegrityError):
                async with self.transaction() as session:
                    session.add(Cursor(project_id=project_id))

    async def cursor(self, project_id):
        await self.ensure_cursor(project_id)
        (row,) = await self.rows(Cursor, Cursor.project_id == project_id)
        return {"value": row.value, "owner_token": row.owner_token, "error_code": row.error_code}

    async def seed_cursor(self, project_id, value):
        await self.ensure_cursor(project_id)
        async with self.locked(Cursor, project_id) as row:
            row.value = value

    async def sync(self, project_id):
        await self.ensure_cursor(project_id)
        async with self.locked(Cursor, project_id) as claimed:
            if claimed.held():
                raise Refused("channel_sync_busy")
            claimed.take(self.settings.lease_seconds)
        value, error_code = claimed.value, None
        try:
            value = await self.pull(project_id, value)
        except Refused as refusal:
            error_code = refusal.error_code
        async with self.as_owner(Cursor, project_id, claimed.owner_token) as row:
            row.value, row.error_code = value, error_code
            row.release()
        return {"error_code": error_code}

    async def pull(self, project_id, value):
        newest = cursor = self.parse_cursor(value)
        limit = min(self.settings.page_size, 100)
        for number in range(self.settings.page_cap):
            issues = await self.page(limit, number * limit)
            ended = len(issues) < limit
            for issue in issues:
                try:
                    mark = (in_utc(issue["updated_at"]), "" + issue["id"])
                except (LookupError, TypeError, ValueError):
                    logger.warning("An issue was not understood: %.100r", issue)
                    continue
                if cursor and mark[0] < cursor[0].replace(microsecond=0):
                    ended = True
                    break
                newest = max(newest or mark, mark)
                await self.propose(project_id, issue)
            if ended:
                return newest and json.dumps({"id": newest[1], "updated_at": newest[0].isoformat("T", "microseconds")})
        raise Refused("channel_page_cap")

    def parse_cursor(self, value):
        if value is None:
            return None
        with suppress(ValueError):
            return in_utc(value), ""
        try:
            stored = json.loads(value)
            return in_utc(stored["updated_at"]), "" + stored["id"]
        except (LookupError, TypeError, ValueError):
            raise Refused("channel_cursor_invalid") from None

    async def page(self, limit, offset):
        headers = {"Authorization": f"Bearer {self.multica.token}", "X-Workspace-ID": self.multica.workspace_id}
        query = {"sort": "updated_at", "direction": "desc", "limit": limit, "offset": offset}
        try:
            async with httpx.AsyncClient(headers=headers, timeout=15) as client:
                reply = await client.get(f"{self.multica.url}/api/issues", params=query)
            return reply.raise_for_status().json()["issues"]
        except (httpx.HTTPError, LookupError, ValueError):
            raise Refused("multica_request_failed") from None

    async def propose(self, project_id, issue):
        key = {"project_id": project_id, "channel": "multica", "external_id": issue["id"]}
        url = f"{self.multica.url}/{self.multica.workspace_slug}/issues/{issue['id']}"
        with suppress(IntegrityError):
            async with self.transaction() as session:
                if await session.get(Topic, key) is None:
                    session.add(Topic(**key, title=str(issue.get("title")).replace("\0", ""), url=url))

    async def topics(self, project_id):
        return await self.rows(Topic, Topic.project_id == project_id)

    async def review(self, project_id, external_id):
        async with self.locked(Topic, (project_id, "multica", external_id)) as topic:
            topic.review_state = "canonical"

    def runs(self, project_id):
        return [self.settings.run_id]

    def tools(self, subagent):
        return ["read_file"] if subagent else ["read_file", *TOOLS]

    async def call_tool(self, subagent, name, arguments):
        if subagent:
            return "Error: sub-agents may not delegate."
        return await self.act(name.removeprefix("delegation_"), self.settings.project_id, arguments)

    async def act(self, action, project_id, arguments):
        if action == "dispatch":
            request = DelegationRequest(str(uuid.uuid4()), project_id, arguments["task"], self.settings.run_id)
            return await self.dispatch(arguments["executor_key"], request)
        if action in ("status", "collect"):
            return await (self.read if action == "status" else self.collect)(project_id, arguments["operation_id"])
        return await getattr(self, action)(project_id)

    http_routes = {"sync": "POST /api/{project_id}/sync", "cursor": "GET /api/{project_id}/sync"}

    def login(self, project_id):
        return {"Cookie": f"member_of={project_id}"}

    def http_app(self):
        def route(method, path, action):
            async def endpoint(request):
                if "member_of" not in request.cookies:
                    return JSONResponse({"detail": "log in"}, 401)
                if request.cookies["member_of"] != request.path_params["project_id"]:
                    return JSONResponse({"detail": "not found"}, 404)
                arguments = await request.json() if action == "dispatch" else request.path_params
                try:
                    return JSONResponse(await self.act(action, request.path_params["project_id"], arguments))
                except Refused as refusal:
                    code = refusal.error_code
                    status = 404 if code.endswith("not_found") else 503 if code.endswith("unavailable") else 409
                    return JSONResponse({"detail": {"code": code}}, status)

            return Route(path, endpoint, methods=[method])

        delegations = "/projects/{project_id}/delegations"
        routes = [
            route("POST", delegations, "dispatch"),
            route("GET", delegations, "list"),
            route("GET", delegations + "/{operation_id}", "status"),
            route("POST", delegations + "/{operation_id}/collect", "collect"),
            route("POST", "/api/{project_id}/sync", "sync"),
            route("GET", "/api/{project_id}/sync", "cursor"),
        ]
        return Starlette(routes=routes)
