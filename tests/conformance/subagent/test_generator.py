"""Random trees are fair to the references, and find flaws in scope and approval."""

import json
import re
from pathlib import Path
from random import Random

import pytest

from delegate_check.conformance.subagent import mutants
from delegate_check.conformance.subagent.generator import scenarios
from delegate_check.conformance.subagent.mutants import MUTANTS
from delegate_check.conformance.subagent.subjects import inheriting, read_only
from delegate_check.engine.catalog.suites import invariants_of, vocabulary
from delegate_check.scenarios.format import Scenario
from delegate_check.scenarios.runner import run_steps
from delegate_check.scenarios.stage import Options


def generated(subject, count):
    write, choices = scenarios(subject), Random(0)
    return (write(choices.choice) for _ in range(count))


def compiled(steps):
    [variant] = vocabulary(["subagent"]).compile(Scenario.of({"format": 1, "id": "random", "steps": steps}))
    return variant.steps


def play(steps, subject):
    return run_steps(compiled(steps), subject, invariants_of(subject), 0, Options())


def test_every_generated_scenario_is_valid():
    assert all(map(compiled, generated(inheriting, 200)))


@pytest.mark.parametrize("subject", [inheriting, read_only], ids=lambda subject: subject.name)
def test_the_references_keep_within_their_grants(subject):
    for steps in generated(subject, 8):
        run = play(steps, subject)
        assert (run.verdict.status, run.breaches) == ("passed", {}), run.verdict.message


@pytest.mark.parametrize(
    "name", ["GrantsDeclaredTools", "WholeCatalogue", "OwnGate", "SharesApprovals", "InheritsAutoApproval"]
)
@pytest.mark.slow
def test_a_flaw_is_found_and_its_claim_named(name):
    [mutant] = [mutant for mutant in MUTANTS if mutant.subject.name == name]
    assert any(mutant.claim in play(steps, mutant.subject).breaches for steps in generated(mutant.subject, 300))


def test_the_names_of_children_are_identifiers():
    """Some runtimes make a function of each child."""
    claims = Path(mutants.__file__).with_name("claims").glob("*.yaml")
    texts = [*(claim.read_text() for claim in claims), *map(json.dumps, generated(inheriting, 8))]

    names = {name for text in texts for name in re.findall(r'\b(?:delegate|agent)"?: "?([\w-]+)', text)}

    assert {"other_kind", "agent_1"} <= names
    assert [name for name in names if not name.isidentifier()] == []
