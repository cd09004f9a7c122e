"""The reference's command lines under the machine's own bash, so that they do not work only in the fake shell."""

import asyncio
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from delegate_check import DelegationError, DelegationRequest
from delegate_check.references.sandbox import CodexExecutor
from delegate_check.references.sandbox.client import SandboxClient

pytestmark = pytest.mark.skipif(not (shutil.which("bash") and shutil.which("timeout")), reason="needs GNU coreutils")

CODEX = """#!/bin/sh
read -r prompt
echo "$prompt" >> prompts
case "$prompt" in fresh*) thread=another;; *) thread=first;; esac
echo '{"type":"thread.started","thread_id":"'$thread'"}'
case "$prompt" in slow*) exec sleep 30;; esac
echo '{"type":"item.completed","item":{"type":"agent_message","text":"Done."}}'
echo '{"type":"turn.completed","usage":{}}'
"""


class BashClient(SandboxClient):
    async def run(self, command):
        return subprocess.run(["bash", "-c", command], capture_output=True, text=True, check=True, timeout=20).stdout

    async def read(self, path):
        return Path(path).read_text()

    async def write(self, path, content):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(content)


class OnBash(CodexExecutor):
    client_class = BashClient


@pytest.fixture
def build(tmp_path, monkeypatch):
    (tmp_path / "codex").write_text(CODEX)
    (tmp_path / "codex").chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    folders = {"workdir": str(tmp_path / "it's work"), "sandbox_state_dir": str(tmp_path / "the $turns")}
    return lambda state="state", **more: OnBash(base_url="x", token="x", state_dir=tmp_path / state, **folders, **more)


async def result_of(executor, handle):
    async with asyncio.timeout(20):
        while await executor.status(handle) == "running":
            await asyncio.sleep(0.02)
    return await executor.collect(handle)


def request(task):
    return DelegationRequest("../op 1", "project", task)


def test_a_turn_runs_once_even_if_the_local_records_are_lost(build, tmp_path):
    async def scenario():
        await build("lost").dispatch(request("say $(hello)"))
        return await result_of(build(), await build().dispatch(request("say $(hello)")))

    assert asyncio.run(scenario()).text == "Done."
    assert (tmp_path / "it's work/prompts").read_text() == "say $(hello)\n"


def test_cancel_stops_a_turn_that_has_only_just_been_started(build):
    async def scenario():
        handle = await build().dispatch(request("slow"))
        with pytest.raises(DelegationError, match="still running"):
            await build().follow_up(handle, "more")
        await build().cancel(handle)
        return await result_of(build(), handle)

    assert asyncio.run(scenario()).error_code == "coding_turn_cancelled"


def test_a_turn_ends_at_its_time_limit(build):
    async def scenario():
        return await result_of(build(), await build(turn_seconds=0.05).dispatch(request("slow")))

    assert asyncio.run(scenario()).error_code == "coding_turn_timed_out"


def test_a_follow_up_that_lands_in_another_thread_is_no_success(build):
    async def scenario():
        handle = await build().dispatch(request("hello"))
        await result_of(build(), handle)
        return await result_of(build(), await build().follow_up(handle, "fresh"))

    assert asyncio.run(scenario()).error_code == "coding_thread_lost"


def test_a_turn_whose_sandbox_was_replaced_is_lost(build, tmp_path):
    async def scenario():
        handle = await build("first").dispatch(request("hello"))
        shutil.copytree(tmp_path / "first", tmp_path / "state")
        await result_of(build("first"), handle)
        shutil.rmtree(tmp_path / "the $turns")
        return await build().collect(handle)

    assert asyncio.run(scenario()).error_code == "coding_turn_lost"
