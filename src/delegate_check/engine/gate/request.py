"""The flags of a command, and how they combine with the project's settings."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.loading import is_path, split_source
from delegate_check.scenarios.stage import Options

from ..verdicts.claims import matching
from .baseline import read_baseline
from .decision import Policy
from .openings import read_openings
from .settings import OPENINGS, Settings, load_settings

_SUBJECT_SPECIFIC_KEYS = ("baseline", "claims", "scenarios", "require", *OPENINGS)


@contextmanager
def _no_progress(what: str, total: float | None) -> Iterator[Callable[..., None]]:
    yield lambda *arguments, **named: None


@dataclass(frozen=True)
class Callbacks:
    """How the engine talks to its caller. By default nothing is shown or checked."""

    warn: Callable[[str], object] = bool
    progress: Callable[[str, float | None], AbstractContextManager[Callable[..., None]]] = _no_progress
    require_writable: Callable[[Path, bool], object] = lambda out, is_shard: None
    """Called before any claim runs, with the evidence folder and whether this run is a shard."""


@dataclass(frozen=True)
class Request:
    """One field for each flag. A field that is None or empty takes its value from the settings."""

    subject: str | None = None
    driver: str | None = None
    globs: tuple[str, ...] = ()
    scenarios: tuple[Path, ...] = ()
    seed: int | None = None
    out: Path | None = None
    strict: bool | None = None
    require: tuple[str, ...] = ()
    baseline: Path | None = None
    write_baseline: bool = False
    jobs: int | None = None
    runtime: str | None = None
    slow: bool | None = None
    repeat: bool = False
    """The run repeats one row of a report: no settings apply, and every failure counts, whatever its level."""
    pass_env: tuple[str, ...] = ()
    allow_write: tuple[str, ...] = ()
    allow_connect: tuple[str, ...] = ()
    postgres: str | None = None
    real_clis: bool = False

    @property
    def writes_evidence(self) -> bool:
        return not self.repeat or self.out is not None

    def settings(self, warn: Callable[[str], object] = bool) -> Settings:
        """Return the project's settings, with the flags applied on top."""
        if self.subject is not None and self.driver is not None:
            raise BadInput("Give either SUBJECT or --command.")
        settings = Settings(strict=True) if self.repeat else load_settings()
        if self.subject is not None or self.driver is not None:
            settings = _for_subject(settings, self.subject, self.driver, warn)
        flags: dict[str, Any] = {
            name: getattr(self, name) for name in ("seed", "out", "strict", "baseline", "jobs", "runtime", "slow")
        }
        flags |= {"claims": self.globs or None, "require": self.require or None}
        flags |= {name: [*getattr(settings, name), *map(str, getattr(self, name))] for name in ("scenarios", *OPENINGS)}
        given = {name: str(one) if isinstance(one, Path) else one for name, one in flags.items() if one is not None}
        return settings.model_copy(update=given)

    def options(self, settings: Settings) -> Options:
        return Options(
            seed=settings.seed,
            runtime=settings.runtime or "simulated",
            slow=settings.slow,
            postgres=self.postgres,
            real_clis=self.real_clis,
            openings=read_openings(settings.pass_env, settings.allow_write, settings.allow_connect),
        )

    def policy(
        self,
        settings: Settings,
        claim_ids: Collection[str],
        selected: Collection[str],
        other_subjects: Collection[str] = (),
    ) -> Policy:
        """Unlike the flag, the setting `require` applies only to `selected` claims, and not to live rows."""
        if self.write_baseline and settings.baseline is None:
            raise BadInput("--write-baseline needs a file: pass --baseline FILE, or set `baseline` in the settings.")
        required: set[str] = set()
        if self.require:
            required = matching(self.require, claim_ids, "--require")
        elif settings.require:
            required = matching(settings.require, claim_ids, "[tool.delegate-check] require").intersection(selected)
        baseline = None
        if settings.baseline:
            baseline = read_baseline(Path(settings.baseline), other_subjects, to_write=self.write_baseline)
        return Policy(settings.strict, required, bool(self.require), baseline, is_repeat=self.repeat)


def _for_subject(
    settings: Settings, subject: str | None, driver: str | None, warn: Callable[[str], object]
) -> Settings:
    """If a flag names another subject than the settings do, drop the settings that are specific to theirs."""
    changes: dict[str, Any] = {"subject": subject, "command": driver}
    is_same = (_resolved_source(subject), driver) == (_resolved_source(settings.subject), settings.command)
    if (settings.subject or settings.command) and not is_same:
        dropped = [key for key in _SUBJECT_SPECIFIC_KEYS if getattr(settings, key)]
        changes |= {key: Settings.model_fields[key].default for key in dropped}
        if dropped:
            warn(f"[tool.delegate-check] names another subject, so these settings do not apply: {', '.join(dropped)}.")
    return settings.model_copy(update=changes)


def _resolved_source(source: str | None) -> object:
    target = split_source(source or "")[0]
    return Path(target).resolve() if is_path(target) else target
