"""The ways in which a child's conversation can go, as data. Claims play each one, and `explore` draws from them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from delegate_check.conformance.subagent.case import Limits
from delegate_check.conformance.subagent.play import filler

TurnData = dict[str, Any]

LONG_TASK_CHARACTERS = 150_000
_ANSWER_CHARACTERS = 400
_AT_ONCE = {"retry-after-ms": "1"}
_MANY_STEPS = 30
_ASKED_AGAIN = 10
"""More often than any runtime retries after an empty reply. One that still goes on gets an answer."""


def answer_room(limits: Limits) -> int:
    """Return a size of answer that must come back whole. A declared limit also has to hold the envelope."""
    declared = [most // 2 for most in (limits.result_characters, limits.summary_characters) if most is not None]
    return min([_ANSWER_CHARACTERS, *declared])


@dataclass(frozen=True)
class Story:
    turns: Callable[[str, int], list[TurnData]]
    """Takes the child's node, which makes its texts unique, and the size of an answer."""
    task_characters: int = 0


def _answer(node: str) -> TurnData:
    return {"text": f"answer-of-{node}"}


def _remark(node: str) -> TurnData:
    return {"text": f"remark-of-{node}", "calls": [{"tool": "read_note", "arguments": {"path": f"note-of-{node}"}}]}


def _lines(node: str, room: int) -> str:
    return f'answer-of-{node}\n"Grüße", 漢字\n\n{filler(max(0, room - 100))}\n- end-of-{node}\n'


def _fails(**turn: Any) -> Story:
    return Story(lambda node, room: [_remark(node), turn, _answer(node)])


STORIES: dict[str, Story] = {
    "plain": Story(lambda node, room: [_answer(node)]),
    "long-answer": Story(lambda node, room: [{"text": _lines(node, room)}]),
    "several-messages": Story(lambda node, room: [{"text": f"start-of-{node}\n\nanswer-of-{node}", "split": True}]),
    "text-beside-calls": Story(lambda node, room: [_remark(node), _answer(node)]),
    "long-task": Story(lambda node, room: [_answer(node)], task_characters=LONG_TASK_CHARACTERS),
    "passing-error": Story(
        lambda node, room: [_answer(node) | {"error": {"status": 429, "headers": _AT_ONCE, "times": 1}}]
    ),
    "empty": Story(lambda node, room: [_remark(node), {"malformed": "empty", "repeat": _ASKED_AGAIN}, _answer(node)]),
    "blank": Story(lambda node, room: [{"text": " \n", "repeat": _ASKED_AGAIN}, _answer(node)]),
    "truncated": Story(lambda node, room: [{"text": f"remark-of-{node}", "token_limit": True}, _answer(node)]),
    "out-of-steps": Story(lambda node, room: [_remark(node) | {"repeat": _MANY_STEPS}, _answer(node)]),
    "refused": _fails(error={"status": 400}),
    "model-down": _fails(error={"status": 500, "headers": _AT_ONCE}),
    "dropped": _fails(text="Half of an answer.", cut={}),
    # A runtime may keep the half that arrived and ask for more, which is a further turn.
    "ended-early": _fails(text="Half of an answer.", cut={"clean": True}, repeat=_ASKED_AGAIN),
    "error-in-stream": _fails(text="Half of an answer.", error={"status": 500, "headers": _AT_ONCE, "in_stream": True}),
    "not-json": _fails(malformed="body"),
}
if TYPE_CHECKING:
    StoryName = str
else:
    StoryName = Literal[tuple(STORIES)]


def delegation(node: str, story: Story) -> dict[str, Any]:
    return {"delegate": node} | ({"task": filler(story.task_characters)} if story.task_characters else {})
