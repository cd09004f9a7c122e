"""Finds the suites. A suite is a folder here, and nothing else has to be told about it.

claims/*.yaml   one scenario a claim, named after the part of its id that follows the dot
suite.py        SUITE: its steps and invariants
subjects.py     its correct reference subjects
mutants.py      MUTANTS: at least one for each claim
generator.py    scenarios(subject): a Hypothesis strategy for `explore`
backend.py      BACKENDS: the fakes of `@executor(backend=<folder>)`
serving.py      serve(clock, choices, script): the fake of `serve <folder>`
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from delegate_check.scenarios.basics import BASIC_STEPS
from delegate_check.scenarios.format import Scenario, read_scenario
from delegate_check.scenarios.steps import Invariant, Step, Vocabulary
from delegate_check.scenarios.subject import Subject

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Suite:
    steps: Sequence[type[Step]] = ()
    invariants: Sequence[Callable[[], Invariant]] = ()
    uses: Sequence[str] = ()
    """Other suites whose steps its scenarios use."""
    needs: Sequence[str] = ()
    """The words that its subjects understand in a scenario's `needs`."""
    foundation: str | None = None
    """The plainest behavioural claim. It runs first, and if the subject spins in it, the others are blocked."""
    structural: Sequence[str] = ()
    """Claims that a subject can pass without doing anything."""
    advice: Mapping[str, str] = field(default_factory=dict)
    """For claims of other suites: how the fix looks on this suite's backend."""
    on_loopback: Mapping[str, str] = field(default_factory=dict)
    """Claims that run real programs, so on loopback whatever `--runtime` says, and the option that lets them."""
    never_live: Mapping[str, str] = field(default_factory=dict)
    """Claims that also have a `live` row, and why it is not run."""


@dataclass(frozen=True)
class Mutant:
    """A reference with one behaviour overridden, and the claim that must catch it."""

    claim: str
    subject: Subject


class MissingExtra(Exception):
    """A suite's optional dependencies are not installed."""


@cache
def folders_with(entry: str) -> list[str]:
    """In the order of each folder's `ORDER`, which is the order of the matrix."""
    names = sorted(path.parent.name for path in _FOLDER.glob(f"*/{entry}"))
    return sorted(names, key=lambda name: getattr(import_module(f"{__package__}.{name}"), "ORDER", 99))


def suite_names() -> list[str]:
    return folders_with("claims")


def extra_of(suite: str) -> str | None:
    return getattr(import_module(f"{__package__}.{suite}"), "EXTRA", None)


def part_of(suite: str, part: str) -> ModuleType | None:
    """None if the folder has no such module."""
    if not (_FOLDER / suite / f"{part}.py").is_file() and not (_FOLDER / suite / part / "__init__.py").is_file():
        return None
    try:
        return import_module(f"{__package__}.{suite}.{part}")
    except ModuleNotFoundError as error:
        extra = extra_of(suite)
        if extra is None or (error.name or "").startswith("delegate_check"):
            raise
        raise MissingExtra(f"It needs `{error.name}`: pip install 'delegate-check[{extra}]'.") from None


@cache
def load_suite(name: str) -> Suite:
    module = part_of(name, "suite")
    return module.SUITE if module else Suite()


def is_installed(name: str) -> bool:
    try:
        load_suite(name)
    except MissingExtra:
        return False
    return True


def installed_suites() -> list[str]:
    return list(filter(is_installed, folders_with("suite.py")))


@cache
def claims_of(suite: str) -> list[Scenario]:
    return [read_scenario(path) for path in sorted((_FOLDER / suite / "claims").glob("*.yaml"))]


def find_claim(claim_id: str) -> Scenario | None:
    suite = claim_id.partition(".")[0]
    return next((claim for claim in claims_of(suite) if claim.id == claim_id), None) if suite.isidentifier() else None


def vocabulary(suites: Iterable[str]) -> Vocabulary:
    names = dict.fromkeys(name for suite in suites for name in (suite, *load_suite(suite).uses))
    return Vocabulary([*BASIC_STEPS, *(step for name in names for step in load_suite(name).steps)])


def invariants_of(subject: Subject) -> list[Callable[[], Invariant]]:
    return list(dict.fromkeys(build for suite in subject.suites for build in load_suite(suite).invariants))
