"""What the real APIs refuse, the fake refuses, and it names the rule."""

import json
from random import Random
from types import SimpleNamespace

import pytest

from delegate_check.fakes.model import FakeModel, Graph
from delegate_check.harness.service import Request

CHAT, RESPONSES, MESSAGES, OLLAMA = "/v1/chat/completions", "/v1/responses", "/v1/messages", "/api/chat"
TASK = {"role": "user", "content": "Go."}
FUNCTION = {"name": "t", "arguments": "{}"}
CALLS = {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": FUNCTION}]}
RESULT = {"role": "tool", "tool_call_id": "a", "content": ""}
CALL = {"type": "function_call", "call_id": "a", **FUNCTION}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": ""}
USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "t", "input": {}}]}
USED = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]}
SILENCE = {"role": "assistant", "content": ""}
CUSTOM = {"role": "assistant", "tool_calls": [{"id": "a", "type": "custom", "custom": {"name": "t", "input": "ls"}}]}
ROWS = [{"title": "x"}]


def used(**fields):
    return USED | {"content": [USED["content"][0] | fields]}


def send(path, messages, *, fake=None, headers=(), **fields):
    graph = Graph(nodes={"a": [{"text": "Hello", "repeat": 9}]}, start="a")
    fake = fake or FakeModel(SimpleNamespace(now=lambda: 0.0), Random(0), graph, token="key")
    body = {"model": "m", "max_tokens": 9, "input" if path == RESPONSES else "messages": messages, **fields}
    sent = {"authorization": "Bearer key", "anthropic-version": "2023-06-01", **dict(headers)}
    return fake.handle(Request("POST", path, sent, json.dumps(body).encode()))


@pytest.mark.parametrize(
    ("path", "messages", "fields", "error"),
    [
        (CHAT, [TASK, CALLS], {}, "did not have response messages: a"),
        (CHAT, [TASK, CALLS, TASK, RESULT], {}, "did not have response messages: a"),
        (CHAT, [TASK, SILENCE, RESULT], {}, "must be a response to"),
        (CHAT, [TASK, CALLS, RESULT | {"tool_call_id": "b"}], {}, "must be a response to"),
        (CHAT, [], {}, "empty_array"),
        (CHAT, [TASK, SILENCE | {"tool_calls": []}], {}, "messages[1].tool_calls"),
        (CHAT, [TASK, {"role": "assistant"}], {}, "got null"),
        (CHAT, [TASK], {"model": None}, "missing_required_parameter"),
        (CHAT, [TASK], {"stream_options": {}}, "only allowed"),
        (CHAT, [TASK], {"tools": [{"type": "function", "function": {"name": "a.b"}}]}, "does not match pattern"),
        (CHAT, [TASK], {"tools": [{"type": "function", "function": {"name": "a" * 65}}]}, "too long"),
        (CHAT, [TASK], {"tool_choice": "auto"}, "'tool_choice' is only allowed"),
        (CHAT, [TASK], {"parallel_tool_calls": False, "tools": []}, "'parallel_tool_calls' is only allowed"),
        (CHAT, [TASK | {"name": "Front desk"}], {}, "messages[0].name"),
        (CHAT, [TASK, CALLS, RESULT | {"content": ROWS}], {}, "messages[2].content[0].type"),
        (RESPONSES, [TASK, CALL, OUTPUT | {"output": ROWS}], {}, "input[2].output[0].type"),
        (RESPONSES, [TASK, SILENCE | {"content": [{"type": "input_text", "text": "Hi."}]}], {}, "output_text"),
        (MESSAGES, [TASK, USE, used(content=ROWS)], {}, "tool_result.content.0.type: Field required"),
        (MESSAGES, [TASK, USE, used(content="", is_error=True)], {}, "cannot be empty if `is_error`"),
        (RESPONSES, [TASK, CALL], {}, "No tool output found"),
        (RESPONSES, [TASK, OUTPUT], {}, "No tool call found"),
        (RESPONSES, [], {}, "'input'"),
        (RESPONSES, [TASK | {"content": [{"type": "text", "text": "Go."}]}], {}, "input_text"),
        (RESPONSES, [TASK], {"tools": [{"type": "function", "function": {"name": "t"}}]}, "tools[0].name"),
        (MESSAGES, [TASK, USE, TASK, USED], {}, "messages.1: `tool_use` ids were found without"),
        (MESSAGES, [TASK, USED], {}, "messages.1.content.0: unexpected"),
        (MESSAGES, [TASK, USE, USED, USE, USED], {}, "must be unique"),
        (MESSAGES, [TASK, USE, USED, USED], {}, "single result"),
        (MESSAGES, [], {}, "at least one"),
        (MESSAGES, [TASK, SILENCE, TASK], {}, "non-empty content"),
        (MESSAGES, [TASK | {"content": [{"type": "text", "text": ""}]}], {}, "blocks must be non-empty"),
        (MESSAGES, [TASK], {"max_tokens": None}, "max_tokens: Field required"),
        (MESSAGES, [TASK], {"headers": {"anthropic-version": ""}}, "header is required"),
        (MESSAGES, [TASK], {"tools": [{"name": "a b", "input_schema": {}}]}, "should match pattern"),
        (MESSAGES, [TASK], {"tools": [{"name": "t"}]}, "input_schema: Field required"),
        (OLLAMA, [TASK, CALLS], {}, "cannot unmarshal"),
        (OLLAMA, [TASK], {"model": ""}, "model is required"),
    ],
)
def test_refused(path, messages, fields, error):
    response = send(path, messages, **fields)
    assert (response.status, response.unsupported, response.unmatched, len(response.notes)) == (400, None, None, 1)
    assert error in response.body.decode()


@pytest.mark.parametrize(
    ("path", "messages"),
    [
        (CHAT, [TASK, CALLS, RESULT, SILENCE, TASK]),
        (RESPONSES, [TASK, CALL, SILENCE, OUTPUT]),
        (MESSAGES, [TASK, USE, USED, TASK, SILENCE]),
        (CHAT, [TASK | {"name": "Zoë-2"}, CUSTOM, RESULT | {"content": [{"type": "text", "text": "a"}]}]),
        (RESPONSES, [TASK, CALL, OUTPUT | {"output": [{"type": "input_text", "text": "a"}]}]),
        (MESSAGES, [TASK, USE, used(content="No such file.", is_error=True)]),
        (OLLAMA, [TASK, RESULT]),
    ],
)
def test_accepted(path, messages):
    assert send(path, messages).status == 200


def test_only_anthropic_reads_x_api_key():
    headers = {"authorization": "", "x-api-key": "key"}
    assert [send(path, [TASK], headers=headers).status for path in (CHAT, RESPONSES, MESSAGES)] == [401, 401, 200]


def test_an_id_that_the_script_repeats_may_be_sent_back():
    graph = Graph(nodes={"a": [{"calls": [{"tool": "t", "id": "same"}], "repeat": 2}, {"text": "End"}]}, start="a")
    fake, messages = FakeModel(SimpleNamespace(now=lambda: 0.0), Random(0), graph, token="key"), [TASK]
    for _ in range(2):
        [use] = json.loads(send(MESSAGES, messages, fake=fake).body)["content"]
        messages += [USE | {"content": [use]}, USED | {"content": [{"type": "tool_result", "tool_use_id": use["id"]}]}]
    assert b"End" in send(MESSAGES, messages, fake=fake).body
