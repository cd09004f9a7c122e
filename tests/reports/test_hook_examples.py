"""The line that a report offers for a missing hook works when it is pasted into the subject of `init`."""

from pathlib import Path

import pytest

from delegate_check.conformance.executor.declaration import HOOKS as EXECUTOR_HOOKS
from delegate_check.conformance.host.port import HOOKS as PORT_HOOKS
from delegate_check.conformance.subagent.declaration import HOOKS as SUBAGENT_HOOKS
from delegate_check.conformance.subagent.declaration import Declaration
from delegate_check.engine.gate.evidence import read_evidence
from delegate_check.reports.hooks import example_for
from tests.reports.samples import row


def example(message, **more):
    return example_for(row("any.claim", "not_run", reason="needs", message=message, **more), None)


def as_arguments(line):
    return eval(f"dict({line})")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "claim", "opening", "changes"),
    [
        ("executor", "executor.cancel-stops-work", "@executor(", {}),
        ("executor", "executor.unconfigured-is-closed", "@executor(", {}),
        ("host", "sync.error-is-stored", "yield SimpleNamespace(", {"cursor=service.sync.cursor,": ""}),
        ("subagents", "subagent.depth-bounded", "@subagents(", {'limits={"depth": 1},': ""}),
        ("subagents", "subagent.transcript-kept", "@subagents(", {'"depth-bounded"': '"transcript-kept"'}),
    ],
)
def test_pasting_the_line_supplies_what_the_row_needed(command_line, kind, claim, opening, changes):
    def run():
        printed = command_line("run", "--jobs", "1", "--claim", claim)[1]
        evidence = read_evidence(Path("evidence/evidence.json"))
        return next(one for one in evidence.claims if one.id == claim), evidence.subjects[0], printed

    command_line("init", "--kind", kind)
    file = Path("delegation_subject.py")
    for old, new in changes.items():
        file.write_text(file.read_text().replace(old, new))
    before, provenance, printed = run()
    line = example_for(before, provenance).code
    assert line in printed and f"`{line}`" in Path("evidence/evidence.md").read_text()
    file.write_text(file.read_text().replace(opening, f"{opening}{line}"))
    assert run()[0].message != before.message


@pytest.mark.parametrize("name", [*EXECUTOR_HOOKS, *PORT_HOOKS])
def test_every_hook_has_a_line(name):
    assert list(as_arguments(example(f"It needs the `{name}` hook.").code)) == [name]


@pytest.mark.parametrize("name", SUBAGENT_HOOKS)
def test_the_decorator_accepts_the_line_of_every_sub_agent_hook(name):
    assert dict(Declaration(promises=[], **as_arguments(example(f"It needs @subagents({name}=...).").code)))[name]


def test_a_driver_is_not_offered_python():
    found = example("It needs the `cancel` hook.", command="delegate-check run --command ./driver --claim x")
    assert found.code == '"hooks": ["cancel"]'


@pytest.mark.parametrize("message", ["It needs `list` to show `remote_status`.", "It needs `codex` on PATH: get it."])
def test_no_line_is_offered_where_no_hook_is_missing(message):
    assert example(message) is None
