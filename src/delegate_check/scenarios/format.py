"""The scenario file: one format for built-in claims, users' own scenarios and replays."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from .documents import Document, Strict, dump_yaml, read_document

FORMAT = 1
MAX_STEPS = 2_000

Level = Literal["must", "should"]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=120)]


class Header(Strict):
    """A claim about a subject, and the steps that test it."""

    format: Literal[1]
    id: Name
    level: Level = "must"
    levels: dict[str, Level] = Field(default={}, description="Another level on some backends; `other` is any unnamed.")
    claim: str = Field(default="", description="What holds, in one sentence.")
    failure: str = Field(default="", description="What goes wrong in production if it does not.")
    owner: str = Field(default="", description="The part that keeps the claim.")
    advice: str = Field(default="", description="Printed with a failure: how it is usually fixed.")
    needs: list[str] = Field(default=[], description="Backends, hooks and abilities without which it is not run.")
    catches: str = Field(default="", description="The negative case: a flaw that makes it fail.")
    subject: str | None = Field(default=None, description="In a replay: the subject that failed.")
    command: str | None = Field(default=None, description="In a replay: the driver that failed.")
    runtime: Literal["simulated", "loopback"] | None = Field(default=None, description="In a replay: where it failed.")
    seed: int | None = Field(default=None, description="Fixes the seed, whatever `--seed` says.")
    steps: list[Any] = Field(min_length=1, max_length=MAX_STEPS)


@dataclass(frozen=True)
class Scenario:
    header: Header
    document: Document

    @property
    def id(self) -> str:
        return self.header.id

    @classmethod
    def of(cls, data: dict[str, Any], name: str = "generated scenario") -> "Scenario":
        return _validated(Document(name, data))

    def level_on(self, backend: str | None) -> Level:
        levels = self.header.levels
        return levels.get(backend or "", levels.get("other", self.header.level)) if backend else self.header.level

    def changed(self, **fields: Any) -> "Scenario":
        return Scenario.of({**self.header.model_dump(exclude_unset=True), **fields})

    def to_yaml(self) -> str:
        data = self.header.model_dump(exclude_none=True)
        return dump_yaml({key: value for key, value in data.items() if value not in ("", [], {})})


def read_scenario(path: Path) -> Scenario:
    return _validated(read_document(path))


def _validated(document: Document) -> Scenario:
    data = document.data
    version = next((data[key] for key in data if str(key).lower() == "format"), 0) if isinstance(data, dict) else 0
    if isinstance(version, int) and version > FORMAT:
        message = f"The file has format {version}, and this release reads up to {FORMAT}. Upgrade delegate-check."
        raise document.error(["format"], message)
    return Scenario(document.validate(Header, data), document)
