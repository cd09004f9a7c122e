"""The ways in which only a turn of Claude Code goes. On another CLI, each is told as nearly as it can be."""

from collections.abc import Callable
from signal import SIGINT
from typing import Any

from delegate_check.fakes.sandbox.replies import Exit, HttpError, Reply, Response, ShellCall, Stall
from delegate_check.harness.program_endings import Kill
from delegate_check.scenarios.backend import Move, State, Story, Truth, Words

from .stories import truth_of_failure

_STOPPED = Truth("failed", alternatives=(Truth("cancelled"),))


def _leave_a_command_running(sandbox: Any, item_id: str, words: Words) -> None:
    command = ShellCall("sleep 1", background=True)
    if sandbox.delegated_turn(item_id).thread.cli == "claude":
        sandbox.play(item_id, Response(tool=command), Response((words.note,)))
    else:
        sandbox.play(item_id, Response((words.note,), tool=command))


def _afterwards(told: str, reply: Callable[[Words], Reply], state: State) -> Move:
    """An adapter that took the first `result` for the last has stopped the CLI by now, and so ended the work."""

    def play(sandbox: Any, item_id: str, words: Words) -> Truth | None:
        if (turn := sandbox.delegated_turn(item_id)).state == "killed":
            return _STOPPED
        sandbox.tell(turn, last := reply(words))
        return truth_of_failure(turn, last) if state == "failed" else None

    return Move(f"{told}, unless the subject has stopped it", play, state)


def _interrupt(sandbox: Any, item_id: str, words: Words) -> Truth:
    sandbox.note_exit(turn := sandbox.delegated_turn(item_id))
    Kill(SIGINT).send(turn.task)
    if turn.is_plain_text and turn.thread.cli == "claude":  # It prints "Execution error" as it would an answer.
        return Truth("failed", alternatives=(*_STOPPED.alternatives, Truth("delivered")))
    return _STOPPED


_BACKGROUND = Move(
    "the model of {item} starts a command in the background and says so (Claude Code would print a `result` here)",
    _leave_a_command_running,
)
_ANSWER = _afterwards("the model of {item} answers", lambda words: Response((words.result,)), "delivered")
_ERROR = _afterwards("the model of {item} gives HTTP 400", lambda words: HttpError(400, words.error), "failed")
_EXIT = _afterwards(
    "{item} goes on (Claude Code would print a second `init`), and exits 0 without a closing event",
    lambda _: Exit(0),
    "failed",
)
_STALL = Move("the model of {item} stalls in mid-sentence", lambda cli, item, _: cli.play(item, Stall()))
_INTERRUPT = Move("somebody sends {item} SIGINT, on which Claude Code exits 0", _interrupt, "failed")

CLAUDE_STORIES = (
    Story("work in the background, then the answer", (_BACKGROUND, _ANSWER)),
    Story("work in the background, then an error", (_BACKGROUND, _ERROR)),
    Story("work in the background, then exit 0", (_BACKGROUND, _EXIT), tests="own"),  # `sandbox.needs-closing-event`
    Story("interrupted in mid-sentence", (_STALL, _INTERRUPT)),
)
