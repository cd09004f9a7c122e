"""Multica over requests in threads, with a SQLite ledger and back-off."""

import asyncio
import contextlib
import hashlib
import logging
import os
import random
import sqlite3
import time
from dataclasses import dataclass, field

import requests

from delegate_check import executor

log = logging.getLogger("relay")


class RelayError(Exception):
    error_code = "relay"


class Transient(RelayError):
    error_code = "transient"


class Refused(RelayError):
    error_code = "refused"


class Gone(RelayError):
    error_code = "gone"


class Pending(RelayError):
    error_code = "pending"


class WorkFailed(RelayError):
    error_code = "work_failed"


class NeedsHuman(RelayError):
    error_code = "needs_human"


@dataclass
class Ticket:
    operation_id: str
    executor_key: str
    external_ref: str


@dataclass
class Outcome:
    text: str
    artifacts: list = field(default_factory=list)


OVER = {"completed", "failed", "cancelled"}


class Board:
    key = "relay-multica"

    def __init__(self, url, token, workspace, agent, ledger):
        if not (url and token and workspace):
            raise ValueError("Multica is not configured")
        self.url, self.agent, self.ledger = url.rstrip("/"), agent, str(ledger)
        self.headers = {"Authorization": f"Bearer {token}", "X-Workspace-ID": workspace}
        self.sql("create table if not exists ops(op text primary key, issue text)")

    def capabilities(self):
        return {"multi_turn": False, "remote_artifacts": True}

    def sql(self, query, *args):
        with contextlib.closing(sqlite3.connect(self.ledger, timeout=30)) as db, db:
            return db.execute(query, args).fetchone()

    def http(self, method, path, **kw):
        try:
            r = requests.request(method, self.url + "/api" + path, headers=self.headers, timeout=(5, 20), **kw)
        except requests.RequestException as e:
            raise Transient(f"{method} {path}: {type(e).__name__}") from None
        log.info("%s %s -> %s", method, path, r.status_code)
        if r.status_code == 429 or r.status_code >= 500:
            raise Transient(f"{method} {path}: {r.status_code}")
        if r.status_code >= 400:
            raise (Gone if r.status_code == 404 else Refused)(f"{method} {path}: {r.status_code}")
        try:
            return r.json()
        except ValueError:
            raise Transient(f"{method} {path}: not JSON") from None

    async def retrying(self, fn, *args):
        def loop():
            for n in range(4):
                try:
                    return fn(*args)
                except Transient as e:
                    if n == 3:
                        raise
                    log.warning("retry %d after %s", n + 1, e)
                    time.sleep(2 * 2**n + random.random())
            return None

        return await asyncio.to_thread(loop)

    def find(self, tag):
        offset = 0
        while True:
            page = self.http(
                "GET", "/issues/search", params={"q": tag, "include_closed": "true", "limit": 50, "offset": offset}
            )["issues"]
            log.info("search for %s gave %d", tag, len(page))
            for issue in page:
                if (issue.get("description") or "").startswith(f"[{tag}]\n"):
                    return issue["id"]
            if len(page) < 50:
                return None
            offset += 50

    def _dispatch(self, request):
        op = request.operation_id
        if row := self.sql("select issue from ops where op=?", op):
            return Ticket(op, self.key, row[0])
        tag = "relay" + hashlib.sha256(op.encode()).hexdigest()[:24]
        issue = (
            self.find(tag)
            or self.http(
                "POST",
                "/issues",
                json={
                    "title": f"{' '.join(request.task.split())[:60]} ({tag})",
                    "description": f"[{tag}]\n\n{request.task}",
                    "status": "todo",
                    "assignee_type": "agent",
                    "assignee_id": self.agent,
                },
            )["id"]
        )
        self.sql("insert or ignore into ops values(?,?)", op, issue)
        return Ticket(op, self.key, issue)

    def _collect(self, handle):
        base = f"/issues/{handle.external_ref}"
        runs = self.http("GET", base + "/task-runs")
        issue = self.http("GET", base)
        category = issue.get("status_category") or issue["status"]
        if category == "cancelled":
            raise WorkFailed("the issue was cancelled")
        if any(r["status"] not in OVER for r in runs):
            raise Pending("a run is going on")
        if category == "blocked":
            asked = [c["content"] for c in self.http("GET", base + "/comments") if c["author_type"] == "agent"]
            raise NeedsHuman("the agent has a question", *asked[-1:])
        if not runs:
            raise WorkFailed("no agent took the issue")
        comments = self.http("GET", base + "/comments")
        for run in runs:  # newest first; a later run that fails does not undo a delivery
            if run["status"] != "completed":
                continue
            said = [
                c
                for c in comments
                if c["author_type"] == "agent" and c["type"] == "comment" and c.get("source_task_id") == run["id"]
            ]
            output = (run.get("result") or {}).get("output") or ""
            trivial = output.strip().lower().rstrip(".!") in ("", "done")
            if not trivial and all(
                c["content"].startswith("This task completed, but its output was too large") for c in said
            ):
                return Outcome(output)
            if said:
                return Outcome(
                    "\n\n".join(c["content"] for c in said),
                    [{"url": a["markdown_url"]} for c in said for a in c.get("attachments") or []],
                )
        raise WorkFailed(runs[0].get("error") or "no run delivered anything")

    def _cancel(self, handle):
        base = f"/issues/{handle.external_ref}"
        for run in self.http("GET", base + "/task-runs"):
            if run["status"] not in OVER:
                self.http("POST", f"{base}/tasks/{run['id']}/cancel")

    async def dispatch(self, request):
        return await self.retrying(self._dispatch, request)

    async def status(self, handle):
        try:
            return (await self.retrying(self.http, "GET", f"/issues/{handle.external_ref}"))["status"]
        except Gone:
            return None

    async def collect(self, handle):
        return await self.retrying(self._collect, handle)

    async def cancel(self, handle):
        await self.retrying(self._cancel, handle)


@executor(
    backend="multica",
    cancel=lambda e, h: e.cancel(h),
    env={"M_URL": "{multica.url}", "M_TOKEN": "{multica.token}", "M_WS": "{multica.workspace_id}"},
)
def subject(world):
    e = os.environ
    return Board(e.get("M_URL"), e.get("M_TOKEN"), e.get("M_WS"), world.multica.agent_id, world.state_dir / "ledger.db")
