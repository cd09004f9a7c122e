"""Records where a run was started, so that the commands in its reports also work from the evidence folder."""

import json
import os
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from delegate_check.scenarios.loading import is_path, portable, split_source

ORIGIN_FILE = ".origin.json"
"""It holds paths of this machine, so it is not a report. It is omitted if the run started in the parent folder."""


@dataclass
class Origin:
    folders: list[Path] = field(default_factory=list)
    outside: dict[str, Path] = field(default_factory=dict)
    """The full paths of files outside the project, which a report names without their folder."""

    @classmethod
    def here(cls, subject: str | None = None, driver: str | None = None, scenarios: Iterable[Path] = ()) -> "Origin":
        files = [Path(word) for word in (*_words(subject, driver), *map(str, scenarios)) if os.path.isabs(word)]
        return cls([Path.cwd()], {portable(str(file)): file for file in files if not file.is_relative_to(Path.cwd())})

    @classmethod
    def of(cls, out: Path) -> "Origin":
        out = out.resolve()
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            stored = json.loads((out / ORIGIN_FILE).read_bytes())
            outside = {name: Path(os.path.normpath(out / file)) for name, file in stored["outside"].items()}
            return cls([(out / folder).resolve() for folder in stored["folders"]], outside)
        return cls([out.parent])

    def __or__(self, other: "Origin") -> "Origin":
        return Origin(list(dict.fromkeys(self.folders + other.folders)), other.outside | self.outside)

    def to_json(self, out: Path) -> str | None:
        out = out.resolve()
        if self == Origin([out.parent]):
            return None
        outside = {name: os.path.relpath(file, out) for name, file in self.outside.items()}
        return json.dumps(
            {"folders": [os.path.relpath(one, out) for one in self.folders], "outside": outside}, indent=1
        )

    def located(self, source: str) -> str:
        target, name = split_source(source)
        return str(self.outside.get(target, target)) + (f":{name}" if name else "")

    def located_command(self, driver: str) -> str:
        return shlex.join(map(self.located, _words(None, driver))) or driver


def enter_project(start: Path, subject: str | None, driver: str | None) -> Origin:
    """Change to the folder that the subject's name is relative to. `start` is in an evidence folder or a project."""
    above = [start.resolve(), *start.resolve().parents]
    out = next((folder for folder in above[:4] if (folder / "evidence.json").is_file()), None)
    origin = Origin.of(out) if out else Origin()
    in_evidence = out and out not in origin.folders and Path.cwd().is_relative_to(out)
    names = [name for name in _names(subject, driver) if name not in origin.outside]
    candidates = [*([] if in_evidence else [Path.cwd()]), *filter(os.path.isdir, origin.folders)]
    # A moved replay or a downloaded report is usually somewhere below its project.
    found = (folder for folder in (*candidates, *above) if any(os.path.exists(folder / name) for name in names))
    os.chdir(next(found, candidates[0] if candidates else Path.cwd()))
    return origin


def _words(subject: str | None, driver: str | None) -> Sequence[str]:
    with suppress(ValueError):
        return [split_source(subject)[0]] if subject else shlex.split(driver or "")
    return []


def _names(subject: str | None, driver: str | None) -> Sequence[str]:
    words = _words(subject, driver)
    if subject and not is_path(words[0]):
        return [path := words[0].replace(".", "/"), f"{path}.py"]
    return [word for word in words if subject or (not os.path.isabs(word) and ("/" in word or "." in word))]
