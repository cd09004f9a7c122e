"""Correct adapters that are built quite unlike the references pass, and flawed ones get the right words."""

import asyncio
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from delegate_check import DelegationHandle, DelegationRequest, executor
from delegate_check.conformance.sandbox.mutants import MUTANTS
from delegate_check.conformance.sandbox.subjects import build, declare
from delegate_check.engine.verdicts.checking import Check
from delegate_check.engine.verdicts.claims import claims_for
from delegate_check.references.sandbox import CodexExecutor
from delegate_check.scenarios.loading import load_subjects
from delegate_check.scenarios.stage import Options

ADAPTERS = Path(__file__).parent / "adapters"
EXAMPLE = Path(__file__).parents[3] / "examples/own_backend"
NO_OTHERS = {"executor.leaves-others-alone": "not_applicable"}
REAL_ROUND = {"sandbox.real-round": "needs", "sandbox.continued-answer-is-whole": "not_applicable"} | NO_OTHERS
WITHOUT_ENV = {"executor.unconfigured-is-closed": "needs"}
WITHOUT_NETWORK = {
    f"executor.{name}": "not_applicable"
    for name in (
        *("lost-response-adopted", "no-echoed-secret", "no-secret-leak"),
        *("recovers-after-outage", "rejections-are-structured", "transport-errors-are-structured"),
    )
} | {
    f"sandbox.{name}": "not_applicable"
    for name in ("failed-start-is-settled", "spares-other-sessions", "turn-outlives-session", "works-on-successor")
}


def check(subject, **options):
    subject = load_subjects(str(ADAPTERS / subject))[0] if isinstance(subject, str | Path) else subject
    return Check(subject, claims_for(subject), Options(**options))


def all_but_passes(checked):
    rows = [row for row in checked.run(checked.claims) if row.against != "live"]
    return {row.id: row.reason or row.status for row in rows if row.status != "passed"}


@pytest.mark.parametrize(
    ("source", "not_run"),
    [
        ("with_sdk.py", REAL_ROUND),
        ("on_pipes.py", REAL_ROUND | WITHOUT_ENV),
        ("queueing.py:subject", REAL_ROUND | WITHOUT_ENV),
        ("spawning.py:detached", REAL_ROUND | WITHOUT_ENV | WITHOUT_NETWORK),
        ("spawning.py:piped", REAL_ROUND | WITHOUT_ENV | WITHOUT_NETWORK),
        (
            EXAMPLE / "subject.py",
            NO_OTHERS | {"executor.cancel-stops-work": "needs", "executor.follow-up-continues": "needs"},
        ),
    ],
    ids=lambda value: Path(value).name if not isinstance(value, dict) else "",
)
@pytest.mark.slow
def test_a_correct_adapter_passes_every_claim_that_applies(source, not_run):
    assert all_but_passes(check(source)) == not_run


@pytest.mark.slow
def test_a_dispatch_that_holds_its_whole_process_is_no_deadlock():
    assert set(all_but_passes(check("blocking.py")).values()) == {"needs", "not_applicable"}


def test_a_wrapper_whose_sessions_have_one_turn_need_not_name_it():
    class OneTurn(CodexExecutor):
        def capabilities(self):
            return {"multi_turn": False, "remote_artifacts": False}

        def handle(self, operation_id, session, turn):
            return DelegationHandle(operation_id, self.key, external_ref=session.id)

    env = {"SANDBOX_URL": "{sandbox.url}", "SANDBOX_TOKEN": "{sandbox.token}"}
    checked = check(executor(backend="sandbox", env=env)(lambda world: build(OneTurn, world)))
    row = checked.row("sandbox.handle-binds-turn")
    assert row.reason == "not_applicable", row.message


def test_the_example_backend_catches_a_missing_idempotency_key():
    subject = load_subjects(str(EXAMPLE / "subject.py"))[0]

    def forgetful(world):
        adapter = subject(world)
        adapter.idempotency_key = lambda request: {}
        return adapter

    assert check(replace(subject, factory=forgetful)).row("executor.lost-response-adopted").status == "failed"


@pytest.mark.parametrize(
    "claim",
    [
        *("executor.concurrent-operations", "executor.same-text-two-operations", "executor.recovers-after-outage"),
        *("executor.no-secret-leak", "sandbox.cancel-works"),
    ],
)
def test_a_slow_worker_that_takes_one_turn_at_a_time_passes(claim):
    row = check("queueing.py:one_at_a_time").row(claim)
    assert row.status == "passed", row.message


def test_a_queued_turn_that_met_an_error_is_collected_too():
    assert (
        check("queueing.py:takes_an_error_for_an_answer").row("executor.rejections-are-structured").status == "failed"
    )


def test_a_queued_turn_that_stays_running_after_an_error_is_caught():
    assert check("queueing.py:stays_running").row("sandbox.failed-start-is-settled").status == "failed"


class BlocksUntilTheEnd(CodexExecutor):
    async def dispatch(self, request):
        handle = await super().dispatch(request)
        while await self.status(handle) == "running":
            await asyncio.sleep(60)
        return handle


class GivesATurnADay(CodexExecutor):
    def __init__(self, **settings):
        super().__init__(**settings, turn_seconds=24 * 3600)


