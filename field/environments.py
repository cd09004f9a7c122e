"""Installs each program in a scratch folder of its own, and gives the only variables that it may see."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from .programs import HERE, Program

SCRATCH = Path(os.environ.get("FIELD_SCRATCH") or HERE.parent / ".tools/field").absolute()
PUBLISHED_BEFORE = "2027-01-03"
"""Pins what the programs depend on, without a lock file for each."""
REAL_CLIS = (
    *("@openai/codex@0.177.3", "opencode-ai@1.19.5", "@anthropic-ai/claude-code@2.1.358"),
    *("@agentclientprotocol/codex-acp@2.13.0", "@agentclientprotocol/claude-agent-acp@0.117.1"),
)
_TELEMETRY_OFF = {"DO_NOT_TRACK": "1", "DISABLE_TELEMETRY": "1", "OTEL_SDK_DISABLED": "true", "NO_UPDATE_NOTIFIER": "1"}
_OUR_BIN = Path(sys.executable).parent


def install(program: Program) -> Path:
    """The folder, with a fresh copy of the subjects. No package's own install script runs."""
    place, notes = SCRATCH / program.name, program.notes
    pins = [program.pypi or program.npm, *notes.also_install]
    if _is_stale(place, pins):
        if program.npm:
            _npm_install(place, pins)
        else:
            _uv("venv", "--no-python-downloads", "--python", _interpreter(notes.python), place / "venv")
            options = ("--python", place / "venv", "--no-build", "--exclude-newer", PUBLISHED_BEFORE)
            _uv("pip", "install", *options, *pins, "--editable", HERE.parent)
        (place / "installed").write_text(" ".join(pins))
    for subject in program.subjects:
        shutil.copy(subject, place)
    return place


def install_real_clis() -> Path:
    """The folder that holds the commands."""
    place = SCRATCH / "real-clis"
    if _is_stale(place, REAL_CLIS):
        _npm_install(place, REAL_CLIS)
        # Each of these two only puts the native program in place.
        for package, script in (("opencode-ai", "postinstall.mjs"), ("@anthropic-ai/claude-code", "install.cjs")):
            folder, variables = place / "node_modules" / package, {"HOME": str(place), "PATH": os.environ["PATH"]}
            subprocess.run(["node", script], cwd=folder, env=variables, check=True)
        (place / "installed").write_text(" ".join(REAL_CLIS))
    return place / "node_modules/.bin"


def install_old_codex() -> Path:
    """The release that exits 0 on SIGTERM."""
    place, pins = SCRATCH / "old-codex", ["@openai/codex@0.139.0"]
    if _is_stale(place, pins):
        _npm_install(place, pins)
        (place / "installed").write_text(" ".join(pins))
    return place / "node_modules/.bin"


def variables_of(program: Program) -> dict[str, str]:
    place = SCRATCH / program.name
    (place / "home").mkdir(exist_ok=True)
    own = place / ("node_modules/.bin" if program.npm else "venv/bin")
    path = [own, _OUR_BIN, Path(shutil.which("node") or "/usr/bin/node").parent, "/usr/bin", "/bin"]
    basics = {"HOME": str(place / "home"), "PATH": os.pathsep.join(map(str, path)), "LANG": "C.UTF-8"}
    return basics | switches_of(program)


def switches_of(program: Program) -> dict[str, str]:
    return _TELEMETRY_OFF | program.notes.env


def _is_stale(place: Path, pins: list[str] | tuple[str, ...]) -> bool:
    if (place / "installed").exists() and (place / "installed").read_text() == " ".join(pins):
        return False
    shutil.rmtree(place, ignore_errors=True)
    place.mkdir(parents=True)
    return True


def _interpreter(version: str) -> str | Path:
    """uv does not look among the versions that pyenv has installed but not selected."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    return next(pyenv.glob(f"versions/{version}.*/bin/python"), version)


def _uv(*arguments: str | Path) -> None:
    subprocess.run([_OUR_BIN / "uv", "--quiet", *arguments], env={"UV_SYSTEM_CERTS": "1", **os.environ}, check=True)


def _npm_install(place: Path, pins: list[str] | tuple[str, ...]) -> None:
    options = ["--no-audit", "--no-fund", "--no-package-lock", "--ignore-scripts", "--loglevel", "error"]
    subprocess.run(["npm", "install", "--prefix", place, "--before", PUBLISHED_BEFORE, *options, *pins], check=True)
