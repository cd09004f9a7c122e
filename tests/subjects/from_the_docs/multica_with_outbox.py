"""A blocking Multica adapter on urllib, whose worker sends a SQLite outbox."""

import enum
import fcntl
import hashlib
import http.client
import json
import logging
import sqlite3
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import closing, contextmanager
from pathlib import Path

from delegate_check import executor

log = logging.getLogger("multica_outbox")
Code = enum.Enum("Code", "SETTINGS NETWORK REFUSED PENDING QUESTION FAILED STOPPED GONE")
CODES = {"outbox": Code.PENDING, "busy": Code.PENDING, "asking": Code.QUESTION, "broken": Code.FAILED}
CODES |= {"stopped": Code.STOPPED, "refused": Code.REFUSED, None: Code.GONE}
OVER = ("completed", "failed", "cancelled")
SCHEMA = """CREATE TABLE IF NOT EXISTS outbox (op TEXT PRIMARY KEY, body TEXT, issue TEXT, state TEXT DEFAULT 'new',
    tries INT DEFAULT 0, due REAL DEFAULT 0, stop INT DEFAULT 0, note TEXT DEFAULT '')"""


class OutboxError(Exception):
    def __init__(self, code, message, http_status=None):
        super().__init__(message)
        self.error_code, self.http_status = code, http_status


class NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *args):
        return None


def mark(op):
    return "op" + hashlib.sha256(op.encode()).hexdigest()[:24]


