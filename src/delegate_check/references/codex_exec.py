"""Hands one task to `codex exec` and waits for the answer. Fit to copy: it needs only the standard library."""

import asyncio
import json
import os
import signal
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

Event = dict[str, Any]

_MAX_LINE_BYTES = 64 * 2**20
_TOOLS = ("command_execution", "file_change", "mcp_tool_call", "web_search")
_ERROR_CHARACTERS = 500


class NoAnswer(RuntimeError):
    """The turn failed, or ended without an answer."""


class CodexExec:
    def __init__(self, workdir: str, *, limit_seconds: float = 1800) -> None:
        self.workdir = workdir
        self.limit_seconds: float | None = limit_seconds

    async def ask(self, task: str, session: dict[str, Any]) -> str:
        """`session` keeps the thread's id, so that the next call with it continues the conversation."""
        pipe = asyncio.subprocess.PIPE
        child = await asyncio.create_subprocess_exec(
            *self.arguments(session.get("thread_id")),
            cwd=self.workdir,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            limit=_MAX_LINE_BYTES,
            start_new_session=True,
        )
        try:
            async with asyncio.timeout(self.limit_seconds):
                # All three pipes are served at once, since a child that is stuck on one serves no other.
                events, errors, _ = await asyncio.gather(self.events(child), self.errors(child), _send(child, task))
        finally:
            self.stop(child)
        for event in events:
            if event.get("type") == "thread.started":
                session["thread_id"] = event["thread_id"]
        return self.answer(events, errors)

    def arguments(self, thread_id: str | None) -> list[str]:
        # `resume` does not take `-s`, so every option goes before it. With `-`, the task is on standard input.
        return ["codex", "exec", "--json", "-s", "workspace-write", *(["resume", thread_id] if thread_id else []), "-"]

    async def lines(self, child: asyncio.subprocess.Process) -> AsyncIterator[bytes]:
        assert child.stdout is not None
        async for line in child.stdout:
            yield line

    async def events(self, child: asyncio.subprocess.Process) -> list[Event]:
        events = []
        async for line in self.lines(child):
            with suppress(ValueError):
                events.append(json.loads(line))
        return [event for event in events if isinstance(event, dict)]

    async def errors(self, child: asyncio.subprocess.Process) -> str:
        assert child.stderr is not None
        return (await child.stderr.read()).decode(errors="replace")[-_ERROR_CHARACTERS:]

    def stop(self, child: asyncio.subprocess.Process) -> None:
        """The whole group, since npm's `codex` is only a wrapper, and the agent may have started servers."""
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)

    def answer(self, events: list[Event], errors: str) -> str:
        """An `error` event decides nothing: codex prints one for each reconnection."""
        if not any(event.get("type") == "turn.completed" for event in events):
            failures = [event["error"]["message"] for event in events if event.get("type") == "turn.failed"]
            raise NoAnswer(f"The turn did not complete: {failures[-1] if failures else errors}")
        items = [event["item"] for event in events if event.get("type") == "item.completed"]
        # A message after which a tool ran was a note on the way.
        last: Event = next((item for item in reversed(items) if item.get("type") in ("agent_message", *_TOOLS)), {})
        if not last.get("text", "").strip():
            raise NoAnswer("The turn ended without an answer.")
        return str(last["text"])


async def _send(child: asyncio.subprocess.Process, task: str) -> None:
    assert child.stdin is not None
    with suppress(ConnectionError):  # It has ended already, and its output says why.
        child.stdin.write(task.encode())
        await child.stdin.drain()
    child.stdin.close()
