"""What the three adapters here share: a table of turns, and how to read each CLI. They use none of the references."""

import json
import sqlite3
import uuid
from contextlib import closing
from types import SimpleNamespace


class Refused(Exception):
    def __init__(self, error_code, reason=None):
        super().__init__(reason or error_code)
        self.error_code = error_code


def read_events(cli, events):
    """The thread, the answer if the turn closed, and the tokens as the CLI counts them."""
    if cli == "codex":
        texts = [event["item"]["text"] for event in events if event.get("item", {}).get("type") == "agent_message"]
        usage = [event["usage"] for event in events if event["type"] == "turn.completed"]
        tokens = sum(counts["input_tokens"] + counts["output_tokens"] for counts in usage)
        return events and events[0]["thread_id"], texts[-1] if usage and texts else None, tokens
    texts = [event["part"]["text"] for event in events if event["type"] == "text"]
    steps = [event["part"] for event in events if event["type"] == "step_finish"]
    closed = steps and steps[-1]["reason"] == "stop" and texts
    tokens = sum(step["tokens"].get("total", 0) for step in steps)
    return events and events[0]["sessionID"], texts[-1] if closed else None, tokens


class TurnTable:
    """Subclasses start a turn in `start`, and may bring it up to date in `refresh`."""

    def __init__(self, cli, state_dir):
        self.key, self.state_dir = cli, state_dir
        columns = "id PRIMARY KEY, session, prompt, state, thread, answer, tokens DEFAULT 0, process, error"
        self.sql(f"CREATE TABLE IF NOT EXISTS turns ({columns})")

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.state_dir / "turns.db", isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = OFF")
            database.row_factory = sqlite3.Row
            return [SimpleNamespace(**row) for row in database.execute(statement, values)]

    def capabilities(self):
        return {"multi_turn": True, "remote_artifacts": False}

    def argv(self, turn):
        thread = self.sql("SELECT max(thread) AS id FROM turns WHERE session = ?", turn.session)[0].id
        if self.key == "codex":
            return ["codex", "exec", "--json", "--skip-git-repo-check", "--sandbox=workspace-write"] + (
                ["resume", thread] if thread else []
            )
        return ["opencode", "run", "--format=json"] + (["--session", thread] if thread else [])

    def session_of(self, request):
        return str(uuid.uuid5(uuid.NAMESPACE_URL, request.operation_id))

    async def dispatch(self, request):
        session = self.session_of(request)
        known = self.sql("SELECT * FROM turns WHERE session = ? ORDER BY rowid", session)
        return await self.begin(request.operation_id, known[0] if known else self.add(session, request.task))

    async def follow_up(self, handle, text):
        return await self.begin(handle.operation_id, self.add(handle.session_id, text))

    def add(self, session, prompt):
        insert = "INSERT INTO turns (id, session, prompt, state) VALUES (?, ?, ?, 'pending') RETURNING *"
        return self.sql(insert, uuid.uuid4().hex, session, prompt)[0]

    async def begin(self, operation_id, turn):
        if turn.state == "pending":
            await self.start(turn)
        return SimpleNamespace(
            operation_id=operation_id, executor_key=self.key, session_id=turn.session, turn_id=turn.id
        )

    def move(self, turn_id, old, new):
        return self.sql("UPDATE turns SET state = ? WHERE id = ? AND state = ? RETURNING id", new, turn_id, old)

    def end(self, turn, output, exit_code):
        events = [json.loads(line) for line in output.split("\n") if line.startswith("{") and line.endswith("}")]
        thread, answer, tokens = read_events(self.key, events)
        errors = [json.dumps(event["error"], ensure_ascii=False) for event in events if "error" in event]
        if self.key == "codex":
            tokens -= self.sql("SELECT sum(tokens) AS used FROM turns WHERE session = ?", turn.session)[0].used
        state = "completed" if answer and answer.strip() and exit_code == 0 else "failed"
        columns = "state = ?, thread = ?, answer = ?, tokens = ?, error = ?"
        update = f"UPDATE turns SET {columns} WHERE id = ? AND state = 'running'"
        self.sql(update, state, thread or None, answer, max(tokens, 0), "\n".join(errors), turn.id)

    def turn(self, handle):
        return next(iter(self.sql("SELECT * FROM turns WHERE id = ?", handle.turn_id)), None)

    async def refresh(self, turn):
        pass

    async def status(self, handle):
        if (turn := self.turn(handle)) and turn.state == "running":
            await self.refresh(turn)
        return turn and self.turn(handle).state

    async def collect(self, handle):
        state = await self.status(handle)
        turn = self.turn(handle)
        if state != "completed":
            raise Refused(f"turn_{state or 'not_found'}", turn and turn.error)
        return SimpleNamespace(text=turn.answer, usage={"tokens": {"total": turn.tokens}})

    def forget(self, handle):
        self.sql("DELETE FROM turns WHERE session = ?", handle.session_id)


HOOKS = {
    "follow_up": lambda executor, handle, text: executor.follow_up(handle, text),
    "cancel": lambda executor, handle: executor.cancel(handle),
    "forget": lambda executor, handle: executor.forget(handle),
}
