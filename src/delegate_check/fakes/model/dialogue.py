"""A model's request and reply, in a form that does not depend on the wire protocol."""

import re
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str
    """For an assistant's message, this includes the arguments of its calls."""
    call_ids: tuple[str, ...] = ()
    """The calls that an assistant made, or the one that a tool result answers."""


@dataclass(frozen=True, slots=True)
class Prompt:
    """What one request offered and contained."""

    protocol: Literal["chat", "responses", "messages", "generate", "ollama-chat"]
    model: str
    messages: tuple[Message, ...]
    tools: tuple[str, ...] = ()
    stream: bool = False
    include_usage: bool = False
    """Chat Completions streams its usage only when asked."""
    without_schema: tuple[str, ...] = ()
    """The tools that were offered as taking no arguments."""
    demands_a_call: bool = False
    """Whether its `tool_choice` requires a tool call."""
    forbids_parallel_calls: bool = False

    @property
    def text(self) -> str:
        return "\n".join(message.text for message in self.messages)

    @property
    def is_plain_text(self) -> bool:
        """Whether the history, the tools and the task are all in one string."""
        return self.protocol == "generate"


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON, unless the turn is malformed."""


@dataclass(frozen=True, slots=True)
class Reply:
    id: str
    created: int
    input_tokens: int
    output_tokens: int
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    token_limit: bool = False
    split: bool = False

    @property
    def parts(self) -> list[str]:
        """The text, as the messages or blocks in which it is sent."""
        return [part for part in (re.split("(?<=\n\n)(?=\\S)", self.text) if self.split else [self.text]) if part]


def estimate_tokens(text: str) -> int:
    return len(text) // 4 + 1
