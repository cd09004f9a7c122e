"""Runs `opencode run --format json`."""

from collections import Counter

from delegate_check.references.sandbox.executor import Event, SandboxExecutor
from delegate_check.references.sandbox.turns import Outcome


class OpencodeExecutor(SandboxExecutor):
    key = "opencode"

    def arguments(self, thread_id: str | None) -> list[str]:
        # Giving a title saves the model request that a new session would spend on making one up.
        return ["opencode", "run", "--format", "json", *(["-s", thread_id] if thread_id else ["--title", "Delegation"])]

    def thread_id(self, events: list[Event]) -> str | None:
        return next((event["sessionID"] for event in events if "sessionID" in event), None)

    def closed(self, events: list[Event]) -> bool:
        """Whether the last step ended with `stop`. A token limit or a refused permission also gives exit code 0."""
        return [step.get("reason") for step in parts(events, "step_finish")][-1:] == ["stop"]

    def answer(self, events: list[Event]) -> str | None:
        """Return the last step's text. Earlier text is a progress note, or the start of a broken stream."""
        last = next((event for event in reversed(events) if event.get("type") in ("text", "step_start")), {})
        return next((part.get("text") for part in parts([last], "text")), None)

    def reason(self, events: list[Event]) -> str | None:
        errors = [event.get("error", {}) for event in events if event.get("type") == "error"]
        return next((error.get("data", {}).get("message") for error in reversed(errors)), None)

    def usage(self, events: list[Event], earlier: list[Outcome]) -> dict[str, int]:
        """Sum the steps as codex would report them. opencode counts cached and reasoning tokens separately."""
        usage: Counter[str] = Counter()
        for step in parts(events, "step_finish"):
            tokens = step.get("tokens", {})
            cache, reasoning = tokens.get("cache", {}), tokens.get("reasoning", 0)
            usage.update(
                input_tokens=tokens.get("input", 0) + cache.get("read", 0) + cache.get("write", 0),
                cached_input_tokens=cache.get("read", 0),
                output_tokens=tokens.get("output", 0) + reasoning,
                reasoning_output_tokens=reasoning,
            )
        return dict(usage)


def parts(events: list[Event], kind: str) -> list[Event]:
    return [event.get("part", {}) for event in events if event.get("type") == kind]
