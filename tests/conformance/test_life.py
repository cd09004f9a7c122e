from itertools import combinations
from random import Random

import pytest

from delegate_check.conformance.executor.declaration import ExecutorDeclaration
from delegate_check.conformance.executor.generator import _Writer
from delegate_check.conformance.executor.life import LIFE, life_of
from delegate_check.engine.common.table import Table
from delegate_check.scenarios.loading import load_subjects

CLAIM = "executor.whole-life"
CANCEL = ", cancel=lambda adapter, handle: adapter.cancel(handle)"
CANCELS = """
async def cancel(self, handle):
    issue = await self.fetch(handle)
    if {condition}:
        await self.call("PUT", f"/api/issues/{{issue['id']}}", body={{"status": "cancelled"}})
"""
GIVES_UP = """
async def collect(self, handle):
    issue = await self.fetch(handle)
    if time.time() - datetime.fromisoformat(issue["created_at"]).timestamp() > 300 and issue["status"] != "done":
        {then}
        return DelegationResult(error_code="timed_out")
    return await super().collect(handle)
"""
OPEN = 'issue["status"] != "done"'


def test_the_cases_of_a_table_have_every_pair_that_can_be_played():
    axes = {
        name: [f"{name}{number}" for number in range(size)] for name, size in zip("abcd", (5, 4, 3, 2), strict=True)
    }
    table = Table(axes, lambda case: "never" if (case.get("a"), case.get("c")) == ("a1", "c2") else None)
    cases = table.cases()
    assert table.name(cases[0]) == "plain" and len(cases) <= 24
    assert table.unreached(cases) == [] != table.unreached(cases[1:])
    assert sum(1 for _ in table.pairs()) == sum(len(axes[a]) * len(axes[b]) for a, b in combinations(axes, 2))
    drawn = [table.draw(Random(seed).choice) for seed in range(200)]
    assert not any(map(table.why_not, [*cases, *drawn])) and table.unreached(drawn) == []


@pytest.mark.parametrize("source", ["multica.subjects", "a2a.subjects", "model.subjects", "sandbox.subjects:codex"])
def test_every_pair_is_reached_or_has_a_reason(verdicts, source):
    [subject] = load_subjects(f"delegate_check.conformance.{source}")
    table, row = life_of(subject), verdicts(subject.source, CLAIM)[CLAIM]
    passed = {variant.name for variant in row.variants if variant.status == "passed"}
    assert table.unreached(case for case in table.cases() if LIFE.name(case) in passed) == []


def test_what_happens_to_a_whole_sandbox_is_explored_with_one_operation():
    [subject] = load_subjects("delegate_check.conformance.sandbox.subjects:codex")
    writers = [_Writer(Random(seed).choice, subject.declared(ExecutorDeclaration), ()) for seed in range(2000)]
    assert {len(writer.operations) for writer in writers if "the sandbox re" in str(writer.steps())} == {1}


@pytest.mark.parametrize(
    ("body", "options", "status"),
    [
        (GIVES_UP.format(then=""), "", "failed"),
        (GIVES_UP.format(then=""), ", deadline_seconds=300", "passed"),
        (GIVES_UP.format(then="") + CANCELS.format(condition=OPEN), f", deadline_seconds=300{CANCEL}", "failed"),
        (
            GIVES_UP.format(then="await self.cancel(handle)") + CANCELS.format(condition=OPEN),
            f", deadline_seconds=300{CANCEL}",
            "passed",
        ),
        (CANCELS.format(condition=OPEN), CANCEL, "passed"),
        (CANCELS.format(condition=True), CANCEL, "failed"),
    ],
    ids=[
        "gives up before its limit",
        "gives up at its limit",
        "gives up, and could have cancelled",
        "gives up and cancels",
        "cancels open work",
        "a late cancel undoes the result",
    ],
)
@pytest.mark.slow
def test_slow_work_and_late_cancels(verdicts, variation, body, options, status):
    row = verdicts(variation(body, "from datetime import datetime", options), CLAIM)[CLAIM]
    assert row.status == status, row.message
