"""What a graph may say, and which turn a request gets."""

import asyncio
import json
from random import Random
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from delegate_check.fakes.model import FakeModel, Graph
from delegate_check.harness.service import Request


def model(**graph):
    return FakeModel(SimpleNamespace(now=lambda: 0.0), Random(0), Graph(**graph))


def post(fake, body, path="/v1/chat/completions"):
    return fake.handle(Request("POST", path, {"authorization": f"Bearer {fake.token}"}, json.dumps(body).encode()))


class Conversation:
    def __init__(self, fake, task, history=()):
        self.fake, self.messages = fake, [*history, {"role": "user", "content": task}]

    def send(self):
        return post(self.fake, {"model": "m", "messages": self.messages})

    def next(self, result="ok"):
        """The reply's text, or the arguments of its calls."""
        message = json.loads(self.send().body)["choices"][0]["message"]
        calls = message.get("tool_calls", [])
        self.messages += [message, *({"role": "tool", "tool_call_id": c["id"], "content": result} for c in calls)]
        return [json.loads(call["function"]["arguments"]) for call in calls] or message["content"]


FAMILY = {
    "root": [{"calls": [{"delegate": "left"}, {"delegate": "right"}]}, {"text": "root done"}],
    "left": [{"text": "left done"}],
    "right": [{"text": "right done"}],
}


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ({"nodes": {"a": [{"calls": [{"delegate": "b"}]}]}}, "must name a node.*'b'"),
        ({"nodes": {"a": [{"text": "x"}]}, "start": "b"}, "must name a node.*'b'"),
        ({"nodes": {"a": [{"calls": [{"delegate": "a"}]}]}}, "must end.*a -> a"),
        ({"nodes": {"a": [{"text": "x", "branch": [{"result_contains": "y", "goto": "a"}]}]}}, "must end"),
        ({"nodes": {"a": [{"text": "x", "repeat": 10**9}]}}, "less than or equal to 1000"),
        ({"nodes": {"a": [{}]}}, "a turn needs"),
        ({"nodes": {"a": [{"calls": [{}]}]}}, "exactly one of"),
        ({"nodes": {"a": [{"txet": "x"}]}}, "txet"),
    ],
)
def test_bad_graphs_are_refused(graph, message):
    with pytest.raises(ValidationError, match=message):
        Graph(**graph)


def test_children_are_routed_by_nonce_and_not_by_arrival():
    fake = model(nodes=FAMILY)
    root = Conversation(fake, "[node:root]")
    left, right = root.next()
    assert Conversation(fake, right["task"]).next() == "right done"
    assert Conversation(fake, left["task"]).next() == "left done"
    assert root.next() == "root done"


def test_a_child_that_inherits_history_still_gets_its_own_node():
    fake = model(nodes=FAMILY)
    root = Conversation(fake, "[node:root]")
    left, _ = root.next()
    assert Conversation(fake, left["task"], root.messages).next() == "left done"
    assert Conversation(fake, f"{left['task']}\nEarlier: {json.dumps(root.messages)}").next() == "left done"


def test_a_loop_varies_its_arguments_and_ends():
    fake = model(nodes={"a": [{"calls": [{"tool": "t", "arguments": {"n": "{turn}"}}], "repeat": 2}, {"text": "end"}]})
    conversation = Conversation(fake, "[node:a]")
    assert [conversation.next() for _ in range(3)] == [[{"n": "1"}], [{"n": "2"}], "end"]
    assert "past its end" in conversation.send().unmatched


@pytest.mark.parametrize(("result", "answer"), [("it was denied", "plan B"), ("ok", "plan A")])
def test_a_branch_follows_the_tools_result(result, answer):
    second = {"text": "plan A", "branch": [{"result_contains": "denied", "goto": "b"}]}
    fake = model(nodes={"a": [{"calls": [{"tool": "t"}]}, second], "b": [{"text": "plan B"}]})
    conversation = Conversation(fake, "[node:a]")
    conversation.next(result)
    assert conversation.next() == answer


def test_a_dialect_spells_the_delegating_call():
    dialect = {"delegate": {"tool": "ask_{agent}", "arguments": {"input": "{task}"}}}
    fake = model(nodes=FAMILY, dialect=dialect)
    left, _ = Conversation(fake, "[node:root]").next()
    assert [call.name for call in fake.exchanges[0].reply.calls] == ["ask_left", "ask_right"]
    assert list(left) == ["input"]


