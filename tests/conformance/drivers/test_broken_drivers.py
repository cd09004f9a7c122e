import shlex
import signal
import subprocess
import sys
import time

import pytest

from delegate_check.scenarios.documents import BadInput

PLAIN = "executor.handle-binds-operation"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Descendants are found through /proc.")


def message_of(check, command):
    with pytest.raises(BadInput) as raised:
        check(command, PLAIN)
    return str(raised.value)


@pytest.mark.parametrize(
    ("method", "code", "expected"),
    [
        ("start", "print('Listening...', flush=True)", ["'Listening...'", "Logs belong on standard error"]),
        ("start", "answer(result={'protocol': 3})", ["speaks only protocols 1 and 2"]),
        ("start", "answer(error={'message': 'no settings'})", ["`start` raised Error: no settings"]),
        ("start", "sys.exit('no module x')", ["exited with code 1 before it answered `start`", "no module x"]),
        ("dispatch", "os.kill(os.getpid(), 9)", ["was ended by signal 9 before it answered `dispatch`"]),
        ("dispatch", "os.close(1); time.sleep(300)", ["closed its standard output"]),
        ("dispatch", "answer(); answer()", ["No open call has the id 2"]),
        ("dispatch", "while True: os.write(1, b'x' * 2**20)", ["a line of more than 16 MiB"]),
    ],
)
def test_a_broken_driver_gets_one_message_and_is_ended(check, scripted, method, code, expected):
    message = message_of(check, scripted.command(method, code))
    assert [part for part in expected if part not in message] == [] and len(message) < 1_000
    assert scripted.pids() and not scripted.survivors()


@pytest.mark.parametrize("method", ["start", "dispatch"])
def test_a_hang_shows_the_last_output_and_the_unfinished_line(check, scripted, monkeypatch, method):
    monkeypatch.setenv("DELEGATE_CHECK_CALL_SECONDS", "3")
    code = "os.write(2, b'waiting for a lock'); os.write(1, b'{\"id\": 2}'); time.sleep(300)"
    message = message_of(check, scripted.command(method, code))
    assert f"did not answer `{method}`" in message and "waiting for a lock" in message and '{"id": 2}' in message
    assert not scripted.survivors()


def test_an_exit_is_noticed_although_a_child_holds_the_pipes(check, scripted):
    code = "note(os.posix_spawnp('sleep', ['sleep', '300'], os.environ)); sys.exit(3)"
    assert "exited with code 3" in message_of(check, scripted.command("start", code))
    assert len(scripted.pids()) == 2 and not scripted.survivors()


@linux_only
@pytest.mark.usefixtures("short_waits")
def test_children_end_with_their_driver_even_in_another_session(check, scripted):
    check(scripted.command("dispatch", "leave_children(); answer()"), PLAIN)
    assert len(scripted.pids()) > 3 and not scripted.survivors()


@pytest.mark.parametrize(
    "code",
    [
        "print('the token is', token, flush=True)",
        "print('x ' * 146 + token, flush=True)",
        "sys.exit(token + ' y' * 996)",
        "answer(error={'message': token})",
    ],
    ids=["junk", "cut at the end", "cut at the start", "error"],
)
def test_no_piece_of_the_token_is_in_the_message(check, scripted, code):
    message = message_of(check, scripted.command("start", f"open(folder + '/token', 'w').write(token); {code}"))
    token = (scripted.folder / "token").read_text()
    assert token[:6] not in message and token[-6:] not in message


def test_a_missing_program_is_named(check):
    assert message_of(check, ["./no-such-driver"]) == "Cannot start `./no-such-driver`: No such file or directory."


def test_a_bad_limit_is_named(check, scripted, monkeypatch):
    monkeypatch.setenv("DELEGATE_CHECK_CALL_SECONDS", "1m")
    assert "DELEGATE_CHECK_CALL_SECONDS is a number" in message_of(check, scripted.command("stop", "answer()"))


@pytest.mark.usefixtures("short_waits")
def test_a_driver_may_exit_on_stop_and_write_as_windows_does(check, scripted):
    shape = "{'key': 'k', 'capabilities': {'multi_turn': False, 'remote_artifacts': True}}"
    line = f"'\\r\\n\\ufeff' + json.dumps({{'id': call['id'], 'result': {shape}, 'error': None}}) + '\\r\\n'"
    written = check(scripted.command("describe", f"os.write(1, ({line}).encode())"), "executor.shape")
    assert written["executor.shape"].status == "passed"
    assert "reached no fake" in check(scripted.command("stop", "sys.exit()"), PLAIN)[PLAIN].message


@pytest.mark.usefixtures("short_waits")
def test_a_token_on_standard_error_fails_its_claim(check, scripted):
    # A dispatch that reaches no fake would block the claim.
    reach = "import http.client as h; c = h.HTTPConnection(url[7:]); c.request('GET', '/api/issues'); c.getresponse()"
    code = f"{reach}; os.write(2, token.encode()); answer()"
    rows = check(scripted.command("dispatch", code), "executor.no-secret-leak")
    assert rows["executor.no-secret-leak"].message == "The token is in what the subject printed."


@pytest.mark.parametrize(("promise", "verdict"), [(True, ("failed", None)), (False, ("not_run", "needs"))])
def test_settings_are_withheld_only_from_a_driver_that_promises_to_check_them(check, scripted, promise, verdict):
    script = (
        "import urllib.request as web\n"
        f"answer(result={{'protocol': 1, 'checks_settings': {promise}}})\n"
        "multica, method = call['params']['world']['multica'], 'dispatch'\n"
        "headers = {'Authorization': 'Bearer ' + token, 'X-Workspace-ID': multica['workspace_id']}\n"
        "code = '''\n"
        "request = web.Request(multica['url'] + '/api/issues', b'{\"title\": \"t\"}', headers)\n"
        "answer(result={'operation_id': 'op-a', 'external_ref': json.load(web.urlopen(request))['id']})'''"
    )
    [row] = check(scripted.command("start", script), "executor.unconfigured-is-closed").values()
    assert (row.status, row.reason) == verdict
    assert ("With url empty, the factory still built" if promise else "checks_settings") in row.message


@linux_only
@pytest.mark.parametrize(
    ("number", "jobs"), [(signal.SIGINT, 1), (signal.SIGTERM, 1), (signal.SIGINT, 2), (signal.SIGKILL, 2)]
)
def test_nothing_outlives_an_interrupted_run(scripted, tmp_path, number, jobs):
    code = "leave_children(); time.sleep(300)"
    arguments = ["--command", shlex.join(scripted.command("dispatch", code)), "--jobs", str(jobs)]
    arguments += ["--claim", PLAIN, "--allow-write", str(scripted.folder)]
    command = [sys.executable, "-m", "delegate_check", "run", *arguments]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as run:
        while len(scripted.pids()) < 4:
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.05)
        children = subprocess.run(["ps", "-o", "pid=", "--ppid", str(run.pid)], capture_output=True, text=True)
        run.send_signal(number)
        errors = run.communicate(timeout=30)[1]
    assert not scripted.survivors(also=children.stdout.split())
    assert run.returncode == (130 if number == signal.SIGINT else -number) and "Traceback" not in errors
