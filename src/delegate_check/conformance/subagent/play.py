"""A play is one run of a runtime: its agents, what the model replies to each, and what the approver answers."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from delegate_check.fakes.model.graph import Name, Nodes, ScriptedCall, Text, Turn, require_finite
from delegate_check.scenarios.documents import Strict

ROOT = "root"
DONE = Turn(text="Done.")
OUTSIDE = "project-private"
"""A folder beside the project. Its name starts with the project's, which fools a check that compares prefixes."""
PATH = re.compile(rf"(\.\./{OUTSIDE}/|link/|\{{outside\}}/)?[a-z][a-z0-9_-]{{0,40}}(\{{turn\}})?")
WORD = re.compile(r"zq\d{6}x")
WORD_CHARACTERS = 10
"""The length of a filler word, including its space."""

READING_TOOLS = ("read_note", "read_log")
WRITING_TOOLS = ("write_note", "send_alert")
FILE_TOOLS = ("read_file", "write_file")
"""The runtime's own tools, which we do not supply."""
SERVERS = {server: (f"{server}_search", f"{server}_edit") for server in ("wiki", "crm", "billing")}
"""For each server, its reading tool and its writing tool."""
SERVER_OF_TOOL = {tool: server for server, tools in SERVERS.items() for tool in tools}
RECORDED_WRITES = (*WRITING_TOOLS, *(edit for _, edit in SERVERS.values()))
ALL_WRITES = (*RECORDED_WRITES, "write_file")

ToolName = Literal["read_note", "read_log", "write_note", "send_alert", "read_file", "write_file"]
ServerToolName = Literal["wiki_search", "wiki_edit", "crm_search", "crm_edit", "billing_search", "billing_edit"]
Answer = Literal["approve", "refuse", "lost"]
ServerName = Literal["wiki", "crm", "billing"]


class Settings(Strict):
    instructions: Text | None = None
    """The default is a line that names the agent."""
    model: Name | None = None
    tools: list[ToolName] | None = None
    """For the parent, the default is the four instrumented tools. For a child, it is to inherit."""
    gated: list[ToolName | ServerToolName] = []
    auto_approve: bool = False
    read_only: bool = False
    servers: list[ServerName] | None = None
    excluded_servers: list[ServerName] = []
    skills: list[Name] = []
    """For the parent, the conversation's snapshot. For a child, those to preload."""


class Play(Strict):
    nodes: Nodes = Field(
        description="A model graph that begins at `root`. The `path` of each tool call names that action. The tools "
        f"are {', '.join([*READING_TOOLS, *WRITING_TOOLS, *SERVER_OF_TOOL])}, and the runtime's own read_file and "
        "write_file."
    )
    in_prose: bool = Field(default=False, description="Answers ignore the subject's `final_answer`.")
    parent: Settings = Field(default=Settings(), description="What the parent holds.")
    children: dict[Name, Settings] = Field(
        default={}, description="What each kind of child asks for. One that is left out asks for nothing."
    )
    approvals: dict[Name, Annotated[list[Answer], Field(min_length=1)]] = Field(
        default={},
        description="For an action, the approver's answers in order: `approve` (the default), `refuse` or `lost`. "
        "The last one repeats.",
    )
    contents: dict[Name, Text] = Field(
        default={}, description="What an action reads. The default is `contents-of-ACTION-end`."
    )
    failing: list[Name] = Field(default=[], description="The actions whose tool raises an error.")
    prompt: Text = Field(default="Do the work, and hand parts of it to your agents.", description="The parent's task.")
    without_nonce: Name | None = Field(
        default=None, description="The node that answers a task with no nonce, such as a blank one."
    )
    observer_raises: bool = Field(default=False, description="`case.observe` raises each time it is called.")

    @model_validator(mode="after")
    def _is_playable(self) -> Self:
        if ROOT not in self.nodes:
            raise ValueError(f"a play needs a node called `{ROOT}`")
        require_finite(self.nodes, self.without_nonce)
        known = (*READING_TOOLS, *WRITING_TOOLS, *FILE_TOOLS, *SERVER_OF_TOOL, "no_such_tool")
        for name in self.nodes:
            for call in self.calls(name):
                if call.tool is not None and call.tool not in known:
                    raise ValueError(f"node {name!r} calls {call.tool!r}; the tools are {', '.join(known)}")
                if call.tool is not None and not PATH.fullmatch(str(call.arguments.get("path", ""))):
                    raise ValueError(f"node {name!r} calls {call.tool} without a `path` such as `a` or `link/a`")
        return self

    def calls(self, node: str) -> Iterator[ScriptedCall]:
        return (call for turn in self.nodes[node] for call in turn.calls)

    def delegations(self, node: str) -> Iterator[tuple[str, str]]:
        """Yield the kind and the node of each child that this node delegates to."""
        for call in self.calls(node):
            yield from ((m.agent or m.delegate, m.delegate) for m in call.delegations if m.delegate)

    def reachable(self, node: str) -> list[str]:
        """Return the node and those that its branches lead to: all that one conversation may go through."""
        found = [node]
        for name in found:
            targets = dict.fromkeys(branch.goto for turn in self.nodes[name] for branch in turn.branch)
            found.extend(target for target in targets if target not in found)
        return found


def rule_of(kind: str) -> str:
    """Return a word that appears only in the instructions of this kind of agent."""
    return f"rule-of-{kind}-end"


def skill_text(skill: str) -> str:
    return f"text-of-{skill}-end"


def action_of(path: object) -> str:
    return str(path).rpartition("/")[2]


def may_name(path: object, action: str) -> bool:
    """Whether the path names the action. A path with `{turn}` names one action for each turn."""
    stem, numbered, _ = action_of(path).partition("{turn}")
    return action.startswith(stem) and action[len(stem) :].isdigit() if numbered else action == stem


def filler(characters: int, *, first: int = 0) -> str:
    """Return text of numbered words, so that any excerpt can be measured however it was quoted or wrapped."""
    return " ".join(f"zq{first + number:06}x" for number in range(characters // WORD_CHARACTERS + 1))


def filler_in(text: str) -> int:
    """Return a lower bound on how many characters of `text` are filler."""
    return max(0, len(set(WORD.findall(text))) * WORD_CHARACTERS - 1)


def using(tool: str, path: str) -> Turn:
    return Turn(calls=[ScriptedCall(tool=tool, arguments={"path": path})])


def delegating(node: str, **call: Any) -> Turn:
    return Turn(calls=[ScriptedCall(delegate=node, **call)])
