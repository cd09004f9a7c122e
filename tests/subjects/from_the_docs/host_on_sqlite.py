"""A host on raw sqlite3 with module-level state, and a resumable sync. The executor is the product's."""

import asyncio
import contextlib
import json
import logging
import re
import sqlite3
import time
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import httpx

from delegate_check import DelegationHandle, DelegationRequest, host
from delegate_check.references.multica import MulticaExecutor

log = logging.getLogger("desk")
CFG = SimpleNamespace()
EXECUTORS = {}
EPOCH = datetime.fromtimestamp(0, UTC)
HANDLE = ("session_id", "turn_id", "external_ref", "external_url")
REQUEST = ("operation_id", "project_id", "task", "initiator_run_id", "context_refs", "budget", "metadata")
RESULT = ("summary", "text", "artifacts", "usage", "remote_status", "error_code")


class Refusal(Exception):
    def __init__(self, error_code):
        super().__init__(error_code)
        self.error_code = error_code


def code_of(error):
    return getattr(error, "error_code", None) or type(error).__name__


@contextlib.contextmanager
def tx(mode="IMMEDIATE"):
    db = sqlite3.connect(CFG.path, isolation_level=None, timeout=30)
    db.row_factory = sqlite3.Row
    try:
        db.execute(f"BEGIN {mode}")
        yield db
        db.execute("COMMIT")
    finally:
        db.close()


def rows(sql, *args):
    with tx("DEFERRED") as db:
        return [dict(r) for r in db.execute(sql, args)]


def write(sql, *args):
    with tx() as db:
        return db.execute(sql, args).rowcount


def migrate():
    with tx() as db:
        db.execute("""CREATE TABLE IF NOT EXISTS jobs (operation_id TEXT PRIMARY KEY, project_id TEXT,
            initiator_run_id TEXT, executor_key TEXT, task TEXT, request TEXT, dispatch_state TEXT, session_id TEXT,
            turn_id TEXT, external_ref TEXT, external_url TEXT, remote_status TEXT, result TEXT, artifact_path TEXT,
            owner_token TEXT, lease_expires_at REAL, error_code TEXT, attempts INT DEFAULT 0,
            rest_until REAL DEFAULT 0)""")
        db.execute("""CREATE TABLE IF NOT EXISTS cursors (project_id TEXT PRIMARY KEY, value TEXT, owner_token TEXT,
            lease_expires_at REAL, error_code TEXT)""")
        db.execute("""CREATE TABLE IF NOT EXISTS topics (project_id TEXT, channel TEXT, external_id TEXT, title TEXT,
            url TEXT, review_state TEXT, PRIMARY KEY (project_id, channel, external_id))""")


def view(row):
    row["result"] = json.loads(row["result"]) if row["result"] else None
    return row


def list_(project_id):
    return [view(r) for r in rows("SELECT * FROM jobs WHERE project_id=? ORDER BY rowid", project_id)]


def read(project_id, operation_id):
    for row in rows("SELECT * FROM jobs WHERE project_id=? AND operation_id=?", project_id, operation_id):
        return view(row)
    raise Refusal("delegation_not_found")


def take(op, state, new_state):
    token = uuid.uuid4().hex
    with tx() as db:
        now = time.time()
        took = db.execute(
            """UPDATE jobs SET owner_token=?, lease_expires_at=?, dispatch_state=? WHERE operation_id=?
            AND dispatch_state=? AND (owner_token IS NULL OR lease_expires_at<=?) AND rest_until<=?""",
            (token, now + CFG.lease, new_state, op, state, now, now),
        ).rowcount
    return token if took else None


def settle(op, token, also=None, **fields):
    with tx() as db:
        if not db.execute(
            f"""UPDATE jobs SET owner_token=NULL, lease_expires_at=NULL, {", ".join(f"{k}=?" for k in fields)}
                WHERE operation_id=? AND owner_token=? AND lease_expires_at>?""",
            (*fields.values(), op, token, time.time()),
        ).rowcount:
            raise Refusal("delegation_lease_lost")
        if also:
            also()


async def leased(op, token, call):
    """Awaits the call, renewing the lease meanwhile."""
    task = asyncio.ensure_future(call)
    try:
        while not (await asyncio.wait([task], timeout=CFG.lease / 3))[0]:
            if not write(
                "UPDATE jobs SET lease_expires_at=? WHERE operation_id=? AND owner_token=? AND lease_expires_at>?",
                time.time() + CFG.lease,
                op,
                token,
                time.time(),
            ):
                raise Refusal("delegation_lease_lost")
        return task.result()
    finally:
        task.cancel()


def executor_for(key):
    if key not in EXECUTORS:
        raise Refusal("executor_unavailable")
    return EXECUTORS[key]


