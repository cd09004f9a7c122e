"""A wrong record is blamed on the part that made it wrong."""

from dataclasses import replace

import pytest

from delegate_check.conformance.host.reference_port import flawed_host
from delegate_check.conformance.host.subjects import reference
from delegate_check.contract import DelegationError, DelegationResult
from delegate_check.engine.verdicts.checking import Check
from delegate_check.engine.verdicts.claims import Claim, claims_for
from delegate_check.references.host import MulticaBoard
from delegate_check.references.host.delegations import Delegations
from delegate_check.references.multica import MulticaExecutor
from delegate_check.scenarios.format import Scenario
from delegate_check.scenarios.stage import Options

EXECUTOR = "host.executor-is-sound"
ON_RESULTS = ("host.one-view", "host.artifact-in-workdir", "host.collect-once", "host.no-new-runs")


def rows(subject, *claims):
    check = Check(subject, claims_for(subject), Options())
    return {claim: check.row(claim) for claim in claims}


class SaysSomethingElse(MulticaExecutor):
    async def collect(self, handle):
        return replace(await super().collect(handle), text="Something else.", summary="Something else.")


class NeverReady(MulticaExecutor):
    async def collect(self, handle):
        raise DelegationError("Not yet.", "delegation_not_ready")


class CannotCreate(MulticaExecutor):
    async def create(self, request):
        raise DelegationError("No.", "multica_request_failed")


class AlwaysSucceeds(MulticaExecutor):
    async def collect(self, handle):
        return DelegationResult(text="Done.")


@pytest.mark.parametrize("flaw", [SaysSomethingElse, NeverReady, CannotCreate, AlwaysSucceeds])
def test_an_executors_flaw_fails_its_own_row_and_blocks_the_hosts(flaw):
    found = rows(flawed_host(flaw), EXECUTOR, *ON_RESULTS)
    assert found[EXECUTOR].status == "failed"
    assert found[EXECUTOR].message.startswith("The flaw is in the executor `multica`")
    assert [found[claim].blocked_by for claim in ON_RESULTS] == [[EXECUTOR]] * len(ON_RESULTS)


def test_an_executor_that_repeats_its_create_is_blamed_for_the_duplicate():
    class Insists(MulticaExecutor):
        async def create(self, request):
            try:
                return await super().create(request)
            except DelegationError:
                return await super().create(request)

    assert rows(flawed_host(Insists), EXECUTOR)[EXECUTOR].message.endswith("starts one operation twice.")


def test_a_hosts_flaw_is_not_blamed_on_its_executor():
    class StoresTheTask(Delegations):
        async def store_result(self, claimed, result):
            return await super().store_result(claimed, result | {"text": claimed["task"], "summary": None})

    found = rows(flawed_host(StoresTheTask), EXECUTOR, *ON_RESULTS)
    assert [row.status for row in found.values()] == ["passed", "failed", "not_run", "not_run", "not_run"]


def test_the_reference_executor_stands_in_for_a_flawed_one():
    subject = flawed_host(SaysSomethingElse)
    subject.declaration = replace(subject.declaration, reference_executor=True)
    assert {row.status for row in rows(subject, *ON_RESULTS).values()} == {"passed"}


def test_topics_without_links_are_no_pass():
    class NoLinks(MulticaBoard):
        def link(self, issue_id):
            return None

    [row] = rows(flawed_host(NoLinks), "sync.keeps-source").values()
    assert (row.status, row.reason) == ("not_run", "not_exercised")
    assert "`url`" in row.message


def test_on_loopback_a_row_says_that_it_passed_commits_by(tmp_path):
    steps = [
        {"fault": {"kind": "crash", "at": 99, "optional": True}},
        {"fault": {"kind": "database-error", "optional": True}},
    ]
    own = Claim(Scenario.of({"format": 1, "id": "own", "steps": steps}), tmp_path / "own.yaml")
    row = Check(reference, claims_for(reference, [own]), Options(runtime="loopback")).row("own")
    assert row.left_out == ["a crash at each commit (needs simulated)", "a database write that fails (needs simulated)"]