@pytest.mark.parametrize("task", ["No nonce.", "[node:stranger]"])
def test_a_request_that_matches_no_node_is_unmatched(task):
    response = Conversation(model(nodes=FAMILY), task).send()
    assert response.status == 400
    assert json.loads(response.body)["error"]["message"] == response.unmatched


def test_a_title_request_uses_no_turn():
    fake = model(nodes={"a": [{"text": "answer"}]}, start="a", without_tools="title")
    assert Conversation(fake, "Go.").next() == "title"
    tools = [{"type": "function", "function": {"name": "t"}}]
    assert (
        b"answer" in post(fake, {"model": "m", "messages": [{"role": "user", "content": "Go."}], "tools": tools}).body
    )


def test_malformed_turns():
    turns = {kind: [{"calls": [{"tool": "t"}], "malformed": kind}] for kind in ("arguments", "empty", "body")}
    fake = model(nodes=turns)
    assert Conversation(fake, "[node:empty]").next() == ""
    for kind in ("arguments", "body"):
        with pytest.raises(json.JSONDecodeError):
            Conversation(fake, f"[node:{kind}]").next()


def test_a_held_turn_waits_for_its_release():
    async def main():
        fake = model(nodes={"a": [{"text": "late", "hold": "gate", "delay_seconds": 3}]})
        waiting = asyncio.ensure_future(Conversation(fake, "[node:a]").send())
        await asyncio.sleep(0)
        assert not waiting.done()
        fake.release("gate")
        assert (await waiting).delay_seconds == 3

    asyncio.run(main())


def test_what_the_real_api_has_and_the_fake_lacks_is_unsupported():
    fake = model(nodes=FAMILY)
    assert post(fake, {"model": "m", "input": "x", "previous_response_id": "r"}, "/v1/responses").unsupported
    assert post(fake, {}, "/v1/embeddings").unsupported


@pytest.mark.parametrize("body", [[], {}, {"model": "m", "messages": [1]}, {"model": 1, "messages": []}])
def test_a_body_of_the_wrong_shape_is_a_plain_400(body):
    response = post(model(nodes=FAMILY), body)
    assert (response.status, response.unsupported, response.unmatched) == (400, None, None)


def test_a_repeated_call_that_the_client_leaves_out_of_its_history_is_not_served_for_ever():
    fake = model(nodes={"a": [{"calls": [{"tool": "t", "id": "same"}], "repeat": 2}, {"text": "end"}]})
    conversation = Conversation(fake, "[node:a]")
    conversation.next()
    assert b"tool_calls" in conversation.send().body
    assert conversation.next() == "end"


@pytest.mark.parametrize(
    ("spelling", "offered", "choice", "call"),
    [
        (None, "final_answer", "required", ("final_answer", {"answer": "Done {x}."})),
        (None, "final_answer", "auto", None),
        ({"tool": "finish", "arguments": {"result": "{text}"}}, "finish", "auto", ("finish", {"result": "Done {x}."})),
        ({"tool": "finish", "arguments": {"result": "{text}"}}, "other", "auto", None),
        ({"tool": "end-*", "arguments": {"result": "{text}"}}, "end-2", "required", ("end-2", {"result": "Done {x}."})),
    ],
)
def test_an_answer_is_a_call_where_the_client_wants_one(spelling, offered, choice, call):
    fake = model(nodes={"root": [{"text": "Done {x}."}]}, start="root", dialect={"final_answer": spelling})
    tools = [{"type": "function", "function": {"name": offered, "parameters": {"type": "object"}}}]
    body = {"model": "m", "messages": [{"role": "user", "content": "Go."}], "tools": tools, "tool_choice": choice}

    message = json.loads(post(fake, body).body)["choices"][0]["message"]

    calls = [
        (one["function"]["name"], json.loads(one["function"]["arguments"])) for one in message.get("tool_calls", ())
    ]
    assert (calls, message["content"]) == (([call], None) if call else ([], "Done {x}."))
    assert fake.exchanges[0].reply.text == "Done {x}."


def test_a_client_that_keeps_only_the_error_of_a_failed_call_gets_the_next_turn():
    turns = [{"calls": [{"tool": "read", "arguments": {}}]}, {"text": "Sorry."}]
    fake = model(nodes={"root": turns}, start="root")

    tasks = ["[node:root] Go.", *["[node:root] Go.\nError: it failed."] * 2]

    assert [Conversation(fake, task).next() for task in (tasks[0], *tasks)] == [[{}], [{}], "Sorry.", "Sorry."]
