from ..common.suites import Suite
from .expectations import (
    ExpectPrompt,
    ExpectSameStatus,
    ExpectSettled,
    ExpectStarted,
    ExpectTurnHandle,
    ExpectUsage,
    InventTurn,
)
from .hook_steps import Cancel, FollowUp
from .model_steps import Answer, AnswerInPieces, CutOff, Disturb, UseTool
from .real_round import RealRound
from .session_steps import ExpectRunning, ExpectSessionsKept, OpenSessions, UseSuccessor

_ONCE = (
    "In a sandbox, derive the turn's directory from the operation id, and start the CLI only if `mkdir` of a marker "
    "there succeeds."
)

SUITE = Suite(
    steps=(
        *(Answer, AnswerInPieces, UseTool, Disturb, CutOff, FollowUp, Cancel, InventTurn, RealRound),
        *(OpenSessions, UseSuccessor, ExpectRunning, ExpectSessionsKept),
        *(ExpectTurnHandle, ExpectSameStatus, ExpectPrompt, ExpectStarted, ExpectSettled, ExpectUsage),
    ),
    uses=("executor",),
    advice={
        f"executor.{name}": _ONCE
        for name in ("retry-creates-no-duplicate", "lost-response-adopted", "crash-then-retry")
    },
    explains={
        "executor.cancel-stops-work": "sandbox.cancel-works",
        "executor.follow-up-continues": "sandbox.follow-up-works",
    },
    on_loopback={"sandbox.real-round": "--real-clis"},
    never_live={"sandbox.real-round": "It needs a real sandbox service, and delegate-check cannot drive one."},
)
