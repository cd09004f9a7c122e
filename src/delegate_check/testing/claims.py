"""`claim_tests`: a subject as one pytest test for each claim."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import pytest

from delegate_check.engine.verdicts.claims import scenario_files
from delegate_check.reports.text import has_story
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.subject import Subject

from .judge import ClaimKey, Judge, Outcome
from .subjects import AnyPath, Caller, Paths, Texts, is_inside_a_job


def claim_tests(
    subject: Subject | AnyPath,
    *,
    scenarios: Paths = (),
    seed: int = 0,
    strict: bool = False,
    baseline: AnyPath | None = None,
    pass_env: Texts = (),
    allow_write: Paths = (),
    allow_connect: Texts = (),
) -> Callable[..., None]:
    """A parametrised test. Give it a name that pytest collects: `test_claims = claim_tests("adapter.py")`.

    subject: a decorated factory, `path/to/file.py[:name]` or `package.module[:name]`.
    scenarios: your own scenario files, or folders of them.
    strict: a failed `should` claim fails its test. Otherwise it is an expected failure.
    baseline: a failure that this file excuses is an expected failure, and a stale entry fails its test.
    pass_env, allow_write, allow_connect: what the confined subject may use, as the flags of those names say.
    """
    if is_inside_a_job():
        return lambda: None
    caller = Caller()
    try:
        job = caller.job_for(subject, pass_env, allow_write, allow_connect)
        files = scenario_files(caller.all_located(scenarios))
        judge = Judge(job, files, seed, strict, caller.located(baseline) if baseline else None)
    except BadInput as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    several = len({name for name, _ in judge.claims}) > 1
    ids = [f"{name.rpartition(':')[2]}-{claim_id}" if several else claim_id for name, claim_id in judge.claims]

    @cache
    def judged(session: pytest.Session, shared_folder: Path) -> dict[ClaimKey, Outcome] | BadInput:
        """Cache an error too, or every test would wait for it again."""
        ours = [item for item in session.items if isinstance(item, pytest.Function) and item.function is test_claim]
        try:
            return judge.outcomes(
                [key for key in judge.claims if any(item.callspec.params["claim"] == key for item in ours)],
                shared_folder,
            )
        except BadInput as error:
            return error

    @pytest.mark.parametrize("claim", judge.claims, ids=ids)
    def test_claim(
        claim: ClaimKey, request: pytest.FixtureRequest, tmp_path: Path, tmp_path_factory: pytest.TempPathFactory
    ) -> None:
        outcomes = judged(request.session, _shared_folder(request.config, tmp_path_factory.getbasetemp()))
        if isinstance(outcomes, BadInput):
            pytest.fail(str(outcomes), pytrace=False)
        outcome = outcomes[claim]
        if outcome.kind == "skipped":
            pytest.skip(outcome.message)
        if outcome.kind == "xfailed":
            pytest.xfail(outcome.message)
        if outcome.kind == "failed":
            story = judge.report_failure(outcome.row, tmp_path) if has_story(outcome.row) else ""
            pytest.fail(f"{outcome.message}\n{story}", pytrace=False)

    return test_claim


def _shared_folder(config: pytest.Config, own_folder: Path) -> Path:
    """Return a folder that is new for each run and shared by xdist's workers, whose own folders are siblings."""
    worker = getattr(config, "workerinput", None)
    folder = own_folder.parent / f"delegate-check-{worker['testrunuid']}" if worker else own_folder / "delegate-check"
    folder.mkdir(exist_ok=True)
    return folder
