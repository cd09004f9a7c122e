"""The fake sandbox through the real agent-sandbox SDK, in virtual time."""

import json
import time
from random import Random

import httpx
import pytest
from agent_sandbox import AsyncSandbox, Sandbox
from agent_sandbox.core.api_error import ApiError

from delegate_check.fakes.sandbox.replies import Response
from delegate_check.fakes.sandbox.server import FakeSandbox
from delegate_check.harness.simulated import SimulatedRuntime
from delegate_check.harness.workers import Launch


class Session:
    def __init__(self):
        self.runtime = SimulatedRuntime(0)
        self.fake = FakeSandbox(self.runtime, Random(0))

    def run(self, function, client=Sandbox, token=None):
        async def main():
            url = await self.runtime.mount("sandbox", self.fake, "main")
            self.client = lambda: client(
                base_url=url, headers={"Authorization": f"Bearer {token or self.fake.token}"}, timeout=3600
            )
            worker = await self.runtime.launch("main", Launch(lambda: self))
            return await worker.call("go", {"function": function}, within_seconds=86400)

        reply = self.runtime.run(main)
        assert reply.returned, reply.failure.printed
        return reply.value

    async def go(self, function):
        result = function(self.client())
        return await result if hasattr(result, "__await__") else result


@pytest.fixture
def session():
    return Session()


def test_exec_gives_both_streams_and_the_exit_code(session):
    data = session.run(lambda sdk: sdk.shell.exec_command(command="echo out; echo err >&2; (exit 3)").data)
    assert (data.status, data.output, data.exit_code) == ("completed", "out\nerr\n", 3)
    assert data.console[0].command == data.command


def test_a_session_keeps_its_directory_and_variables(session):
    def use(sdk):
        created = sdk.shell.create_session(exec_dir="/tmp").data
        sdk.shell.exec_command(command="mkdir a && cd a && export X=1", id=created.session_id)
        outputs = [
            sdk.shell.exec_command(command="pwd; echo =$X", id=name).data.output for name in (created.session_id, None)
        ]
        sdk.shell.cleanup_session(created.session_id)
        return created.working_dir, outputs

    assert session.run(use) == ("/tmp", ["/tmp/a\n=1\n", "/home/gem\n=\n"])


@pytest.mark.parametrize(
    ("options", "status", "seconds", "at_last"),
    [
        ({"async_mode": True}, "running", 0, "completed"),
        ({"timeout": 10}, "running", 10, "completed"),
        ({"hard_timeout": 10}, "hard_timeout", 10, "hard_timeout"),
        ({"timeout": 10, "hard_timeout": 10}, "hard_timeout", 10, "hard_timeout"),
        ({}, "no_change_timeout", 125, "completed"),
        ({"no_change_timeout": 30}, "no_change_timeout", 35, "completed"),
    ],
)
def test_only_the_hard_timeout_stops_a_command(session, options, status, seconds, at_last):
    def use(sdk):
        started = time.monotonic()
        first = sdk.shell.exec_command(command="sleep 5; echo a; sleep 200; echo b", **options).data
        assert (first.status, first.exit_code, round(time.monotonic() - started)) == (status, None, seconds)
        assert sdk.shell.wait_for_process(id=first.session_id, seconds=600).data.status == at_last
        return sdk.shell.view(id=first.session_id).data

    view = session.run(use)
    assert (view.output, view.exit_code) == (("a\nb\n", 0) if at_last == "completed" else ("a\n", None))


def test_kill_stops_the_cli_in_the_foreground_and_spares_a_background_job(session):
    async def use(sdk):
        codex = "codex exec --json --skip-git-repo-check"
        command = f"{codex} back > /dev/null & timeout 900 {codex} front"
        started = (await sdk.shell.exec_command(command=command, timeout=1)).data
        await sdk.shell.kill_process(id=started.session_id)
        states = {turn.prompt: turn.state for turn in session.fake.threads.turns}
        return (await sdk.shell.view(id=started.session_id)).data.status, states

    assert session.run(use, AsyncSandbox) == ("terminated", {"back": "running", "front": "killed"})


@pytest.mark.parametrize("truncate", [True, False])
def test_long_output_is_cut_unless_asked_not_to(session, truncate):
    answer = "x" * 40_000
    session.fake.threads.autopilot = lambda turn: [Response((answer,))]
    command = "opencode run --format json hello"
    output = session.run(lambda sdk: sdk.shell.exec_command(command=command, truncate=truncate).data.output)
    assert (answer in output) != truncate
    assert json.loads(output.split("\n")[-2])["type"] == "step_finish"
    assert bool(session.runtime.trace.requests[0].response.notes) == truncate


def test_files_are_shared_with_the_shell(session):
    def use(sdk):
        written = sdk.file.write_file(file="/tmp/new/f", content="é\u2028", trailing_newline=True).data.bytes_written
        sdk.file.write_file(file="/tmp/new/f", content="Ygo=", encoding="base64", append=True)
        sdk.shell.exec_command(command="echo c >> /tmp/new/f")
        second = sdk.file.read_file(file="/tmp/new/f", start_line=1, end_line=2).data.content
        return written, second, b"".join(sdk.file.download_file(path="/tmp/new/f")).decode()

    assert session.run(use) == (6, "b\n", "é\u2028\nb\nc\n")


@pytest.mark.parametrize(
    ("call", "token", "status"),
    [
        (lambda sdk: sdk.shell.exec_command(command="true"), "wrong", 401),
        (lambda sdk: sdk.shell.exec_command(command="true", exec_dir="/missing", strict=True), None, 400),
        (lambda sdk: sdk.shell.exec_command(command=7), None, 422),
        (lambda sdk: sdk.shell.view(id="unknown"), None, 404),
        (lambda sdk: sdk.file.read_file(file="/missing"), None, 404),
        (lambda sdk: sdk.file.write_file(file="/tmp", content=""), None, 400),
        (lambda sdk: sdk.jupyter.execute_code(code="1"), None, 501),
    ],
)
def test_a_refusal_has_its_status_and_only_a_gap_is_unsupported(session, call, token, status):
    def use(sdk):
        with pytest.raises(ApiError) as raised:
            call(sdk)
        return raised.value.status_code

    assert session.run(use, token=token) == status
    assert bool(session.runtime.trace.requests[0].response.unsupported) == (status == 501)


@pytest.mark.parametrize("body", [b"", b"[]", b"\xff", b'{"command": "\\ud800"}', b'{"command": "", "timeout": NaN}'])
def test_a_body_that_is_not_a_command_is_422(session, body):
    headers = {"Authorization": f"Bearer {session.fake.token}"}
    url = "http://sandbox.test/v1/shell/exec"
    assert session.run(lambda sdk: httpx.post(url, content=body, headers=headers).status_code) == 422
