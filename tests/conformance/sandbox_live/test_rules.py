import json
from dataclasses import replace

import pytest

from delegate_check.conformance.sandbox.live.gateway import WIRE, SandboxGateway, data_of
from delegate_check.engine.common.live.connection import Connection, NoAnswer
from delegate_check.engine.common.live.settings import LiveFlags, Server
from delegate_check.harness.service import Request, Response
from delegate_check.scenarios.documents import BadInput

KEY = {"x-aio-api-key": WIRE.stand_in_token, "content-type": "application/json"}


class Round:
    """`tamper` may alter or withhold each reply."""

    def __init__(self, served, max_requests=100):
        self.connection, self.tamper, self.sent = Connection(Server(served.url, served.token), WIRE), None, []
        self.gateway = SandboxGateway(self._send, LiveFlags(max_requests=max_requests, allow_writes=True), {})
        self.folder = self.gateway.new_folder()
        assert self.gateway.begin_round(self.folder) is None

    def _send(self, request, timeout_seconds):
        self.sent.append(request)
        return self.tamper(request) if self.tamper else self.connection.send(request, timeout_seconds)

    def send(self, line, headers=KEY, **body):
        return self.gateway.submit(Request(*line.split(), headers, json.dumps(body).encode())).result()

    def end(self):
        self.gateway.end_round(self.folder)
        left = self.gateway.close()
        self.connection.close()
        return left


def test_a_subject_has_only_its_own_sessions_and_all_are_closed(served):
    served.run("export OWNER=somebody")
    round = Round(served)
    assert round.send("POST /v1/shell/exec", id="delegations", command="echo $OWNER").status == 404
    assert round.send("POST /v1/shell/kill", id="delegations").status == 404
    round.send("DELETE /v1/shell/sessions/delegations")
    assert data_of(round.send("POST /v1/shell/sessions/create", id="delegations"))["session_id"] == "delegations"
    unnamed = data_of(round.send("POST /v1/shell/exec", command="echo one"))["session_id"]
    assert data_of(round.send("POST /v1/shell/view", id=unnamed))["output"] == "one"
    assert data_of(round.send("POST /v1/bash/exec", command="echo two"))["stdout"] == "two\n"
    served.open("theirs")
    assert "theirs" not in data_of(round.send("GET /v1/shell/sessions"))["sessions"]
    for line in ("DELETE /v1/shell/sessions", "DELETE /v1/shell/sessions/a/../theirs", "POST /v1/jupyter/execute"):
        assert "was not sent" in round.send(line).unsupported
    assert (round.end(), served.sessions(), served.run("echo $OWNER")) == ([], ["delegations", "theirs"], "somebody")


def test_no_session_is_evicted(served):
    for number in range(8):
        served.open(f"theirs-{number}")
    round, before = Round(served), served.sessions()
    assert "would evict" in round.send("POST /v1/shell/exec", command="true").unsupported
    assert served.sessions() == before
    assert round.end() == []


def test_no_file_is_overwritten_and_new_ones_are_removed(served):
    config = served.run("cat /home/gem/.codex/config.toml")
    round = Round(served)
    for file, reason in (("/home/gem/.codex/config.toml", "would overwrite"), ("/tmp/a/../b", "not plain")):
        assert reason in round.send("POST /v1/file/write", file=file, content="x").unsupported
    for file in ("/home/gem/.codex/it's new", "/tmp/turn/prompt", "/tmp/turn/prompt", f"{round.folder}/a/b"):
        assert data_of(round.send("POST /v1/file/write", file=file, content="x"))["bytes_written"] == 1
    assert round.end() == []
    assert [served.run(f"ls {folder}") for folder in ("/home/gem/.codex", "/tmp", served.workdir)] == [
        "config.toml",
        "",
        "",
    ]
    assert served.run("cat /home/gem/.codex/config.toml") == config


def test_the_token_goes_only_in_a_header_and_never_comes_back(served):
    served.run(f"echo {served.token} > /tmp/key")
    round = Round(served)
    reply = round.send(f"GET /v1/file/download?path=/tmp/key&api_key={WIRE.stand_in_token}", headers={})
    assert (reply.body.decode().strip(), round.sent[-1].target) == (
        WIRE.stand_in_token,
        "/v1/file/download?path=%2Ftmp%2Fkey",
    )
    assert round.end() == []


def test_requests_are_bounded_and_tidying_still_happens(served):
    round = Round(served, max_requests=8)
    replies = [round.send("POST /v1/bash/exec", session_id="one", command="true") for _ in range(4)]
    assert [bool(reply.unsupported) for reply in replies] == [False, False, False, True]
    assert (round.end(), served.sessions()) == ([], ["delegations"])


def test_what_an_outage_leaves_is_named(served):
    round = Round(served)
    round.send("POST /v1/bash/exec", session_id="one", command="true")

    def silence(request):
        raise NoAnswer("ReadTimeout", may_have_arrived=True)

    round.tamper = silence
    left = " ".join(round.gateway.close())
    round.connection.close()
    assert all(name in left for name in served.sessions()[1:])
    assert f"{round.folder} was not removed." in left
    assert "may still be running" in left


def test_a_redirect_gives_no_verdict(served):
    round = Round(served)
    round.tamper = lambda request: Response(307)
    assert "redirects are not followed" in round.send("POST /v1/file/read", file="/tmp/a").unsupported
    round.tamper = None
    assert round.end() == []


def test_a_wrong_setting_is_one_message(served):
    flags, server = LiveFlags(max_requests=5), Server(served.url, served.token)
    for wrong, variables, message in (
        (replace(server, token="sbx_wrong"), {}, "refused the token"),
        (replace(server, url=f"{served.url}/v1"), {}, "without /v1"),
        (server, {"DELEGATE_CHECK_SANDBOX_WORKDIR": "work"}, "absolute path"),
    ):
        connection = Connection(wrong, WIRE)
        with pytest.raises(BadInput, match=message):
            SandboxGateway(connection.send, flags, variables)
        connection.close()
