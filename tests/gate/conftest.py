import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from delegate_check.cli import invoke

SUBJECT = """
from delegate_check import DelegationError, executor
from delegate_check.references.multica import MulticaExecutor

class Adapter(MulticaExecutor):
    pass
{body}

@executor(backend="multica", deadline_seconds=120)
def subject(world):
    m = world.multica
    return Adapter(base_url=m.url, token=m.token, workspace_id=m.workspace_id, agent_id=m.agent_id)
"""


@dataclass
class Outcome:
    code: int
    output: str

    def rows(self, out="evidence"):
        return {row["id"]: row for row in json.loads(Path(out, "evidence.json").read_text())["claims"]}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "GITHUB_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        code = invoke(list(arguments))
        return Outcome(code, "".join(capsys.readouterr()))

    return call


@pytest.fixture
def adapter():
    """Writes the reference Multica executor, with these methods overridden, as a subject file."""

    def write(name, *methods):
        Path(name).write_text(SUBJECT.format(body="\n".join(methods)))
        return name

    return write
