"""The fake sandbox through the real agent-sandbox SDK, in virtual time."""

import json
from random import Random

import httpx
import pytest
from agent_sandbox import Sandbox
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
    assert (data.status, data.output, data.exit_code) == ("completed", "out\nerr", 3)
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

    assert session.run(use) == ("/tmp", ["/tmp/a\n=1", "/home/gem\n="])


def test_the_bash_routes_keep_the_streams_apart_and_are_polled_by_offset(session):
    def use(sdk):
        line = "echo $A; echo err >&2; sleep 5; head -c 0 /dev/null; cat"
        first = sdk.bash.exec(command=line, env={"A": "é"}, timeout=1).data
        assert (first.status, first.stdout, first.stderr, first.offset) == ("running", "é\n", "err\n", 3)
        known = {"session_id": first.session_id}
        sdk.bash.write(**known, input="typed")
        more = sdk.bash.output(**known, offset=first.offset, stderr_offset=first.stderr_offset, wait=True).data
        assert (more.stdout, more.stderr, more.command.status) == ("typed", "", "running")
        assert [one.current_command for one in sdk.bash.sessions().data] == [line]
        sdk.bash.kill(**known)
        last = sdk.bash.output(**known, wait=True).data.command
        sdk.bash.close_session(first.session_id)
        return last.status, last.exit_code, sdk.bash.sessions().data

    assert session.run(use) == ("completed", -15, [])


def test_shell_sessions_are_listed_updated_and_all_closed(session):
    def use(sdk):
        sdk.shell.create_session(id="a")
        sdk.shell.update_session(id="a", no_change_timeout=2)
        assert sdk.shell.exec_command(id="a", command="sleep 9").data.status == "no_change_timeout"
        sdk.shell.write_to_process(id="a", input="echo next", press_enter=True)
        assert sdk.shell.list_sessions().data.sessions["a"].current_command == "sleep 9"
        sdk.shell.wait_for_process(id="a")
        output = sdk.shell.view(id="a").data.output
        sdk.shell.cleanup_all_sessions()
        return output, sdk.shell.list_sessions().data.sessions

    assert session.run(use) == ("next", {})


@pytest.mark.parametrize("truncate", [True, False])
def test_long_output_is_cut_unless_asked_not_to(session, truncate):
    answer = "x" * 40_000
    session.fake.threads.autopilot = lambda turn: [Response((answer,))]
    command = "opencode run --format json hello"
    output = session.run(lambda sdk: sdk.shell.exec_command(command=command, truncate=truncate).data.output)
    assert (answer in output) != truncate
    assert json.loads(output.split("\n")[-1])["type"] == "step_finish"
    assert bool(session.runtime.trace.requests[0].response.notes) == truncate


def test_files_are_shared_with_the_shell(session):
    def use(sdk):
        written = sdk.file.write_file(file="/tmp/new/f", content="é\u2028", trailing_newline=True).data.bytes_written
        sdk.file.write_file(file="/tmp/new/f", content="Ygo=", encoding="base64", append=True)
        sdk.shell.exec_command(command="echo c >> /tmp/new/f")
        second = sdk.file.read_file(file="/tmp/new/f", start_line=2, end_line=3).data.content
        return written, second, b"".join(sdk.file.download_file(path="/tmp/new/f")).decode()

    assert session.run(use) == (6, "b", "é\u2028\nb\nc\n")


@pytest.mark.parametrize(
    ("call", "token", "status"),
    [
        (lambda sdk: sdk.shell.exec_command(command="true"), "wrong", 401),
        (lambda sdk: sdk.bash.exec(command="true", exec_dir="/missing"), None, 400),
        (lambda sdk: sdk.shell.exec_command(command=7), None, 422),
        (lambda sdk: sdk.shell.view(id="unknown"), None, 404),
        (lambda sdk: sdk.bash.output(session_id="unknown"), None, 404),
        (lambda sdk: sdk.bash.exec(command="true", env={"a b": ""}), None, 400),
        (lambda sdk: sdk.bash.exec(command="true " + "x" * 150_000), None, 500),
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


@pytest.mark.parametrize(
    ("header", "query", "bearer", "status"),
    [("key", None, "bad", 200), (None, "key", "bad", 200), ("bad", "key", "key", 401), (None, None, None, 401)],
)
def test_the_first_of_three_places_that_holds_a_key_decides(session, header, query, bearer, status):
    keys = {"key": session.fake.token, "bad": "wrong", None: ""}
    headers = {"X-AIO-API-Key": keys[header], "Authorization": f"Bearer {keys[bearer]}".strip()}
    url = f"http://sandbox.test/v1/shell/sessions?api_key={keys[query]}"
    assert session.run(lambda sdk: httpx.get(url, headers=headers).status_code) == status


@pytest.mark.parametrize("body", [b"", b"[]", b"\xff", b'{"command": "\\ud800"}', b'{"command": "", "timeout": NaN}'])
def test_a_body_that_is_not_a_command_is_422(session, body):
    headers = {"Authorization": f"Bearer {session.fake.token}"}
    url = "http://sandbox.test/v1/shell/exec"
    assert session.run(lambda sdk: httpx.post(url, content=body, headers=headers).status_code) == 422
