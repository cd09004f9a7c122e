import asyncio
import os
import subprocess

import pytest

from delegate_check import open_fake
from delegate_check.references.app_server import CodexError, ask_codex


@pytest.fixture
def agents(monkeypatch):
    with open_fake("cli") as fake:
        monkeypatch.setenv("PATH", fake.directory, prepend=os.pathsep)
        yield fake
    assert not os.path.exists(fake.directory) and not os.path.exists(fake.workdir)


def test_a_caller_finds_the_fake_on_its_path(agents):
    assert asyncio.run(ask_codex("The task.", cwd=agents.workdir)) == "The task is done."
    assert [turn.prompt for turn in agents.threads.turns] == ["The task."]


def test_a_fault_hits_a_message(agents):
    agents.fault("kill", when="message", at=5)
    with pytest.raises(CodexError, match="output ended"):
        asyncio.run(ask_codex("The task.", cwd=agents.workdir))


def test_the_folder_is_a_repository_and_a_gap_is_named(agents):
    place = {"cwd": agents.workdir, "stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    done = subprocess.run(["codex", "exec", "--from-a-later-release", "The task."], **place)
    assert done.returncode == 127 and "does not model" in agents.notes[0] and "--from-a-later" in agents.notes[0]
    assert agents.notes[0] in done.stderr
