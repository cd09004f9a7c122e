"""Each vendor's own client holds a whole conversation with the fake."""

import json

import anthropic
import httpx2
import ollama
import openai
import pytest
from openai.types.chat import ChatCompletion
from openai.types.responses import Response, ResponseFailedEvent

from delegate_check.fakes.model import Graph

ANSWER = "Done: 漢字 \u2028 🙂"
CALLS = [("read", {"path": "a"}), ("read", {"path": "漢"})]
ROUND = [{"text": "Looking.", "calls": [{"tool": n, "arguments": a} for n, a in CALLS]}, {"text": ANSWER}]
TASK = {"role": "user", "content": "[node:root] Go."}
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
both_ways = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture
def script(served):
    def load(turns):
        served.fake.load(Graph(nodes={"root": turns}))
        return served.fake

    return load


@pytest.fixture(scope="module")
def gpt(served):
    with openai.OpenAI(base_url=served.url + "/v1", api_key=served.fake.token) as client:
        yield client


@pytest.fixture(scope="module")
def claude(served):
    with anthropic.Anthropic(base_url=served.url, api_key=served.fake.token) as client:
        yield client


def assert_round_recorded(fake, protocol):
    assert [(e.prompt.protocol, e.node, e.turn, e.prompt.tools) for e in fake.exchanges] == [
        (protocol, "root", turn, ("read",)) for turn in (0, 1)
    ]
    assert [m.text for m in fake.exchanges[1].prompt.messages if m.role == "tool"] == ["contents", "contents"]


@both_ways
def test_chat_completions(script, gpt, stream):
    fake = script(ROUND)
    messages = [TASK]

    def ask():
        tools = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]
        if not stream:
            raw = gpt.chat.completions.with_raw_response.create(model="m", messages=messages, tools=tools)
            return ChatCompletion.model_validate_json(raw.text).choices[0]
        with gpt.chat.completions.stream(model="m", messages=messages, tools=tools) as events:
            return events.get_final_completion().choices[0]

    first = ask()
    calls = first.message.tool_calls
    assert first.finish_reason == "tool_calls"
    assert [(call.function.name, json.loads(call.function.arguments)) for call in calls] == CALLS
    messages += [first.message, *({"role": "tool", "tool_call_id": c.id, "content": "contents"} for c in calls)]
    assert ask().message.content == ANSWER
    assert_round_recorded(fake, "chat")


@both_ways
def test_responses(script, gpt, stream):
    fake = script(ROUND)
    items = [TASK]

    def ask():
        tools = [{"type": "function", "name": "read", "parameters": SCHEMA, "strict": False}]
        if not stream:
            raw = gpt.responses.with_raw_response.create(model="m", input=items, tools=tools)
            return Response.model_validate_json(raw.text)
        with gpt.responses.stream(model="m", input=items, tools=tools) as events:
            return events.get_final_response()

    output = ask().output
    calls = output[1:]
    assert [(call.name, json.loads(call.arguments)) for call in calls] == CALLS
    items += [*output, *({"type": "function_call_output", "call_id": c.call_id, "output": "contents"} for c in calls)]
    assert ask().output_text == ANSWER
    assert_round_recorded(fake, "responses")


@both_ways
def test_anthropic_messages(script, claude, stream):
    fake = script(ROUND)
    messages = [TASK]

    def ask():
        tools = [{"name": "read", "input_schema": SCHEMA}]
        if not stream:
            return claude.messages.create(model="m", max_tokens=99, messages=messages, tools=tools)
        with claude.messages.stream(model="m", max_tokens=99, messages=messages, tools=tools) as events:
            return events.get_final_message()

    first = ask()
    calls = first.content[1:]
    assert first.stop_reason == "tool_use"
    assert [(call.name, call.input) for call in calls] == CALLS
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": "contents"} for call in calls]
    messages += [{"role": "assistant", "content": first.content}, {"role": "user", "content": results}]
    assert ask().content[0].text == ANSWER
    assert_round_recorded(fake, "messages")


@both_ways
def test_ollama_generate(script, served, stream):
    script([{"calls": [{"tool": "read", "arguments": {"path": "a"}}]}, {"text": ANSWER}])
    client = ollama.Client(served.url)

    def ask(transcript):
        prompt = f"Transcript:\n{transcript}\nCurrent user request:\n[node:root] Go."
        reply = client.generate("m", prompt, stream=stream)
        return "".join(piece.response for piece in reply) if stream else reply.response

    assert ask("") == '<tool>{"name": "read", "args": {"path": "a"}}</tool>'
    assert ask("[tool:read] contents") == ANSWER


