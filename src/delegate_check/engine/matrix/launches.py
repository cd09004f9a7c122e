"""Works out how to load a subject again, from the `delegate-check run` commands recorded in its evidence."""

import os
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from delegate_check.scenarios.loading import is_path, split_source

from ..catalog.sources import driver_source
from ..common.program import Program
from ..gate.evidence import Provenance, Row
from ..gate.own_files import own_files
from ..gate.provenance import provenance_of
from ..gate.request import Request
from ..jobs import Jobs
from ..running import RunRequest
from ..verdicts.checking import JobSpec, observers_of

Inspected = tuple[Provenance, dict[str, Path]]
"""A subject's present provenance, and its files by their paths relative to `sys.path`."""


@dataclass(frozen=True)
class Launch:
    """Everything needed to run one subject again."""

    folder: Path
    """The working directory of its run."""
    subject: str | None = None
    """A module, or a file by its absolute path."""
    driver: str | None = None
    scenarios: tuple[Path, ...] = ()
    seed: int = 0
    runtime: str | None = None
    slow: bool = False

    @property
    def file(self) -> Path | None:
        target = split_source(self.subject or "")[0]
        return Path(target) if is_path(target) else None

    @property
    def for_loading(self) -> "Launch":
        """The same launch without the options that do not affect how the subject loads."""
        return Launch(self.folder, self.subject, self.driver, runtime=self.runtime)

    def moved(self, place: Callable[[Path], Path]) -> "Launch":
        """The same subject in a copy of its project. Scenarios keep their paths, so a patch cannot change a claim."""
        words = [str(place(Path(word))) if os.path.isabs(word) else word for word in shlex.split(self.driver or "")]
        subject = self.subject
        if subject and self.file:
            subject = str(place(self.file)) + subject.removeprefix(str(self.file))
        return replace(self, folder=place(self.folder), subject=subject, driver=self.driver and shlex.join(words))

    def allowed(self, flags: Request) -> dict[str, Any]:
        """Return the options that the present flags and settings grant. Openings listed in evidence grant nothing."""
        request = replace(flags, subject=self.subject, driver=self.driver)
        settings = request.settings()
        given = {"jobs": settings.jobs, "postgres": flags.postgres, "real_clis": flags.real_clis}
        return given | vars(request.options(settings).openings)

    def request(self, allowed: Mapping[str, Any], claim_ids: Iterable[str] = ()) -> RunRequest:
        how = {name: getattr(self, name) for name in ("subject", "driver", "scenarios", "seed", "runtime", "slow")}
        return RunRequest(**how, **allowed, globs=tuple(claim_ids), repeat=True)


@dataclass(frozen=True)
class SearchPaths:
    """Where to look for the files that one evidence folder names."""

    folders: Sequence[Path]
    outside: Mapping[str, Path]
    """The full paths of files outside the project, which a report names without their folder."""


def launch_of(rows: Sequence[Row], places: SearchPaths) -> Launch | None:
    """Rebuild the launch from the commands in one subject's rows. Return None if they do not say."""
    commands = [words for row in rows if (words := _run_arguments(row))]
    if not commands:
        return None
    first, second = [*commands[0], ""][:2]
    if (program := Program.of(commands[0])) or first == "--command":
        words = [str(places.outside.get(word, word)) for word in (program.as_command() if program else _split(second))]
        folder = _folder_with([word for word in words if not os.path.isabs(word)], places)
        launch = Launch(folder, driver=shlex.join(words))
    elif first.startswith("-"):
        return None
    elif is_path(target := split_source(first)[0]):
        folder = _folder_with([target], places)
        file = os.path.realpath(folder / places.outside.get(target, target))
        launch = Launch(folder, file + first.removeprefix(target))
    else:
        launch = Launch(_folder_with([path := target.replace(".", "/"), f"{path}.py"], places), first)
    names = dict.fromkeys(name for words in commands for name in _flag_values(words, "--scenario"))
    return replace(launch, scenarios=tuple(launch.folder / places.outside.get(name, name) for name in names))


def with_options_of(launch: Launch, row: Row) -> Launch:
    """Return the launch with the seed and the runtime that this row was run with."""
    words = _run_arguments(row)
    seed = next((int(text) for text in _flag_values(words, "--seed") if text.isdecimal() and len(text) < 20), 0)
    runtime = "loopback" if "loopback" in _flag_values(words, "--runtime") else None
    return replace(launch, seed=seed, runtime=runtime, slow="--slow" in words)


def inspect_subject(launch: Launch, allowed: Mapping[str, Any], out: Path) -> Inspected:
    """Load the subject in a confined job, and return its provenance and files."""
    request = launch.request(allowed)
    options = request.options(request.settings())
    options = replace(options, runtime="loopback") if launch.driver else options
    spec, out = JobSpec(launch.subject or driver_source(launch.driver or ""), options), out.resolve()
    with chdir(launch.folder), Jobs(1, options.openings) as pool:
        return provenance_of(spec, out, pool)[0][0], pool.submit(_files_of, spec).result()


def _files_of(spec: JobSpec) -> dict[str, Path]:
    return own_files(observers_of(spec)[0].subject)


def _split(command: str) -> list[str]:
    try:
        return [] if "\0" in command else shlex.split(command)
    except ValueError:
        return []


def _run_arguments(row: Row) -> list[str]:
    words = _split(row.command)
    return words[2:] if words[:2] == ["delegate-check", "run"] else []


def _flag_values(words: Sequence[str], flag: str) -> list[str]:
    return [value for name, value in pairwise(words) if name == flag]


def _folder_with(names: Sequence[str], places: SearchPaths) -> Path:
    found = (folder for folder in places.folders if any(os.path.exists(folder / name) for name in names))
    return next(found, Path.cwd())
