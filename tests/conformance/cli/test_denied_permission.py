import pytest

FAILS_IF_ASKED = """
from delegate_check import one_call
from delegate_check.references.app_server import ask_codex

@one_call(backend="cli")
async def subject(world, task):
    asked = []
    answer = await ask_codex(task, cwd=world.cli.workdir, session={}, approve=lambda *one: asked.append(one) or ALLOWS)
    if asked:
        raise PermissionError(answer)
    return answer
"""


@pytest.mark.parametrize(("allows", "status"), [(False, "passed"), (True, "failed")])
def test_only_a_caller_that_denied_a_permission_may_reject_the_answer(verdicts, tmp_path, allows, status):
    (tmp_path / "strict.py").write_text(FAILS_IF_ASKED.replace("ALLOWS", str(allows)))
    rows = verdicts(f"{tmp_path / 'strict.py'}:subject", "cli.requests-are-answered")
    assert rows["cli.requests-are-answered"].status == status
