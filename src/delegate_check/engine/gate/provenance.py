"""Records what was tested: the subject's package, commit, code digest and backends."""

import hashlib
import json
import os
import re
import subprocess
import sys
import tomllib
from collections.abc import Collection, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Literal

from delegate_check.harness.confinement import inside
from delegate_check.scenarios.backend import BackendKind, Fake
from delegate_check.scenarios.subject import Subject

from ..catalog.sources import require_sound_shape
from ..catalog.starting import fallback_note
from ..verdicts.checking import JobSpec, observers_of
from .evidence import BackendUsed, Provenance
from .openings import confinement_used
from .own_files import imported_names, own_files

_GIT_SECONDS = 30
_EXECUTOR_METHODS = (b"def dispatch(", b"def collect(")


@dataclass
class _Inspected:
    provenance: Provenance
    files: Collection[Path]
    checkout: Path | None
    """A folder inside the git repository, if the commit still has to be read from there."""
    missing_layers: list[str] = field(default_factory=inside.missing_layers)


def provenance_of(spec: JobSpec, out: Path, jobs: Executor | None = None) -> tuple[list[Provenance], dict[Path, str]]:
    """Return each subject's provenance, and the subjects' Python files with their names for a report.

    The files of vendors' backends are left out. The subject is loaded in one of `jobs`, or in this process if there are
    none. git always runs in this process, where it has the user's settings.
    """
    subjects, names = jobs.submit(_inspect, spec).result() if jobs else _inspect(spec)
    for one in subjects:
        one.provenance.confinement = confinement_used(spec.options.openings, one.missing_layers)
        if one.checkout:
            one.provenance.commit, one.provenance.dirty = _commit_and_dirty(one.checkout, one.files, out)
    return [one.provenance for one in subjects], names


def _inspect(spec: JobSpec) -> tuple[list[_Inspected], dict[Path, str]]:
    subjects, names = [], {}
    for subject in (observer.subject for observer in observers_of(spec)):
        require_sound_shape(subject, spec.options)  # Starting it may import an installed adapter.
        files = own_files(subject)
        subjects.append(_provenance(subject, files))
        subjects[-1].provenance.fallback = fallback_note(subject, spec.options)
        fakes = {sys.modules.get(kind.vendors_module) for kind in subject.backends}
        theirs = {Path(file).resolve() for module in fakes if (file := getattr(module, "__file__", None))}
        for number, (name, file) in enumerate(files.items()):
            if file.suffix == ".py" and not (number and file in theirs):
                is_near = file.is_relative_to(Path.cwd()) and not _is_installed(file)
                names[file] = file.relative_to(Path.cwd()).as_posix() if is_near else name
    return subjects, names


def _provenance(subject: Subject, files: Mapping[str, Path]) -> _Inspected:
    # Line endings do not count, so that a checkout on another system has the same digest.
    contents = {name: file.read_bytes().replace(b"\r\n", b"\n") for name, file in files.items()}
    found = Provenance(
        subject=subject.name,
        digest=_digest(contents),
        modules=len(files),
        backends=[BackendUsed(name=kind.name, origin=_origin(kind)) for kind in subject.backends],
        substitutions=subject.declaration.substitutions(),
    )
    if not files:
        return _Inspected(found, (), Path.cwd())
    first = next(iter(files))
    main = next((name for name, text in contents.items() if all(part in text for part in _EXECUTOR_METHODS)), first)
    installed = [name for name in (main, *files) if _is_installed(files[name])]
    if installed and (installed[0] == main or main == first) and (distribution := _distribution(installed[0])):
        found.package, found.version = distribution.name, distribution.version
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        found.commit = origin.get("vcs_info", {}).get("commit_id", "")
    else:
        found.package, found.version = _project_name_and_version(files[main])
    local = [files[name] for name in (main, first) if not _is_installed(files[name])]
    theirs = imported_names(files[first]) - {"delegate_check", *sys.stdlib_module_names, *map(_top_level_name, files)}
    found.libraries = {one.name: one.version for name in sorted(theirs) if (one := _distribution(name))}
    return _Inspected(found, list(files.values()), local[0].parent if local and not found.commit else None)


def _origin(kind: BackendKind[Fake]) -> Literal["delegate-check", "vendor"]:
    return "vendor" if kind.vendors_module else "delegate-check"


def _digest(contents: Mapping[str, bytes]) -> str:
    listing = [(name, hashlib.sha256(contents[name]).hexdigest()) for name in sorted(contents)]
    return f"sha256:{hashlib.sha256(json.dumps(listing).encode()).hexdigest()}" if contents else ""


def _top_level_name(name: str) -> str:
    return re.split(r"[/.]", name)[0]


def _is_installed(file: Path) -> bool:
    return any(folder.name in ("site-packages", "dist-packages") for folder in file.parents)


def _distribution(name: str) -> metadata.Distribution | None:
    """Most distributions are named after their package. Try that first, since listing them all is slow."""
    with suppress(metadata.PackageNotFoundError):
        return metadata.distribution(_top_level_name(name))
    names = _distribution_names().get(_top_level_name(name))
    return metadata.distribution(min(names)) if names else None


_distribution_names = cache(metadata.packages_distributions)


def _project_name_and_version(file: Path) -> tuple[str, str]:
    """Return the name and version from the nearest pyproject.toml or package.json in the repository."""
    for folder in file.parents:
        with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
            if file.suffix != ".py" and (folder / "package.json").is_file():
                project = json.loads((folder / "package.json").read_bytes())
            else:
                tables = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8-sig"))
                project = tables.get("project") or tables["tool"]["poetry"]
            name = str(project["name"])
            with suppress(metadata.PackageNotFoundError):
                return name, str(project.get("version") or metadata.version(name))
            return name, ""
        if (folder / ".git").exists():
            break
    return "", ""


def _commit_and_dirty(folder: Path, files: Collection[Path], out: Path) -> tuple[str, bool | None]:
    """Return the commit, and whether it is dirty: a tracked file changed, or a subject's Python file is untracked.

    Files that a run wrote to `out` do not count, so running twice gives the same answer.
    """

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(folder), *arguments]
        return os.fsdecode(subprocess.run(command, capture_output=True, check=True, timeout=_GIT_SECONDS).stdout)

    try:
        top, commit = git("rev-parse", "--show-toplevel", "HEAD").rstrip("\n").rsplit("\n", 1)
        folder = Path(top)
        changed = [folder / name for name in git("diff", "--name-only", "-z", "HEAD", "--").split("\0") if name]
        tracked = {folder / name for name in git("ls-files", "-z", "--recurse-submodules").split("\0")}
    except (OSError, subprocess.SubprocessError):
        return "", None
    sources = {
        file for file in files if file.suffix == ".py" and file.is_relative_to(folder) and not _is_installed(file)
    }
    out = out.resolve()
    changed = [file for file in changed if file in sources or out == folder or not file.is_relative_to(out)]
    return commit, bool(changed or sources - tracked)
