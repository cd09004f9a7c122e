import asyncio
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest
import time_machine
from sqlalchemy import inspect

from delegate_check.contract import DelegationError, DelegationRequest, DelegationResult
from delegate_check.references.host import Run, tables
from delegate_check.references.host.migrations import VERSION_1, Migrations

pytestmark = pytest.mark.anyio

REQUEST = DelegationRequest("op-1", "p", "Write the notes", "run-1", metadata={"private": "yes"})


@contextmanager
def refused(error_code):
    with pytest.raises(DelegationError) as caught:
        yield caught
    assert caught.value.error_code == error_code


async def test_a_round_stores_the_result_and_hides_the_metadata(host, tmp_path):
    assert (await host.delegations.dispatch("remote", REQUEST))["dispatch_state"] == "dispatched"
    assert (await host.delegations.read("p", "op-1"))["remote_status"] == "in_progress"
    record = await host.delegations.collect("p", "op-1")
    assert (record["dispatch_state"], record["owner_token"]) == ("reclaimed", None)
    assert (tmp_path / "work" / record["artifact_path"]).read_text() == "the answer"
    assert "private" not in repr(record)


async def test_a_repeat_is_not_sent_and_another_task_cannot_take_its_id(host, remote):
    await host.delegations.dispatch("remote", REQUEST)
    await host.delegations.dispatch("remote", REQUEST)
    with refused("delegation_state_invalid"):
        await host.delegations.dispatch("remote", DelegationRequest("op-1", "p", "Something else"))
    assert len(remote.requests) == 1


async def test_another_process_retries_with_the_whole_request(host, new_host, remote):
    remote.error = RuntimeError("mul_0123456789 was refused")
    with refused("executor_dispatch_failed") as caught:
        await host.delegations.dispatch("remote", REQUEST)
    assert "[redacted] was refused" in str(caught.value)
    remote.error = None
    async with new_host() as other:
        await other.converge()
        assert remote.requests == [REQUEST], "A failed dispatch rests before it is retried."
        with time_machine.travel(time.time() + 13):
            await other.converge()
    assert remote.requests == [REQUEST, REQUEST]
    assert (await host.delegations.read("p", "op-1"))["attempts"] == 2


async def test_a_slow_dispatch_keeps_its_lease(new_host, remote):
    remote.delay_seconds = 1.0
    async with new_host(lease_seconds=0.6) as host:
        slow = asyncio.create_task(host.delegations.dispatch("remote", REQUEST))
        await asyncio.sleep(0.8)
        await host.converge()
        await slow
    assert len(remote.requests) == 1


async def test_unfinished_work_can_be_collected_later_and_failed_work_settles(host, remote):
    await host.delegations.dispatch("remote", REQUEST)
    remote.result = None
    with refused("delegation_not_ready"):
        await host.delegations.collect("p", "op-1")
    remote.result = DelegationResult(error_code="remote_failed")
    record = await host.delegations.collect("p", "op-1")
    assert (record["dispatch_state"], record["error_code"]) == ("failed", "remote_failed")


@pytest.mark.parametrize(
    "bad",
    [
        DelegationRequest("../x", "p", "task"),
        DelegationRequest("", "p", "task"),
        DelegationRequest("op\n", "p", "task"),
        DelegationRequest("op", "p", " \n"),
        DelegationRequest("op", "p", "a\x00b"),
        DelegationRequest("op", "p", "a\ud800"),
        DelegationRequest("op", "p", "x" * 5_000_000),
        DelegationRequest("op", "p", "task", budget={"cost": float("nan")}),
    ],
    ids=["path", "no id", "newline", "blank", "NUL", "surrogate", "huge", "NaN"],
)
async def test_a_bad_request_is_neither_stored_nor_sent(host, remote, bad):
    with refused("delegation_request_invalid"):
        await host.delegations.dispatch("remote", bad)
    assert (await host.delegations.list("p"), remote.requests) == ([], [])


async def test_a_linked_folder_is_refused_until_the_link_is_gone(host, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "work").mkdir()
    link = tmp_path / "work" / ".delegations"
    link.symlink_to(tmp_path / "outside")
    await host.delegations.dispatch("remote", REQUEST)
    with refused("artifact_write_failed"):
        await host.delegations.collect("p", "op-1")
    assert list((tmp_path / "outside").iterdir()) == []
    link.unlink()
    assert (await host.delegations.collect("p", "op-1"))["dispatch_state"] == "reclaimed"


async def test_lists_come_in_pages(host):
    for number in range(5):
        await host.delegations.dispatch("remote", DelegationRequest(f"op-{number}", "p", "task"))
    page = await host.delegations.list("p", after="op-1", limit=2)
    assert [record["operation_id"] for record in page] == ["op-2", "op-3"]


async def test_tools_work_in_the_runs_project_only(host):
    created = await host.tools.call(Run("r", "p"), "delegation_dispatch", {"executor_key": "remote", "task": "t"})
    assert (created["project_id"], created["initiator_run_id"]) == ("p", "r")
    with refused("delegation_not_found"):
        await host.tools.call(Run("r2", "q"), "delegation_status", {"operation_id": created["operation_id"]})
    with refused("delegation_request_invalid"):
        await host.tools.call(Run("r2", "q"), "delegation_list", {"project_id": "p"})


async def test_migrations_build_the_tables_that_the_code_uses(host):
    found = inspect(host.database.engine)
    for table in tables.metadata.tables.values():
        built = {(column["name"], column["nullable"]) for column in found.get_columns(table.name)}
        assert built == {(column.name, column.nullable) for column in table.columns}


async def test_a_failed_migration_changes_nothing_and_a_newer_database_is_refused(host, tmp_path):
    migrations = Migrations(host.database)
    migrations.versions = (VERSION_1, ("CREATE TABLE extra (a TEXT)", "not SQL"))
    with pytest.raises(DelegationError):
        await migrations.apply()
    with closing(sqlite3.connect(tmp_path / "host.db")) as connection:
        assert not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'extra'").fetchall()
    migrations.versions = (VERSION_1, ("CREATE TABLE extra (a TEXT)",))
    await migrations.apply()
    with refused("store_too_new"):
        await host.migrate()


@pytest.mark.parametrize("url", ["sqlite://", "mysql://localhost/db"])
def test_a_database_that_cannot_keep_the_promises_is_refused(new_host, url):
    with pytest.raises(ValueError, match="The host"):
        new_host(database_url=url)
