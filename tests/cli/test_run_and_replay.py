import json
import signal
import time
import urllib.request

import pytest

HIDES_CLOSED = "def search_parameters(self, id): return {'q': self.marker(id)}"
THEN_ONE_THAT_SPINS = """
@executor(backend="multica")
def second(world):
    async def spin(request):
        open("busy", "w")
        while True: pass
    adapter = subject.factory(world)
    adapter.dispatch = spin
    return adapter
"""
CLAIM = "multica.retry-after-close"
REPLAY = f"evidence/replays/{CLAIM}.yaml"


@pytest.fixture
def failed_run(command_line, variation):
    variation(HIDES_CLOSED)
    code, printed = command_line("run", "adapter.py", "--claim", CLAIM)
    assert code == 1
    return printed


def timeline(printed):
    return [line for line in printed.splitlines() if line[:9].strip().replace(".", "").isdigit()]


def test_a_failure_reads_as_a_story(failed_run):
    for part in (f"FAILED {CLAIM} (must)", "has 2 work items", "[reply lost]", "<- the duplicate", "include_closed"):
        assert part in failed_run
    assert f"Replay: delegate-check replay {REPLAY}" in failed_run


def test_a_replay_fails_the_same_way_in_a_new_process(failed_run, new_process):
    process = new_process("replay", REPLAY)
    assert timeline(process.communicate()[0]) == timeline(failed_run) != []
    assert process.returncode == 1


def test_a_replay_passes_once_the_adapter_is_fixed(failed_run, command_line, variation):
    fixed = variation(name="fixed.py")
    assert command_line("replay", REPLAY, "--subject", fixed)[0] == 0
    assert command_line("run", fixed, "--scenario", REPLAY, "--claim", "replay.*", "--out", "other")[0] == 0


def test_a_replay_stops_in_the_adapter(failed_run, new_process):
    process = new_process("replay", REPLAY, "--pdb")
    printed = process.communicate("p request.operation_id, __import__('time').time() > 1800000030\nquit\n", 120)[0]
    assert "multica.py" in printed
    assert "('op-a', True)" in printed
    assert process.returncode == 1


def test_a_replay_serves_the_failing_state(failed_run, new_process):
    process = new_process("replay", REPLAY, "--serve")
    server = json.loads(next(line for line in process.stdout if line.startswith('{"url"')))
    assert issues_at(server)["total"] == 2
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 1


def issues_at(server):
    headers = {"Authorization": f"Bearer {server['token']}", "X-Workspace-ID": server["workspace_id"]}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(f"{server['url']}/api/issues", headers=headers), timeout=60) as reply:
        return json.load(reply)


def test_serve_starts_from_a_scenario(new_process, tmp_path):
    steps = "[{multica.add-issues: {count: 3}}, {fault: {kind: proxy-error, status: 503}}]"
    (tmp_path / "state.yaml").write_text(f"format: 1\nid: state\nsteps: {steps}")
    process = new_process("serve", "multica", "--port", "0", "--scenario", "state.yaml")
    server = json.loads(process.stdout.readline())
    with pytest.raises(urllib.error.HTTPError, match="503"):
        issues_at(server)
    assert issues_at(server)["total"] == 3
    process.terminate()
    assert process.wait(60) == 0


@pytest.mark.slow
def test_evidence_is_the_same_bytes_in_any_process(new_process, variation, tmp_path):
    subject = variation(
        HIDES_CLOSED + "\nasync def status(self, handle): raise ValueError(f'{object()} in {__file__}')"
    )
    surroundings = {"PYTHONHASHSEED": "2", "TZ": "Asia/Tokyo", "HTTP_PROXY": "http://127.0.0.1:9"}
    processes = [
        new_process("run", subject, "--out", "one", PYTHONHASHSEED="1"),
        new_process("run", subject, "--out", "two", "--jobs", "2", **surroundings),
    ]
    assert [process.communicate() and process.returncode for process in processes] == [1, 1]
    evidence = (tmp_path / "one/evidence.json").read_text()
    assert evidence == (tmp_path / "two/evidence.json").read_text()
    assert str(tmp_path) not in evidence


def test_only_our_own_stale_files_are_removed(failed_run, command_line, variation, tmp_path):
    assert command_line("run", "adapter.py", "--claim", CLAIM, "--out", "edited")[0] == 1
    edited = tmp_path / "edited/replays" / f"{CLAIM}.yaml"
    edited.write_text(edited.read_text() + "# mine now\n")
    (tmp_path / "evidence/replays/notes.yaml").write_text("mine")
    for out in ("evidence", "edited"):
        assert command_line("run", variation(name="fixed.py"), "--claim", CLAIM, "--out", out)[0] == 0
    assert [path.name for path in (tmp_path / "evidence/replays").iterdir()] == ["notes.yaml"]
    assert edited.exists()


