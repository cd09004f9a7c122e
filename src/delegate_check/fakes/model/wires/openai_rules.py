"""What OpenAI's two APIs refuse. docs/reference/fake-model.md gives the source of each rule."""

import re

from delegate_check.fakes.model.wires.wire import Invalid, Json, Unsupported, string

_NAME = re.compile("[a-zA-Z0-9_-]+")
_SPEAKER = re.compile(r"[^\s<|\\/>]+")
_PAIRING = "OpenAI takes a tool call and its result only together"
_NAMING = "OpenAI allows only letters, digits, `_` and `-` in a tool's name"


def check_chat(body: Json) -> None:
    _require(body, "", "model", "messages")
    _check_not_empty(body["messages"], "messages")
    if body.get("stream_options") is not None and not body.get("stream"):
        message = "The 'stream_options' parameter is only allowed when 'stream' is enabled."
        raise Invalid(message, "OpenAI takes `stream_options` only with `stream: true`.", "stream_options")
    for name in ("tool_choice", "parallel_tool_calls"):
        if body.get(name) is not None and not body.get("tools"):
            message = f"Invalid value for '{name}': '{name}' is only allowed when 'tools' are specified."
            raise Invalid(message, f"OpenAI takes `{name}` only with `tools`.", name)
    for index, tool in enumerate(body.get("tools") or ()):
        _require(tool, f"tools[{index}].", "type")
        _require(tool, f"tools[{index}].", tool["type"])
        _check_name(tool[tool["type"]], f"tools[{index}].{tool['type']}.", 64)
    for index, message in enumerate(body["messages"]):
        _check_message(message, index)
    _check_chat_pairing(body["messages"])


def _check_message(message: Json, index: int) -> None:
    place = f"messages[{index}]."
    _require(message, place, "role")
    if message["role"] == "tool":
        _require(message, place, "tool_call_id")
    elif message.get("name"):
        rule = "OpenAI allows no white space, and none of `<|\\/>`, in a message's `name`."
        _check_pattern(message["name"], _SPEAKER, f"{place}name", rule)
    _parts(message.get("content"), f"{place}content")
    calls = message.get("tool_calls") if message["role"] == "assistant" else None
    if calls is not None:
        _check_not_empty(calls, f"{place}tool_calls")
        for number, call in enumerate(calls):
            kind, argument = ("custom", "input") if call.get("type") == "custom" else ("function", "arguments")
            _require(call, f"{place}tool_calls[{number}].", "id", "type", kind)
            _require(call[kind], f"{place}tool_calls[{number}].{kind}.", "name", argument)
            string(call[kind][argument])
    elif message.get("content") is None and not message.get("refusal"):
        rule = "OpenAI needs `content` in every message but an assistant's that has `tool_calls`. An empty string does."
        raise Invalid("Invalid value for 'content': expected a string, got null.", rule, f"messages.[{index}].content")


def _check_chat_pairing(messages: list[Json]) -> None:
    called: dict[str, bool] = {}
    for index, message in enumerate([*messages, {"role": "end"}]):
        param = f"messages.[{index}].role"
        if message["role"] == "tool":
            if message["tool_call_id"] not in called:
                raise Invalid(
                    "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with "
                    "'tool_calls'.",
                    f"{_PAIRING}: a `tool` message must follow the message whose `tool_calls` holds its id.",
                    param,
                )
            called[message["tool_call_id"]] = True
            continue
        if unanswered := [call_id for call_id, answered in called.items() if not answered]:
            raise Invalid(
                "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
                f"'tool_call_id'. The following tool_call_ids did not have response messages: {', '.join(unanswered)}",
                f"{_PAIRING}: each of an assistant's `tool_calls` needs a `tool` message before any other message.",
                param,
            )
        calls = message.get("tool_calls") if message["role"] == "assistant" else None
        called = dict.fromkeys((call["id"] for call in calls or ()), False)


def check_responses(body: Json) -> None:
    _require(body, "", "model")
    if body.get("input") in (None, []):
        raise _missing("input")
    for index, tool in enumerate(body.get("tools") or ()):
        _require(tool, f"tools[{index}].", "type")
        if tool["type"] == "function":
            _check_name(tool, f"tools[{index}].", 128)
    called: dict[str, bool] = {}
    for index, item in enumerate([] if isinstance(body["input"], str) else body["input"]):
        place = f"input[{index}]."
        match item.get("type", "message"):
            case "message":
                _require(item, place, "role", "content")
                _check_text_parts(item["content"], f"{place}content", by_assistant=item["role"] == "assistant")
            case "item_reference":
                raise Unsupported("`item_reference`, which needs responses stored on the server")
            case "function_call":
                _require(item, place, "call_id", "name", "arguments")
                called.setdefault(item["call_id"], False)
            case "function_call_output":
                _require(item, place, "call_id", "output")
                _check_text_parts(item["output"], f"{place}output", by_assistant=False)
                if item["call_id"] not in called:
                    message = f"No tool call found for function call output with call_id {item['call_id']}."
                    raise Invalid(message, f"{_PAIRING}: a `function_call_output` needs its `function_call`.", "input")
                called[item["call_id"]] = True
    for call_id, answered in called.items():
        if not answered:
            rule = f"{_PAIRING}: each `function_call` needs a `function_call_output`."
            raise Invalid(f"No tool output found for function call {call_id}.", rule, "input")


def _parts(content: str | list[Json] | None, place: str) -> list[Json]:
    """A list is always read as content parts, so a tool's own list has to be sent as text."""
    parts = [] if content is None or isinstance(content, str) else content
    for number, part in enumerate(parts):
        _require(part, f"{place}[{number}].", "type")
    return parts


def _check_text_parts(content: str | list[Json], place: str, *, by_assistant: bool) -> None:
    expected = "output_text" if by_assistant else "input_text"
    for number, part in enumerate(_parts(content, place)):
        if part["type"] == "text" or (by_assistant and part["type"] == "input_text"):
            rule = f"In OpenAI's Responses API this item's text parts have the type `{expected}`."
            message = f"Invalid value: '{part['type']}'. Supported values include '{expected}'."
            raise Invalid(message, rule, f"{place}[{number}].type", "invalid_value")


def _require(fields: Json, place: str, *names: str) -> None:
    for name in names:
        if fields.get(name) is None:
            raise _missing(place + name)


def _missing(param: str) -> Invalid:
    message = f"Missing required parameter: '{param}'."
    return Invalid(message, f"OpenAI requires `{param}`.", param, "missing_required_parameter")


def _check_not_empty(items: object, param: str) -> None:
    if items == []:
        message = f"Invalid '{param}': empty array. Expected an array with minimum length 1, but got an empty array"
        raise Invalid(f"{message} instead.", f"OpenAI refuses an empty list as `{param}`.", param, "empty_array")


def _check_pattern(text: str, pattern: re.Pattern[str], param: str, rule: str) -> None:
    if not pattern.fullmatch(text):
        problem = f"string does not match pattern. Expected a string that matches the pattern '^{pattern.pattern}$'."
        raise Invalid(f"Invalid '{param}': {problem}", rule, param, "invalid_value")


def _check_name(tool: Json, place: str, longest: int) -> None:
    _require(tool, place, "name")
    param, rule = f"{place}name", f"{_NAMING}, and at most {longest} of them."
    _check_pattern(tool["name"], _NAME, param, rule)
    if len(tool["name"]) > longest:
        problem = f"string too long. Expected a string with maximum length {longest}."
        raise Invalid(f"Invalid '{param}': {problem}", rule, param, "string_above_max_length")
