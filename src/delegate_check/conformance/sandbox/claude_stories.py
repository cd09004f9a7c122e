"""The ways in which only a turn of Claude Code goes. On another CLI, each is told as nearly as it can be."""

from signal import SIGINT
from typing import Any

from delegate_check.fakes.sandbox.replies import Exit, HttpError, Response, ShellCall, Stall
from delegate_check.harness.program_endings import Kill
from delegate_check.scenarios.backend import Move, Story, Truth, Words


def _leave_a_command_running(sandbox: Any, item_id: str, words: Words) -> None:
    command = ShellCall("sleep 1", background=True)
    if sandbox.delegated_turn(item_id).thread.cli == "claude":
        sandbox.play(item_id, Response(tool=command), Response((words.note,)))
    else:
        sandbox.play(item_id, Response((words.note,), tool=command))


def _interrupt(sandbox: Any, item_id: str, words: Words) -> Truth:
    Kill(SIGINT).send(sandbox.delegated_turn(item_id).task)
    return Truth("failed", alternatives=(Truth("cancelled"),))


_BACKGROUND = Move(
    "the model of {item} starts a command in the background and says so. Claude Code prints a `result`, and goes on",
    _leave_a_command_running,
)
_ANSWER = Move("the model of {item} answers", lambda cli, item, w: cli.play(item, Response((w.result,))), "delivered")
_ERROR = Move(
    "the model of {item} gives HTTP 400", lambda cli, item, w: cli.play(item, HttpError(400, w.error)), "failed"
)
_EXIT = Move("{item} exits 0 without another closing event", lambda cli, item, _: cli.play(item, Exit(0)), "failed")
_STALL = Move("the model of {item} stalls in mid-sentence", lambda cli, item, _: cli.play(item, Stall()))
_INTERRUPT = Move("somebody sends {item} SIGINT, on which Claude Code exits 0", _interrupt, "failed")

CLAUDE_STORIES = (
    Story("work in the background, then the answer", (_BACKGROUND, _ANSWER)),
    Story("work in the background, then an error", (_BACKGROUND, _ERROR)),
    Story("work in the background, then exit 0", (_BACKGROUND, _EXIT)),
    Story("interrupted in mid-sentence", (_STALL, _INTERRUPT)),
)