def test_an_interrupted_run_leaves_earlier_evidence_whole(failed_run, new_process, variation, tmp_path):
    before = {path: path.read_bytes() for path in (tmp_path / "evidence").rglob("*.*")}
    subject = variation("async def collect(self, handle):\n    open('busy', 'w')\n    while True: pass", name="b.py")
    process = new_process("run", subject, "--claim", "executor.collect-returns-result", "--allow-write", "busy")
    while not (tmp_path / "busy").exists():
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=120)[0]
    assert process.returncode == 130
    assert {path: path.read_bytes() for path in (tmp_path / "evidence").rglob("*.*")} == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_its_finished_rows_and_is_not_green(new_process, variation, tmp_path, stop):
    subject, claim = variation(), "executor.handle-binds-operation"
    subject.write_text(subject.read_text() + THEN_ONE_THAT_SPINS)
    flags = ["--jobs=1", "--allow-write=busy", "--baseline=known.yaml", "--write-baseline"]
    process = new_process("run", subject, "--claim", claim, *flags)
    while not (tmp_path / "busy").exists():
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(stop)
    assert "the run was interrupted" in process.communicate(timeout=120)[0]
    assert process.returncode in (130, -stop)
    rows = json.loads((tmp_path / "evidence/evidence.json").read_text())["claims"]
    assert [row["status"] for row in rows if row["id"] == claim] == ["passed", "not_run"]
    assert "lightgrey" in (tmp_path / "evidence/badge.json").read_text()
    assert "<error" in (tmp_path / "evidence/junit.xml").read_text()
    assert not (tmp_path / "known.yaml").exists()


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("", ["mien.py"], "mien.py: No such file. Did you mean `mine.py`?"),
        ("", ["no.such_module"], "no.such_module: No such module."),
        ("x = 1\n1 / 0", ["mine.py"], "mine.py:3: The subject does not load: ZeroDivisionError"),
        ("def broken(:", ["mine.py"], "mine.py:2: The subject does not load: SyntaxError"),
        ("raise SystemExit(0)", ["mine.py"], "mine.py:2: The subject does not load: SystemExit"),
        ("def subject(world): ...", ["mine.py"], "There is no subject here."),
        ("def subject(world): ...", ["mine.py:subject"], "`subject` is not a subject."),
        ("@executor()\ndef subject(world): ...", ["mine.py:subjet"], "Did you mean `subject`?"),
        ("@executor()\ndef subject(): ...", ["mine.py"], "mine.py:2: The subject does not load: `subject` must be"),
        ("@executor\ndef subject(world): ...", ["mine.py"], "mine.py:2: The subject does not load"),
        ("@executor(backend='multika')\ndef subject(world): ...", ["mine.py"], "Did you mean `multica`?"),
        ("@executor(backend='multica', env={'U': '{multica.uri}'})\ndef s(w): ...", ["mine.py"], "`multica.url`?"),
        ("@executor()\ndef subject(world): return 7", ["mine.py"], "it lacks dispatch, status, collect."),
        ("@executor()\ndef subject(world): return world.multica", ["mine.py"], "in subject (mine.py:3)"),
        ("", ["adapter.py", "--claim", "multica.retry-after-clos"], f"Did you mean `{CLAIM}`?"),
        ("", ["adapter.py", "--out", "mine.py"], "Cannot write the evidence to mine.py"),
        ("", ["adapter.py", "--out", "mine.py/below"], "Cannot write the evidence to mine.py/below"),
    ],
)
def test_bad_input_gets_exit_2_and_one_message(command_line, variation, tmp_path, source, arguments, message):
    variation()
    (tmp_path / "mine.py").write_text(f"from delegate_check import executor\n{source}\n")
    code, printed = command_line("run", *arguments)
    assert code == 2
    assert message in printed
    assert printed.count("\n") == 1


def test_a_should_claim_fails_the_gate_only_under_strict(command_line, variation):
    subject = variation("def is_finished(self, category, runs): return category == 'done'")
    arguments = ("run", subject, "--claim", "multica.result-at-review")
    assert (command_line(*arguments)[0], command_line(*arguments, "--strict")[0]) == (0, 1)


def test_the_shape_alone_is_inconclusive(command_line, variation):
    assert command_line("run", variation(), "--claim", "executor.shape")[0] == 3
    assert command_line("run", variation(), "--claim", "executor.shape", "--repeat")[0] == 0


def test_text_from_a_subject_cannot_drive_the_terminal(command_line, variation):
    subject = variation(r"async def dispatch(self, request): raise ValueError('\x1b[2J\n::error::x [bold] \udc80')")
    code, printed = command_line("run", subject, "--claim", "executor.handle-binds-operation")
    assert code == 1
    assert "\x1b" not in printed
    assert "\n::" not in printed
    assert "[bold]" in printed


def test_claims_lists_and_explains(command_line):
    claims = json.loads(command_line("claims", "--json")[1])
    assert len({claim["id"] for claim in claims}) == len(claims) > 0
    assert all(claim["claim"] and claim["failure"] and claim["catches"] and claim["owner"] for claim in claims)
    code, printed = command_line("claims", CLAIM)
    assert code == 0
    assert "lose-response" in printed


def test_a_replay_uses_the_subject_of_its_own_folder(failed_run, command_line, variation, tmp_path, monkeypatch):
    assert command_line("replay", REPLAY)[0] == 1
    (tmp_path / "mended").mkdir()
    variation(name="mended/adapter.py")
    monkeypatch.chdir(tmp_path / "mended")
    assert command_line("replay", tmp_path / REPLAY)[0] == 0
