"""A parsed command line."""

from dataclasses import dataclass, field
from typing import TypeAlias


@dataclass(frozen=True)
class Text:
    text: str
    quoted: bool


@dataclass(frozen=True)
class Parameter:
    name: str
    quoted: bool
    default: "Word | None" = None
    """Stands in for an unset or empty value, as in `${name:-default}`."""
    suffix: str = ""
    """Is cut off, as in `${name%suffix}`."""


@dataclass(frozen=True)
class Substitution:
    script: "Script"
    quoted: bool


Word: TypeAlias = list[Text | Parameter | Substitution]


@dataclass(frozen=True)
class Redirect:
    descriptor: int
    operator: str
    """`<`, `>`, `>>`, `>&`, or `<<` with the document as its target."""
    target: Word


@dataclass(kw_only=True)
class Command:
    redirects: list[Redirect] = field(default_factory=list)
    line: int = 1


@dataclass
class Simple(Command):
    words: list[Word]
    assignments: list[tuple[str, Word]] = field(default_factory=list)


@dataclass
class Group(Command):
    script: "Script"
    subshell: bool


@dataclass
class If(Command):
    branches: "list[tuple[Script, Script]]"
    """Conditions and bodies. An `else` has an empty condition."""


@dataclass
class Loop(Command):
    condition: "Script"
    body: "Script"
    until: bool


@dataclass
class For(Command):
    name: str
    values: list[Word]
    body: "Script"


@dataclass
class Pipeline:
    after: str = ""
    """`&&` or `||`, if it depends on the pipeline before it."""
    commands: list[Command] = field(default_factory=list)
    negated: bool = False


@dataclass
class Job:
    pipelines: list[Pipeline]
    background: bool = False
    text: str = ""
    """How bash names it in a line about background jobs."""


Script: TypeAlias = list[Job]
