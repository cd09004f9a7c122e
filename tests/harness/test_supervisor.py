"""Whatever a subject does to its process, and whatever is wrong with ours, a command ends with its cause."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pytest

from delegate_check.scenarios.documents import BadInput, read_document

DISPATCH, COLLECT = "executor.handle-binds-operation", "executor.collect-returns-result"
AGAIN = "executor.collect-repeatable"
BACKTRACKS = "re.match(r'(a+)+$', 'a' * 60 + '!')"
IMPORTS = "import ctypes, re"


def rows(folder):
    return {row["id"]: row for row in json.loads((folder / "evidence/evidence.json").read_text())["claims"]}


def line_of(path, text):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line)


@pytest.mark.parametrize(
    ("code", "told"), [(BACKTRACKS, "without ever yielding"), ("ctypes.string_at(0)", "Segmentation fault")]
)
def test_a_hang_or_a_crash_fails_one_row_with_its_line(command_line, variation, tmp_path, monkeypatch, code, told):
    monkeypatch.setenv("DELEGATE_CHECK_WATCHDOG_SECONDS", "1.5")
    path = variation(f"async def collect(self, handle):\n    {code}", IMPORTS)
    claims = [DISPATCH, COLLECT, AGAIN]
    assert command_line("run", path, "--jobs", 1, *(f"--claim={claim}" for claim in claims))[0] == 1
    found = rows(tmp_path)
    assert sorted(found[claim]["reason"] or found[claim]["status"] for claim in claims) == [
        "blocked",
        "failed",
        "passed",
    ]
    [failed] = [row for row in found.values() if row["status"] == "failed"]
    assert told in failed["message"] and f"collect (adapter.py:{line_of(path, code)})" in failed["message"]
    assert failed["timeline"][-1]["text"] == "collect(a)"


@pytest.mark.slow
def test_a_crash_on_loopback_and_in_a_replay_is_told_too(command_line, new_process, variation, tmp_path):
    path = variation("async def dispatch(self, request):\n    os.abort()")
    told = f"`Aborted`, in dispatch (adapter.py:{line_of(path, 'os.abort')})"
    for runtime in ("loopback", "simulated"):
        code, printed = command_line("run", path, "--jobs", 1, "--claim", DISPATCH, "--runtime", runtime)
        assert code == 1 and told in printed
    replay = new_process("replay", f"evidence/{rows(tmp_path)[DISPATCH]['replay']}")
    assert told in replay.communicate(timeout=60)[0] and replay.returncode == 1


@pytest.mark.parametrize(("code", "told"), [("while True: pass", "does not end"), ("os.abort()", "Aborted")])
def test_an_import_that_hangs_or_crashes_is_bad_input(command_line, variation, monkeypatch, code, told):
    monkeypatch.setenv("DELEGATE_CHECK_WATCHDOG_SECONDS", "0.5")
    path = variation(preamble=code)
    exit_code, printed = command_line("run", path, "--jobs", 1)
    assert exit_code == 2 and told in printed and f"adapter.py:{line_of(path, code)}" in printed


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_subject_that_holds_the_interpreter(new_process, variation, tmp_path, number):
    (scratch := tmp_path / "scratch").mkdir()
    body = f"async def dispatch(self, request):\n    os.mkdir(f'pid-{{os.getpid()}}')\n    {BACKTRACKS}"
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)  # As for a job in the background.
    try:
        process = new_process("run", variation(body, IMPORTS), "--jobs", 1, "--allow-write", ".", TMPDIR=str(scratch))
    finally:
        signal.signal(signal.SIGINT, previous)
    while not (started := list(tmp_path.glob("pid-*"))):
        assert process.poll() is None
        time.sleep(0.05)
    assert any(scratch.iterdir())
    process.send_signal(number)
    assert process.communicate(timeout=30)[0].strip() == "Interrupted."
    assert process.returncode == (130 if number == signal.SIGINT else -number)
    assert not any(scratch.iterdir()) and not Path("/proc", started[0].name.removeprefix("pid-")).exists()


@pytest.mark.skipif(sys.platform != "linux", reason="It needs /dev/full.")
@pytest.mark.parametrize(("redirection", "code"), [(">/dev/full", 2), (">&-", 0)])
def test_evidence_is_written_without_an_output_and_in_an_ascii_locale(variation, tmp_path, redirection, code):
    path = variation(name="adaptér.py")
    command = ["sh", "-c", f'"$@" {redirection}', "sh", sys.executable, "-m", "delegate_check", "run", path.name]
    variables = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run(
        [*command, "--jobs=1", f"--claim={DISPATCH}"], cwd=tmp_path, env=variables, capture_output=True
    )
    assert done.returncode == code
    assert done.stderr == (b"Error: Cannot write to standard output: No space left on device.\n" if code else b"")
    assert rows(tmp_path)[DISPATCH]["subject"] == "adaptér:subject"


def test_an_emoji_may_be_written_as_json_writes_it_but_not_half_of_one(tmp_path):
    (path := tmp_path / "scenario.yaml").write_text(json.dumps({"task": "Ship it 🚀"}))
    assert read_document(path).data == {"task": "Ship it 🚀"}
    path.write_text('id: a\ntask: "Ship it \\ud83d"')
    with pytest.raises(BadInput, match=r"scenario\.yaml:2: .*half of a character"):
        read_document(path)


def test_a_result_that_holds_itself_or_branches_without_end_is_copied_in_bounds(verdicts, variation):
    body = """
    async def collect(self, handle):
        cycle, tree = {}, []
        cycle.update(a=cycle, b=cycle, c=cycle)
        for _ in range(15):
            tree = [tree] * 5
        return replace(await super().collect(handle), usage={"cycle": cycle, "tree": tree})
    """
    assert verdicts(variation(body), AGAIN)[AGAIN].status == "passed"


@pytest.mark.parametrize(("fallback", "status"), [("''", "passed"), ("'http://multica.test'", "failed")])
def test_a_dot_env_file_neither_fails_a_subject_nor_hides_its_default(verdicts, variation, tmp_path, fallback, status):
    (tmp_path / ".env").write_text("export ACME_URL = http://multica.test\nOTHER=1\n")
    preamble = f"""
    for line in open(r"{tmp_path}/.env"):
        os.environ.setdefault(*line.removeprefix("export").replace(" ", "").strip().split("="))
    """
    body = f"""
    def __init__(self, base_url, **settings):
        assert os.environ["OTHER"] and (url := os.environ.get("ACME_URL") or {fallback})
        super().__init__(base_url=url, **settings)
    """
    claim = "executor.unconfigured-is-closed"
    with mock.patch.dict(os.environ):
        row = verdicts(variation(body, preamble, options=', env={"ACME_URL": "{multica.url}"}'), claim)[claim]
    assert row.status == status
