"""What was written by or for a release still works. `record.py` wrote the folders in STORED; never edit them."""

import asyncio
import json
import shlex
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from delegate_check import DelegationHandle, DelegationResult
from delegate_check.references.host import ReferenceHost, Run
from tests.compatibility.surface import breaks, surface

RELEASED = Path(__file__).parent / "released"
STORED = [RELEASED / "stored", RELEASED / "stored-ff69852"]
SOUND = {
    "adapter.py": "delegate_check.conformance.multica.subjects",
    "turns.py": "delegate_check.conformance.sandbox.subjects:codex",
    "service.py": "delegate_check.conformance.host.subjects",
    "agents.py": "delegate_check.conformance.subagent.subjects:inheriting",
}


@pytest.fixture(params=STORED, ids=lambda folder: folder.name)
def stored(request):
    return request.param


@pytest.fixture
def project(tmp_path, command_line, stored):
    for folder in (RELEASED / "project", stored):
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    return command_line


def evidence(folder):
    return json.loads(Path(folder, "evidence.json").read_text(encoding="utf-8"))


def results(folder):
    return {row["id"]: row["status"] for row in evidence(folder)["claims"] if row["reason"] != "deselected"}


def assert_holds_all_of(new, old):
    """Today's may have more fields."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds_all_of(new[key], value)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds_all_of(*pair)
    else:
        assert new == old


def test_the_surface_has_only_grown():
    released = json.loads((RELEASED / "surface.json").read_text())
    assert list(breaks(released, surface(Path(__file__).parents[2]))) == []


@pytest.mark.parametrize(
    ("today", "count"),
    [(["0:a!", "b", "c"], 0), (["0:a", "1:b"], 0), (["0:a!"], 1), (["a!", "b"], 1), (["0:a!", "b!"], 1)],
)
def test_what_counts_as_a_break(today, count):
    assert len(list(breaks({"f": ["0:a!", "b"]}, {"f": today}))) == count


@pytest.mark.parametrize(
    ("stored", "replay"),
    [(folder, path.name) for folder in STORED for path in sorted((folder / "replays").iterdir())],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_replay_fails_for_its_flaw_and_passes_without_it(project, replay):
    file = Path("replays", replay)
    code, printed = project("replay", file)
    assert code == 1, printed
    assert f"FAILED {file.stem}" in printed
    [sound] = [source for name, source in SOUND.items() if f"subject: {name}" in file.read_text()]
    code, printed = project("replay", file, "--subject", sound)
    assert code == 0, printed


def test_scenarios_run_and_the_baseline_excuses_what_it_did(project):
    selection = [f"--claim={claim}" for claim in results("whole")]
    code, printed = project("run", "adapter.py", "--scenario=scenarios", "--baseline=baseline.yaml", *selection)
    assert code == 0, printed
    assert results("evidence") == results("whole")


@pytest.mark.parametrize("parts", [["whole"], ["shard-1", "shard-2"]])
def test_evidence_merges_to_the_rows_of_the_whole_run(project, parts):
    code, printed = project("merge", *parts, "--baseline=baseline.yaml")
    assert code == 0, printed
    assert_holds_all_of(evidence("evidence")["claims"], evidence("whole")["claims"])
    replays = [
        {path.name: path.read_text() for path in Path(out, "replays").iterdir()} for out in ("evidence", "whole")
    ]
    assert replays[0] == replays[1]


def test_its_reports_are_ours_to_replace(project):
    code, printed = project("merge", "shard-1", "shard-2", "--out=whole")
    assert code == 1, printed


def test_explored_evidence_opens_whole(project):
    code, printed = project("merge", "explored")
    assert code == 1, printed
    assert results("evidence") == results("explored")
    assert_holds_all_of(evidence("evidence")["explorations"], evidence("explored")["explorations"])


@pytest.mark.parametrize("stored", STORED[:1], ids=["any"])
def test_a_driver_of_version_1(project):
    claims = ["executor.shape", "multica.prefix-rename"]
    command = shlex.join([sys.executable, "driver.py"])
    code, printed = project("run", "--command", command, *(f"--claim={claim}" for claim in claims))
    assert code == 0, printed
    assert results("evidence") == dict.fromkeys(claims, "passed")


def test_a_backend_of_ones_own(command_line):
    names = ("collect-repeatable", "lost-response-adopted", "missing-remote", "remote-failure-is-not-success")
    claims = [f"executor.{name}" for name in names]
    code, printed = command_line("run", RELEASED / "own_backend/subject.py", *(f"--claim={claim}" for claim in claims))
    assert code == 0, printed
    assert results("evidence") == dict.fromkeys(claims, "passed")


class Remote:
    key = "remote"

    def capabilities(self):
        return {"multi_turn": False, "remote_artifacts": True}

    async def dispatch(self, request):
        self.request = request
        return DelegationHandle(request.operation_id, self.key, external_ref="R-new")

    async def status(self, handle):
        return "done"

    async def collect(self, handle):
        return DelegationResult(text=f"from {handle.external_ref}", remote_status="done")


def test_the_reference_host_goes_on_from_its_database(tmp_path, stored):
    with closing(sqlite3.connect(tmp_path / "host.db")) as connection:
        connection.executescript((stored / "host.sql").read_text(encoding="utf-8"))
    views, remote = json.loads((stored / "host.json").read_text()), Remote()

    async def go_on():
        url = f"sqlite:///{tmp_path}/host.db"
        async with ReferenceHost(database_url=url, workdir=tmp_path, executors=[remote]) as host:
            assert_holds_all_of(await host.delegations.list("p"), views["delegations"])
            assert_holds_all_of(await host.sync.store.topics("p"), views["topics"])
            assert (await host.sync.store.cursor("p"))["value"] == "2025-01-02T03:04:05Z"
            assert await host.directory.runs("p") == [Run("run-1", "p")]
            assert await host.directory.can_see("member", "p")
            assert (await host.delegations.collect("p", "collected"))["result"]["text"] == "the answer"
            assert (await host.delegations.collect("p", "working"))["result"]["text"] == "from R-working"
            await host.converge()
            assert (remote.request.task, remote.request.metadata) == ("Task unsent", {"kept": "here"})

    asyncio.run(go_on())
