"""The list of programs, and what is recorded in each one's folder."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

HERE = Path(__file__).parent
PLAIN_CLAIMS = ("one_call.starts-the-work", "subagent.result-returns")


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Finding(Record):
    """One cause, and the failed rows that it explains. A row is `CLAIM` for any subject, or `SUBJECT:CLAIM`."""

    verdict: Literal["confirmed", "deliberate", "glue", "false-alarm"]
    rows: list[str]
    says: str

    def explains(self, subject: str, claim: str) -> bool:
        return claim in self.rows or f"{subject}:{claim}" in self.rows


class Notes(Record):
    """program.toml"""

    signals: str = ""
    contacts: str = ""
    python: str = "3.11"
    also_install: list[str] = []
    env: dict[str, str] = {}
    findings: dict[str, Finding] = {}


class Matrix(Record):
    """What one run of one subject gave. `failed` and `unsupported` have a message for each claim."""

    subject: str
    commit: str
    glue: list[str]
    exit_code: int
    has_worked: bool = False
    """A plain call reached a fake, so the glue was good enough to judge the program."""
    passed: int = 0
    failed: dict[str, str] = {}
    unsupported: dict[str, str] = {}
    not_run: int = 0
    error: str = ""

    @property
    def is_conclusive(self) -> bool:
        return self.has_worked and self.exit_code in (0, 1) and not self.unsupported


class Program(Record):
    name: str
    batch: int
    route: str
    pypi: str = ""
    npm: str = ""
    seen_before: bool = False
    dropped: str = ""

    @property
    def package_and_version(self) -> tuple[str, str]:
        package, _, version = self.pypi.partition("==") if self.pypi else self.npm.rpartition("@")
        return package, version

    @property
    def folder(self) -> Path:
        return HERE / "programs" / self.name

    @property
    def notes(self) -> Notes:
        path = self.folder / "program.toml"
        return Notes(**tomllib.loads(path.read_text(encoding="utf-8"))) if path.exists() else Notes()

    @property
    def subjects(self) -> list[Path]:
        return sorted(self.folder.glob("subject*.*"))

    def matrices(self, name: Literal["first-try", "latest"]) -> list[Matrix]:
        return [Matrix(**one) for one in self.read(name) or []]

    def read(self, name: str) -> Any:
        path = self.folder / f"{name}.json"
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else None

    def write(self, name: str, value: Any) -> None:
        text = json.dumps(value, indent=1, default=lambda record: record.model_dump(exclude_defaults=True))
        (self.folder / f"{name}.json").write_text(text + "\n", encoding="utf-8")


def listed_programs() -> dict[str, Program]:
    batches = tomllib.loads((HERE / "list.toml").read_text(encoding="utf-8"))["batch"]
    return {
        name: Program(name=name, batch=number, **entry)
        for number, batch in enumerate(batches, 1)
        for name, entry in batch.items()
    }


def glue_of(subject: Path) -> list[str]:
    """Every line but blank ones and comments. Imports count."""
    return [line for line in subject.read_text(encoding="utf-8").splitlines() if not re.match(r"\s*(#|//|$)", line)]
