"""Finds the suites. A suite is a folder of `conformance`, and nothing else has to be told about it.

claims/*.yaml   one scenario a claim, named after the part of its id that follows the dot
suite.py        SUITE: its steps and invariants
subjects.py     its correct reference subjects
mutants.py      MUTANTS: at least one for each claim
generator.py    scenarios(subject): the `ScenarioGenerator` that `explore` and property tests draw from
driver.py       Declared and subject_of(declared): a driver's answer to `start`, and the subject that it declares
program.py      subject_of(program): the subject that `--program` names
backend.py      BACKEND: what `@executor(backend=<folder>)` and `serve <folder>` build
"""

from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from delegate_check.scenarios.backend import BackendKind
from delegate_check.scenarios.basics import BASIC_STEPS
from delegate_check.scenarios.documents import BadInput, did_you_mean
from delegate_check.scenarios.format import Scenario, read_scenario
from delegate_check.scenarios.steps import Invariant, Vocabulary
from delegate_check.scenarios.subject import OwnCheck, Subject

from ..common.backends import WorkKind, vendors_kind
from ..common.own_checks import as_invariant, as_step
from ..common.suites import Suite

_FOLDER = Path(__file__).parents[2] / "conformance"
_PACKAGE = "delegate_check.conformance"


class MissingExtra(Exception):
    """A suite's optional dependencies are not installed."""


@cache
def folders_with(entry: str) -> list[str]:
    """Return the folders of `conformance` that contain `entry`, sorted by their `ORDER` as the matrix is."""
    names = sorted(path.parent.name for path in _FOLDER.glob(f"*/{entry}"))
    return sorted(names, key=lambda name: getattr(import_module(f"{_PACKAGE}.{name}"), "ORDER", 99))


def suite_names() -> list[str]:
    return folders_with("claims")


def extra_of(suite: str) -> str | None:
    return getattr(import_module(f"{_PACKAGE}.{suite}"), "EXTRA", None)


def suite_module(suite: str, part: str) -> ModuleType | None:
    """Import a module of a suite. Return None if the suite has no such module."""
    if not (_FOLDER / suite / f"{part}.py").is_file() and not (_FOLDER / suite / part / "__init__.py").is_file():
        return None
    try:
        return import_module(f"{_PACKAGE}.{suite}.{part}")
    except ModuleNotFoundError as error:
        extra = extra_of(suite)
        if extra is None or (error.name or "").startswith("delegate_check"):
            raise
        raise MissingExtra(f"It needs `{error.name}`: pip install 'delegate-check[{extra}]'.") from None


@cache
def load_suite(name: str) -> Suite:
    module = suite_module(name, "suite")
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


def find_backend(given: Any) -> WorkKind:
    """Look up a backend by its name, or wrap a vendor's class."""
    if not isinstance(given, str):
        return vendors_kind(given)
    name, known = given.lower(), folders_with("backend.py")
    if name not in known:
        hint = f"Use one of {', '.join(known)}, or in Python your own class. A local coding agent is `cli`."
        raise BadInput(f"Unknown backend `{given}`.{did_you_mean(name, known)} {hint}")
    try:
        kind: WorkKind = vars(suite_module(name, "backend"))["BACKEND"]
    except MissingExtra as extra:
        missing = str(extra)

        def refuse(*arguments: object) -> NoReturn:
            raise BadInput(f"The fake {name} is not installed. {missing}")

        kind = BackendKind(name, refuse, name if name in suite_names() else None, missing=missing)
    return kind


def vocabulary(suites: Iterable[str], checks: Iterable[OwnCheck] = ()) -> Vocabulary:
    names = dict.fromkeys(name for suite in suites for name in (suite, *load_suite(suite).uses))
    ours = Vocabulary([*BASIC_STEPS, *(step for name in names for step in load_suite(name).steps)])
    own = [as_step(check) for check in checks if check.is_step]
    if taken := [step.step for step in own if step.step in ours.steps]:
        raise BadInput(f"`{taken[0]}` is a built-in step. Give yours a prefix of your own.")
    return Vocabulary([*ours.steps.values(), *own])


def invariants_of(subject: Subject) -> list[Invariant]:
    ours = dict.fromkeys(invariant for suite in subject.suites for invariant in load_suite(suite).invariants)
    return [*ours, *(as_invariant(check) for check in subject.checks if not check.is_step)]
