"""Subjects other than the references and their mutants get the verdicts that they deserve."""

import asyncio
import re
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from delegate_check import DelegationError, subagents
from delegate_check.conformance.subagent.declaration import PROMISES
from delegate_check.conformance.subagent.mutants import MUTANTS
from delegate_check.conformance.subagent.subjects import inheriting, read_only, subject_of
from delegate_check.engine.catalog.suites import invariants_of, vocabulary
from delegate_check.engine.verdicts.checking import Check
from delegate_check.engine.verdicts.claims import claims_for
from delegate_check.references.subagents import InheritingRuntime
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
    return subagents(**inheriting.declaration.model_dump() | changes)(function)


def test_the_two_policies_together_promise_every_claim():
    assert all(
        any(one.declaration.promised(f"subagent.{name}") for one in (inheriting, read_only)) for name in PROMISES
    )


def test_a_blocking_text_runtime_with_fixed_tools_keeps_its_promises():
    [subject] = load_subjects(str(HERE / "text_runtime.py"))
    found = {name: row for name, row in rows(subject).items() if row.reason != "not_promised"}
    assert {name: row.message for name, row in found.items() if row.status != "passed"} == {}
    assert len(found) == 15


@pytest.mark.parametrize("name", ["continues", "threaded"])
@pytest.mark.slow
def test_a_correct_runtime_of_another_style_keeps_its_promises(name):
    [subject] = load_subjects(f"{HERE / 'unlike_runtimes.py'}:{name}")
    found = {name: row for name, row in rows(subject).items() if row.reason not in ("not_promised", "not_applicable")}
    assert {name: row.message for name, row in found.items() if row.status != "passed"} == {}
    assert len(found) >= 18


def test_an_invalid_request_fails_one_claim_with_the_rule_and_blocks_the_others():
    [flawed] = [mutant.subject for mutant in MUTANTS if mutant.subject.name == "ForgetsItsCalls"]
    found = rows(flawed, ["result-returns", "scope-narrows"])
    assert "a tool call and its result only together" in found["result-returns"].message
    assert found["scope-narrows"].blocked_by == ["subagent.result-returns"]


class Restarts(InheritingRuntime):
    async def run_child(self, parent, context, task):
        try:
            return await super().run_child(parent, context, task)
        except DelegationError:
            return await super().run_child(parent, context, task)


def test_the_judge_fails_a_claim_for_what_another_claims_play_showed():
    write = {"calls": [{"tool": "write_note", "arguments": {"path": "a"}}]}
    nodes = {
        "root": [{"calls": [{"delegate": "helper"}]}, {"text": "."}],
        "helper": [write, {"error": {"status": 400}}],
    }
    steps = [{"subagent.run": {"nodes": nodes}}]
    [variant] = vocabulary(["subagent"]).compile(Scenario.of({"format": 1, "id": "a", "steps": steps}))
    breaches = [
        run_steps(variant.steps, subject, invariants_of(subject), 0, Options()).stage.breaches
        for subject in (inheriting, subject_of(Restarts))
    ]
    assert [list(found) for found in breaches] == [[], ["subagent.one-child-per-call"]]
    assert "write_note(a) of helper ran 2 times; the model made 1." in breaches[1]["subagent.one-child-per-call"]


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
    limits = inheriting.declaration.limits.model_dump(exclude_none=True) | {"result_characters": 99}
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
def test_without_its_positive_control_a_claim_does_not_pass(function, claims):
    subject = like_the_reference(function, limits=inheriting.declaration.limits.model_dump(exclude_none=True))
    assert {row.reason or row.status for row in rows(subject, claims).values()} - {"failed"} == {"not_exercised"}


def probes_git(case):
    with suppress(OSError):
        subprocess.run(["git", "--version"], check=False)


def needs_git(case):
    subprocess.run(["git", "--version"], check=False)


async def goes_on_and_breaks(case):
    probes_git(case)
    await starts_no_child(case)
    raise RuntimeError("broken")


@pytest.mark.parametrize("function", [probes_git, goes_on_and_breaks, needs_git])
def test_a_claim_that_does_not_pass_after_a_refused_program_is_unsupported(function):
    [row] = rows(subagents(promises="*")(function), ["lost-approval-fails"]).values()
    assert row.reason == "unsupported"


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
        ({"promises": "*", "read_file": {"tool": "Read", "arguments": {"file": "{file}"}}}, "`read_file` must hold"),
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
    assert run.verdict.status == "passed"
    assert "send_alert(alert) is refused" in [moment.text for moment in run.timeline()]


def test_a_subject_in_a_real_process_can_be_edited_and_read_back():
    [subject] = load_subjects("delegate_check.conformance.subagent.subjects:inheriting")
    found = rows(subject, ["settings-frozen", "transcript-kept"], runtime="loopback")
    assert [row.status for row in found.values()] == ["passed", "passed"]
