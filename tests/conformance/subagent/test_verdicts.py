"""Subjects other than the references and their mutants get the verdicts that they deserve."""

import asyncio
import re
from dataclasses import replace
from pathlib import Path

import pytest

from delegate_check import subagents
from delegate_check.conformance.catalog.suites import vocabulary
from delegate_check.conformance.subagent.declaration import PROMISES
from delegate_check.conformance.subagent.subjects import inheriting, read_only
from delegate_check.conformance.verdicts.checking import Check, claims_for
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.format import Scenario, read_scenario
from delegate_check.scenarios.loading import load_subjects
from delegate_check.scenarios.runner import run_steps
from delegate_check.scenarios.stage import Options

HERE = Path(__file__).parent


def rows(subject, names=PROMISES, **options):
    check = Check(subject, claims_for(subject), Options(**options))
    return {name: check.row(f"subagent.{name}") for name in names}


def like_the_reference(function, **changes):
    return subagents(**inheriting.options.model_dump() | changes)(function)


def test_the_two_policies_together_promise_every_claim():
    assert len(PROMISES) == 27
    assert all(any(one.options.promised(f"subagent.{name}") for one in (inheriting, read_only)) for name in PROMISES)


def test_a_blocking_text_runtime_with_fixed_tools_keeps_its_promises():
    [subject] = load_subjects(str(HERE / "text_runtime.py"))
    found = {name: row for name, row in rows(subject).items() if row.reason != "not_promised"}
    assert {name: row.message for name, row in found.items() if row.status != "passed"} == {}
    assert len(found) == 15


async def does_nothing(case):
    pass


def always_raises(case):
    raise RuntimeError("broken")


async def hangs(case):
    await asyncio.Event().wait()


async def starts_no_child(case):
    await inheriting(replace(case, parent=replace(case.parent, children=[])))


@pytest.mark.parametrize("function", [does_nothing, always_raises, hangs, starts_no_child])
def test_a_runtime_that_delegates_nothing_passes_nothing(function):
    limits = inheriting.options.limits.model_dump(exclude_none=True) | {"result_characters": 99}
    found = rows(like_the_reference(function, promises="*", limits=limits))
    assert {name: row.status for name, row in found.items() if row.status != "not_run"} == {"result-returns": "failed"}


async def has_no_gate(case):
    await inheriting(replace(case, parent=replace(case.parent, gated=[])))


async def has_no_tools(case):
    await inheriting(replace(case, tools={}, servers={}))


@pytest.mark.parametrize(
    ("function", "claims"),
    [
        (has_no_gate, ["approval-inherited", "approval-not-added", "approval-is-per-action", "lost-approval-fails"]),
        (has_no_tools, ["scope-narrows", "mcp-scope-narrows", "steps-bounded", "isolated-state"]),
    ],
)
def test_without_its_positive_control_a_claim_is_not_exercised(function, claims):
    subject = like_the_reference(function, limits=inheriting.options.limits.model_dump(exclude_none=True))
    assert {row.reason for row in rows(subject, claims).values()} == {"not_exercised"}


def test_a_missing_limit_or_hook_is_named():
    found = rows(subagents(promises="*")(does_nothing), ["depth-bounded", "transcript-kept"])
    assert [row.reason for row in found.values()] == ["needs", "needs"]
    assert "`depth`" in found["depth-bounded"].message
    assert "transcripts=" in found["transcript-kept"].message


def test_a_misspelt_delegating_call_is_explained():
    subject = subagents(promises="*", delegate={"tool": "task", "arguments": {"text": "{task}"}})(inheriting.factory)
    assert "told to call task, and was offered only" in rows(subject, ["result-returns"])["result-returns"].message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"promises": ["scope-narows"]}, "Did you mean `subagent.scope-narrows`"),
        ({"promises": "*", "limits": {"depht": 1}}, "limits.depht"),
        ({"promises": "*", "limits": {"depth": 0}}, "greater than or equal to 1"),
        ({"promises": "*", "delegate": {"tool": "task", "arguments": {}}}, "must hold {task}"),
        ({"promises": "*", "fixed_tools": True}, "needs `read_file` and `write_file`"),
        ({"promises": 3}, "names no claim"),
    ],
)
def test_a_bad_declaration_is_refused(options, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        subagents(**options)


@pytest.mark.parametrize("path", ["../../elsewhere", "/elsewhere", "link/../../elsewhere"])
def test_a_scenario_cannot_send_a_tool_out_of_its_own_folder(path):
    nodes = {"root": [{"calls": [{"tool": "write_file", "arguments": {"path": path}}]}]}
    with pytest.raises(BadInput, match="without a `path` such as"):
        vocabulary(["subagent"]).compile(
            Scenario.of({"format": 1, "id": "a", "steps": [{"subagent.run": {"nodes": nodes}}]})
        )


def test_the_documented_scenario_runs(tmp_path):
    page = (HERE.parents[2] / "docs/subagents.md").read_text()
    (tmp_path / "own.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    [variant] = vocabulary(["subagent"]).compile(read_scenario(tmp_path / "own.yaml"))
    run = run_steps(variant.steps, inheriting, [], 0, Options())
    assert run.status == "passed"
    assert "send_alert(alert) is refused" in [moment.text for moment in run.timeline()]


def test_a_subject_in_a_real_process_can_be_edited_and_read_back():
    [subject] = load_subjects("delegate_check.conformance.subagent.subjects:inheriting")
    found = rows(subject, ["settings-frozen", "transcript-kept"], runtime="loopback")
    assert [row.status for row in found.values()] == ["passed", "passed"]
