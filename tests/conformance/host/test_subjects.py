"""Hosts that are built differently from the reference get the verdicts that they deserve."""

import asyncio
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from delegate_check import host
from delegate_check.conformance.host import postgres, service
from delegate_check.conformance.host.port import HOOKS
from delegate_check.conformance.host.reference_port import reference_host
from delegate_check.conformance.host.subjects import reference
from delegate_check.engine.catalog.suites import claims_of, vocabulary
from delegate_check.engine.verdicts.checking import Check
from delegate_check.engine.verdicts.claims import claims_for
from delegate_check.references.host import ReferenceHost
from delegate_check.references.host.delegations import Delegations
from delegate_check.references.host.leases import RELEASED
from delegate_check.references.host.requests import intent_of
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.format import Scenario
from delegate_check.scenarios.loading import load_subjects
from delegate_check.scenarios.stage import Options
from delegate_check.scenarios.sweep import runs_of

ROOT = Path(__file__).parents[3]
CLAIMS = [claim.id for claim in claims_of("host")]
BOTH = {"multica": "multica", "sandbox": "codex"}


def rows(subject, *claims, **options):
    check = Check(subject, claims_for(subject), Options(**options))
    return {claim: check.row(claim) for claim in claims or CLAIMS}


def unpassed(subject, *claims, **options):
    return {claim: row.message for claim, row in rows(subject, *claims, **options).items() if row.status != "passed"}


def rewrapped(change, **options):
    """The reference, with `change` applied to a plain copy of its port."""

    @host(**{"executors": BOTH, **options})
    async def subject(world):
        sandbox = getattr(world, "sandbox", SimpleNamespace(url="http://sandbox.test", token="unused"))
        given = SimpleNamespace(host=world.host, multica=world.multica, sandbox=sandbox, state_dir=world.state_dir)
        async for port in reference(given):
            copy = SimpleNamespace(**{name: getattr(port, name) for name in HOOKS if hasattr(port, name)})
            yield change(copy) or copy

    return subject


@pytest.fixture(scope="module")
def plain():
    return load_subjects(str(ROOT / "tests/subjects/plain_host_subject.py"))[0]


@pytest.mark.parametrize("claim", CLAIMS)
@pytest.mark.slow
def test_the_plain_host_passes(plain, claim):
    assert unpassed(plain, claim) == {}


def test_the_plain_host_runs_on_asyncpg(plain, server):
    assert unpassed(plain, "host.converges-on-start", "host.migration-idempotent", postgres=server.url) == {}


def test_the_subject_that_init_writes_runs(tmp_path):
    code = (ROOT / "src/delegate_check/cli/templates/host.py").read_text()
    (tmp_path / "host_subject.py").write_text(code)
    [subject] = load_subjects(str(tmp_path / "host_subject.py"))
    claims = ["host.works-unconfigured", "host.state-is-separate", "sync.keeps-source"]
    assert unpassed(subject, *claims) == {}
    assert "needs an executor whose work waits in a queue" in unpassed(subject, "host.one-view")["host.one-view"]


def refuse(*arguments, **options):
    error = RuntimeError("no")
    error.error_code = "executor_unavailable"
    raise error


@pytest.mark.parametrize("hook", [lambda *arguments, **options: [], refuse], ids=["does nothing", "always raises"])
@pytest.mark.slow
def test_a_hollow_host_passes_nothing(hook):
    port = SimpleNamespace(**dict.fromkeys(HOOKS, hook))
    found = rows(host(executors=BOTH)(lambda world: port))
    assert {claim: row.status for claim, row in found.items() if row.status in ("passed", "error")} == {}
    assert found["host.one-view"].status == "failed"


