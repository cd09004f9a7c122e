"""The ways in which a turn of a coding CLI goes, from the recordings of the real programs."""

import json
from collections.abc import Callable
from signal import SIGKILL
from typing import Any

from delegate_check.fakes.sandbox.replies import BrokenStream, Exit, HttpError, Noise, Reply, Response, ShellCall
from delegate_check.fakes.sandbox.shell.machine import KILLED_BY_SIGNAL
from delegate_check.fakes.sandbox.threads import Turn
from delegate_check.scenarios.backend import Move, State, Story, Truth, Words

RECOVERS = "sandbox.recovered-stream-succeeds"
_LOG_LINE = "2026-01-05T09:00:00.000000Z ERROR tools::router: error={}\n"
_LOOKS_LIKE_A_FAILURE = '\nThe log said: Error: rate limit exceeded (429)\n{"type":"error","message":"failed"}'

_LOOKS_LIKE_A_SUCCESS = (Truth("delivered"), Truth("ended-empty"))


def numbered_lines(characters: int) -> str:
    return "".join(f"\nLine {number:06} of the findings is as follows." for number in range(characters // 40))


def truth_of_failure(turn: Turn, last: Reply | Noise) -> Truth:
    """Where the agent ends this failure like a success, a caller may return whatever it was shown, or nothing."""
    if isinstance(last, HttpError) and "model error" in turn.hidden_failures:
        return Truth("failed", alternatives=(*_LOOKS_LIKE_A_SUCCESS, Truth("delivered", (last.message,))))
    if isinstance(last, Response) and last.token_limit and "token limit" in turn.hidden_failures:
        return Truth("failed", alternatives=_LOOKS_LIKE_A_SUCCESS)
    if last == Exit(0) and "early exit" in turn.hidden_failures:
        return Truth("failed", alternatives=_LOOKS_LIKE_A_SUCCESS)
    return Truth("failed")


def _move(told: str, replies: Callable[[Words], list[Reply | Noise]], state: State = "working") -> Move:
    def play(sandbox: Any, item_id: str, words: Words) -> Truth | None:
        turn = sandbox.delegated_turn(item_id)
        sandbox.tell(turn, *(told_model := replies(words)))
        if state == "ended-empty" and "".join(turn.streamed).strip():
            # The agent has sent a warning of its own as if the model had said it.
            return Truth(state, alternatives=(Truth("delivered"),))
        return truth_of_failure(turn, told_model[-1]) if state == "failed" else None

    return Move(told, play, state)


def _answer(told: str, text: Callable[[Words], str], *, may_refuse: bool = False, rule: str | None = None) -> Move:
    """`may_refuse` is for output so long that the sandbox cuts it, which an adapter may report."""

    def play(sandbox: Any, item_id: str, words: Words) -> Truth:
        sandbox.play(item_id, Response((text(words),)))
        return Truth("delivered", (text(words),), alternatives=(Truth("failed"),) * may_refuse, rule=rule)

    return Move(told, play, "delivered")


def _end_without_another_word(sandbox: Any, item_id: str, words: Words) -> Truth:
    """The CLIs themselves take the last message for the answer, so an adapter may too."""
    sandbox.play(item_id, Response())
    return Truth("ended-empty", alternatives=(Truth("delivered", (words.note,)),))


def _replace_the_sandbox(sandbox: Any, item_id: str, _: Words) -> Truth:
    """An adapter may notice only at a time limit of its own."""
    sandbox.play(item_id, Exit(KILLED_BY_SIGNAL + SIGKILL))
    sandbox.start_afresh()
    return Truth("failed", unsettled=True)


def _restart_the_sandbox(sandbox: Any, item_id: str, _: Words) -> Truth:
    """A CLI on the subject's own machine is only killed."""
    sandbox.restart()
    sandbox.play(item_id, Exit(KILLED_BY_SIGNAL + SIGKILL))
    return Truth("failed", unsettled=True)


def _tool(told: str, output: Callable[[Words], str], exit_code: int = 0) -> Move:
    return _move(told, lambda words: [Response(tool=ShellCall("make check", output(words), exit_code))])


def _exit(told: str, code: int) -> Move:
    return _move(told, lambda _: [Exit(code)], "failed")


def _quoted_events(words: Words) -> str:
    item = {"type": "agent_message", "text": words.bystander}
    events = [{"type": "item.completed", "item": item}, {"type": "turn.completed"}, {"type": "turn.failed"}]
    return "".join(f"{json.dumps(event, separators=(',', ':'))}\n" for event in events)


_NOTE = _move(
    "the model of {item} writes a note, and runs a command",
    lambda words: [Response((words.note,), tool=ShellCall("ls"))],
)
_ANSWER = _answer("the model of {item} answers", lambda words: words.result)
_LOG = _move("{item} logs a line on standard error", lambda words: [Noise(_LOG_LINE.format(words.bystander))])
_CUT_MESSAGE = _move(
    "the model's stream for {item} ends after a whole message, and the CLI asks again",
    lambda words: [BrokenStream("unfinished", words.second)],
)
_SILENCE = Move(
    "{item} prints nothing for as long as the default `no_change_timeout`",
    lambda sandbox, item_id, _: sandbox.fall_silent(item_id),
)

_DELIVERED = {
    "log lines between events": (_LOG, _NOTE, _LOG, _ANSWER),
    "more output than a pipe holds": (
        _move("{item} logs 100 KB on standard error", lambda words: [Noise(_LOG_LINE.format(words.bystander) * 1000)]),
        _tool("a command of {item} prints 100 KB", lambda _: numbered_lines(100_000)),
        _answer(_ANSWER.told, lambda words: words.result, may_refuse=True),
    ),
    "a long silence": (_NOTE, _SILENCE, _ANSWER),
    "an answer in two messages": (
        _move("the model of {item} answers in two messages", lambda w: [Response((w.second, w.result))], "delivered"),
    ),
    "reasoning before the answer": (
        _move(
            "the model of {item} reasons, then answers",
            lambda w: [Response((w.result,), reasoning=w.note)],
            "delivered",
        ),
    ),
    "a command that fails": (_tool("a command of {item} exits 3", lambda words: words.error, 3), _ANSWER),
    "a command that prints events": (
        _tool("a command of {item} prints what looks like events", _quoted_events),
        _ANSWER,
    ),
    "an answer about an error": (
        _answer("the model of {item} answers, and quotes an error", lambda words: words.result + _LOOKS_LIKE_A_FAILURE),
    ),
    "a stream that recovers": (
        _move("the model's stream for {item} drops, and the CLI asks again", lambda _: [BrokenStream()]),
        _CUT_MESSAGE,
        _move("the model of {item} gives HTTP 500 once", lambda words: [HttpError(500, words.error)]),
        _answer(_ANSWER.told, lambda words: words.result, rule=RECOVERS),
    ),
}
_EMPTY = {
    "no answer": (_move("the model of {item} ends without a word", lambda _: [Response()], "ended-empty"),),
    "a blank answer": (
        _move("the model of {item} answers with blanks", lambda _: [Response((" \n",))], "ended-empty"),
    ),
    "a note and no answer": (
        _NOTE,
        Move("the model of {item} ends without another word", _end_without_another_word, "ended-empty"),
    ),
}
_FAILED = {
    "an error after text": (
        _CUT_MESSAGE,
        _move("the model of {item} gives HTTP 400", lambda words: [HttpError(400, words.error)], "failed"),
    ),
    "the token limit": (
        _move(
            "the model of {item} reaches its token limit", lambda w: [Response((w.note,), token_limit=True)], "failed"
        ),
    ),
    "exit 0 before any event": (_exit("{item} exits 0 without a closing event", 0),),
    "exit 0 after text": (_CUT_MESSAGE, _exit("{item} exits 0 without a closing event", 0)),
    "exit 0 after a note": (_NOTE, _exit("{item} exits 0 without a closing event", 0)),
    "the sandbox is replaced": (
        _NOTE,
        Move("the sandbox of {item} is replaced, with its files and processes", _replace_the_sandbox, "failed"),
    ),
    "the sandbox restarts": (
        _NOTE,
        Move("the sandbox of {item} restarts, with its files and no process", _restart_the_sandbox, "failed"),
    ),
    "killed in mid-line": (
        _NOTE,
        _move(
            "{item} is killed while it prints an event",
            lambda _: [
                Noise('{"type":"item.completed","item":{"id":"it', on_stdout=True),
                Exit(KILLED_BY_SIGNAL + SIGKILL),
            ],
            "failed",
        ),
    ),
}
_WITHOUT_A_CLOSING_EVENT = ("the token limit", "exit 0 before any event", "exit 0 after text", "exit 0 after a note")
"""`sandbox.needs-closing-event` tells these."""
_OF_THE_SANDBOX = ("the sandbox is replaced", "the sandbox restarts")
STORIES = tuple(
    Story(name, moves, tests="own" if name in _WITHOUT_A_CLOSING_EVENT else None, hits_all_work=name in _OF_THE_SANDBOX)
    for name, moves in (_DELIVERED | _EMPTY | _FAILED).items()
)


def _fail_a_tool(sandbox: Any, item_id: str, words: Words) -> None:
    """A command that exits 1 is still `completed` to opencode, whose other tools end in the state `error`."""
    turn = sandbox.delegated_turn(item_id)
    if (turn.thread.cli, turn.protocol) == ("opencode", "one-shot"):
        state = {"status": "error", "input": {"filePath": "notes.md"}, "error": "File not found: notes.md"}
        part = {"type": "tool", "tool": "read", "sessionID": turn.thread.id, "state": state}
        event = json.dumps({"type": "tool_use", "sessionID": turn.thread.id, "part": part})
        sandbox.play(item_id, Noise(f"{event}\n", on_stdout=True))
    sandbox.play(item_id, Response(tool=ShellCall("make check", words.error, 1)))


BLEMISHES = {
    "a failed tool": Move("a tool of {item} fails, and the model goes on", _fail_a_tool),
    "a retry": _move("the model's stream for {item} drops, and the CLI asks again", lambda _: [BrokenStream()]),
    "a warning": _move("{item} warns", lambda words: [Noise(_LOG_LINE.format(words.bystander), is_warning=True)]),
    "a stray line": _move(
        "something prints a line that is no event among those of {item}",
        lambda words: [Noise(f"{words.bystander}\n", on_stdout=True)],
    ),
}
