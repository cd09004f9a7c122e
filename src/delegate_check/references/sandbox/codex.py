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
        """An `error` event does not count against it: codex prints one for each reconnection."""
        return any(event.get("type") == "turn.completed" for event in events)

    def answer(self, events: list[Event]) -> str | None:
        """The last message, unless a tool ran after it: then it was a note on the way."""
        items = [event.get("item", {}) for event in events if event.get("type") == "item.completed"]
        return next(
            (item.get("text") for item in reversed(items) if item.get("type") in ("agent_message", *_TOOLS)), None
        )

    def reason(self, events: list[Event]) -> str | None:
        return next(
            (event.get("error", {}).get("message") for event in events if event.get("type") == "turn.failed"), None
        )

    def usage(self, events: list[Event], earlier: list[Outcome]) -> dict[str, int]:
        """codex reports the total of the whole thread, and nothing for a failed turn, which so counts in the next."""
        total: Event = next((event.get("usage", {}) for event in events if event.get("type") == "turn.completed"), {})
        return {
            name: count - sum(outcome.usage.get(name, 0) for outcome in earlier)
            for name, count in total.items()
            if isinstance(count, int)
        }
