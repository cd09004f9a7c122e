"""Spelling and shape change no verdict, plain harm fails a `must`, and one flaw neither hides nor repeats another."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, is_dataclass, replace
from enum import Enum, StrEnum
from random import Random
from types import SimpleNamespace

import pytest

from delegate_check.conformance.host import guest, mutants
from delegate_check.conformance.host.port import HOOKS
from delegate_check.conformance.host.reference_port import flawed_host, reference_host
from delegate_check.conformance.host.subjects import reference
from delegate_check.conformance.sync import mutants as sync_mutants
from delegate_check.contract import DelegationError
from delegate_check.engine.catalog.suites import claims_of
from delegate_check.engine.verdicts.checking import Check
from delegate_check.engine.verdicts.claims import claims_for
from delegate_check.references.host import MulticaBoard, ReferenceHost
from delegate_check.references.host.delegations import Delegations
from delegate_check.references.host.requests import request_of
from delegate_check.references.host.sync import InboundSync
from delegate_check.references.multica import MulticaExecutor
from delegate_check.scenarios.stage import Options

EXECUTOR = "host.executor-is-sound"
EVERY_CLAIM = [claim.id for suite in ("host", "sync") for claim in claims_of(suite)]
MISLEADING_WORDS = ["ok", "done", "not_ready", "running", "failed", "not_found", "unavailable", "lease_lost"]


def rows(subject, *claims):
    return {row.id: row for row in Check(subject, claims_for(subject), Options()).run(claims) if row.id in claims}


def with_port(subject, change):
    """The subject, with `change` applied to a plain copy of its port."""

    async def build(world):
        async for port in subject(world):
            copy = SimpleNamespace(**{name: getattr(port, name) for name in HOOKS if hasattr(port, name)})
            change(copy, world)
            yield copy

    return replace(subject, factory=build)


def respelled(seed, shape):
    """Gives every code and remote status a misleading name, as an Enum member, and every record this `shape`."""

    def rename(word):
        new = f"{Random(f'{seed} {word}').choice(MISLEADING_WORDS)}_{word[::-1]}"
        return StrEnum("Word", {"member": new}).member

    def reshape(value):
        value = asdict(value) if is_dataclass(value) else value
        if isinstance(value, list):
            return [reshape(item) for item in value]
        if not isinstance(value, dict):
            return value
        is_word = {name: name in ("error_code", "remote_status") and item for name, item in value.items()}
        return shape(**{name: rename(item) if is_word[name] else reshape(item) for name, item in value.items()})

    def wrapped(method):
        async def call(*arguments, **options):
            try:
                return reshape(await method(*arguments, **options))
            except DelegationError as error:
                raise DelegationError("No.", rename(error.error_code)) from None

        return call

    def change(port, world):
        executor = port.executor
        port.executor = lambda key: SimpleNamespace(
            dispatch=wrapped(executor(key).dispatch),
            collect=wrapped(executor(key).collect),
            status=wrapped(lambda handle: renamed_status(executor(key), handle)),
        )
        for name in ("dispatch", "read", "collect", "list", "sync", "cursor", "topics"):
            setattr(port, name, wrapped(getattr(port, name)))
        del port.http_app, port.login

    async def renamed_status(executor, handle):
        return (status := await executor.status(handle)) and rename(status)

    return change


def plain_methods(port, world):
    """For the hooks that send no request, since an HTTP client belongs to one event loop."""
    del port.http_app, port.login
    for name in ("list", "cursor", "topics", "review", "seed_cursor", "runs", "migrate"):

        def call(*arguments, method=getattr(port, name)):  # noqa: B008
            with ThreadPoolExecutor() as pool:
                return pool.submit(asyncio.run, method(*arguments)).result()

        setattr(port, name, call)


CHANGES = [respelled(1, dict), respelled(2, SimpleNamespace), plain_methods]


def verdicts(subject, change, claims):
    return {claim: (row.status, row.reason) for claim, row in rows(with_port(subject, change), *claims).items()}


@pytest.mark.slow
def test_spelling_and_shape_change_no_verdict_on_the_reference():
    expected = {claim: ("not_run", "needs") if ".http-" in claim else ("passed", None) for claim in EVERY_CLAIM}
    assert verdicts(reference, respelled(1, dict), EVERY_CLAIM) == expected
    for number, change in enumerate(CHANGES[1:]):  # A half each, for the sake of time.
        half = EVERY_CLAIM[number::2]
        assert verdicts(reference, change, half) == {claim: expected[claim] for claim in half}


def sample_of(flawed, size):
    # Without routes there is no verdict on HTTP, and our own wrapper drops the message that quotes a token.
    usable = [one for one in flawed if not one.claim.startswith(("host.http-", "host.no-secret"))]
    return Random(21).sample(usable, size)


@pytest.mark.slow
@pytest.mark.parametrize(
    "mutant", [*sample_of(mutants.MUTANTS, 8), *sample_of(sync_mutants.MUTANTS, 6)], ids=lambda one: one.subject.name
)
def test_spelling_and_shape_save_no_mutant(mutant):
    for change in CHANGES:
        assert verdicts(mutant.subject, change, [mutant.claim]) == {mutant.claim: ("failed", None)}


def test_a_record_may_hold_members_of_a_plain_enum():
    record = {"error_code": Enum("Code", {"FIRST": 0}).FIRST, "dispatch_state": Enum("State", {"A": "failed"}).A}
    assert guest.to_json(record) == {"error_code": "FIRST", "dispatch_state": "failed"}


class AssignsNobody(MulticaExecutor):
    def new_issue(self, request):
        return {name: value for name, value in super().new_issue(request).items() if "assignee" not in name}


class SendsAgainEachPass(Delegations):
    async def refresh(self, record):
        if record["dispatch_state"] == "dispatched" and record["executor_key"] == "multica":
            await self.executor("multica").call("POST", f"/api/issues/{record['external_ref']}/rerun", body={})
        return await super().refresh(record)


class NewSessionEachAttempt(Delegations):
    async def _start_work(self, claimed):
        attempt = {"operation_id": f"{claimed['operation_id']}-{claimed['attempts']}"}
        if claimed["executor_key"] != "codex":
            return await super()._start_work(claimed)
        handle = await self.executor("codex").dispatch(replace(request_of(claimed), **attempt))
        if enqueue := getattr(self.executor("codex"), "enqueue", None):
            await enqueue(handle)
        return {"session_id": handle.session_id, "turn_id": handle.turn_id}


class ClosesOthersOnCollect(Delegations):
    async def store_result(self, claimed, result):
        executor = self.executor("multica")
        for issue in (await executor.call("GET", "/api/issues", {"status": "todo", "limit": 1}))["issues"]:
            await executor.call("PUT", f"/api/issues/{issue['id']}", body={"status": "cancelled"})
        return await super().store_result(claimed, result)


class DeletesWhatItCannotRead(MulticaBoard):
    async def page(self, **where):
        issues = await super().page(**where)
        for issue in (issue for issue in issues if issue["title"] is None):
            await self._client.delete(f"{self.url}/{issue['id']}")
        return issues


@pytest.mark.parametrize(
    ("flaw", "claim", "seen_in"),
    [
        (AssignsNobody, EXECUTOR, "host.one-view"),
        (SendsAgainEachPass, "host.single-writer", "host.collect-once"),
        pytest.param(NewSessionEachAttempt, "host.crash-converges", EXECUTOR, marks=pytest.mark.slow),
        (ClosesOthersOnCollect, "host.leaves-others-alone", "sync.never-writes"),
        (DeletesWhatItCannotRead, "sync.never-writes", "sync.keeps-source"),
    ],
)
def test_plain_harm_fails_one_must(flaw, claim, seen_in):
    found = rows(flawed_host(flaw), claim, seen_in)
    assert [(row.id, row.level) for row in found.values() if row.status == "failed"] == [(claim, "must")]


def two_flaws(**classes):
    board = classes.pop("board_class", MulticaBoard)
    executor = classes.pop("executor_class", MulticaExecutor)
    return reference_host("two flaws", type("Host", (ReferenceHost,), classes), board, executor)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("classes", "claims"),
    [
        (
            {"sync_class": sync_mutants.StopsAtALongTitle, "board_class": sync_mutants.TimeoutIsEmptyPage},
            ("sync.keeps-source", "sync.error-holds-cursor"),
        ),
        (
            {"board_class": sync_mutants.LinksToWorkspace, "sync_store_class": sync_mutants.NoUniqueKey},
            ("sync.keeps-source", "sync.no-duplicates"),
        ),
        (
            {"sync_class": sync_mutants.FirstPageOnly, "board_class": sync_mutants.DeniedIsEmptyPage},
            ("sync.pages-past-limit", "sync.error-holds-cursor"),
        ),
        (
            {"executor_class": mutants.ReturnsTheTask, "records_class": mutants.RetriesWithoutLease},
            (EXECUTOR, "host.single-writer"),
        ),
        (
            {"executor_class": mutants.NeverSearches, "files_class": mutants.FollowsLinks},
            (EXECUTOR, "host.artifact-in-workdir"),
        ),
    ],
)
def test_two_flaws_are_two_failures(classes, claims):
    assert [row.status for row in rows(two_flaws(**classes), *claims).values()] == ["failed", "failed"]


@pytest.mark.slow
def test_an_executor_that_repeats_work_is_one_failure():
    found = rows(flawed_host(mutants.NeverSearches), EXECUTOR, "host.crash-converges", "host.failed-dispatch-retried")
    assert [claim for claim, row in found.items() if row.status == "failed"] == [EXECUTOR]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("store", "blamed"),
    [(sync_mutants.NoOwnerCheck, "sync.stale-owner-fenced"), (sync_mutants.NoSecondCheck, "sync.sweeper-rechecks")],
)
def test_a_worker_that_sweeps_and_syncs_is_blamed_for_the_right_part(store, blamed):
    class AlsoSyncs(ReferenceHost):
        sync_store_class = store
        converge = ReferenceHost._sync_pass

    found = rows(flawed_host(AlsoSyncs), "sync.stale-owner-fenced", "sync.sweeper-rechecks")
    assert [claim for claim, row in found.items() if row.status == "failed"] == [blamed]


@pytest.mark.parametrize(
    ("of_each", "of_unknown", "status"),
    [
        ("", "übersprungen", "passed"),
        ("error count: 0, rows: {}", "", "failed"),
        ("rows: {}", "übersprungen", "passed"),
    ],
)
def test_a_printed_warning_is_what_a_plain_sync_does_not_print(of_each, of_unknown, status):
    class Prints(InboundSync):
        def report_unknown(self, rows):
            print(of_each.format(len(rows)))
            print(of_unknown if any(row.id is None for row in rows) else "")
            return 0

    assert rows(flawed_host(Prints), "sync.unknown-is-reported")["sync.unknown-is-reported"].status == status


def test_the_stand_in_is_named_and_earns_no_pass():
    subject = replace(reference, declaration=replace(reference.declaration, reference_executor=True))
    [sentence] = subject.declaration.substitutions()
    assert "delegate-check's Multica executor stood in" in sentence
    assert reference.declaration.substitutions() == []
    row = rows(subject, EXECUTOR)[EXECUTOR]
    assert (row.status, row.message) == ("not_run", sentence)


def test_a_hook_under_another_name_is_named_or_counted():
    def rename(port, world):
        port.converge_all = vars(port).pop("converge")

    found = rows(with_port(reference, rename), "host.status-is-refreshed", "host.collect-once")
    assert found["host.status-is-refreshed"].message == "It needs the `converge` hook. The port has `converge_all`."
    assert found["host.collect-once"].unjudged == {"skipped, since the port has no `converge`": 1}


def test_a_host_that_accepts_work_without_settings_does_not_blame_its_executor():
    async def unreachable(*arguments):
        raise DelegationError("There is no URL.", "no_url")

    def accept_everything(port, world):
        if not world.multica.url:
            port.dispatch = lambda key, request: {"dispatch_state": "dispatched"}
            port.executor = lambda key: SimpleNamespace(dispatch=unreachable, status=unreachable, collect=unreachable)

    found = rows(with_port(reference, accept_everything), "host.works-unconfigured", EXECUTOR)
    assert {claim: row.status for claim, row in found.items()} == {
        "host.works-unconfigured": "failed",
        EXECUTOR: "passed",
    }
