"""What Anthropic's Messages API refuses. docs/reference/fake-model.md gives the source of each rule."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise, takewhile

from delegate_check.fakes.model.wires.wire import Invalid, Json

_NAME = re.compile("[a-zA-Z0-9_-]{1,128}")
_PAIRING = "Anthropic takes a tool call and its result only together"
_REQUIRED = {"text": ("text",), "tool_use": ("id", "name", "input"), "tool_result": ("tool_use_id",)}

Placed = tuple[str, Json]
"""A content block's path in the request, and the block."""


def check(body: Json, headers: Mapping[str, str], times_issued: Mapping[str, int]) -> None:
    if not headers.get("anthropic-version"):
        raise Invalid("anthropic-version: header is required", "Anthropic requires the header `anthropic-version`.")
    _require(body, "", "model", "max_tokens", "messages")
    if not body["messages"]:
        raise Invalid("messages: at least one message is required", "Anthropic refuses an empty list as `messages`.")
    _check_tools(body.get("tools") or [])
    turns = list(_turns(body["messages"]))
    for before, after in pairwise([[], *turns, []]):
        _check_pairing(before, after)
    # A script may have the model repeat an id, which the client is then right to send back.
    for kind, key in (("tool_use", "id"), ("tool_result", "tool_use_id")):
        seen = set()
        for place, block in (placed for turn in turns for placed in turn if placed[1]["type"] == kind):
            if block[key] in seen and times_issued.get(block[key], 0) < 2:
                message = "`tool_use` ids must be unique" if key == "id" else "each tool_use must have a single result"
                raise Invalid(f"{place}: {message}", f"Anthropic takes each call's `{kind}` block only once.")
            seen.add(block[key])


def _check_tools(tools: list[Json]) -> None:
    for index, tool in enumerate(tools):
        if tool.get("type") == "function":
            rule = "Anthropic's tools have `name` and `input_schema` at the top, and are not of the type `function`."
            raise Invalid(f"tools.{index}: Input tag 'function' does not match any of the expected tags", rule)
        if tool.get("type") in (None, "custom"):
            _require(tool, f"tools.{index}.custom.", "name", "input_schema")
            if not _NAME.fullmatch(tool["name"]):
                rule = "Anthropic allows only letters, digits, `_` and `-` in a tool's name, and at most 128 of them."
                raise Invalid(f"tools.{index}.custom.name: String should match pattern '^{_NAME.pattern}$'", rule)


def _turns(messages: list[Json]) -> Iterator[list[Placed]]:
    """Consecutive messages of one role count as one turn."""
    spoken = [(index, message) for index, message in enumerate(messages) if message.get("role") != "system"]
    for _, group in groupby(spoken, lambda numbered: numbered[1].get("role")):
        yield [placed for index, message in group for placed in _blocks(message, index, index == len(messages) - 1)]


def _blocks(message: Json, index: int, is_last: bool) -> Iterator[Placed]:
    _require(message, f"messages.{index}.", "role", "content")
    content = message["content"]
    if not content and not (is_last and message["role"] == "assistant"):
        problem = "all messages must have non-empty content except for the optional final assistant message"
        raise Invalid(f"messages.{index}: {problem}", "Anthropic refuses an empty message, even one that it sent.")
    if isinstance(content, str):
        content = [{"type": "text", "text": content}] if content else []
    for number, block in enumerate(content):
        place = f"messages.{index}.content.{number}"
        _require(block, f"{place}.", "type")
        _require(block, f"{place}.{block['type']}.", *_REQUIRED.get(block["type"], ()))
        if block["type"] == "text" and not block["text"]:
            raise Invalid("messages: text content blocks must be non-empty", "Anthropic refuses an empty text block.")
        if block["type"] == "tool_use" and not isinstance(block["input"], dict):
            rule = "Anthropic takes a call's `input` as an object, and not as JSON text."
            raise Invalid(f"{place}.tool_use.input: Input should be a valid dictionary", rule)
        if block["type"] == "tool_result":
            _check_result(block, f"{place}.tool_result")
        yield place, block


def _check_result(block: Json, place: str) -> None:
    content = block.get("content") or ""
    if block.get("is_error") and not content:
        rule = "Anthropic refuses an empty tool result that has `is_error`."
        raise Invalid(f"{place}: content cannot be empty if `is_error` is true", rule)
    for number, part in enumerate([] if isinstance(content, str) else content):
        _require(part, f"{place}.content.{number}.", "type")


def _check_pairing(before: list[Placed], after: list[Placed]) -> None:
    calls = {block["id"]: place for place, block in before if block["type"] == "tool_use"}
    for place, block in after:
        if block["type"] == "tool_result" and block["tool_use_id"] not in calls:
            raise Invalid(
                f"{place}: unexpected `tool_use_id` found in `tool_result` blocks: {block['tool_use_id']}. "
                "Each `tool_result` block must have a corresponding `tool_use` block in the previous message.",
                f"{_PAIRING}: a `tool_result` needs its `tool_use` in the message before.",
            )
    leading = takewhile(lambda block: block["type"] == "tool_result", (block for _, block in after))
    answered = {block["tool_use_id"] for block in leading}
    if unanswered := [call_id for call_id in calls if call_id not in answered]:
        raise Invalid(
            f"{calls[unanswered[0]].partition('.content')[0]}: `tool_use` ids were found without `tool_result` blocks "
            f"immediately after: {', '.join(unanswered)}. Each `tool_use` block must have a corresponding "
            "`tool_result` block in the next message.",
            f"{_PAIRING}: the next message must begin with a `tool_result` for each `tool_use`.",
        )


def _require(fields: Json, place: str, *names: str) -> None:
    for name in names:
        if fields.get(name) is None:
            raise Invalid(f"{place}{name}: Field required", f"Anthropic requires `{place}{name}`.")
