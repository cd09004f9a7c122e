"""Turns a scripted call into the call that a client understands."""

import fnmatch
import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from delegate_check.fakes.model.dialogue import Prompt, Reply, ToolCall
from delegate_check.fakes.model.graph import Dialect, ScriptedCall, Spelling

PLACEHOLDER = re.compile(r"\{(\w+)\}")
_USUAL_FINAL_ANSWER = Spelling(tool="final_answer", arguments={"answer": "{text}"})
"""The tool through which smolagents gives its answer."""


def digest(*parts: object) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=5).hexdigest()


def marked(nonce: str, task: str) -> str:
    """Prefix a task with the nonce that routes it. A node's name alone also works as a nonce."""
    return f"[node:{nonce}] {task}"


def fill(template: Any, values: Mapping[str, Any]) -> Any:
    """Replace `{name}` throughout. A string that is only a placeholder takes the value's own type."""
    if isinstance(template, dict):
        return {key: fill(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [fill(value, values) for value in template]
    if not isinstance(template, str):
        return template
    if (whole := PLACEHOLDER.fullmatch(template)) and whole[1] in values:
        return values[whole[1]]
    return PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[0])), template)


def child_nonces(call: ScriptedCall, call_id: str) -> list[str]:
    return [f"{member.delegate}.{digest(call_id, index)}" for index, member in enumerate(call.delegations)]


def spell_answer(prompt: Prompt, reply: Reply, spelling: Spelling | None = None) -> Reply:
    """Turn a complete text answer into a call of the client's final-answer tool. Other replies are unchanged."""
    spelling = spelling or (_USUAL_FINAL_ANSWER if prompt.demands_a_call else None)
    if not spelling or reply.calls or reply.token_limit:
        return reply
    # A glob, since LangChain numbers the tool anew for each request: extract-1, extract-2.
    names = [spelling.tool] if prompt.is_plain_text else fnmatch.filter(prompt.tools, spelling.tool)
    if not names:
        return reply
    arguments = json.dumps(fill(spelling.arguments, {"text": reply.text}), ensure_ascii=False)
    return replace(reply, text="", calls=(ToolCall(f"call_{digest(reply.id)}", names[0], arguments),))


def spell(call: ScriptedCall, call_id: str, dialect: Dialect) -> tuple[str, dict[str, Any]]:
    """Return the tool name and arguments that this client uses for a scripted call."""
    if call.tool is not None:
        spelling = dialect.tools.get(call.tool)
        if spelling is None:
            return call.tool, call.arguments
        return spelling.tool, fill(spelling.arguments, call.arguments)
    tasks = [
        {
            "agent": member.agent or member.delegate,
            "task": marked(nonce, member.task) if member.task.strip() else member.task,
        }
        for member, nonce in zip(call.delegations, child_nonces(call, call_id), strict=True)
    ]
    if call.batch is None:
        return fill(dialect.delegate.tool, tasks[0]), fill(dialect.delegate.arguments, tasks[0]) | call.arguments
    items = [fill(dialect.batch_item, task) | member.arguments for task, member in zip(tasks, call.batch, strict=True)]
    return dialect.batch.tool, fill(dialect.batch.arguments, {"tasks": items}) | call.arguments