def test_a_blocking_dispatch_may_wait_for_its_own_time_limit():
    checked = check(declare(lambda world: build(BlocksUntilTheEnd, world)))
    for row in map(checked.row, ("executor.remote-failure-is-not-success", "sandbox.lost-turn-ends")):
        assert row.status == "passed", row.message
        assert any("without a sign" in told for told in row.left_out)


def test_a_time_limit_of_a_day_ends_a_lost_turn():
    assert check(declare(lambda world: build(GivesATurnADay, world))).row("sandbox.lost-turn-ends").status == "passed"


def test_a_second_session_that_runs_the_task_again_fails_a_must():
    checked = check("queueing.py:session_per_dispatch")
    rows = [checked.row(f"executor.{name}") for name in ("recovers-after-outage", "retry-creates-no-duplicate")]
    assert (rows[0].blocked_by, rows[1].level, rows[1].status) == ([rows[1].id], "must", "failed")


@pytest.mark.parametrize("name", ["piped", "detached"])
@pytest.mark.slow
def test_on_loopback_the_clis_are_on_path(name):
    row = check(f"spawning.py:{name}", runtime="loopback").row("sandbox.cancel-works")
    assert (row.status, row.against, row.message) == ("passed", "loopback", "")


def test_without_its_hook_a_claim_is_not_run():
    subject = executor(backend="sandbox")(
        lambda world: CodexExecutor(base_url=world.sandbox.url, token=world.sandbox.token, state_dir=world.state_dir)
    )
    checked = check(subject)
    names = ("sandbox.follow-up-works", "sandbox.cancel-works", "sandbox.usage-is-per-turn", "executor.missing-remote")
    assert {checked.row(name).reason for name in names} == {"needs"}


def test_a_gap_in_a_background_job_is_no_failure():
    class UsesPython(CodexExecutor):
        def job(self, session, turn):
            return f"sleep 1; python3 prepare.py && {super().job(session, turn)}"

    row = check(declare(lambda world: build(UsesPython, world))).row("executor.handle-binds-operation")
    assert (row.reason, row.message) == ("unsupported", "The fake sandbox does not model the command `python3`.")


def local(start):
    class Starts:
        key = "codex"

        async def dispatch(self, request):
            self.child = await start(request)
            return DelegationHandle(request.operation_id, self.key, "session", "turn")

        async def status(self, handle):
            return None

        collect = status

    return check(executor(backend="sandbox")(lambda world: Starts()))


CODEX = ["codex", "exec", "--json", "--skip-git-repo-check"]


def test_a_local_pipe_that_stays_open_is_caught_and_explained():
    checked = local(lambda request: asyncio.create_subprocess_exec(*CODEX, request.task, stdin=subprocess.PIPE))
    assert "standard input" in checked.row("sandbox.stdin-is-closed").message
    timeline = checked.row("executor.handle-binds-operation").timeline
    assert any("standard input" in note for moment in timeline for note in moment.notes)


def test_metadata_in_a_local_command_line_is_caught():
    checked = local(lambda request: asyncio.create_subprocess_exec(*CODEX, f"{request.task} {request.metadata}"))
    assert checked.row("executor.metadata-stays-local").status == "failed"


def test_a_local_shell_that_reads_the_task_as_syntax_is_caught():
    checked = local(
        lambda request: asyncio.create_subprocess_shell(f"{' '.join(CODEX)} -- '{request.task}' </dev/null")
    )
    row = checked.row("sandbox.prompt-is-data")
    assert (row.status, row.variant) == ("failed", "quotes")


def test_a_local_shell_removes_nothing_and_writes_only_temporary_files(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    (tmp_path / "kept").write_text("kept")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    for line in ("rm kept", "echo lost > kept", "mv kept moved", "mkdir made"):
        checked = local(lambda request, line=line: asyncio.create_subprocess_shell(line, cwd=tmp_path))
        assert checked.row("executor.handle-binds-operation").reason == "unsupported"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["kept", "temporary"]
    assert (tmp_path / "kept").read_text() == "kept"


def test_a_failure_reads_the_same_in_every_run():
    mutant = next(mutant for mutant in MUTANTS if mutant.subject.name == "SandboxFlagAfterResume")
    first, second = (check(mutant.subject).row(mutant.claim) for _ in range(2))
    assert first.model_dump() == second.model_dump()
    assert any("unexpected argument '-s'" in note for moment in first.timeline for note in moment.notes)


def test_serve_runs_a_turn_for_the_reference(tmp_path):
    async def delegate(settings):
        adapter = CodexExecutor(base_url=settings["url"], token=settings["token"], state_dir=tmp_path)
        handle = await adapter.dispatch(DelegationRequest("op", "project", "Do it."))
        async with asyncio.timeout(30):
            while await adapter.status(handle) == "running":
                await asyncio.sleep(0.3)
        return await adapter.collect(handle)

    command = [sys.executable, "-m", "delegate_check", "serve", "sandbox", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            result = asyncio.run(delegate(json.loads(server.stdout.readline())))
        finally:
            server.terminate()
    assert (result.text, server.returncode) == ("The task is done.", 0)


def test_stopping_claude_code_at_its_first_result_is_a_false_success():
    row = check("first_result.py").row("executor.remote-failure-is-not-success")
    assert (row.status, row.variant) == ("failed", "story, work in the background, then an error")