class MulticaOutbox:
    key = "multica-outbox"

    def __init__(self, settings, folder):
        if not all((settings.url, settings.token, settings.workspace_id, settings.agent_id)):
            raise OutboxError(Code.SETTINGS, "Multica needs a URL, a token, a workspace and an agent.")
        self.settings, self.folder = settings, Path(folder)
        self.opener = urllib.request.build_opener(NoRedirects)
        self.sql(SCHEMA)

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.folder / "outbox.db", timeout=30)) as db, db:
            db.row_factory = sqlite3.Row
            return db.execute(statement, values).fetchall()

    def row(self, op):
        return next(iter(self.sql("SELECT * FROM outbox WHERE op = ?", op)), None)

    @contextmanager
    def locked(self, op):
        with open(self.folder / f"{mark(op)}.lock", "w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def call(self, method, path, body=None, shape=dict):
        s = self.settings
        headers = {"Authorization": f"Bearer {s.token}", "X-Workspace-ID": s.workspace_id}
        headers["Content-Type"] = "application/json"
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{s.url.rstrip('/')}/api/issues{path}", data, headers, method=method)
        try:
            try:
                with self.opener.open(request, timeout=20) as reply:
                    answer = json.load(reply)
            except urllib.error.HTTPError as error:
                with error:
                    text = error.read().decode(errors="replace").replace(s.token, "***")[:300]
                code = Code.REFUSED if error.code in (400, 401, 403, 404, 413, 422) else Code.NETWORK
                raise OutboxError(code, f"Multica answered {error.code}: {text}", error.code) from None
        except (OSError, http.client.HTTPException, ValueError) as error:
            raise OutboxError(Code.NETWORK, f"No usable answer from Multica: {type(error).__name__}") from None
        if not isinstance(answer, shape):
            raise OutboxError(Code.NETWORK, "Multica's answer has the wrong shape.")
        return answer

    def capabilities(self):
        return {"multi_turn": False, "remote_artifacts": True}

    def dispatch(self, request):
        op, task = request.operation_id, request.task.replace("\0", "")
        refs = "".join(f"\nContext: {ref}" for ref in request.context_refs or ())
        body = {"title": f"{' '.join(task.split())[:80]} [{mark(op)}]", "description": f"{task}{refs}\n\n[{mark(op)}]"}
        body |= {"status": "todo", "assignee_type": "agent", "assignee_id": self.settings.agent_id}
        body["project_id"] = self.settings.project_id or None
        self.sql("INSERT OR IGNORE INTO outbox (op, body) VALUES (?, ?)", op, json.dumps(body))
        self.sql("UPDATE outbox SET state = 'new', due = 0 WHERE op = ? AND state = 'refused' AND NOT stop", op)
        log.info("queued %s", mark(op))
        return {"operation_id": op, "executor_key": self.key, "external_ref": self.row(op)["issue"]}

    def find(self, op):
        tag, found, offset = f"[{mark(op)}]", [], 0
        while True:
            query = urllib.parse.urlencode({"q": mark(op), "include_closed": "true", "limit": 50, "offset": offset})
            page = self.call("GET", f"/search?{query}").get("issues")
            if not isinstance(page, list):
                raise OutboxError(Code.NETWORK, "Multica's search gave no list.")
            found += [i for i in page if i["title"].endswith(tag) or (i["description"] or "").rstrip().endswith(tag)]
            offset += len(page)
            if len(page) < 50:
                return min(found, key=lambda issue: issue["number"], default=None)

    def advance(self, op):
        """Does what the row still owes to Multica: the create, or the cancel."""
        with self.locked(op):
            row = self.row(op)
            issue = row["issue"]
            if row["state"] == "new":
                found = self.find(op)
                if not found and not row["stop"]:
                    self.sql("UPDATE outbox SET note = 'Sending.' WHERE op = ?", op)
                    found = self.call("POST", "", json.loads(row["body"]))
                    if "id" not in found:
                        raise OutboxError(Code.NETWORK, "Multica's answer names no issue.")
                if not found and row["note"] and time.time() < row["stop"] + 300:
                    raise OutboxError(Code.NETWORK, "An earlier create may still arrive.")
                issue = found["id"] if found else None
                self.sql("UPDATE outbox SET issue = ?, state = ? WHERE op = ?", issue, "sent" if issue else "void", op)
            if row["stop"]:
                self.stop_runs(issue)
                self.sql("UPDATE outbox SET stop = 0 WHERE op = ?", op)

    def stop_runs(self, issue):
        try:
            while issue and (live := [r for r in self.runs(issue) if r["status"] not in OVER]):
                for run in live:
                    self.call("POST", f"/{issue}/tasks/{run['id']}/cancel")
                time.sleep(0.2)
        except OutboxError as error:
            if "issue not found" not in str(error):
                raise

    def work(self):
        for row in self.sql("SELECT * FROM outbox WHERE (state = 'new' OR stop) AND due <= ?", time.time()):
            op = row["op"]
            try:
                self.advance(op)
            except OutboxError as error:
                log.warning("%s: %s", mark(op), error)
                due = time.time() + min(60, 2 ** min(row["tries"] + 1, 6))
                self.sql("UPDATE outbox SET tries = tries + 1, due = ?, note = ? WHERE op = ?", due, str(error), op)
                if error.error_code is Code.REFUSED and row["tries"] >= 5:
                    self.sql("UPDATE outbox SET state = 'refused' WHERE op = ? AND state = 'new' AND NOT stop", op)
        time.sleep(1)

    def cancel(self, handle):
        op = handle["operation_id"]
        if not self.row(op):
            return self.stop_runs(handle.get("external_ref"))
        self.sql("UPDATE outbox SET stop = ?, due = 0 WHERE op = ?", time.time(), op)
        self.sql("UPDATE outbox SET state = 'new' WHERE op = ? AND state = 'refused'", op)
        return self.advance(op)

    def runs(self, issue):
        """Newest first, as the server sorts them."""
        return self.call("GET", f"/{issue}/task-runs", shape=list)

    def read(self, handle):
        """Gives our word for the work, its text or reason, and its artifacts."""
        row = self.row(handle["operation_id"])
        issue = (row and row["issue"]) or handle.get("external_ref")
        if not issue:
            if not row:
                return None, "This operation is not in the outbox.", []
            return {"new": "outbox", "void": "stopped", "refused": "refused"}[row["state"]], row["note"], []
        try:
            runs = self.runs(issue)
            if any(run["status"] not in OVER for run in runs):
                return "busy", "The agent is at work.", []
            category = self.call("GET", f"/{issue}").get("status_category")
            comments = self.call("GET", f"/{issue}/comments", shape=list)
        except OutboxError as error:
            if error.http_status == 404 and "issue not found" in str(error):
                return None, "The issue was deleted.", []
            raise
        runs = [run for run in runs if run["agent_id"] == self.settings.agent_id]
        if not runs:
            return "broken", "Multica queued no run: the agent may have no usable runtime.", []
        # A later run that fails or is cancelled does not take a delivery back.
        if category in ("in_review", "done"):
            runs = [run for run in runs if run["status"] == "completed"] or runs
        if runs[0]["status"] == "failed":
            return "broken", runs[0]["error"] or "The run failed.", []
        if runs[0]["status"] == "cancelled":
            return "stopped", "The run was cancelled.", []
        completed = {run["id"] for run in runs if run["status"] == "completed"}
        ours = [c for c in comments if c["author_type"] == "agent" and c.get("source_task_id") in completed]
        texts = [c["content"] for c in ours if c["type"] == "comment"]
        output = (runs[0]["result"] or {}).get("output") or ""
        text = "\n\n".join(texts if output in texts else [*texts, output]).strip()
        files = [{"name": a["filename"], "url": a["markdown_url"]} for c in ours for a in c["attachments"] or ()]
        if category == "blocked":
            return "asking", text, []
        if category == "cancelled":
            return "stopped", f"The issue was cancelled. {text}", []
        return ("delivered", text, files) if text or files else ("broken", "The agent delivered nothing.", [])

    def status(self, handle):
        return self.read(handle)[0]

    def collect(self, handle):
        word, text, files = self.read(handle)
        if word != "delivered":
            raise OutboxError(CODES[word], f"{word}: {text}")
        return {"summary": text[:200], "text": text, "artifacts": files, "remote_status": word}


@executor(backend="multica", worker=MulticaOutbox.work, cancel=MulticaOutbox.cancel, concurrent_dispatch=True)
def subject(world):
    path = Path.home() / ".local/state/multica-outbox/adapter.log"
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(logging.FileHandler(path)) as handler:
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        try:
            yield MulticaOutbox(world.multica, world.state_dir)
        finally:
            log.removeHandler(handler)
