"""The tables of delegations and of syncs: all of each is played, and its steps take only cases that can be."""

import time
from datetime import datetime

import pytest
from pydantic import ValidationError

from delegate_check.conformance.host import cases as host_cases
from delegate_check.conformance.host.operations import Operations
from delegate_check.conformance.host.playing import PlayCase
from delegate_check.conformance.host.reference_port import flawed_host
from delegate_check.conformance.host.subjects import reference
from delegate_check.conformance.host.suite import SUITE
from delegate_check.conformance.sync import cases as sync_cases
from delegate_check.conformance.sync.playing import PlayCase as PlaySyncCase
from delegate_check.contract import DelegationError, DelegationResult
from delegate_check.engine.catalog.suites import claims_of, vocabulary
from delegate_check.references.host.delegations import Delegations
from delegate_check.references.host.leases import RELEASED
from delegate_check.references.multica import MulticaExecutor
from delegate_check.scenarios.runner import run_steps
from delegate_check.scenarios.stage import Options
from delegate_check.scenarios.steps import flattened


def played(suite, kind):
    """The steps that the suite's claims expand to, and that the reference plays to their end."""
    variants = [variant for claim in claims_of(suite) for variant in vocabulary(reference.suites).compile(claim)]
    for step in (step for variant in variants for step in flattened(variant.steps) if isinstance(step, kind)):
        expansion = step.expansion(reference, Options())
        for concrete in expansion.steps.values() if expansion else [step]:
            run = run_steps([concrete], reference, (), 0, Options())
            assert (run.verdict.status, run.verdict.message, run.breaches) == ("passed", "", {})
            if not run.ended_early:
                yield concrete


@pytest.mark.slow
def test_every_pair_of_a_delegation_is_reached_or_has_a_reason():
    assert host_cases.TABLE.unreached(step.case for step in played("host", PlayCase)) == []


@pytest.mark.slow
def test_every_pair_of_a_sync_is_reached_or_has_a_reason():
    assert sync_cases.TABLE.unreached(case for step in played("sync", PlaySyncCase) for case in step.cases) == []


@pytest.mark.parametrize(
    ("case", "told"),
    [
        ({"mood": "calm"}, "`mood` is not one of event, work"),
        ({"work": "resting"}, "`work` is one of: delivered; waiting"),
        ({"work": "failed", "lasts": "hours with signs of life"}, "only work that is under way"),
    ],
)
def test_a_case_that_is_not_in_the_table_is_refused(case, told):
    with pytest.raises(ValidationError, match=told):
        PlayCase(case=case)


@pytest.mark.parametrize("event", ["a stop in a dispatch", "a stop in a collect", "a stop in a retry"])
def test_an_orderly_stop_cuts_a_request_short(event):
    run = run_steps([PlayCase(case={"event": event, "work": "working"})], reference, (), 0, Options())
    assert (run.verdict.status, run.stage.situations["an orderly stop in a call"]) == ("passed", 1)


class LostAccessIsDeletion(MulticaExecutor):
    async def collect(self, handle):
        try:
            return await super().collect(handle)
        except DelegationError as error:
            if "HTTP 404" not in str(error):
                raise
            return DelegationResult(error_code="delegation_not_found")


def test_a_false_ending_that_the_executor_returned_is_the_flaw_of_the_executor():
    step = PlayCase(case={"event": "a lost membership (404)", "lasts": "minutes"})
    run = run_steps([step], flawed_host(LostAccessIsDeletion), (), 0, Options())
    assert list(run.breaches) == ["host.executor-is-sound"]


class HasATimeLimit(MulticaExecutor):
    async def collect(self, handle):
        if time.time() > datetime.fromisoformat((await self.fetch(handle))["created_at"]).timestamp() + 3600:
            return DelegationResult(error_code="timed_out")
        return await super().collect(handle)


@pytest.mark.parametrize("work", ["working", "delivered"])
def test_a_host_is_not_blamed_for_the_time_limit_of_its_executor(work):
    step = PlayCase(case={"work": work, "lasts": "hours"})
    run = run_steps([step], flawed_host(HasATimeLimit), SUITE.invariants, 0, Options())
    assert (run.verdict.status, run.breaches) == ("passed", {})
    assert "gave up after a long time" in "".join(run.stage.unjudged)


class GivesUpAfterTenAttempts(Delegations):
    async def send(self, claimed):
        if claimed["attempts"] <= 10:
            return await super().send(claimed)
        changes = {"dispatch_state": "failed", "error_code": "too_many_attempts", **RELEASED}
        return await self.records.write_as_owner(claimed, lambda: changes)


def test_a_dispatch_that_failed_for_hours_may_be_given_up():
    step = PlayCase(case={"event": "a revoked token (401)", "lasts": "hours"})
    run = run_steps([step], flawed_host(GivesUpAfterTenAttempts), SUITE.invariants, 0, Options())
    assert (run.verdict.status, run.breaches) == ("passed", {})
    assert run.stage.part(Operations).named("b").ending["error_code"] == "too_many_attempts"


class WritesItsSettings(Delegations):
    async def send(self, claimed):
        (self.files.workdir.parent / "settings.txt").write_text(str(self.executors["multica"].headers("GET")))
        return await super().send(claimed)


def test_a_token_in_a_file_outside_the_workdir_is_found_when_the_run_ends():
    run = run_steps([PlayCase(case={})], flawed_host(WritesItsSettings), SUITE.invariants, 0, Options())
    assert "settings.txt" in run.breaches["host.no-secret-stored"].message