def test_a_host_that_only_syncs_is_told_what_each_other_claim_needs():
    kept = ("sync", "cursor", "seed_cursor", "topics", "migrate", "http_app", "login")
    found = rows(rewrapped(lambda port: SimpleNamespace(**{name: getattr(port, name) for name in kept}), executors={}))
    passed = {claim.removeprefix("host.") for claim, row in found.items() if row.status == "passed"}
    assert passed == {
        *("http-hides-projects", "http-needs-login", "migration-idempotent", "no-secret-stored", "works-unconfigured")
    }
    assert {row.reason for row in found.values() if row.status != "passed"} == {"needs"}
    assert found["host.collect-once"].message == "It needs the `dispatch` hook."


def test_own_ids_records_as_objects_and_a_fixed_lease_are_welcome():
    def change(port):
        dispatch, listing = port.dispatch, port.list

        async def list_objects(project_id):
            return (SimpleNamespace(**record) for record in await listing(project_id))

        port.dispatch = lambda key, request: dispatch(key, replace(request, operation_id=uuid.uuid4().hex))
        port.list = list_objects

    claims = ["host.intent-first", "host.converges-on-start", "host.collect-once", "host.missing-capability"]
    assert unpassed(rewrapped(change, lease_seconds=900), *claims) == {
        "host.missing-capability": "It needs a `requires` parameter on `dispatch`."
    }


@pytest.mark.slow
def test_a_host_that_leaves_the_sending_to_its_worker_is_welcome():
    class Outbox(Delegations):
        async def dispatch(self, executor_key, request, requires=()):
            record = await self.records.add(intent_of(self.executor(executor_key).key, request))
            return self.view(await self.records.write_as_owner(record, lambda: RELEASED))

    subject = reference_host("outbox", type("Host", (ReferenceHost,), {"delegations_class": Outbox}))
    assert unpassed(subject, "host.one-view", "host.failed-dispatch-retried", "host.intent-first") == {}


def test_a_sync_that_blocks_its_process_is_welcome():
    def change(port):
        sync = port.sync

        async def with_a_client_of_its_own(project_id):
            try:
                return await sync(project_id)
            finally:
                await sync.__self__.board().close()

        def blocking(project_id):
            with ThreadPoolExecutor() as pool:
                return pool.submit(asyncio.run, with_a_client_of_its_own(project_id)).result()

        port.sync = blocking

    assert unpassed(rewrapped(change), "sync.lease-refuses-second") == {}


def test_a_route_that_is_elsewhere_is_no_pass():
    subject = rewrapped(lambda port: setattr(port, "http_routes", {"read": "GET /elsewhere/{operation_id}"}))
    for row in rows(subject, "host.http-hides-projects", "host.http-needs-login").values():
        assert (row.status, row.reason) == ("not_run", "needs")
        assert "`http_routes`" in row.message


def test_without_a_server_the_claims_say_why(monkeypatch):
    monkeypatch.setattr(service, "shared_server", lambda url: postgres.NoPostgres("There is no initdb."))
    [row] = rows(rewrapped(lambda port: None, database="postgres"), "host.one-view").values()
    assert (row.status, row.reason, row.message) == ("not_run", "needs", "There is no initdb.")


@pytest.mark.parametrize("option", [{"database": "mysql"}, {"lease_seconds": 0}, {"executors": {"jira": "jira"}}])
def test_a_bad_option_is_named(option):
    with pytest.raises(BadInput, match=f"@host: `{next(iter(option))}` has|Unknown backend `jira`"):
        host(**option)


def test_a_sweep_reaches_every_side_of_every_transaction():

    fault = {"kind": "crash", "when": "commit", "at": "every-step"}
    steps = [{"fault": fault}, {"host.dispatch": {"operation": "a", "outcome": "any"}}]
    [variant] = vocabulary(["host"]).compile(Scenario.of({"format": 1, "id": "sweep", "steps": steps}))
    runs = runs_of(variant, reference, [], 0, Options())
    places = [
        event.text.partition(",")[0] for _, run in runs for event in run.stage.trace.events if event.kind == "note"
    ]
    assert sorted(places) == sorted(["before a transaction", "before a commit", "after a commit"] * 2)