@both_ways
def test_ollama_chat(script, served, stream):
    fake, client, messages = script(ROUND), ollama.Client(served.url), [TASK]

    def ask():
        reply = client.chat("m", messages, tools=[{"type": "function", "function": {"name": "read"}}], stream=stream)
        pieces = [piece.message for piece in (reply if stream else [reply])]
        return "".join(piece.content for piece in pieces), [call for piece in pieces for call in piece.tool_calls or ()]

    text, calls = ask()
    assert [(call.function.name, call.function.arguments) for call in calls] == CALLS
    messages += [{"role": "assistant", "content": text, "tool_calls": calls}]
    messages += [{"role": "tool", "content": "contents"}] * 2
    assert ask() == (ANSWER, [])
    assert_round_recorded(fake, "ollama-chat")


def test_streamed_usage_comes_last_and_only_when_asked_for(script, gpt):
    script([{"text": "Hello", "usage": {"input_tokens": 7, "output_tokens": 3}}])

    def chunks(**options):
        return list(gpt.chat.completions.create(model="m", messages=[TASK], stream=True, **options))

    assert all(chunk.choices and chunk.usage is None for chunk in chunks())
    *others, last = chunks(stream_options={"include_usage": True})
    assert (last.choices, last.usage.total_tokens, {chunk.usage for chunk in others}) == ([], 10, {None})


def test_a_split_answer_comes_in_several_messages_or_blocks(script, gpt, claude):
    script([{"text": "One.\n\nTwo.", "split": True}])
    with gpt.responses.stream(model="m", input=[TASK]) as events:
        assert [item.content[0].text for item in events.get_final_response().output] == ["One.\n\n", "Two."]
    with claude.messages.stream(model="m", max_tokens=9, messages=[TASK]) as events:
        assert [block.text for block in events.get_final_message().content] == ["One.\n\n", "Two."]


def test_errors_become_each_clients_own_exception(script, served, gpt, claude):
    script([{"error": {"status": 429, "message": "Slow down.", "headers": {"x-should-retry": "false"}}}])
    with pytest.raises(openai.RateLimitError, match="Slow down"):
        gpt.responses.create(model="m", input=[TASK])
    with pytest.raises(anthropic.RateLimitError, match="Slow down"):
        claude.messages.create(model="m", max_tokens=9, messages=[TASK])
    with pytest.raises(ollama.ResponseError, match="Slow down"):
        ollama.Client(served.url).generate("m", TASK["content"])


def test_an_error_inside_a_stream_follows_half_of_the_reply(script, served, gpt, claude):
    script([{"text": "abcd", "error": {"status": 529, "message": "Too busy.", "in_stream": True}}])
    llama = ollama.Client(served.url)
    for stream, error in [
        (gpt.chat.completions.create(model="m", messages=[TASK], stream=True), openai.APIError),
        (claude.messages.create(model="m", max_tokens=9, messages=[TASK], stream=True), anthropic.APIStatusError),
        (llama.chat("m", [TASK], stream=True), ollama.ResponseError),
        (llama.generate("m", TASK["content"], stream=True), ollama.ResponseError),
    ]:
        events = []
        with pytest.raises(error, match="Too busy"):
            events.extend(stream)
        assert "'ab'" in repr(events[-1])
    *_, half, last = gpt.responses.create(model="m", input=[TASK], stream=True)
    failed = ResponseFailedEvent.model_validate(last.to_dict())
    assert (half.delta, failed.sequence_number) == ("ab", half.sequence_number + 1)
    assert (failed.response.status, failed.response.error.message) == ("failed", "Too busy.")
    with pytest.raises(openai.InternalServerError):
        gpt.with_options(max_retries=0).responses.create(model="m", input=[TASK])


def test_a_retry_gets_the_same_turn(script, gpt):
    fake = script([{"text": "At last.", "error": {"status": 500, "times": 2, "headers": {"retry-after-ms": 1}}}])
    assert gpt.chat.completions.create(model="m", messages=[TASK]).choices[0].message.content == "At last."
    assert [exchange.turn for exchange in fake.exchanges] == [0, 0, 0]


def test_a_wrong_key_is_refused(gpt):
    with pytest.raises(openai.AuthenticationError):
        gpt.with_options(api_key="wrong").chat.completions.create(model="m", messages=[TASK])


def test_a_cut_stream_fails_once(script, gpt):
    script([{"text": "Whole.", "cut": {"times": 1}}])
    with pytest.raises((httpx2.RemoteProtocolError, openai.APIConnectionError)):
        list(gpt.responses.create(model="m", input=[TASK], stream=True))
    assert list(gpt.responses.create(model="m", input=[TASK], stream=True))[-1].type == "response.completed"


def test_token_limit_and_usage(script, gpt, claude):
    script([{"text": "Half", "token_limit": True, "usage": {"input_tokens": 7, "output_tokens": 3}}])
    completion = gpt.chat.completions.create(model="m", messages=[TASK])
    assert (completion.choices[0].finish_reason, completion.usage.total_tokens) == ("length", 10)
    assert gpt.responses.create(model="m", input=[TASK]).incomplete_details.reason == "max_output_tokens"
    assert claude.messages.create(model="m", max_tokens=9, messages=[TASK]).stop_reason == "max_tokens"
