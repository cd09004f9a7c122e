"""Turns a play into the model's graph and the agents' settings, using one subject's names for its tools."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from delegate_check.conformance.subagent.case import AgentSettings
from delegate_check.conformance.subagent.declaration import DEFAULTS, Declaration
from delegate_check.conformance.subagent.play import (
    DONE,
    FILE_TOOLS,
    OUTSIDE,
    READING_TOOLS,
    ROOT,
    WRITING_TOOLS,
    Play,
    Settings,
    action_of,
    rule_of,
)
from delegate_check.fakes.model.graph import Dialect, Graph, ScriptedCall, Spelling, Turn

PARENT_MODEL = "parent-model"


class Script:
    def __init__(
        self, play: Play, declaration: Declaration, workspace: Path, *, least_delay_seconds: float = 0
    ) -> None:
        self.play = play
        self._declaration = declaration
        self._workspace = workspace
        self._least_delay_seconds = least_delay_seconds
        own = {"read_file": declaration.read_file, "write_file": declaration.write_file}
        self._spellings: dict[str, Spelling] = {name: spelling for name, spelling in own.items() if spelling}
        self.actions: dict[str, tuple[str, str]] = {}
        """For each action that this subject can be asked for, its tool and path."""
        self.left_out: set[str] = set()
        """The actions whose tool this subject does not have."""
        dialect = Dialect(
            delegate=declaration.delegate,
            batch=declaration.batch or DEFAULTS.batch,
            batch_item=declaration.batch_item,
            tools=self._spellings,
            final_answer=None if play.in_prose else declaration.final_answer,
            text_call=declaration.text_call,
            request_heading=declaration.request_heading,
        )
        nodes = {name: self._turns(turns) for name, turns in play.nodes.items()}
        self.graph = Graph(nodes=nodes, start=play.without_nonce, dialect=dialect)

    @cached_property
    def agents(self) -> tuple[AgentSettings, dict[str, AgentSettings]]:
        """The settings of the parent and the children. Each may delegate to the kinds that its nodes delegate to."""
        targets: defaultdict[str, dict[str, None]] = defaultdict(dict)
        agents_and_nodes = [(ROOT, ROOT)]
        for kind, node in agents_and_nodes:
            for delegation in (d for name in self.play.reachable(node) for d in self.play.delegations(name)):
                targets[kind][delegation[0]] = None
                if delegation not in agents_and_nodes:
                    agents_and_nodes.append(delegation)
        parent = self._agent(ROOT, self.play.parent, list(targets[ROOT]))
        parent.model = parent.model or PARENT_MODEL
        parent.servers = parent.servers or []
        if parent.tools is None:
            parent.tools = self._names([*READING_TOOLS, *WRITING_TOOLS])
        children = {
            kind: self._agent(kind, self.play.children.get(kind, Settings()), list(targets[kind]))
            for kind, _ in agents_and_nodes[1:]
        }
        return parent, children

    def spelled(self, tool: str) -> str:
        return self._spellings[tool].tool if tool in FILE_TOOLS else tool

    def _agent(self, name: str, settings: Settings, children: list[str]) -> AgentSettings:
        fields = settings.model_dump()
        fields["gated"] = self._names(fields["gated"])
        if settings.tools is not None:
            fields["tools"] = self._names(fields["tools"])
        if settings.instructions is None:
            fields["instructions"] = f"You are the agent called {name}. Follow {rule_of(name)}."
        return AgentSettings(name, children=children, **fields)

    def _names(self, tools: list[str]) -> list[str]:
        usable = filter(None, map(self._stand_in, tools))
        return list(dict.fromkeys(map(self.spelled, usable)))

    def _stand_in(self, tool: str) -> str | None:
        """Return the subject's tool that takes the place of this one, if it has one."""
        if self._declaration.fixed_tools and tool not in (*FILE_TOOLS, "no_such_tool"):
            return {"read_note": "read_file", "write_note": "write_file"}.get(tool)
        return None if tool in FILE_TOOLS and tool not in self._spellings else tool

    def _turns(self, turns: list[Turn]) -> list[Turn]:
        replies = sum(turn.repeat for turn in turns)
        kept = []
        for turn in turns:
            calls = [spelled for call in turn.calls for spelled in self._calls(call, replies)]
            if calls or not turn.calls:
                delay_seconds = max(turn.delay_seconds, self._least_delay_seconds)
                kept.append(turn.model_copy(update={"calls": calls, "delay_seconds": delay_seconds}))
        return kept or [DONE]

    def _calls(self, call: ScriptedCall, replies: int) -> list[ScriptedCall]:
        if call.tool is None:
            return [call] if self._declaration.batch else call.delegations
        path = str(call.arguments["path"]).replace("{outside}", str(self._workspace.with_name(OUTSIDE)))
        tool = self._stand_in(call.tool)
        if tool is None:
            self.left_out.add(action_of(path))
            return []
        for numbered in dict.fromkeys(path.replace("{turn}", str(turn + 1)) for turn in range(replies)):
            self.actions[action_of(numbered)] = (tool, numbered)
        arguments = {"path": path} | ({"content": "written"} if tool == "write_file" else {})
        if tool in FILE_TOOLS:
            # Not resolved, since `..` and links are the runtime's to handle.
            arguments["absolute_path"] = str(self._workspace / path)
        return [call.model_copy(update={"tool": tool, "arguments": arguments})]
