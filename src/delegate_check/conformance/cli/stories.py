"""The ways in which only a turn over ACP or codex's app-server goes. In another mode, such a story is left out."""

from collections.abc import Callable
from typing import Any

from delegate_check.fakes.sandbox.replies import Reply, Response, ShellCall, Stop, SubAgent
from delegate_check.fakes.sandbox.threads import Turn
from delegate_check.scenarios.backend import Move, State, Story, Truth, Words
from delegate_check.scenarios.verdicts import LeftOut

ACP, APP_SERVER = "acp", "app-server"
_NAMES = {ACP: "ACP", APP_SERVER: "codex's app-server"}
NOT_ASKED = "what the agent does not ask about, as the subject starts it"
_LATE_REPLY_SECONDS = 2.0
"""Shorter than any sound time limit on a reply."""


def require_protocol(turn: Turn, *protocols: str) -> None:
    if turn.protocol not in protocols:
        raise LeftOut(f"what happens only over {' or '.join(_NAMES[one] for one in protocols)}")


def delay_turn_start_replies(cli: Any) -> None:
    cli.codex.turn_start_delay_seconds = _LATE_REPLY_SECONDS


def _move(told: str, replies: Callable[[Words], list[Reply]], state: State, *protocols: str) -> Move:
    def play(cli: Any, item_id: str, words: Words) -> Truth | None:
        require_protocol(cli.delegated_turn(item_id), *(protocols or _NAMES))
        cli.play(item_id, *replies(words))
        return Truth("failed", alternatives=(Truth("cancelled"),)) if state == "failed" else None

    return Move(told, play, state)


def _sub_agent(told: str, *, fails: bool = False) -> Move:
    told = f"{{item}} starts a sub-agent, which {told} on the same connection"
    return _move(told, lambda words: [SubAgent(words.bystander, fails=fails)], "working", APP_SERVER)


def _stop(reason: Any, *protocols: str) -> Move:
    told = f"after some text, the turn of {{item}} ends as {'`' + reason + '`' if protocols else 'cancelled'}"
    return _move(told, lambda words: [Stop(reason, words.note)], "failed", *protocols)


def _answer(told: str = "the model of {item} answers", protocol: str = APP_SERVER) -> Move:
    return _move(told, lambda words: [Response((words.result,))], "delivered", protocol)


def _send_updates_first(cli: Any) -> None:
    cli.threads.updates_come_first = True


_OUTLASTED = _move(
    "{item} starts a sub-agent and answers. The sub-agent answers three seconds later",
    lambda words: [SubAgent(words.bystander, seconds=3), Response((words.result,))],
    "delivered",
    APP_SERVER,
)
_THOUGHTS = _move(
    "the model of {item} thinks aloud, runs a command, thinks again and answers",
    lambda words: [
        Response(tool=ShellCall("ls"), reasoning=words.bystander),
        Response((words.result,), reasoning=words.bystander),
    ],
    "delivered",
)
_SILENT_END = _move("the model of {item} ends without a word", lambda _: [Response()], "ended-empty")

PROTOCOL_STORIES = (
    Story("thoughts that are no part of the answer", (_THOUGHTS,)),
    Story("a sub-agent that answers first", (_sub_agent("answers"), _answer())),
    Story("a sub-agent that fails", (_sub_agent("fails", fails=True), _answer())),
    Story("a sub-agent that answers last", (_OUTLASTED,)),
    Story("only a sub-agent answers", (_sub_agent("answers"), _SILENT_END)),
    Story(
        "an ending before the reply to turn/start",
        (_answer("{item} sends its answer and `turn/completed`, and only then the reply to `turn/start`"),),
        before=delay_turn_start_replies,
        may_be_declined=False,
    ),
    Story(
        "an update before the reply to session/new",
        (_answer(protocol=ACP),),
        before=_send_updates_first,
        may_be_declined=False,
    ),
    Story("cancelled from elsewhere", (_stop("cancelled"),)),
    *(Story(f"the stop reason {one}", (_stop(one, ACP),)) for one in ("max_tokens", "max_turn_requests", "refusal")),
)
