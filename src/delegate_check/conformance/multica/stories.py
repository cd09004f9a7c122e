"""The ways in which work goes on Multica, taken from its source.

Most are combinations of how the run ends, what the issue's status becomes, and which of the two comes first.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

from delegate_check.fakes.multica.board import Board
from delegate_check.scenarios.backend import Ending, Move, Story, Truth, Words

_Act = Callable[[Board, str, Words], object]
_TruthOf = Callable[[Words], Truth]
_SIGN_OFF = "I have posted my findings as a comment."
_STATUSES = ("in_progress", "in_review", "done", "blocked", "cancelled")
_WORKING, _FAILED = Truth("working"), Truth("failed")


def _move(told: str, act: _Act, truth: Truth | _TruthOf = _WORKING) -> Move:
    def play(fake: Any, issue: str, words: Words) -> Truth:
        act(fake.board, issue, words)
        return truth if isinstance(truth, Truth) else truth(words)

    return Move(told, play)


def _delivered(words: Words, status: str | None = "in_review") -> Truth:
    """Agents are told to set `in_review` when they deliver, but nothing forces them to."""
    rule = "multica.result-at-review" if status == "in_review" else None
    return Truth("delivered", (words.result,), may_refuse=status in (None, "in_progress"), rule=rule)


def _truth(ending: str | None, status: str | None, words: Words) -> Truth:
    """Return the true state of the work. `ending` is None while the run goes on."""
    answered = ending in ("a comment", "output only")
    if status == "blocked":
        return Truth("needs-input")
    if status == "cancelled":  # Cancelling the issue does not stop its run.
        return Truth("cancelled", unsettled=not ending, alternatives=(_delivered(words),) * answered)
    if ending is None:
        return replace(_WORKING, alternatives=(Truth("ended-empty"),) * (status == "done"))
    if answered:
        return _delivered(words, status)
    return Truth("ended-empty" if ending == "silence" else "failed" if ending == "a failure" else "cancelled")


def _comment_and_complete(board: Board, issue: str, words: Words) -> None:
    board.comment(issue, words.result, author="agent")
    board.complete_run(issue, _SIGN_OFF)


_ENDINGS: dict[str, _Act] = {
    "a comment": _comment_and_complete,
    "output only": lambda board, issue, words: board.complete_run(issue, words.result),
    "silence": lambda board, issue, words: board.complete_run(issue, ""),
    "a failure": lambda board, issue, words: board.fail_run(issue, words.error),
    "a cancelled run": lambda board, issue, words: board.cancel_run(issue),
}


def _begin(note: bool, truth: Truth | _TruthOf = _WORKING) -> Move:
    def act(board: Board, issue: str, words: Words) -> None:
        board.start_run(issue)
        if note:
            board.comment(issue, words.note, author="agent")

    return _move("the agent starts on {item}" + ", and posts a note" * note, act, truth)


def _set(status: str, truth: Truth | _TruthOf) -> Move:
    return _move(f"{{item}} is set to {status}", lambda board, issue, words: board.update(issue, status=status), truth)


def _one_run(ending: str, status: str | None, status_first: bool) -> Story:
    def end(then: str | None) -> Move:
        return _move(
            f"the run on {{item}} ends with {ending}", _ENDINGS[ending], lambda said: _truth(ending, then, said)
        )

    # If the agent has posted a note, the server does not post its output, and the note would look like the answer.
    moves = [_begin(note=ending not in ("output only", "silence"))]
    if status and status_first:
        moves += [_set(status, lambda words: _truth(None, status, words)), end(status)]
    else:
        moves += [end(None), *([_set(status, lambda words: _truth(ending, status, words))] if status else [])]
    name = f"{status}, then {ending}" if status_first else f"{ending}, then {status or 'no change of status'}"
    state = _truth(ending, status, Words(*"......")).state
    tests: Ending = "delivered" if state == "delivered" else "unfinished" if state == "needs-input" else "failed"
    return Story(name, tuple(moves), tests=tests)


def _review(board: Board, issue: str, words: Words) -> None:
    _comment_and_complete(board, issue, words)
    board.update(issue, status="in_review")


def _long_output(board: Board, issue: str, words: Words) -> None:
    board.complete_run(issue, f"{words.result}\n{'One more row was checked. ' * 400}\n{words.second}")
    board.update(issue, status="in_review")


def _long_thread(board: Board, issue: str, words: Words) -> None:
    for number in range(60):
        board.comment(issue, f"Step {number} is under way.", author="agent")
        board.comment(issue, f"/note {words.bystander}")


def _mention(board: Board, issue: str, words: Words) -> None:
    board.comment(issue, f"{board.mention} {words.bystander}")


def _amend(board: Board, issue: str, words: Words) -> None:
    board.comment(issue, f"{words.result}\n\n{words.second}", author="agent")
    board.complete_run(issue, _SIGN_OFF)


def _attach(fake: Any, issue: str, words: Words) -> Truth:
    comment = fake.board.comment(issue, words.result, author="agent", attachments=["report.pdf", "totals.csv"])
    fake.board.complete_run(issue, _SIGN_OFF)
    fake.board.update(issue, status="done")
    return Truth("delivered", (words.result,), tuple(attachment.path for attachment in comment.attachments))


def _expire(board: Board, issue: str, words: Words) -> None:
    board.assign(issue)
    board.expire_run(issue)


def _maybe_delivered(words: Words) -> Truth:
    return replace(_WORKING, alternatives=(_delivered(words),))


def _in_full(words: Words) -> Truth:
    return replace(_delivered(words), texts=(words.result, words.second))


def _story(name: str, tests: Ending, *moves: Move, before: Callable[[Any], object] | None = None) -> Story:
    return Story(name, moves, before, tests)


_NOTE = _begin(note=True)
_REVIEW = _move("the agent answers on {item}, sets in_review and ends its run", _review, _delivered)
_FAIL = _move("the run on {item} fails", _ENDINGS["a failure"], _FAILED)
_THANKS = _move(
    "a person's remark wakes the agent of {item}",
    lambda board, issue, words: board.comment(issue, words.bystander),
    _maybe_delivered,
)
_NOTHING = _move("no run is ever queued for {item}", lambda board, issue, words: None, _FAILED)

STORIES = (
    *(_one_run(ending, status, False) for ending, status in product(_ENDINGS, (None, *_STATUSES))),
    *(_one_run(ending, status, True) for ending, status in product(_ENDINGS, _STATUSES)),
    _story("an agent that starts at once", "delivered", _REVIEW, before=lambda fake: setattr(fake, "is_eager", True)),
    _story(
        "a machine prepares the run",
        "delivered",
        _move("a machine takes the run on {item}", lambda board, issue, words: board.claim_run(issue)),
        _move(
            "the run on {item} waits for its directory",
            lambda board, issue, words: board.claim_run(issue, directory_is_busy=True),
        ),
        _REVIEW,
    ),
    _story("a long thread", "delivered", _move("120 notes are posted on {item}", _long_thread), _REVIEW),
    _story(
        "output too long to post",
        "delivered",
        _move(
            "the run on {item} ends with 10,000 characters of output, and the server posts a notice in their place",
            _long_output,
            lambda words: replace(_in_full(words), may_refuse=True),
        ),
    ),
    _story(
        "a progress update, then output only",
        "delivered",
        _move(
            "the agent posts a progress_update on {item}",
            lambda board, issue, words: board.comment(issue, words.note, author="agent", type="progress_update"),
        ),
        _move(
            "the run ends with output, which is not posted",
            _ENDINGS["output only"],
            lambda said: _delivered(said, None),
        ),
    ),
    *(
        _story(
            f"retried by the server after {reason}",
            "delivered",
            _NOTE,
            _move(
                "the run on {item} dies, and the server queues another",
                lambda board, issue, words, reason=reason: board.interrupt_run(issue, reason),  # type: ignore[misc]
            ),
            _REVIEW,
        )
        for reason in ("timeout", "runtime_offline")
    ),
    _story(
        "failed, then rerun",
        "delivered",
        _NOTE,
        _FAIL,
        _move("a person reruns {item}", lambda board, issue, words: board.rerun(issue)),
        _REVIEW,
    ),
    _story(
        "delivered, then a later run fails",
        "delivered",
        _REVIEW,
        _THANKS,
        _begin(note=True, truth=_maybe_delivered),
        _move("that run fails", _ENDINGS["a failure"], lambda words: replace(_delivered(words), may_refuse=True)),
    ),
    _story(
        "delivered, then a later run has nothing to add",
        "delivered",
        _REVIEW,
        _THANKS,
        _move("that run ends with `Done.`", lambda board, issue, words: board.complete_run(issue, "Done."), _delivered),
    ),
    _story(
        "a mention starts a second run",
        "delivered",
        _NOTE,
        _move("a person mentions the agent on {item}, which queues a second run", _mention),
        _move("the first run answers, and sets in_review", _review, _maybe_delivered),
        _move("the second run replies with more", _amend, _in_full),
    ),
    _story("attachments", "artifacts", _NOTE, Move("the agent answers on {item}, with two attachments", _attach)),
    _story("an agent without a runtime", "failed", _NOTHING, before=lambda fake: fake.board.block_agent("no_runtime")),
    _story("a broken CLI", "failed", _NOTHING, before=lambda fake: fake.board.block_agent("runtime_unusable")),
    _story("expired in the queue", "failed", _move("no machine takes the run on {item} in time", _expire, _FAILED)),
    _story(
        "lost for good",
        "failed",
        _NOTE,
        _set("in_progress", _WORKING),
        _move(
            "the last attempt dies, and {item} goes back to todo",
            lambda board, issue, words: board.lose_run(issue),
            _FAILED,
        ),
    ),
)


def _ask(board: Board, issue: str, words: Words) -> None:
    board.comment(issue, words.question, author="agent")
    board.update(issue, status="blocked")
    board.complete_run(issue, words.question)


def _retry(board: Board, issue: str, words: Words) -> None:
    board.interrupt_run(issue)
    board.start_run(issue)


QUESTION = _move("the agent asks a question on {item}, and sets it to blocked", _ask, Truth("needs-input"))
BLEMISHES = {
    "a failed tool": _move(
        "the agent reports a tool that failed on {item}",
        lambda board, issue, words: board.comment(issue, "A tool failed.", author="agent", type="progress_update"),
    ),
    "a retry": _move("the run on {item} dies, and the server starts another", _retry),
    "a warning": _move(
        "the server warns on {item}",
        lambda board, issue, words: board.comment(issue, words.bystander, author="system", type="system"),
    ),
    "a stray line": _move(
        "a person leaves a note on {item}", lambda board, issue, words: board.comment(issue, f"/note {words.bystander}")
    ),
}
