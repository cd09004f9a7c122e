"""Reads and validates the `[tool.delegate-check]` table of pyproject.toml."""

import os
import re
import shlex
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from delegate_check.scenarios.documents import MAX_DEPTH, BadInput, Document, Location, Strict, did_you_mean, read_bytes
from delegate_check.scenarios.loading import is_path, split_source

from ..common.program import Program
from .openings import read_openings

SETTINGS_FILE = "pyproject.toml"
TABLE = "delegate-check"
OPENINGS = ("pass_env", "allow_write", "allow_connect")

_Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
_Texts = Annotated[list[_Text], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
_MAX_NAME_BYTES, _MAX_PATH_BYTES = 255, 1024
_HEADER = re.compile(r"\s*\[\s*['\"]?tool['\"]?\s*\.\s*['\"]?delegate[-_]check", re.IGNORECASE)
_KEY = re.compile(r"\s*['\"]?([\w-]+)['\"]?\s*=")


class Settings(Strict):
    """[tool.delegate-check] in pyproject.toml. Paths are relative to that file, and a flag overrides a key."""

    subject: _Text | None = Field(default=None, description="path/to/file.py[:name] or package.module[:name].")
    command: _Text | None = Field(default=None, description="A driver in any language, in place of `subject`.")
    program: _Text | None = Field(default=None, description="A whole program as one call, in place of `subject`.")
    backend: _Text | None = Field(default=None, description="For `program`: what it delegates to, such as cli.")
    env: dict[str, str] | _Texts = Field(default=[], description="For `program`: its variables, as NAME=TEXT.")
    deadline: float | None = Field(default=None, gt=0, description="For `program`: its time limit, in seconds.")
    claims: _Texts = Field(default=[], description="Globs: run only these claims.")
    scenarios: _Texts = Field(default=[], description="Your own scenario files, or folders of them.")
    baseline: _Text | None = Field(default=None, description="The file of known results.")
    require: _Texts = Field(default=[], description="Globs: these claims must pass, and not run is a failure.")
    strict: bool = Field(default=False, description="`should` claims count like `must` claims.")
    seed: int = Field(default=0, ge=0, le=2**63, description="Fixes every random choice.")
    out: _Text = Field(default="evidence", description="Where the evidence goes.")
    jobs: int | None = Field(default=None, ge=1, le=256, description="Worker processes: one a core; on loopback, 1.")
    runtime: Literal["simulated", "loopback"] | None = Field(default=None, description="Virtual or real time.")
    slow: bool = Field(default=False, description="On loopback, also run the claims that wait for minutes.")
    pass_env: _Texts = Field(default=[], description="The names of variables that the subject is given.")
    allow_write: _Texts = Field(default=[], description="Files and folders that the subject may change.")
    allow_connect: _Texts = Field(default=[], description="HOST:PORT, or a Unix socket, that the subject may reach.")

    @field_validator("subject", "scenarios", "baseline", "out", "allow_write")
    @classmethod
    def _fits_a_path(cls, value: str | list[str]) -> str | list[str]:
        for path in map(str.encode, [value] if isinstance(value, str) else value):
            if len(path) > _MAX_PATH_BYTES or max(map(len, re.split(rb"[/\\]", path))) > _MAX_NAME_BYTES:
                raise ValueError("A path must not be too long for a file system")
        return value

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        if sum(map(bool, (self.subject, self.command, self.program))) > 1:
            raise ValueError("give either `subject` or `command` or `program`")
        if not self.program and (self.backend or self.env or self.deadline):
            raise ValueError("`backend`, `env` and `deadline` go with `program`. A subject file declares its own")
        return self


def load_settings(folder: Path | None = None) -> Settings:
    """Read the nearest pyproject.toml that has our table, at or above `folder` and inside its repository.

    Without one, return the defaults. The paths in the result work from the current folder. Raises BadInput.
    """
    start = (folder or Path.cwd()).resolve()
    for candidate in (start, *start.parents):
        path = Path(os.path.relpath(candidate / SETTINGS_FILE))
        if path.is_file() and (settings := read_settings(path)):
            return settings
        if (candidate / ".git").exists():
            break
    return Settings()


def read_settings(path: Path) -> Settings | None:
    """Return None if the file has no `[tool.delegate-check]` table."""
    content = read_bytes(path)
    if b"delegate" not in content.replace(b"\0", b"").lower():
        return None  # The file has nothing for us, so do not report its syntax errors.
    text, project = parse_toml(content, path)
    table = _table(project, path)
    if table is None:
        return None
    document = Document(str(path), table, _key_lines(text))
    settings = document.validate(Settings, _with_underscores(document), what=f"[tool.{TABLE}]")
    if settings.program:
        env = settings.env if isinstance(settings.env, list) else list(map("=".join, settings.env.items()))
        try:
            program = Program.parse(settings.program, settings.backend, env, settings.deadline)
        except BadInput as error:
            raise document.error(["program"], str(error).replace("--backend cli", 'backend = "cli"')) from None
        settings.command = shlex.join(program.as_command())
    for key in OPENINGS:
        try:
            opened = read_openings(**{key: getattr(settings, key)}, folder=path.parent)
        except BadInput as error:
            raise document.error([key], f"`{key}` {str(error).partition(' ')[2]}") from None
        setattr(settings, key, list(getattr(opened, key)))
    return _with_paths_from(settings, path.parent)


def parse_toml(content: bytes, path: Path) -> tuple[str, dict[str, Any]]:
    try:
        text = content.decode("utf-8-sig")
        return text, tomllib.loads(text)
    except UnicodeDecodeError as error:
        line = content[: error.start].count(b"\n") + 1
        raise BadInput(f"{path}:{line}: This is not UTF-8 text. Save the file as UTF-8.") from None
    except RecursionError:
        raise BadInput(f"{path}:1: The file nests deeper than the limit of {MAX_DEPTH} levels.") from None
    except ValueError as error:
        if not isinstance(error, tomllib.TOMLDecodeError) and (number := re.search(r"[\d_]{640}", text)):
            line = text.count("\n", 0, number.start()) + 1
            raise BadInput(f"{path}:{line}: This number is far too large.") from None
        found = re.search(r"at line (\d+)", str(error))
        line = int(found[1]) if found else len(content.splitlines())
        raise BadInput(f"{path}:{line}: This is not valid TOML: {str(error)[:200]}.") from None


def _table(project: dict[str, Any], path: Path) -> Any:
    sections = [value for key, value in project.items() if key.lower() == "tool" and isinstance(value, dict)]
    tools = [(name.lower().replace("_", "-"), table) for section in sections for name, table in section.items()]
    ours = [table for name, table in tools if name == TABLE]
    if len(ours) > 1:
        raise BadInput(f"{path}: [tool.{TABLE}] appears twice, in different spellings.")
    # Refuse a misspelt table name. Treating it as "no settings" would silently loosen the gate.
    for name, _ in () if ours else tools:
        if name.startswith("deleg") and (hint := did_you_mean(f"[tool.{name}]", [f"[tool.{TABLE}]"])):
            raise BadInput(f"{path}: Unknown table `[tool.{name}]`.{hint}")
    return ours[0] if ours else None


def _with_underscores(document: Document) -> Any:
    """Accept keys that are spelt with hyphens, as their flags are."""
    if not isinstance(document.data, dict):
        return document.data
    table: dict[str, Any] = {}
    for key, value in document.data.items():
        if (name := key.replace("-", "_")) in table:
            raise document.error([name], f"`{name}` is given twice, in different spellings.")
        table[name] = value
    return table


def _key_lines(text: str) -> dict[Location, int]:
    """Find the line of each key for error messages, since tomllib does not keep positions."""
    lines: dict[Location, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if _HEADER.match(line):
            lines.setdefault((), number)
        elif lines and (key := _KEY.match(line)):
            lines.setdefault((key[1].lower().replace("-", "_"),), number)
    return lines


def _with_paths_from(settings: Settings, folder: Path) -> Settings:
    def anchor(path: str) -> str:
        return str(folder / path.replace("\\", "/"))

    paths: dict[str, Any] = {"out": anchor(settings.out), "scenarios": list(map(anchor, settings.scenarios))}
    if settings.baseline:
        paths["baseline"] = anchor(settings.baseline)
    if settings.subject and is_path(split_source(settings.subject)[0]):
        paths["subject"] = anchor(settings.subject)
    return settings.model_copy(update=paths)
