"""An executor whose worker is a read-only child agent in this process.

`dispatch` only stores the task, and `work` runs what is stored. A model keeps nothing between requests, so a run that
was interrupted starts again from its task. That is safe because the child cannot change anything.
"""

import asyncio
import json
import os
import sqlite3
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self

from delegate_check.contract import DelegationError, DelegationHandle, DelegationRequest, DelegationResult
from delegate_check.references.subagents import ChatClient, Context, ReadOnlyRuntime, Tool
from delegate_check.references.subagents.chat import TRANSIENT_CODES

LEASE_SECONDS = 9.0
MAX_BACKOFF_SECONDS = 60.0
MAX_ATTEMPTS = 200
MAX_RUNNING = 32
_SCHEMA = """
CREATE TABLE IF NOT EXISTS runs (
    operation_id TEXT PRIMARY KEY,
    task TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'queued',
    attempts INTEGER NOT NULL DEFAULT 0,
    owner TEXT,
    free_at REAL NOT NULL DEFAULT 0,  -- the end of a lease or of a back-off
    result TEXT
)"""


class ChildAgentExecutor:
    key = "child-agent"

    def __init__(
        self, client: ChatClient, *, model: str, state_dir: Path, load_tools: Callable[[], Iterable[Tool]] = tuple
    ) -> None:
        self.runtime = ReadOnlyRuntime(client, load_tools=load_tools)
        self._model = model
        self._database = state_dir / "child-agents.sqlite3"
        self._owner = uuid.uuid4().hex
        self._news = asyncio.Event()
        self._execute(_SCHEMA)

    @classmethod
    def from_environment(cls, state_dir: Path, environment: Mapping[str, str] = os.environ) -> Self | None:
        """Return None unless every setting is present."""
        url, token, model = (environment.get(f"MODEL_{name}", "").strip() for name in ("URL", "TOKEN", "NAME"))
        return cls(ChatClient(url, token), model=model, state_dir=state_dir) if url and token and model else None

    def capabilities(self) -> dict[str, bool]:
        return {"multi_turn": False, "remote_artifacts": False}

    async def dispatch(self, request: DelegationRequest) -> DelegationHandle:
        """Dispatching again changes nothing, except that a run which failed gets another try."""
        self._execute(
            "INSERT INTO runs (operation_id, task) VALUES (?, ?) ON CONFLICT DO UPDATE"
            " SET status = 'queued', attempts = 0, free_at = 0 WHERE status = 'failed'",
            request.operation_id,
            request.task,
        )
        self._news.set()
        return DelegationHandle(request.operation_id, self.key, external_ref=request.operation_id)

    async def status(self, handle: DelegationHandle) -> str | None:
        run = self._find(handle)
        return None if run is None else str(run["status"])

    async def collect(self, handle: DelegationHandle) -> DelegationResult:
        run = self._find(handle)
        if run is None:
            raise DelegationError("No child agent has this operation.", "delegation_not_found")
        if run["status"] in ("queued", "running"):
            raise DelegationError(f"The child agent is {run['status']}.", "delegation_not_ready")
        return DelegationResult(**json.loads(run["result"]), remote_status=run["status"])

    def forget(self, handle: DelegationHandle) -> None:
        self._execute("DELETE FROM runs WHERE operation_id = ?", handle.operation_id)

    async def work(self) -> None:
        """Run the stored tasks until cancelled. Several processes may work on one state directory."""
        running: dict[str, asyncio.Task[None]] = {}
        try:
            async with asyncio.TaskGroup() as group:
                while True:
                    self._news.clear()
                    running = {operation_id: task for operation_id, task in running.items() if not task.done()}
                    self._renew_leases(running)
                    for run in self._take(MAX_RUNNING - len(running)):
                        running[run["operation_id"]] = group.create_task(self._run(run))
                    with suppress(TimeoutError):
                        async with asyncio.timeout(LEASE_SECONDS / 3):
                            await self._news.wait()
        except asyncio.CancelledError:
            self._execute("UPDATE runs SET status = 'queued', owner = NULL, free_at = 0 WHERE owner = ?", self._owner)
            raise

    async def answer(self, operation_id: str, task: str) -> dict[str, Any]:
        tools = frozenset(tool.name for tool in self.runtime.load_tools())
        instructions = f"You are carrying out the delegated operation {operation_id}."
        child = self.runtime.build(Context(self._model, "child", instructions, tools, read_only=True, depth=1))
        text = await child.run(task)
        if not text.strip():
            raise DelegationError("The child agent gave no answer.", "empty_answer")
        return {"summary": text[:200], "text": text, "usage": {"total_tokens": child.tokens}}

    def _renew_leases(self, running: Mapping[str, asyncio.Task[None]]) -> None:
        if running:
            renewal = "UPDATE runs SET free_at = ? WHERE owner = ? RETURNING operation_id"
            kept = {run["operation_id"] for run in self._execute(renewal, time.time() + LEASE_SECONDS, self._owner)}
            for operation_id in running.keys() - kept:
                running[operation_id].cancel()

    def _take(self, count: int) -> list[sqlite3.Row]:
        """Lease up to `count` runs in one statement, so that two processes never take the same run."""
        return self._execute(
            "UPDATE runs SET status = 'running', attempts = attempts + 1, owner = ?1, free_at = ?2 + ?3"
            " WHERE rowid IN (SELECT rowid FROM runs WHERE status IN ('queued', 'running') AND free_at <= ?2"
            " ORDER BY rowid LIMIT ?4) RETURNING *",
            self._owner,
            time.time(),
            LEASE_SECONDS,
            count,
        )

    async def _run(self, run: sqlite3.Row) -> None:
        try:
            status, result = "completed", await self.answer(run["operation_id"], run["task"])
        except Exception as error:
            code = self.runtime.failure_code(error)
            may_pass = code in TRANSIENT_CODES and run["attempts"] < MAX_ATTEMPTS
            status, result = "queued" if may_pass else "failed", {"summary": str(error), "error_code": code}
        self._execute(
            "UPDATE runs SET status = ?, result = ?, owner = NULL, free_at = ? WHERE operation_id = ? AND owner = ?",
            status,
            json.dumps(result),
            time.time() + min(2 ** run["attempts"], MAX_BACKOFF_SECONDS),
            run["operation_id"],
            self._owner,
        )
        self._news.set()

    def _find(self, handle: DelegationHandle) -> sqlite3.Row | None:
        return next(iter(self._execute("SELECT * FROM runs WHERE operation_id = ?", handle.operation_id)), None)

    def _execute(self, statement: str, *values: object) -> list[sqlite3.Row]:
        with closing(sqlite3.connect(self._database, isolation_level=None)) as connection:
            connection.row_factory = sqlite3.Row
            return connection.execute(statement, values).fetchall()
