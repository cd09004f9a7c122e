"""The steps of `matrix`: read the user's rows, decide them from evidence and tests, and prove their negative cases."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

from delegate_check.harness.confinement.variables import dotenv_files_near, secrets_in, secrets_in_dotenv
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.format import read_scenario
from delegate_check.scenarios.timeline import HIDDEN

from ..gate.evidence import Evidence, Provenance
from ..gate.request import Callbacks, Request
from ..verdicts.claims import scenario_files
from .cited_claims import CitedClaims
from .cited_tests import CitedTests
from .deciding import conclude, decide_rows
from .format import UserMatrix
from .junit import read_junit
from .launches import Inspected, Launch, inspect_subject, with_options_of
from .proving import Prover
from .results import DecidedMatrix, DecidedRow, Source
from .sources import GivenEvidence, SubjectEvidence, by_subject, compare, project_root, report_path


def build_matrix(
    matrix: UserMatrix,
    evidence: Sequence[GivenEvidence],
    junit_paths: Sequence[Path],
    flags: Request,
    callbacks: Callbacks,
    *,
    prove: bool,
) -> DecidedMatrix:
    settings = flags.settings()
    # Validate the openings now, so that a bad one is not reported as a subject that fails to load.
    flags.options(settings)
    folders = _project_folders(matrix.path.resolve().parent)
    junit = {f"T{number}": read_junit(path) for number, path in enumerate(junit_paths, 1)}
    tests, checked = CitedTests(junit, folders), by_subject(evidence, folders)
    own_ids = [read_scenario(file).id for file in scenario_files(map(Path, settings.scenarios))]
    claims = CitedClaims(checked, own_ids)
    # Decide the rows once before any subject is loaded, so that a misspelt name is reported at once.
    rows = decide_rows(matrix, claims, tests, ())
    cited = {finding.name.lower() for row in rows for finding in row.findings}
    inspect_checkout = cache(lambda launch: inspect_subject(launch, launch.allowed(flags), Path(settings.out)))
    for one in (one for one in checked if any(row.id.lower() in cited for row in one.rows)):
        _compare_with_checkout(one, inspect_checkout, prove or (one.launch and one.launch.driver) == settings.command)
    if prove:
        targets = [claims.launches(entry.claims) if entry.broken_by else {} for entry in matrix.rows]
        with ExitStack() as cleanup:
            prover = Prover(matrix, flags, callbacks, cleanup, inspect_checkout)
            prover.prove(rows, targets)
        labels = {}
        for (launch, _), unbroken in prover.unbroken.items():
            fresh = _evidence_from_proof(launch, unbroken, inspect_checkout(launch.for_loading)[0], checked)
            labels[launch] = fresh.source.label
            claims.add(fresh)
        for row, launches in zip(rows, targets, strict=True):
            row.proof_is_inconclusive |= bool(row.broken_by) and row.negative == "not_run"
            row.negative_sources = list(dict.fromkeys(labels[launch] for launch in launches if launch in labels))
    sources = [one.source for one in checked]
    sources += [
        Source(label=label, kind="junit", path=report_path(path), date=file.timestamp)
        for path, (label, file) in zip(junit_paths, junit.items(), strict=True)
    ]
    proof = {"negative", "negative_message", "negative_sources", "caught_by", "proof_is_inconclusive"}
    decided = zip(decide_rows(matrix, claims, tests, sources), rows, strict=True)
    rows = [new.model_copy(update=old.model_dump(include=proof)) for new, old in decided]
    _hide_secrets_in_tests(rows, folders, flags.options(settings).openings.pass_env)
    return conclude(matrix, rows, sources)


def _hide_secrets_in_tests(rows: Sequence[DecidedRow], folders: Sequence[Path], passed: Sequence[str]) -> None:
    """The user's tests ran unconfined, so the parameters in a test's name may contain one of their secrets."""
    files = dict.fromkeys(file for folder in folders for file in dotenv_files_near(folder))
    secrets = [secret for file in files for secret in secrets_in_dotenv(file)]
    secrets += [secret for name in passed for secret in secrets_in(name, os.environ.get(name, ""))]
    for finding in (one for row in rows for one in row.findings if one.kind == "test") if secrets else ():
        for secret in secrets:
            finding.name, finding.message = (text.replace(secret, HIDDEN) for text in (finding.name, finding.message))


def _project_folders(matrix_folder: Path) -> list[Path]:
    folders = []
    for start in (Path.cwd(), matrix_folder):
        root = project_root(start) or start
        folders += [folder for folder in (start, *start.parents) if folder.is_relative_to(root)]
    return list(dict.fromkeys(folders))


def _compare_with_checkout(
    one: SubjectEvidence, inspect_checkout: Callable[[Launch], Inspected], may_start_driver: bool
) -> None:
    if not one.source.provenance or not one.launch:
        one.source.code_note = "The evidence does not say what it tested."
    elif one.launch.driver and not may_start_driver:
        one.source.code_note = "A driver is started only with --prove, or if it is the `command` of the settings."
    else:
        try:
            compare(one.source, inspect_checkout(with_options_of(one.launch, one.rows[0]).for_loading)[0])
        except BadInput as error:
            one.source.code_note = f"The subject does not load here: {error}".replace(f"{one.launch.folder}/", "")


def _evidence_from_proof(
    launch: Launch, unbroken: Evidence, provenance: Provenance, checked: list[SubjectEvidence]
) -> SubjectEvidence:
    """Turn the unbroken run of `--prove` into evidence, so that a claim that fails now also fails its rows.

    The run is appended to `checked`, unless it adds nothing to the evidence that is already there.
    """
    failures = [row for row in unbroken.claims if row.status == "failed"]
    if not failures and (same := next((one for one in checked if one.source.provenance == provenance), None)):
        return replace(same, rows=[])
    source = Source(label=f"E{len(checked) + 1}", kind="evidence", path="--prove", subject=provenance.subject)
    source.provenance, source.code = provenance, "present"
    checked.append(SubjectEvidence(source, failures, launch, unbroken))
    return checked[-1]
