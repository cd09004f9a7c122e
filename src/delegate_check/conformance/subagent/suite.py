from delegate_check.conformance.subagent.bounds import (
    Depth,
    FullWindow,
    Handoff,
    ResultSize,
    StepBudget,
    StepCeiling,
    Window,
)
from delegate_check.conformance.subagent.declaration import HOOKS, PROMISES
from delegate_check.conformance.subagent.disturbances import Cancel, FailingNeighbours, NoFalseSuccess, TellStory
from delegate_check.conformance.subagent.grants import Grants
from delegate_check.conformance.subagent.hooks import EditSettings, FailureCodes, InvalidOutput, Progress, Transcripts
from delegate_check.conformance.subagent.judge import WATCHED, judge
from delegate_check.conformance.subagent.life import Life
from delegate_check.conformance.subagent.steps import Expect, RunPlay, Witness
from delegate_check.engine.common.suites import Suite

SUITE = Suite(
    steps=(
        *(RunPlay, Expect, Witness, Grants, Life),
        *(Handoff, ResultSize, Depth, StepBudget, StepCeiling, Window, FullWindow),
        *(FailureCodes, InvalidOutput, Transcripts, Progress, EditSettings),
        *(TellStory, FailingNeighbours, NoFalseSuccess, Cancel),
    ),
    invariants=(judge,),
    watched=WATCHED,
    needs=(*HOOKS, "instrumented_tools", "async_subject", *(f"promise:{name}" for name in PROMISES)),
    foundation="subagent.result-returns",
)
