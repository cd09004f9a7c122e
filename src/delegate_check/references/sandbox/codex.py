"""Runs `codex exec --json`."""

from delegate_check.references.sandbox.executor import Event, SandboxExecutor
from delegate_check.references.sandbox.turns import Outcome

_TOOLS = ("command_execution", "file_change", "mcp_tool_call", "web_search")


class CodexExecutor(SandboxExecutor):
    key = "codex"

    def arguments(self, thread_id: str | None) -> list[str]:
        # `resume` does not take `-s`, so every option goes before it.
        options = ["--json", "--skip-git-repo-check", "-s", "workspace-write"]
        return ["codex", "exec", *options, *(["resume", thread_id] if thread_id else []), "-"]

    def thread_id(self, events: list[Event]) -> str | None:
        return next((event.get("thread_id") for event in events if event.get("type") == "thread.started"), None)

    def closed(self, events: list[Event]) -> bool:
        """Whether the turn completed. `error` events are ignored, because codex prints one for each reconnection."""
        return any(event.get("type") == "turn.completed" for event in events)

    def answer(self, events: list[Event]) -> str | None:
        """Return the last message, unless a tool ran after it, in which case it was only a progress note."""
        items = [event.get("item", {}) for event in events if event.get("type") == "item.completed"]
        return next(
            (item.get("text") for item in reversed(items) if item.get("type") in ("agent_message", *_TOOLS)), None
        )

    def reason(self, events: list[Event]) -> str | None:
        return next(
            (event.get("error", {}).get("message") for event in events if event.get("type") == "turn.failed"), None
        )

    def usage(self, events: list[Event], earlier: list[Outcome]) -> dict[str, int]:
        """Subtract the earlier turns, since codex reports the total for the thread.

        A failed turn reports nothing, so its tokens are counted in the next turn.
        """
        total: Event = next((event.get("usage", {}) for event in events if event.get("type") == "turn.completed"), {})
        return {
            name: count - sum(outcome.usage.get(name, 0) for outcome in earlier)
            for name, count in total.items()
            if isinstance(count, int)
        }
