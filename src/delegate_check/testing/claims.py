"""`claim_tests`: a subject as one pytest test for each claim."""

import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from delegate_check.engine.jobs import Jobs
    from delegate_check.scenarios.subject import Subject

from .messages import Wish

_Path = str | os.PathLike[str]


def claim_tests(
    subject: "Subject | _Path",
    *,
    scenarios: Iterable[_Path] | _Path = (),
    seed: int = 0,
    strict: bool = False,
    baseline: _Path | None = None,
) -> Callable[..., None]:
    """A parametrised test. Give it a name that pytest collects: `test_claims = claim_tests("adapter.py")`.

    subject: a decorated factory, `path/to/file.py[:name]` or `package.module[:name]`.
    scenarios: your own scenario files, or folders of them.
    strict: a failed `should` claim fails its test. Otherwise it is an expected failure.
    baseline: a failure that this file excuses is an expected failure, and a stale entry fails its test.
    """
    if _Judge.is_this_process:
        return lambda: None  # The test module was imported for the subject that it defines.
    beside = Path(sys._getframe(1).f_globals.get("__file__", ".")).parent
    paths = [scenarios] if isinstance(scenarios, str | os.PathLike) else scenarios
    own = tuple(_located(path, beside) for path in paths)
    job = Wish(_source(subject, beside), own, seed, strict, _located(baseline, beside) if baseline else None)
    claims = _Judge.ask("list_claims", job)
    several = len({name for name, _ in claims}) > 1
    ids = [f"{name.rpartition(':')[2]}-{claim_id}" if several else claim_id for name, claim_id in claims]

    @pytest.mark.parametrize("claim", claims, ids=ids)
    def test_claim(claim: tuple[str, str], tmp_path: Path) -> None:
        outcome = _Judge.ask("judge_claim", job, *claim, tmp_path)
        if outcome.kind == "skipped":
            pytest.skip(outcome.message)
        if outcome.kind == "xfailed":
            pytest.xfail(outcome.message)
        if outcome.kind == "failed":
            pytest.fail(outcome.message, pytrace=False)

    return test_claim


def _located(path: _Path, beside: Path) -> Path:
    """Beside the test file if it is there, and otherwise from where pytest was started."""
    return (beside / path if (beside / path).exists() else Path(path)).absolute()


def _source(subject: "Subject | _Path", beside: Path) -> str:
    if isinstance(subject, str | os.PathLike):
        path, extension, name = os.fspath(subject).rpartition(".py")
        is_file = extension and name[:1] in ("", ":")
        return f"{_located(path + extension, beside)}{name}" if is_file else os.fspath(subject)
    home = getattr(getattr(subject, "factory", None), "__globals__", {})
    for name, value in home.items():
        if value is subject and "__file__" in home:
            return f"{home['__file__']}:{name}"
    pytest.fail(
        "claim_tests takes a factory that is decorated at the top level of a module, or `file.py:name`.", pytrace=False
    )


class _Judge:
    """The one other process of this pytest process, started on first use."""

    is_this_process = False
    _jobs: "Jobs | None" = None

    @classmethod
    def ask(cls, function: str, *arguments: Any) -> Any:
        from delegate_check.engine.jobs import Jobs
        from delegate_check.scenarios.documents import BadInput

        cls._jobs = cls._jobs or Jobs(1, fresh=True)
        try:
            return cls._jobs.submit(_answer, function, *arguments).result()
        except BadInput as error:
            problem = str(error)
        except BaseException:
            stop_judge()  # After Ctrl-C or a test's timeout, it is still busy.
            raise
        pytest.fail(problem, pytrace=False)


def stop_judge() -> None:
    jobs, _Judge._jobs = _Judge._jobs, None
    if jobs:
        jobs.shutdown()


def _answer(function: str, *arguments: Any) -> Any:
    from . import judge

    _Judge.is_this_process = True
    return vars(judge)[function](*arguments)
