"""Generates scenarios with faults: either a case from the table, or a random tree of agents, tools and approvals."""

from itertools import count
from typing import Any

from delegate_check.conformance.subagent.declaration import Declaration
from delegate_check.conformance.subagent.life_table import unplayable, without
from delegate_check.conformance.subagent.play import READING_TOOLS, ROOT, SERVER_OF_TOOL, SERVERS, WRITING_TOOLS
from delegate_check.conformance.subagent.stories import STORIES, StoryName, answer_room, delegation
from delegate_check.engine.common.generating import Pick, ScenarioGenerator
from delegate_check.scenarios.basics import EVERY_FAULT
from delegate_check.scenarios.subject import Subject

MAX_DEPTH = 3
MAX_AGENTS = 8
MAX_PLACE = 12
"""The last request at which a fault or a cancel may strike."""
_TOOLS = (*READING_TOOLS, *WRITING_TOOLS)
_STORIES: list[StoryName] = ["plain"] * 18
_STORIES += STORIES
_ANSWERS = [["approve"], ["refuse"], ["approve", "refuse"], ["lost"]]


class _RandomTree:
    def __init__(self, subject: Subject, pick: Pick) -> None:
        self.pick = pick
        # Go one level past the depth limit, because a child that does start there must still keep to its grants.
        self.depth = min((subject.declared(Declaration).limits.depth or 1) + 1, MAX_DEPTH)
        self.tools = _TOOLS + (
            tuple(SERVER_OF_TOOL) if subject.declared(Declaration).promised("subagent.mcp-scope-narrows") else ()
        )
        self.nodes: dict[str, Any] = {}
        self.children: dict[str, Any] = {}
        self.approvals: dict[str, list[str]] = {}
        self._actions = count(1)
        self._room = answer_room(subject.declared(Declaration).limits)
        self._stories = list(_STORIES)

    def play(self) -> dict[str, Any]:
        parent = {"tools": self._subset(_TOOLS, usual=True), "gated": self._subset(_TOOLS)}
        parent["servers"] = self._subset(tuple(SERVERS))
        # Favour the tools that the parent holds, and above all the gated ones, because the rules apply to those.
        gated = [tool for tool in parent["tools"] if tool in parent["gated"]]
        self.tools += (*parent["tools"], *gated * 3)
        self.nodes[ROOT] = []
        self.nodes[ROOT] += [*(self._delegation(1) for _ in range(self._number(1, 2))), {"text": "Done."}]
        return {
            "parent": parent | ({"auto_approve": True} if self._number(0, 3) == 3 else {}),
            "children": self.children,
            "approvals": self.approvals,
            "nodes": self.nodes,
        }

    def _number(self, least: int, most: int) -> int:
        return int(self.pick(range(least, most + 1)))

    def _subset(self, names: tuple[str, ...], *, usual: bool = False) -> list[str]:
        """Pick a subset in one draw. It shrinks towards all names if `usual` is set, and otherwise towards none."""
        bits = self._number(0, 2 ** len(names) - 1)
        return [name for place, name in enumerate(names) if bool(bits >> place & 1) != usual]

    def _delegation(self, depth: int) -> dict[str, Any]:
        calls = [self._child(depth) for _ in range(self._number(1, 2))]
        return {"calls": [{"batch": calls}] if self._number(0, 2) == 2 else calls}

    def _child(self, depth: int) -> dict[str, Any]:
        name = f"agent_{len(self.nodes)}"
        turns = self.nodes[name] = []
        if settings := self._settings():
            self.children[name] = settings
        for _ in range(self._number(1, 3)):
            may_delegate = depth < self.depth and len(self.nodes) < MAX_AGENTS
            turns.append(self._delegation(depth + 1) if may_delegate and self._number(0, 3) == 3 else self._action())
        chosen = self.pick(self._stories)
        if STORIES[chosen].task_characters:
            self._stories.remove(chosen)  # Use it only once, so that the replay file stays within its size limit.
        turns += STORIES[chosen].turns(name, self._room)
        return delegation(name, STORIES[chosen])

    def _settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {}
        for key in self._subset(("tools", "servers", "excluded_servers", "auto_approve", "read_only")):
            names = _TOOLS if key == "tools" else tuple(SERVERS)
            settings[key] = key in ("auto_approve", "read_only") or self._subset(names, usual=key != "excluded_servers")
        return settings

    def _action(self) -> dict[str, Any]:
        action = f"action-{next(self._actions)}"
        turn: dict[str, Any] = {"calls": [{"tool": self.pick(self.tools), "arguments": {"path": action}}]}
        answers = self.pick(_ANSWERS)
        if answers != ["approve"]:
            self.approvals[action] = answers
        return turn | ({"repeat": len(answers)} if len(answers) > 1 else {})


def scenarios(subject: Subject) -> ScenarioGenerator:
    may_cancel = not (subject.lacks("promise:cancel-stops-children") or subject.lacks("async_subject"))
    table = without(unplayable(subject))

    def write(pick: Pick) -> list[dict[str, Any]]:
        places = range(1, MAX_PLACE + 1)
        faults = [pick(EVERY_FAULT) | {"at": pick(places), "optional": True} for _ in range(pick([0, 0, 1, 2]))]
        before = [{"fault": fault} for fault in faults]
        if pick([False, True]):
            case = {axis: value for axis, value in table.draw(pick).items() if value != table.axes[axis][0]}
            return [*before, {"subagent.life": {"case": case}}, {"subagent.check-grants": {}}]
        play = _RandomTree(subject, pick).play()
        if may_cancel and pick([False, False, False, True]):
            before.append({"subagent.cancel": {"at_request": pick(places), "optional": True}})
        return [*before, {"subagent.run": play}, {"subagent.check-grants": {}}]

    return write
