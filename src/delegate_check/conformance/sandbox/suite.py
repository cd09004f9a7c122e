from delegate_check.engine.common.suites import Suite

from .expectations import (
    ExpectPrompt,
    ExpectSameStatus,
    ExpectSettled,
    ExpectStarted,
    ExpectTurnHandle,
    ExpectUsage,
    InventTurn,
)
from .model_steps import Answer, AnswerInPieces, CancelTurn, CutOff, Disturb, FollowUp, UseTool
from .real_round import RealRound
from .session_steps import ExpectRunning, ExpectSessionsKept, OpenSessions, UseSuccessor
from .stories import RECOVERS

_ONCE = (
    "In a sandbox, derive the turn's directory from the operation id, and start the CLI only if `mkdir` of a marker "
    "there succeeds."
)

SUITE = Suite(
    steps=(
        *(Answer, AnswerInPieces, UseTool, Disturb, CutOff, FollowUp, CancelTurn, InventTurn, RealRound),
        *(OpenSessions, UseSuccessor, ExpectRunning, ExpectSessionsKept),
        *(ExpectTurnHandle, ExpectSameStatus, ExpectPrompt, ExpectStarted, ExpectSettled, ExpectUsage),
    ),
    uses=("executor",),
    watched=(RECOVERS,),
    advice={
        f"executor.{name}": _ONCE
        for name in ("retry-creates-no-duplicate", "lost-response-adopted", "crash-then-retry")
    }
    | {
        "executor.collect-returns-result": (
            "Read the events to their end, skip lines that are not JSON, and take the last message. In a sandbox, read "
            "them from a file, since it cuts a command's output at 30,000 characters."
        ),
        "executor.remote-failure-is-not-success": (
            "Claude Code's `result` is a failure if it has `is_error`, whatever its `subtype`. While a command runs in "
            "the background it prints an early `result`, and only the last one counts."
        ),
        "executor.task-arrives-intact": (
            "Pass the prompt as standard input. Linux refuses an argument of 128 KiB or more."
        ),
    },
    explains={
        "executor.handle-binds-operation": "sandbox.stdin-is-closed",
        "executor.cancel-stops-work": "sandbox.cancel-works",
        "executor.follow-up-continues": "sandbox.follow-up-works",
    },
    on_loopback={"sandbox.real-round": "--real-clis"},
)
