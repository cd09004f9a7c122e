import json
import signal
import time
from concurrent.futures import Future

import pytest

from delegate_check.engine.exploration import campaign
from delegate_check.engine.verdicts.checking import JobSpec
from delegate_check.scenarios.format import read_scenario
from delegate_check.scenarios.stage import Options

HIDES_CLOSED = "def search_parameters(self, id): return {'q': self.marker(id)}"
FINDING = "explore.retry-creates-no-duplicate"


def evidence(folder):
    return json.loads((folder / "evidence.json").read_text())


def explored(folder):
    return {row["id"]: row for row in evidence(folder)["claims"] if row["id"].startswith("explore.")}


@pytest.mark.slow
def test_a_failure_is_shrunk_to_a_regression_test(command_line, variation, tmp_path):
    subject = variation(HIDES_CLOSED)
    assert command_line("run", subject, "--claim", "executor.shape")[0] == 3
    assert command_line("explore", subject, "--runs", "100", "--jobs", "2")[0] == 1
    [row] = explored(tmp_path / "evidence").values()
    assert row["id"] == FINDING
    assert sum(row["status"] == "passed" for row in evidence(tmp_path / "evidence")["claims"]) == 1
    replay = tmp_path / "evidence" / row["replay"]
    assert len(read_scenario(replay).header.steps) == 3
    assert command_line("replay", replay)[0] == 1
    for adapter, code in ((subject, 1), (variation(name="fixed.py"), 0)):
        assert command_line("run", adapter, "--scenario", replay, "--claim", FINDING, "--out", "again")[0] == code


@pytest.mark.slow
def test_a_later_run_keeps_the_findings_and_the_replays_that_it_did_not_judge(command_line, variation, tmp_path):
    subject, replays = variation(HIDES_CLOSED), tmp_path / "evidence" / "replays"
    assert command_line("run", subject, "--claim", "multica.retry-after-close")[0] == 1
    assert command_line("explore", subject, "--runs", "100")[0] == 1
    assert command_line("run", subject, "--claim", "multica.prefix-rename")[0] == 0
    assert {path.stem for path in replays.iterdir()} == {"multica.retry-after-close", FINDING}
    assert command_line("run", variation(name="fixed.py"), "--claim", "multica.retry-after-close")[0] == 0
    assert {path.stem for path in replays.iterdir()} == {FINDING}


@pytest.mark.slow
def test_a_finding_stays_until_its_replay_passes(command_line, variation, tmp_path):
    def search(runs, body):
        code, _ = command_line("explore", variation(body), "--runs", runs, "--jobs", "1")
        return code, list(explored(tmp_path / "evidence"))

    assert search(100, HIDES_CLOSED) == search(1, HIDES_CLOSED) == (1, [FINDING])
    assert search(1, HIDES_CLOSED + "  # Other code, with the same flaw.") == (1, [FINDING])
    assert search(1, "pass") == (0, ["explore.invariants-hold"])


def test_a_cluster_without_workers_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(campaign, "_POLL_SECONDS", 0)
    search = campaign.Campaign(JobSpec("adapter.py", Options()), "adapter", [], runs=500, seconds=None)
    search.run(lambda *job: Future(), 1, bool, has_workers=lambda: False)
    [row] = search.rows()
    assert (row.status, row.message, search.lost_runs) == ("not_run", "The Dask cluster has no workers left.", 50)


def test_exploring_does_not_turn_a_failed_gate_green(command_line, variation, tmp_path):
    selection = ("--claim", "executor.[hu]*", "--require", "executor.unconfigured-is-closed")
    assert command_line("run", variation(), *selection)[0] == 1
    assert command_line("explore", variation(), "--runs", "5")[0] == 0
    assert json.loads((tmp_path / "evidence" / "badge.json").read_text())["color"] == "red"


@pytest.mark.slow
def test_findings_do_not_depend_on_the_workers(command_line, variation, tmp_path):
    from distributed import LocalCluster

    arguments = ("explore", variation("async def find(self, id): return None"), "--runs", "60", "--seed", "3", "--out")
    assert command_line(*arguments, "local")[0] == 1
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "processes": False}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        assert command_line(*arguments, "dask", "--scheduler", cluster.scheduler_address)[0] == 1
    assert evidence(tmp_path / "local") == evidence(tmp_path / "dask")


def test_the_reference_survives_and_the_faults_are_counted(command_line, variation, tmp_path):
    code, printed = command_line("explore", variation(), "--runs", "50")
    assert code == 0, printed
    [exploration] = evidence(tmp_path / "evidence")["explorations"]
    assert (exploration["runs"], exploration["inconclusive_runs"]) == (50, 0)
    assert len(exploration["faults"]) >= 8
    assert exploration["situations"]["retry with the work item already made"] > 5


def test_a_worker_that_is_killed_once_costs_no_run(command_line, variation, tmp_path):
    body = """
    async def dispatch(self, request):
        if not os.path.exists("died"):
            open("died", "w").close()
            os.kill(os.getpid(), 9)
        return await super().dispatch(request)
    """
    command_line("explore", variation(body), "--runs", "5", "--allow-write", "died")
    [exploration] = evidence(tmp_path / "evidence")["explorations"]
    assert (exploration["runs"], exploration["lost_runs"]) == (5, 0)


def test_a_subject_that_is_not_deterministic_is_named(command_line, variation):
    body = """
    async def dispatch(self, request):
        await self.call("GET", "/api/issues", {"nonce": time.process_time_ns()})
        raise DelegationError("Not today.", "unavailable")
    """
    code, printed = command_line("explore", variation(body), "--runs", "1")
    assert code == 1
    assert "not deterministic" in printed
    assert "first differed at event 2, `GET /api/issues?nonce=" in printed


def test_ctrl_c_keeps_what_was_found(new_process, variation, tmp_path):
    body = """
    async def dispatch(self, request):
        with open("calls", "a") as calls:
            calls.write(".")
        raise RuntimeError("Not today.")
    """
    process = new_process("explore", variation(body), "--for", "1h", "--jobs", "1", "--allow-write", "calls")
    while not (tmp_path / "calls").exists() or (tmp_path / "calls").stat().st_size < 1500:
        assert process.poll() is None
        time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    assert "was interrupted" in process.communicate(timeout=60)[0]
    assert process.returncode == 1
    assert all((tmp_path / "evidence" / row["replay"]).exists() for row in explored(tmp_path / "evidence").values())


@pytest.mark.parametrize("arguments", [["--for", "soon"], ["--runs", "0"], ["--scheduler", "nonsense://x"]])
def test_bad_options_get_exit_2(command_line, variation, arguments):
    assert command_line("explore", variation(), *arguments)[0] == 2
