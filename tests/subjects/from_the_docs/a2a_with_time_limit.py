"""An A2A adapter on httpx that follows tasks in the background, answers from its record and has a time limit."""

import asyncio
import json
import logging
import sqlite3
import time
import uuid
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import httpx

from delegate_check import DelegationError, DelegationHandle, DelegationResult, executor

log = logging.getLogger(__name__)
LIMIT = 1200
ENDED = ("completed", "failed", "rejected", "canceled", "lost", "timed_out")
WAITING = ("input_required", "auth_required")
SCHEMA = """CREATE TABLE IF NOT EXISTS tasks (id TEXT PRIMARY KEY, state TEXT, body TEXT, deadline REAL,
    seen REAL, stop TEXT, trouble TEXT);
CREATE TABLE IF NOT EXISTS turns (id TEXT PRIMARY KEY, task TEXT, context TEXT)"""


def name(*words):
    return str(uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(["a2a-limited", *words])))


def state_of(task):
    return task["status"].get("state", "unknown").removeprefix("TASK_STATE_").lower()


def text_of(parts):
    return "".join(p["text"] if "text" in p else f"\n{json.dumps(p['data'])}\n" if "data" in p else "" for p in parts)


class Limited:
    key = "a2a-limited"

    def __init__(self, http, url, token, db):
        if not (url and token):
            raise DelegationError("A2A needs a URL and a token.", error_code="settings")
        self.http, self.url, self.token, self.db = http, url.rstrip("/"), token, db
        self.endpoint, self.locks = None, defaultdict(asyncio.Lock)
        db.row_factory = sqlite3.Row
        db.executescript(SCHEMA)

    def capabilities(self):
        return {"multi_turn": True, "remote_artifacts": False}

    def row(self, table, key):
        return self.db.execute(f"SELECT * FROM {table} WHERE id = ?", (key,)).fetchone()

    async def discover(self):
        card = (await self.http.get(f"{self.url}/.well-known/agent-card.json")).raise_for_status().json()
        for offer in card["supportedInterfaces"]:
            known = offer["protocolBinding"] in ("JSONRPC", "HTTP+JSON") and offer["protocolVersion"].startswith("1.")
            if known and httpx.URL(offer["url"]).netloc == httpx.URL(self.url).netloc:
                return offer["protocolBinding"], offer["url"]
        raise DelegationError("The agent offers no A2A 1.0 interface on its own host.", error_code="settings")

    async def rpc(self, method, **params):
        headers = {"Authorization": f"Bearer {self.token}", "A2A-Version": "1.0"}
        try:
            async with asyncio.timeout(30):
                binding, url = self.endpoint = self.endpoint or await self.discover()
                if binding == "JSONRPC":
                    call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
                    reply = await self.http.post(url, json=call, headers=headers)
                else:
                    task = f"/tasks/{params.pop('id', '')}".rstrip("/")
                    path = {"SendMessage": "/message:send", "CancelTask": f"{task}:cancel"}.get(method)
                    verb, sent = ("POST", {"json": params}) if path else ("GET", {"params": params})
                    reply = await self.http.request(verb, url.rstrip("/") + (path or task), headers=headers, **sent)
            body = reply.json()
            if error := body.get("error"):
                said = json.dumps(error).replace(self.token, "***")
                code = "lost" if "TASK_NOT_FOUND" in said or '"code": -32001' in said else "call_failed"
                raise DelegationError(f"{method}: {said[:400]}", error_code=code)
            reply.raise_for_status()
            return body["result"] if binding == "JSONRPC" else body
        except (httpx.HTTPError, TimeoutError, ValueError, KeyError, AttributeError) as error:
            raise DelegationError(f"{method}: {type(error).__name__}", error_code="call_failed") from None

    async def find(self, context, turn, first):
        tasks, page = [], {}
        while True:
            listed = await self.rpc("ListTasks", contextId=context, includeArtifacts=True, **page)
            tasks += listed.get("tasks", [])
            if not listed.get("nextPageToken"):
                break
            page = {"pageToken": listed["nextPageToken"]}
        for task in reversed(tasks):
            if any(m.get("messageId") == turn for m in task.get("history", [])):
                return task
        return tasks[-1] if first and tasks and not tasks[-1].get("history") else None

    def store(self, task, seen):
        """Records what the server said at `seen`, unless the record is newer or has ended."""
        state, row = state_of(task), self.row("tasks", task["id"])
        if not row:
            values = (task["id"], state, json.dumps(task), time.time() + LIMIT, seen)
            self.db.execute("INSERT OR IGNORE INTO tasks VALUES (?, ?, ?, ?, ?, NULL, NULL)", values)
        elif row["state"] not in ENDED:
            state = row["stop"] or state if state == "canceled" else state
            self.db.execute(
                "UPDATE tasks SET state = ?, body = ?, seen = ?, trouble = NULL"
                " WHERE id = ? AND state = ? AND seen <= ?",
                (state, json.dumps(task), seen, task["id"], row["state"], seen),
            )

    async def send(self, op, turn, context, text, first=False, **extra):
        async with self.locks[op]:
            if not self.row("turns", turn):
                seen = time.time()
                task = await self.find(context, turn, first)
                if not task:
                    message = {"messageId": turn, "contextId": context, "role": "ROLE_USER", "parts": [{"text": text}]}
                    options = {"returnImmediately": True}
                    sent = await self.rpc("SendMessage", message=message | extra, configuration=options)
                    seen, task = time.time(), sent.get("task")
                    if not task:
                        task = {"id": turn, "status": {"state": "completed", "message": sent["message"]}}
                    elif extra and state_of(task) in WAITING:  # some servers echo the task as it was
                        task["status"] = {"state": "working"}
                self.db.execute("UPDATE tasks SET deadline = ? WHERE id = ?", (time.time() + LIMIT, task["id"]))
                self.store(task, seen)
                self.db.execute("INSERT OR IGNORE INTO turns VALUES (?, ?, ?)", (turn, task["id"], context))
        task_id = self.row("turns", turn)["task"]
        return DelegationHandle(
            operation_id=op, executor_key=self.key, session_id=context, turn_id=turn, external_ref=task_id
        )

    async def dispatch(self, request):
        op = request.operation_id
        text = request.task + "".join(f"\nContext: {ref}" for ref in request.context_refs or ())
        return await self.send(op, name(op, "first"), name(op), text, first=True)

    async def follow_up(self, handle, text):
        row = await self.record(handle)
        if row["state"] not in ENDED:
            await self.refresh(row["id"])
            row = await self.record(handle)
        extra = {} if row["state"] in ENDED else {"taskId": row["id"]}
        return await self.send(handle.operation_id, name(handle.turn_id, text), handle.session_id, text, **extra)

    async def cancel(self, handle):
        row = await self.record(handle)
        if row["state"] not in ENDED:
            self.db.execute("UPDATE tasks SET stop = COALESCE(stop, 'canceled') WHERE id = ?", (row["id"],))
            await self.refresh(row["id"])

    async def refresh(self, task_id):
        seen = time.time()
        try:
            self.store(await self.rpc("GetTask", id=task_id), seen)
            late = "UPDATE tasks SET stop = COALESCE(stop, 'timed_out') WHERE id = ? AND deadline < ?"
            self.db.execute(late, (task_id, time.time()))
            row = self.row("tasks", task_id)
            if row["stop"] and row["state"] not in ENDED:
                try:
                    task = await self.rpc("CancelTask", id=task_id)
                except DelegationError:  # it may have ended meanwhile
                    task = await self.rpc("GetTask", id=task_id)
                    if state_of(task) not in ENDED:
                        raise
                self.store(task, time.time())
        except DelegationError as error:
            if error.error_code != "lost":
                raise
            self.store({"id": task_id, "status": {"state": "lost"}}, time.time())

    async def follow(self, task_id):
        pause = 2
        while self.row("tasks", task_id)["state"] not in ENDED:
            await asyncio.sleep(pause)
            try:
                await self.refresh(task_id)
                pause = 2
            except Exception as error:
                log.warning("Following %s: %s", task_id, error)
                self.db.execute("UPDATE tasks SET trouble = ? WHERE id = ?", (str(error), task_id))
                pause = min(pause * 2, 30)

    async def supervise(self):
        followed = set()
        async with asyncio.TaskGroup() as group:
            while True:
                for row in self.db.execute("SELECT id, state FROM tasks").fetchall():
                    if row["state"] not in ENDED and row["id"] not in followed:
                        followed.add(row["id"])
                        group.create_task(self.follow(row["id"]))
                await asyncio.sleep(1)

    async def record(self, handle):
        if not handle.external_ref:
            raise DelegationError("The handle names no task.", error_code="bad_handle")
        if not self.row("tasks", handle.external_ref):
            await self.refresh(handle.external_ref)
        return self.row("tasks", handle.external_ref)

    async def status(self, handle):
        return (await self.record(handle))["state"] if handle.external_ref else None

    async def collect(self, handle):
        row = await self.record(handle)
        state, task = row["state"], json.loads(row["body"])
        remark = task["status"].get("message", {}).get("parts", [])
        if state not in ENDED and row["trouble"]:
            raise DelegationError(row["trouble"], error_code="call_failed")
        if state != "completed":
            code = state if state in ENDED + WAITING else "unfinished"
            raise DelegationError(f"The task is {state}. {text_of(remark)}", error_code=code)
        groups = [*(artifact.get("parts", []) for artifact in task.get("artifacts", [])), remark]
        text = "\n\n".join(filter(None, map(text_of, groups)))
        files = [part for parts in groups for part in parts if "text" not in part]
        if not (text.strip() or files):
            raise DelegationError("The task completed with no result.", error_code="empty")
        return DelegationResult(summary=text[:200], text=text, artifacts=files, remote_status=state)


@executor(backend="a2a", deadline_seconds=LIMIT, cancel=Limited.cancel, follow_up=Limited.follow_up)
async def subject(world):
    with closing(sqlite3.connect(Path(world.state_dir) / "a2a.db", isolation_level=None)) as db:
        async with httpx.AsyncClient(timeout=20) as http:
            adapter = Limited(http, world.a2a.url, world.a2a.token, db)
            supervisor = asyncio.create_task(adapter.supervise())
            try:
                yield adapter
            finally:
                supervisor.cancel()
                await asyncio.gather(supervisor, return_exceptions=True)
