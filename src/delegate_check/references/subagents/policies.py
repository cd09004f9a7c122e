"""The two policies: parallel children that inherit from their parent, and bounded children that only read."""

import json
from functools import partial
from typing import Any

from delegate_check.references.subagents.agent import Agent, run_together
from delegate_check.references.subagents.context import Context, Definition
from delegate_check.references.subagents.runtime import Runtime
from delegate_check.references.subagents.tools import Tool, object_schema

CLIP_MARKER = "\n[cut]"


class InheritingRuntime(Runtime):
    """Children work under the parent's approval mode, share a window, and return a structured result."""

    def delegation_tools(self, parent: Agent) -> list[Tool]:
        one = _delegation_schema(parent)
        many = object_schema({"tasks": {"type": "array", "items": one}})
        return [
            Tool("delegate", "Hand a task to a child agent.", one, partial(self.delegate, parent)),
            Tool("delegate_batch", "Hand out several tasks at once.", many, partial(self.delegate_batch, parent)),
        ]

    async def delegate_batch(self, parent: Agent, tasks: list[dict[str, Any]]) -> str:
        results = await run_together(self.delegate(parent, **task) for task in tasks)
        return f"[{', '.join(results)}]"

    def success(self, answer: str) -> str:
        try:
            result = json.loads(answer)
            is_valid = result["status"] in ("success", "failure") and isinstance(result["summary"], str)
        except (ValueError, LookupError, TypeError):
            is_valid = False
        return answer if is_valid else self.unstructured(answer)

    def unstructured(self, answer: str) -> str:
        """The work was done, so a badly shaped report of it is still a success."""
        summary = answer[: self.limits.summary_characters]
        return json.dumps({"status": "success", "summary": summary}, ensure_ascii=False)

    def failure(self, error: Exception) -> str:
        details = {"code": self.failure_code(error), "message": str(error)}
        return json.dumps({"status": "failure", "summary": "", "error": details}, ensure_ascii=False)


class ReadOnlyRuntime(Runtime):
    """Children cannot change anything, start with a short note on the parent's history, and return clipped text."""

    def delegation_tools(self, parent: Agent) -> list[Tool]:
        description = "Ask a read-only child agent to look into something."
        return [Tool("delegate", description, _delegation_schema(parent), partial(self.delegate, parent))]

    def is_read_only(self, parent: Context, definition: Definition) -> bool:
        return True

    def handoff(self, parent: Agent, task: str) -> str:
        history = "\n".join(message["content"] for message in parent.messages[1:])
        return f"Earlier in the conversation:\n{self.clip_history(history)}\n\nYour task:\n{task}"

    def clip_history(self, history: str) -> str:
        return history[: self.limits.handoff_characters]

    def success(self, answer: str) -> str:
        return self.clip_result(answer)

    def failure(self, error: Exception) -> str:
        return self.clip_result(f"error: {self.failure_code(error)}: {error}")

    def clip_result(self, text: str) -> str:
        limit = self.limits.result_characters
        return text if len(text) <= limit else (text[: max(0, limit - len(CLIP_MARKER))] + CLIP_MARKER)[:limit]


def _delegation_schema(parent: Agent) -> dict[str, Any]:
    agent = {"type": "string", "enum": list(parent.context.children)}
    return object_schema({"agent": agent, "task": {"type": "string"}}, max_steps={"type": "integer"})
