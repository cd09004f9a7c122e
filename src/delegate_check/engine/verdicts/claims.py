"""Collects the claims of a subject: those of its suites, its own invariants, and the user's scenario files."""

import inspect
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from delegate_check.harness.workers import RUNTIMES
from delegate_check.scenarios.documents import BadInput, did_you_mean
from delegate_check.scenarios.format import Scenario, read_scenario
from delegate_check.scenarios.stage import Options
from delegate_check.scenarios.steps import Variant, flattened
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.sweep import swept_faults
from delegate_check.scenarios.verdicts import NotRun

from ..catalog.suites import claims_of, find_claim, folders_with, installed_suites, is_installed, load_suite, vocabulary


@dataclass(frozen=True)
class Claim:
    scenario: Scenario
    path: Path | None = None
    """The file of a user's own scenario. None for a built-in claim."""
    borrowed_from: str | None = None
    """For a user's invariant, which has no steps of its own: the id of the claim whose steps it runs with."""

    @property
    def id(self) -> str:
        return self.scenario.id


def scenario_files(paths: Iterable[Path]) -> tuple[Path, ...]:
    """Replace each folder by the YAML files in and below it."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = [path]
        if path.is_dir():
            found = sorted(file for file in path.rglob("*") if file.suffix.lower() in (".yaml", ".yml"))
            found = [file for file in found if not file.name.startswith(".")]
            if not found:
                raise BadInput(f"{path}: The folder holds no .yaml or .yml file.")
        files |= {file.resolve(): file for file in found}
    return tuple(files.values())


def read_own_scenarios(paths: Iterable[Path], invariants: Sequence[str] = ()) -> list[Claim]:
    claims: dict[str, Claim] = {}
    for file in scenario_files(paths):
        scenario = read_scenario(file)
        is_taken = find_claim(scenario.id.lower()) or scenario.id.lower() in invariants
        if is_taken and (scenario.header.subject or scenario.header.command):
            # A saved replay has the id of its claim. Rename it, so that it runs beside that claim.
            scenario = Scenario(scenario.header.model_copy(update={"id": f"replay.{scenario.id}"}), scenario.document)
        other = claims.get(scenario.id.lower())
        if other or find_claim(scenario.id.lower()) or scenario.id.lower() in invariants:
            where = (
                f"in {other.path}"
                if other
                else "a built-in claim"
                if find_claim(scenario.id.lower())
                else "an invariant"
            )
            raise scenario.document.error(["id"], f"Duplicate id `{scenario.id}`: it is also {where}.")
        claims[scenario.id.lower()] = Claim(scenario, file)
    return list(claims.values())


def own_invariants(subject: Subject) -> list[str]:
    return [check.name for check in subject.checks if not check.is_step]


def claims_for(subject: Subject, own: Sequence[Claim] = ()) -> list[Claim]:
    claims = [Claim(scenario) for suite in subject.suites for scenario in claims_of(suite)]
    claims = [claim for claim in claims if not subject.declaration.leaves_out(claim.scenario.header.needs)]
    first = subject.suites[0]
    wording = load_suite(first).wording if is_installed(first) else {}
    claims = [Claim(one.scenario.changed(**vars(wording[one.id]))) if one.id in wording else one for one in claims]
    plainest = find_claim((is_installed(first) and load_suite(first).foundation) or "") or claims[0].scenario
    for check in (check for check in subject.checks if not check.is_step):
        if find_claim(check.name):
            raise BadInput(f"`{check.name}` is a built-in claim. Give your invariant a prefix of your own.")
        words = " ".join((inspect.getdoc(check.function) or "").partition("\n\n")[0].split())
        header = {"format": 1, "id": check.name, "claim": words, "steps": plainest.header.steps}
        claims.append(Claim(Scenario.of(header), borrowed_from=plainest.id))
    for claim in own:
        compile_for(claim, subject)
    return [*claims, *own]


def compile_for(claim: Claim, subject: Subject) -> list[Variant]:
    """Compile the scenario's variants. Raises BadInput, so an early call checks a user's file before anything runs."""
    if not claim.path:
        return _compile_with(subject.suites, claim, subject)
    # A user's file may use the steps of any suite, but seldom does, and importing them all is slow.
    with suppress(BadInput):
        return _compile_with(list(filter(is_installed, subject.suites)), claim, subject)
    return _compile_with(installed_suites(), claim, subject)


def _compile_with(suites: Sequence[str], claim: Claim, subject: Subject) -> list[Variant]:
    scenario = claim.scenario
    variants = vocabulary(suites, subject.checks).compile(scenario)
    if any(len(swept_faults(variant.steps)) > 1 for variant in variants):
        raise scenario.document.error(["steps"], "Only one fault in a scenario can be `at: every-step`.")
    known = [*RUNTIMES, *_folders(), *(kind.name for kind in subject.backends)] if claim.path else []
    known += [need for suite in suites for need in load_suite(suite).needs]
    for index, need in enumerate(scenario.header.needs if claim.path else ()):
        if need.lower() not in known:
            raise scenario.document.error(["needs", index], f"Unknown need `{need}`.{did_you_mean(need, known)}")
    return variants


def check_needs(scenario: Scenario, variants: list[Variant], subject: Subject, options: Options) -> None:
    """Raise NotRun if the scenario needs something that this subject or runtime lacks."""
    if subject.missing:
        raise subject.missing
    needs = [need.lower() for need in scenario.header.needs]
    needs += [need for variant in variants for step in flattened(variant.steps) for need in step.needs]
    met = (subject.kind, options.runtime, *subject.suites, *(kind.name for kind in subject.backends))
    for need in (need for need in dict.fromkeys(needs) if need not in met):
        if need in RUNTIMES:
            raise NotRun("needs", f"It runs only with --runtime {need}.")
        if need in _folders():
            raise NotRun("not_applicable", f"It is for {need} subjects.")
        if lack := subject.lacks(need):
            raise lack


def _folders() -> list[str]:
    return [*folders_with("suite.py"), *folders_with("backend.py")]


def matching(globs: Sequence[str], ids: Iterable[str], option: str = "--claim") -> set[str]:
    """Return the ids that match the globs, or all of them if there are no globs."""
    known = list(ids)
    selected = set() if globs else set(known)
    for glob in globs:
        found = {claim_id for claim_id in known if fnmatchcase(claim_id.lower(), glob.lower())}
        if not found:
            whole = [claim_id for claim_id in known if claim_id.partition(".")[2] == glob.lower()]
            suites = {f"{claim_id.partition('.')[0]}.*" for claim_id in known}
            hint = did_you_mean(whole[0] if whole else glob, [*known, *suites]) or " `delegate-check claims` lists all."
            raise BadInput(f"{option} `{glob}` matches no claim here.{hint}")
        selected |= found
    return selected
