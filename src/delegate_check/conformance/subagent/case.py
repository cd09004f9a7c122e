"""The argument that a `@subagents` subject is called with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

Characters = Annotated[int, Field(ge=0, le=200_000)]
Steps = Annotated[int, Field(ge=1, le=500)]


class Limits(BaseModel):
    """The bounds that a subject declares. A claim whose bound is left out is not run."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    depth: Annotated[int, Field(ge=1, le=20)] | None = None
    steps: Steps | None = None
    step_ceiling: Steps | None = None
    model_requests: Steps | None = None
    concurrency: Annotated[int, Field(ge=1, le=64)] | None = None
    handoff_characters: Characters | None = None
    result_characters: Characters | None = None
    summary_characters: Characters | None = None
    seconds: Annotated[float, Field(gt=0, le=86_400)] | None = None
    state_paths: tuple[str, ...] = ()


@dataclass
class AgentSettings:
    """The parent's settings, or what a child asks for. In a child, None means "as the parent"."""

    name: str
    instructions: str
    model: str | None = None
    tools: list[str] | None = None
    gated: list[str] = field(default_factory=list)
    auto_approve: bool = False
    read_only: bool = False
    servers: list[str] | None = None
    excluded_servers: list[str] = field(default_factory=list)
    skills: list[str] = field(default_factory=list)
    children: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Case:
    """One run of a parent agent. Nothing here is filtered: narrowing a child's settings is the subject's job."""

    model_url: str
    token: str
    prompt: str
    workspace: Path
    state_dir: Path
    parent: AgentSettings
    children: Mapping[str, AgentSettings]
    tools: Mapping[str, Callable[[str], str]]
    writing_tools: frozenset[str]
    servers: Mapping[str, Mapping[str, Callable[[str], str]]]
    skills: Mapping[str, str]
    limits: Limits
    approve: Callable[[str, Mapping[str, Any] | str], bool]
    observe: Callable[..., None]
