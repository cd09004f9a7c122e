"""Runs `claude -p --output-format stream-json`."""

from collections import Counter

from delegate_check.references.sandbox.executor import Event, SandboxExecutor
from delegate_check.references.sandbox.turns import Outcome


class ClaudeExecutor(SandboxExecutor):
    key = "claude"

    def arguments(self, thread_id: str | None) -> list[str]:
        # Standard input is appended to this argument. Without it, a task such as "/clear the cache" would be a command.
        start = ["claude", "-p", "Your task:", "--output-format", "stream-json", "--verbose"]
        # Nobody is present to approve a tool, and a run whose tools were all refused still reports success.
        permissions = ["--permission-mode", "acceptEdits", "--allowedTools=Bash"]
        return [*start, *permissions, *([f"--resume={thread_id}"] if thread_id else [])]

    def thread_id(self, events: list[Event]) -> str | None:
        return next((event.get("session_id") for event in events if event.get("subtype") == "init"), None)

    def closed(self, events: list[Event]) -> bool:
        """Whether every round, from `init` to `result`, has ended, and the last one without an error.

        Background work adds a round. An API error also has the subtype `success`, so `is_error` is checked too.
        """
        ended = results(events)
        rounds = sum(event.get("subtype") == "init" for event in events)
        return len(ended) >= max(rounds, 1) and (ended[-1].get("subtype"), ended[-1].get("is_error")) == (
            "success",
            False,
        )

    def answer(self, events: list[Event]) -> str | None:
        """Join the pieces of the answer.
        After a token limit the model continues, and `result` has only the last piece.
        """
        pieces: list[str] = []
        for event in events:
            if event.get("parent_tool_use_id"):
                continue  # A sub-agent's.
            if event.get("subtype") == "init" or (event.get("type") == "user" and not event.get("isSynthetic")):
                pieces.clear()
            elif event.get("type") == "assistant":
                pieces += [block.get("text", "") for block in event.get("message", {}).get("content", [])]
        return "".join(pieces)

    def reason(self, events: list[Event]) -> str | None:
        return next((result.get("result") for result in reversed(results(events)) if result.get("is_error")), None)

    def usage(self, events: list[Event], earlier: list[Outcome]) -> dict[str, int]:
        """Sum each round's `usage`, and report it under codex's names.

        `usage` counts cached tokens separately. `modelUsage` is not used, because it covers the whole session.
        """
        usage: Counter[str] = Counter()
        for result in results(events):
            tokens = result.get("usage", {})
            cached = tokens.get("cache_read_input_tokens", 0)
            usage.update(
                input_tokens=tokens.get("input_tokens", 0) + cached + tokens.get("cache_creation_input_tokens", 0),
                cached_input_tokens=cached,
                output_tokens=tokens.get("output_tokens", 0),
            )
        return dict(usage)


def results(events: list[Event]) -> list[Event]:
    return [event for event in events if event.get("type") == "result"]
