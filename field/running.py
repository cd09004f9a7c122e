"""Runs a program's subjects and its reproductions, and records what they gave."""

import json
import os
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from .environments import SCRATCH, install, install_old_codex, install_real_clis, switches_of, variables_of
from .programs import HERE, PLAIN_CLAIMS, Matrix, Program, glue_of

_MESSAGE_CHARACTERS = 300
# A reproduction is not confined as a subject is. In these namespaces it sees no other process and no network but its
# own loopback, and all that it started ends with it.
_ISOLATED = ("unshare", "--user", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc")


def run_subject(program: Program, subject: Path, *options: str) -> Matrix:
    """Leaves the report and the evidence in the scratch folder."""
    place = install(program)
    out = place / "evidence" / subject.stem
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    (place / "pyproject.toml").touch()  # So that the settings of a folder above are not found.
    what = shlex.split(subject.read_text(), comments=True) if subject.suffix == ".args" else [subject.name]
    passed = [f"--pass-env={name}" for name in switches_of(program)]
    command = ["delegate-check", "run", *what, *options, *passed, "--jobs", "1", "--seed", "0", "--out", str(out)]
    done = subprocess.run(command, cwd=place, env=variables_of(program), capture_output=True, text=True)
    (out / "report.txt").write_text(done.stdout + done.stderr)
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=HERE, text=True).strip()
    matrix = Matrix(subject=subject.stem, commit=commit, glue=glue_of(subject), exit_code=done.returncode)
    if not (out / "evidence.json").exists():
        matrix.error = _shortened(done.stderr)
        return matrix
    for row in json.loads((out / "evidence.json").read_text())["claims"]:
        matrix.has_worked |= row["id"] in PLAIN_CLAIMS and row["status"] == "passed"
        if row["status"] == "passed":
            matrix.passed += 1
        elif row["status"] == "failed":
            matrix.failed[row["id"]] = _shortened(f"{row['variant']}: {row['message']}".removeprefix(": "))
        elif row["status"] != "not_run" or row["reason"] in ("unsupported", "error"):
            matrix.unsupported[row["id"]] = _shortened(row["message"])
        else:
            matrix.not_run += 1
    return matrix


def record(program: Program, matrix: Matrix) -> None:
    """A subject's first try is every run up to the first in which a plain call worked. Nothing there is rewritten."""
    tries = program.matrices("first-try")
    if not any(one.subject == matrix.subject and one.has_worked for one in tries):
        program.write("first-try", [*tries, matrix])
    others = {path.stem for path in program.subjects} - {matrix.subject}
    latest = [one for one in program.matrices("latest") if one.subject in others]
    program.write("latest", sorted([*latest, matrix], key=lambda one: one.subject))


def reproductions_of(program: Program) -> list[str]:
    path = program.folder / "reproduce.py"
    names = runpy.run_path(str(path), run_name="reproduce") if path.exists() else {}
    own = [name for name, value in names.items() if getattr(value, "__module__", "") == "reproduce"]
    return [name for name in own if not name.startswith("_")]


def reproduce(program: Program, name: str) -> dict[str, str] | None:
    """What the program ran against and what was seen, or None if the harm did not show."""
    place, variables = install(program), variables_of(program)
    variables["PATH"] += os.pathsep + str(install_real_clis())
    variables["OLD_CODEX"] = str(install_old_codex())
    command = [*_ISOLATED, sys.executable, "-m", "field.kit", str(program.folder / "reproduce.py"), name, str(place)]
    done = subprocess.run(command, cwd=HERE.parent, env=variables, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        return None
    return {key: _shortened(text) for key, text in json.loads(done.stdout.splitlines()[-1]).items()}


def _shortened(text: str) -> str:
    return text.replace(str(SCRATCH), "SCRATCH").replace(str(HERE.parent), ".").strip()[:_MESSAGE_CHARACTERS]
