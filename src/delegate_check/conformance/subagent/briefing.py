"""What the subject's process is told of a play, and what it reports. A guest in any language only looks things up."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, field_serializer

from delegate_check.conformance.subagent.case import AgentSettings, Limits
from delegate_check.conformance.subagent.play import Answer
from delegate_check.harness.protocol import Error


class _Model(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class CaseData(_Model):
    """The subject's case, with names in place of functions."""

    model_url: str
    token: str
    prompt: str
    workspace: Path
    state_dir: Path
    parent: AgentSettings
    children: dict[str, AgentSettings]
    tools: list[str]
    writing_tools: list[str]
    """These return "done"."""
    servers: dict[str, list[str]]
    skills: dict[str, str]
    limits: Limits
    """Only those that the subject declared."""

    @field_serializer("limits")
    def _as_declared(self, limits: Limits) -> dict[str, Any]:
        return limits.model_dump(mode="json", exclude_unset=True)


class Action(_Model):
    contents: str = ""
    """What a tool that reads it returns."""
    fails: bool = False
    """Its tool raises an error."""
    answers: list[Answer] = ["approve"]
    """The approver's, in order. The last one repeats. For `lost`, it raises an error."""


class Briefing(_Model):
    case: CaseData
    actions: dict[str, Action]
    """A tool's `path` names its action by what follows the last slash."""
    observer_raises: bool
    deadline_seconds: float
    """Answer after this long, even if the parent's run has not ended."""
    watch_seconds: float
    """After a cancel, go on recording for this long."""
    watches_after_the_end: bool
    """Do so too after a run that ended by itself, in case it left a child at work."""


class Use(_Model):
    seconds: float
    """Since the subject was called."""
    kind: Literal["ran", "progress", "cancelled"] | Answer
    text: str
    """The action, or the progress event."""
    tool: str = ""


class Record(_Model):
    uses: list[Use] = []
    ended: bool = False
    error: Error | None = None
    """What the parent's run raised."""