async def dispatch(executor_key, request, requires=()):
    able = executor_for(executor_key).capabilities()
    if not all(able.get(name) for name in requires):
        raise Refusal("capability_missing")
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,127}", request.operation_id):
        raise Refusal("operation_id_invalid")
    with tx() as db:
        db.execute(
            """INSERT OR IGNORE INTO jobs (operation_id, project_id, initiator_run_id, executor_key, task, request,
            dispatch_state) VALUES (?,?,?,?,?,?,'pending')""",
            (
                request.operation_id,
                request.project_id,
                request.initiator_run_id,
                executor_key,
                request.task,
                json.dumps({k: getattr(request, k) for k in REQUEST}),
            ),
        )
        row = dict(db.execute("SELECT * FROM jobs WHERE operation_id=?", (request.operation_id,)).fetchone())
    if (row["project_id"], row["task"], row["executor_key"]) != (request.project_id, request.task, executor_key):
        raise Refusal("operation_id_taken")
    await send(row)
    return read(request.project_id, request.operation_id)


async def send(row):
    op = row["operation_id"]
    if not (token := take(op, "pending", "pending")):
        return
    try:
        request = DelegationRequest(**json.loads(row["request"]))
        handle = await leased(op, token, executor_for(row["executor_key"]).dispatch(request))
    except Exception as error:
        settle(op, token, error_code=code_of(error), attempts=row["attempts"] + 1, rest_until=time.time() + 15)
    else:
        settle(
            op,
            token,
            dispatch_state="dispatched",
            error_code=None,
            remote_status=handle.remote_status,
            attempts=row["attempts"] + 1,
            **{k: getattr(handle, k) for k in HANDLE},
        )


def handle_of(row):
    return DelegationHandle(row["operation_id"], row["executor_key"], **{k: row[k] for k in HANDLE})


def result_path(op):
    root = Path(CFG.workdir).resolve()
    path = root / ".desk" / "delegations" / op / "result.md"
    return path if path.resolve() == path else None


async def collect(project_id, op):
    row = read(project_id, op)
    if row["dispatch_state"] in ("reclaimed", "failed"):
        return row
    if not (token := take(op, "dispatched", "collecting")):
        raise Refusal("delegation_state_invalid")
    row = read(project_id, op)
    try:
        got = await leased(op, token, executor_for(row["executor_key"]).collect(handle_of(row)))
    except Exception as error:
        code = code_of(error)
        settle(op, token, dispatch_state="dispatched")
        raise Refusal(code) from None
    result, path = {k: getattr(got, k) for k in RESULT}, result_path(op) if got.text else None

    def save():
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(got.text, encoding="utf-8", newline="")

    settle(
        op,
        token,
        save,
        dispatch_state="failed" if got.error_code else "reclaimed",
        error_code=got.error_code,
        result=json.dumps(result),
        remote_status=got.remote_status,
        artifact_path=path and str(path),
    )
    return read(project_id, op)


async def tend(row):
    try:
        if row["dispatch_state"] == "pending":
            await send(row)
        else:
            status = await executor_for(row["executor_key"]).status(handle_of(row))
            write(
                "UPDATE jobs SET remote_status=? WHERE operation_id=? AND dispatch_state='dispatched'",
                status,
                row["operation_id"],
            )
    except Exception as error:
        log.warning("%s: %s", row["operation_id"], code_of(error))


async def converge():
    with tx() as db:
        db.execute(
            """UPDATE jobs SET owner_token=NULL, lease_expires_at=NULL, dispatch_state=CASE dispatch_state
            WHEN 'collecting' THEN 'dispatched' ELSE dispatch_state END WHERE lease_expires_at<=?""",
            (time.time(),),
        )
        db.execute(
            "UPDATE cursors SET owner_token=NULL, lease_expires_at=NULL WHERE lease_expires_at<=?", (time.time(),)
        )
    await asyncio.gather(*map(tend, rows("SELECT * FROM jobs WHERE dispatch_state IN ('pending','dispatched')")))


async def work():
    while True:
        try:
            await converge()
        except Exception as error:
            log.warning("pass failed: %s", code_of(error))
        await asyncio.sleep(30)


def moment(text):
    parsed = datetime.fromisoformat(text)
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).astimezone(UTC)


def parse_cursor(value):
    if value is None:
        return None
    try:
        if not value.lstrip().startswith("{"):
            return moment(value)
        parsed = json.loads(value)
        if not isinstance(parsed["id"], str):
            raise ValueError
        return moment(parsed["updated_at"])
    except (ValueError, KeyError, TypeError, OverflowError):
        raise Refusal("sync_cursor_invalid") from None


def hold(db, project_id, token):
    if not db.execute(
        "UPDATE cursors SET lease_expires_at=? WHERE project_id=? AND owner_token=? AND lease_expires_at>?",
        (time.time() + CFG.lease, project_id, token, time.time()),
    ).rowcount:
        raise Refusal("sync_lease_lost")


