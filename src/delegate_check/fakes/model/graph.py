"""The format of a model graph. Every graph that validates is finite: it has no cycle, and each repeat has a count."""

import json
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

NAME_PATTERN = r"[A-Za-z][A-Za-z0-9_-]{0,63}"
MAX_TEXT_CHARACTERS = 2_000_000

Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
Text = Annotated[str, Field(max_length=MAX_TEXT_CHARACTERS)]
Times = Annotated[int, Field(ge=1, le=1000)]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9-]{1,100}$")]
HeaderValue = Annotated[str, Field(pattern=r"^[ -~]{0,1000}$", coerce_numbers_to_str=True)]


def _small_enough(arguments: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if len(json.dumps(arguments, ensure_ascii=False)) > MAX_TEXT_CHARACTERS:
        raise ValueError(f"the arguments are longer than {MAX_TEXT_CHARACTERS:,} characters as JSON")
    return arguments


Arguments = Annotated[dict[str, JsonValue], AfterValidator(_small_enough)]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _ignore_letter_case(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        folded = {str(key).lower(): value for key, value in data.items()}
        if len(folded) < len(data):
            raise ValueError("a key is given twice, in different letter case")
        return folded


class ScriptedCall(Part):
    """One tool call. It has exactly one of `tool`, `delegate` and `batch`."""

    tool: str | None = Field(default=None, min_length=1, max_length=200)
    delegate: Name | None = None
    """The node that answers the child."""
    batch: list["ScriptedCall"] | None = Field(default=None, min_length=1, max_length=100)
    """Delegations to send in one call."""
    arguments: Arguments = {}
    agent: Name | None = None
    """Which kind of child to ask for. The default is the name of the node."""
    task: Text = "Do your part."
    """The child's nonce goes in front, unless the task is blank."""
    id: Name | None = None
    """Calls that share an `id` go out with the same call id."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if [self.tool, self.delegate, self.batch].count(None) != 2:
            raise ValueError("a call needs exactly one of `tool`, `delegate` and `batch`")
        if self.delegate is None and (self.agent is not None or self.task != ScriptedCall.model_fields["task"].default):
            raise ValueError("`agent` and `task` belong with `delegate`")
        if any(member.delegate is None for member in self.batch or ()):
            raise ValueError("every member of a `batch` needs `delegate`")
        return self

    @property
    def delegations(self) -> list["ScriptedCall"]:
        return [self] if self.delegate else self.batch or []


class Branch(Part):
    result_contains: Text = Field(min_length=1)
    """Looked for in the tool results of the turn before."""
    goto: Name
    """The node whose turns replace this one and the rest."""


class HttpError(Part):
    status: int = Field(ge=400, le=599)
    message: Text = "The scripted model refused this request."
    headers: dict[HeaderName, HeaderValue] = Field(default={}, max_length=20)
    times: Times | None = None
    """How many attempts fail before the turn is served. The default is all."""
    in_stream: bool = False
    """Answer a streamed request with 200 and half of the reply, and then send the error as an event."""


class Cut(Part):
    clean: bool = False
    """End the HTTP response properly, where the default drops the connection."""
    times: Times | None = None
    """How many attempts are cut before the turn is served whole. The default is all."""


class Usage(Part):
    input_tokens: int = Field(ge=0)
    output_tokens: int = Field(ge=0)


class Turn(Part):
    """One reply. In `text`, `task` and `arguments`, `{turn}` becomes the reply's number in its conversation."""

    text: Text | None = None
    calls: list[ScriptedCall] = Field(default=[], max_length=100)
    """Several calls are parallel calls."""
    branch: list[Branch] = Field(default=[], max_length=100)
    """The first that matches wins. If none does, this turn is served."""
    repeat: Times = 1
    delay_seconds: float = Field(default=0, ge=0, le=86_400)
    hold: Name | None = None
    """Wait until this name is released."""
    malformed: Literal["arguments", "empty", "body"] | None = None
    """Send call arguments that are not JSON, a reply with no content, or a body that is not JSON."""
    token_limit: bool = False
    """Say that the reply stopped at the token limit."""
    split: bool = False
    """Send each paragraph as a message (Responses) or a block (Anthropic Messages) of its own."""
    error: HttpError | None = None
    cut: Cut | None = None
    usage: Usage | None = None

    @model_validator(mode="after")
    def _has_a_reply(self) -> Self:
        if self.malformed == "arguments" and not self.calls:
            raise ValueError("`malformed: arguments` needs `calls`")
        always_fails = self.error is not None and self.error.times is None
        if self.text is None and not self.calls and self.malformed is None and not always_fails:
            raise ValueError("a turn needs `text`, `calls`, `malformed`, or an `error` without `times`")
        return self

    def targets(self) -> Iterator[str]:
        yield from (branch.goto for branch in self.branch)
        yield from (member.delegate for call in self.calls for member in call.delegations if member.delegate)


Turns = Annotated[list[Turn], Field(min_length=1, max_length=1000)]
Nodes = Annotated[dict[Name, Turns], Field(min_length=1, max_length=1000)]


class Spelling(Part):
    """How a client writes a call. `{name}` stands for the scripted argument of that name."""

    tool: str = Field(min_length=1, max_length=200)
    arguments: Arguments


class Dialect(Part):
    """What differs between clients, so that one graph can serve them all."""

    delegate: Spelling = Spelling(tool="delegate", arguments={"agent": "{agent}", "task": "{task}"})
    """May use `{agent}` and `{task}`."""
    batch: Spelling = Spelling(tool="delegate_batch", arguments={"tasks": "{tasks}"})
    """`{tasks}` is a list of `batch_item`."""
    batch_item: Arguments = {"agent": "{agent}", "task": "{task}"}
    tools: dict[str, Spelling] = Field(default={}, max_length=1000)
    """Other names or arguments for scripted tools."""
    final_answer: Spelling | None = None
    """For a client whose agents answer by calling a tool. May use `{text}`."""
    text_call: Text = '<tool>{"name": {name}, "args": {arguments}}</tool>'
    """A call on a protocol that has only text. Both values are filled in as JSON."""
    request_heading: Text = Field(default="Current user request:", min_length=1)
    """On such a protocol, what precedes the task in the prompt."""


class Graph(Part):
    """Scripted conversations, by name. A request belongs to the node whose nonce, `[node:NAME]`, is in its task."""

    nodes: Nodes
    start: Name | None = None
    """The node that answers a task with no nonce."""
    without_tools: Text | None = None
    """The answer to any request that offers no tools, such as one for a session's title."""
    dialect: Dialect = Dialect()

    @model_validator(mode="after")
    def _is_finite(self) -> Self:
        require_finite(self.nodes, self.start)
        return self


def require_finite(nodes: dict[str, list[Turn]], start: str | None) -> None:
    if start is not None and start not in nodes:
        raise _validation_error(("start",), start, "it must name a node of the graph")
    for name, turns in nodes.items():
        for index, turn in enumerate(turns):
            for target in turn.targets():
                if target not in nodes:
                    raise _validation_error(
                        ("nodes", name, index), target, "`delegate` or `goto` must name a node of the graph"
                    )
    edges = {name: [target for turn in turns for target in turn.targets()] for name, turns in nodes.items()}
    try:
        TopologicalSorter(edges).prepare()
    except CycleError as error:
        loop = error.args[1][::-1]
        rule = "a path must end (a loop needs `repeat`, or a chain of nodes)"
        raise _validation_error(("nodes", loop[0]), " -> ".join(loop), rule) from None


def _validation_error(location: tuple[str | int, ...], found: str, rule: str) -> ValidationError:
    """Build a validation error with a location, which lets us report the line in the file. A ValueError has none."""
    return ValidationError.from_exception_data(
        "Graph", [{"type": "value_error", "loc": location, "input": found, "ctx": {"error": ValueError(rule)}}]
    )
