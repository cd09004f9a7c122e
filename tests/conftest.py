import gc
import os
import subprocess
import sys
import textwrap

import pytest

from delegate_check.cli import invoke
from delegate_check.engine.common import patience
from delegate_check.engine.verdicts.checking import Check
from delegate_check.engine.verdicts.claims import claims_for, matching
from delegate_check.harness import fork_server
from delegate_check.scenarios.loading import load_subjects
from delegate_check.scenarios.stage import Options

_VARIATION = """\
import asyncio, logging, os, socket, subprocess, sys, threading, time
from dataclasses import replace
from delegate_check import DelegationError, DelegationHandle, DelegationResult, executor
from delegate_check.references.multica import MulticaExecutor
{preamble}

class Adapter(MulticaExecutor):
{body}

@executor(backend="multica"{options})
def subject(world):
    m = world.multica
    return Adapter(base_url={url}, token=m.token, workspace_id=m.workspace_id, agent_id=m.agent_id)
"""


def pytest_collection_finish():
    """As the command line does: what the imports made need not be searched for garbage after every scenario."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def few_shared_packages(monkeypatch):
    """A fork server imports what its parent has, and ours has the libraries of every test."""
    monkeypatch.setattr(fork_server, "_SHARED_PACKAGES", ("httpx", "pydantic", "delegate_check"))
    on_sqlalchemy = [f"delegate_check.{name}" for name in ("conformance.host", "conformance.sync", "references.host")]
    monkeypatch.setattr(fork_server, "_NOT_FOR_WORKERS", (*fork_server._NOT_FOR_WORKERS, *on_sqlalchemy))


@pytest.fixture
def short_waits(monkeypatch):
    """For a subject in real time whose work never comes, however long one waits."""
    monkeypatch.setattr(patience, "MAX_REAL_SECONDS", 1)


@pytest.fixture
def variation(tmp_path):
    """Writes a subject: the Multica reference with the given methods overridden."""

    def write(body="pass", preamble="", options="", url="m.url", name="adapter.py"):
        body = textwrap.indent(textwrap.dedent(body).strip(), "    ")
        path = tmp_path / name
        path.write_text(_VARIATION.format(preamble=textwrap.dedent(preamble), body=body, options=options, url=url))
        return path

    return write


@pytest.fixture(scope="session")
def verdicts():
    """The rows of the claims that match, by id, from a simulation in this process."""

    def check(source, *globs, own=()):
        [subject] = load_subjects(str(source))
        check = Check(subject, claims_for(subject, own), Options())
        selected = matching(globs, check.claims)
        return {row.id: row for row in check.run(selected) if row.id in selected}

    return check


@pytest.fixture
def command_line(capsys, tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder. Gives the exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)

    def run(*arguments):
        code = invoke([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return code, printed.out + printed.err

    return run


@pytest.fixture
def new_process(tmp_path):
    """Starts the command line as a process of its own."""
    started = []

    def start(*arguments, **variables):
        command = [sys.executable, "-m", "delegate_check", *map(str, arguments)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        started.append(subprocess.Popen(command, cwd=tmp_path, env=os.environ | variables, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