async def pull(project_id, token, value):
    """Overlapping pages that must join. An unfinished walk is kept beside the cursor, which stays where it was."""
    since, limit, m = parse_cursor(value), max(2, min(CFG.page_size, 100)), CFG.multica
    stored = json.loads(value) if value and value.lstrip().startswith("{") else {}
    base = {"id": stored.get("id", ""), "updated_at": (since or EPOCH).isoformat(timespec="microseconds")}
    floor = (since or EPOCH).replace(microsecond=0) - timedelta(seconds=30)
    walk = stored.get("walk") or {"offset": 0, "top": None, "low": None, "ids": []}
    headers = {"Authorization": f"Bearer {m.token}", "X-Workspace-ID": m.workspace_id}
    async with httpx.AsyncClient(base_url=m.url, headers=headers, timeout=30) as http:
        for _ in range(CFG.page_cap):
            reply = await http.get(
                "/api/issues",
                params={"sort": "updated_at", "direction": "desc", "limit": limit, "offset": walk["offset"]},
            )
            issues, page = reply.raise_for_status().json()["issues"], []
            for issue in issues:
                try:
                    at, id_, title = moment(issue["updated_at"]), issue["id"], issue["title"]
                    if not (isinstance(id_, str) and id_ and isinstance(title, str)):
                        raise ValueError
                    (id_ + title).encode()
                    page.append((at.isoformat(timespec="microseconds"), id_, title))
                except (ValueError, KeyError, TypeError, OverflowError):
                    log.warning("Skipping an issue that cannot be understood.")
            marks = [str(issue.get("id")) for issue in issues]
            joins = (
                not walk["offset"]
                or bool(marks and marks[0] in walk["ids"])
                or bool(page and walk["low"] and page[0][0] > walk["low"])
            )
            fresh = [p for p in page if moment(p[0]) >= floor]
            done = joins and (len(issues) < limit or len(fresh) < len(page))
            if joins:
                walk["top"] = walk["top"] or (max(page)[:2] if page else None)
                low = min([p[0] for p in page] + [walk["low"]] * bool(walk["low"]), default=None)
                walk["ids"] = list(dict.fromkeys((walk["ids"] if low == walk["low"] else []) + marks))
                walk["low"] = low
            walk["offset"] = walk["offset"] + limit - 1 if joins else max(0, walk["offset"] - limit + 1)
            if done and walk["top"] and walk["top"][0] >= base["updated_at"]:
                base = {"id": walk["top"][1], "updated_at": walk["top"][0]}
            with tx() as db:
                hold(db, project_id, token)
                db.executemany(
                    "INSERT OR IGNORE INTO topics VALUES (?, 'multica', ?, ?, ?, 'proposed')",
                    [(project_id, i, t, f"{m.url}/{m.workspace_slug}/issues/{i}") for _, i, t in fresh],
                )
                db.execute(
                    "UPDATE cursors SET value=? WHERE project_id=?",
                    (json.dumps(base if done else base | {"walk": walk}), project_id),
                )
            if done:
                return
    raise Refusal("sync_page_cap")


async def sync(project_id):
    if not CFG.multica:
        raise Refusal("channel_unavailable")
    token = uuid.uuid4().hex
    with tx() as db:
        db.execute("INSERT OR IGNORE INTO cursors (project_id) VALUES (?)", (project_id,))
        if not db.execute(
            """UPDATE cursors SET owner_token=?, lease_expires_at=? WHERE project_id=?
                AND (owner_token IS NULL OR lease_expires_at<=?)""",
            (token, time.time() + CFG.lease, project_id, time.time()),
        ).rowcount:
            raise Refusal("sync_in_progress")
        value = db.execute("SELECT value FROM cursors WHERE project_id=?", (project_id,)).fetchone()[0]
    code = None
    try:
        await pull(project_id, token, value)
    except Exception as error:
        code = code_of(error)
    with tx() as db:
        hold(db, project_id, token)
        db.execute(
            "UPDATE cursors SET error_code=?, owner_token=NULL, lease_expires_at=NULL WHERE project_id=?",
            (code, project_id),
        )
    return {"error_code": code}


def cursor(project_id):
    if not CFG.multica:
        raise Refusal("channel_unavailable")
    return next(iter(rows("SELECT * FROM cursors WHERE project_id=?", project_id)), None)


@host(executors={"multica": "multica"}, database="sqlite")
def subject(world):
    h, m = world.host, world.multica
    vars(CFG).update(
        path=h.database_url.split(":///", 1)[1],
        workdir=h.workdir,
        lease=h.lease_seconds,
        page_size=h.page_size,
        page_cap=h.page_cap,
        multica=m if m.url and m.token and m.workspace_id else None,
    )
    if CFG.multica:
        EXECUTORS["multica"] = MulticaExecutor(
            base_url=m.url, token=m.token, workspace_id=m.workspace_id, agent_id=m.agent_id
        )
    migrate()
    return SimpleNamespace(
        dispatch=dispatch,
        read=read,
        collect=collect,
        list=list_,
        converge=converge,
        start_worker=work,
        migrate=migrate,
        sync=sync,
        cursor=cursor,
        seed_cursor=lambda p, v: write(
            "INSERT INTO cursors (project_id, value) VALUES (?,?) ON CONFLICT DO UPDATE SET value=?", p, v, v
        ),
        topics=lambda p: rows("SELECT * FROM topics WHERE project_id=?", p),
        review=lambda p, e: write(
            "UPDATE topics SET review_state='canonical' WHERE project_id=? AND external_id=?", p, e
        ),
    )
