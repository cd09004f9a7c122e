"""What an agent asks for, and what it is granted."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol


class Definition(Protocol):
    """A kind of child, as its author wrote it. None means "as the parent". It may be edited at any time."""

    @property
    def instructions(self) -> str: ...
    @property
    def model(self) -> str | None: ...
    @property
    def tools(self) -> Collection[str] | None: ...
    @property
    def servers(self) -> Collection[str] | None: ...
    @property
    def excluded_servers(self) -> Collection[str]: ...
    @property
    def skills(self) -> Collection[str]: ...
    @property
    def children(self) -> Collection[str]: ...
    @property
    def read_only(self) -> bool: ...


@dataclass(frozen=True)
class Context:
    """All that one agent is granted, and so all that it can pass on. It holds no history and no live object."""

    model: str
    name: str = "root"
    instructions: str = "Do what the user asks."
    tools: frozenset[str] = frozenset()
    servers: frozenset[str] = frozenset()
    gated: frozenset[str] = frozenset()
    auto_approve: bool = False
    read_only: bool = False
    skills: frozenset[str] = frozenset()
    """The conversation's snapshot: the skills that it had when it began."""
    children: tuple[str, ...] = ()
    depth: int = 0
    steps: int = 50
    """Model replies that may be followed by tool calls. One more request is made, for the answer."""


@dataclass(frozen=True)
class Limits:
    depth: int = 1
    steps: int = 6
    step_ceiling: int = 12
    concurrency: int = 4
    handoff_characters: int = 300
    result_characters: int = 4000
    summary_characters: int = 2000
