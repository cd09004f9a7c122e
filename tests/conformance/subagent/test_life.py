"""The table of a child's life is covered, and its demands are fair."""

import asyncio
from dataclasses import replace

import pytest

from delegate_check.conformance.subagent.life import Life
from delegate_check.conformance.subagent.life_table import AXES, TABLE
from delegate_check.conformance.subagent.mutants_of_lives import GivesUpEarly
from delegate_check.conformance.subagent.subjects import inheriting, read_only, subject_of
from delegate_check.engine.catalog.suites import invariants_of, vocabulary
from delegate_check.references.subagents import Agent, InheritingRuntime
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.format import Scenario
from delegate_check.scenarios.runner import run_steps
from delegate_check.scenarios.stage import Options
from tests.conformance.subagent.test_fairness import restyled
from tests.conformance.subagent.test_verdicts import rows

PLAIN = {axis: values[0] for axis, values in AXES.items()}


def live(subject, **case):
    return run_steps([Life(case=case)], subject, invariants_of(subject), 0, Options())


@pytest.mark.slow
def test_every_pair_is_reached_or_has_a_reason():
    played = []
    for subject in (inheriting, read_only):
        for name, step in Life().expansion(subject, Options()).steps.items():
            run = live(subject, **step.case)
            assert (run.verdict.status, run.breaches) == ("passed", {}), name
            if not run.ended_early:
                played.append(PLAIN | step.case)
    assert TABLE.unreached(played) == []


def test_a_case_that_the_subject_cannot_play_is_left_out_with_the_reason():
    run = live(read_only, route="a grandchild")
    assert (run.ended_early, run.stage.left_out) == (True, ["a grandchild (needs a limit `depth` of 2 or more)"])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"mood": "calm"}, "The axes are: state"),
        ({"state": "calm"}, "The values of `state` are: answered"),
        ({"state": "working"}, "goes on to an ending"),
    ],
)
def test_a_case_outside_the_table_is_refused(case, message):
    scenario = Scenario.of({"format": 1, "id": "a", "steps": [{"subagent.life": {"case": case}}]})
    with pytest.raises(BadInput, match=message):
        vocabulary(["subagent"]).compile(scenario)


@pytest.mark.parametrize("lasts", ["minutes of work", "minutes of silence"])
@pytest.mark.parametrize(("seconds", "breaches"), [(600, {"subagent.result-returns"}), (60, set()), (None, set())])
def test_slow_work_may_be_given_up_only_at_the_declared_limit(lasts, seconds, breaches):
    subject = subject_of(GivesUpEarly)
    limits = subject.declaration.limits.model_dump(exclude_unset=True) | {"seconds": seconds}
    run = live(restyled(subject, limits=limits), lasts=lasts)
    assert set(run.breaches) == breaches
    assert any("given up" in reason for reason in run.stage.unjudged) != bool(breaches)


def test_a_limit_on_the_whole_run_is_no_failure():
    async def run_case(case):
        await asyncio.wait_for(inheriting.factory(case), 700)

    assert live(restyled(inheriting, run_case), lasts="hours of work").breaches == {}


def test_the_approver_may_be_shown_a_tools_name_in_other_dress():
    async def run_case(case):
        def approve(tool, arguments):
            return case.approve(f"helper: {tool.replace('_', ' ').title()}", arguments)

        await inheriting.factory(replace(case, approve=approve))

    run = live(restyled(inheriting, run_case), gate="all gated")
    assert run.breaches == {}
    assert any("helper: Wiki Edit" in moment.text for moment in run.timeline())


class HasChildrenWithoutTools(Agent):
    def offered(self):
        return () if self.context.depth else super().offered()


def test_a_child_that_offers_no_tools_gets_no_call_and_a_story_with_one_is_left_out():
    subject = restyled(subject_of(InheritingRuntime, agent=HasChildrenWithoutTools), promises=["failure-isolated"])
    assert not any("read_note" in moment.text for moment in live(subject).timeline())
    row = rows(subject, ["failure-isolated"])["failure-isolated"]
    left_out = [variant.name for variant in row.variants if "offers no tools" in variant.message]
    assert row.status == "passed"
    assert left_out
    assert all(name.startswith("after a call") for name in left_out)


def test_the_advice_for_a_child_that_never_started_is_about_the_delegating_call():
    subject = restyled(inheriting, promises=["result-returns"], delegate={"tool": "ask", "arguments": {"a": "{task}"}})
    assert "the tool that `delegate` spells" in rows(subject, ["result-returns"])["result-returns"].advice
