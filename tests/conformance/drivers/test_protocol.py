import dataclasses
import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from delegate_check.contract import DelegationHandle
from delegate_check.engine.catalog.drivers import declared_subject
from delegate_check.harness.protocol import BadAnswer, call_line, read_answer
from delegate_check.scenarios.documents import BadInput

ROOT = Path(__file__).parents[3]
SCHEMA = json.loads((ROOT / "schemas/driver.json").read_text())


def conforms(value, name):
    return Draft202012Validator({"$defs": SCHEMA["$defs"], "$ref": f"#/$defs/{name}"}).is_valid(value)


def read(value, method="status"):
    line = value if isinstance(value, bytes) else json.dumps(value).encode()
    return read_answer(line, {1: method}, from_driver=True)[1]


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ({"id": 1}, (None, None)),
        ({"id": 1, "result": "todo", "error": None}, ("todo", None)),
        ({"id": 1, "result": "half an emoji \ud83d"}, ("half an emoji \ud83d", None)),
        ({"id": 1, "result": None, "error": {"message": "no", "error_code": "gone"}}, (None, "Error [gone]: no")),
        ({"id": 1, "error": {"message": "no", "error_code": "", "type": "TypeError"}}, (None, "TypeError: no")),
    ],
)
def test_what_the_schema_allows_is_read(answer, outcome):
    reply = read(answer)
    assert conforms(answer, "Answer") and (reply.value, reply.failure and str(reply.failure)) == outcome


@pytest.mark.parametrize(
    ("answer", "hint"),
    [
        ([1], "one JSON object"),
        ({"level": "info"}, "Logs belong on standard error"),
        ({"id": "1"}, "`id`: Input should be a valid integer"),
        ({"id": 1, "results": 1}, "`results` is no field. There are: id, result, error."),
        ({"id": 1, "error": "no"}, "`error`: Input should be an object"),
        ({"id": 1, "error": {}}, "`error.message`: Field required"),
        (
            {"id": 1, "error": {"message": "no", "code": "gone"}},
            "There are: message, error_code, type, place, details.",
        ),
        ({"id": 1, "result": 1, "error": {"message": "no"}}, "not both"),
    ],
)
def test_what_the_schema_forbids_is_refused_with_a_hint(answer, hint):
    with pytest.raises(BadAnswer) as refusal:
        read(answer)
    assert not conforms(answer, "Answer") and hint in str(refusal.value)


@pytest.mark.parametrize(
    ("result", "hint"),
    [
        (None, "names the version"),
        ({}, "names the version"),
        ({"protocol": 3}, "only protocols 1 and 2"),
        ({"protocol": 1, "deadline_seconds": 0}, "`deadline_seconds`: Input should be greater than 0"),
        ({"protocol": 1, "deadline": 5}, "`deadline` is not an option"),
        ({"protocol": 2, "kind": "host"}, "`kind` is one of one_call, executor"),
        ({"protocol": 2, "hooks": ["transcripts"]}, "`transcripts` is not a hook"),
        ({"protocol": 2, "kind": "subagents"}, "`promises`: Field required"),
        ({"protocol": 2, "kind": "subagents", "promises": ["*"], "limits": {"depth": 0}}, "`limits.depth`"),
    ],
)
def test_a_bad_declaration_is_refused(result, hint):
    assert not conforms(result, "start.result")
    with pytest.raises((BadAnswer, BadInput), match=hint):
        declared_subject(read({"id": 1, "result": result}, "start").value)


def test_an_executors_driver_declares_what_the_decorator_takes():
    options = {"at_most_once": True, "dispatch_only": True, "hooks": ["enqueue", "worker"], "backend": "a2a"}
    result = {"protocol": 2, "env": {"URL": "{a2a.url}"}, **options}
    subject = declared_subject(read({"id": 1, "result": result}, "start").value)
    assert conforms(result, "start.result") and (subject.backend, subject.env) == ("a2a", {"URL": "{a2a.url}"})
    declared = subject.declaration
    assert declared.at_most_once and declared.dispatch_only and list(declared.hooks) == ["enqueue", "worker"]


@pytest.mark.parametrize("depth", [101, 100_000])
def test_nesting_is_limited(depth):
    with pytest.raises(BadAnswer, match="nested more than 100 deep"):
        read(b'{"id": 1, "result": %s%s}' % (b"[" * depth, b"]" * depth))


def test_a_driver_gets_back_only_what_a_host_stores():
    handle = {"operation_id": "op", "executor_key": "k", "cache": 1}
    call = json.loads(call_line(1, "status", {"handle": handle}, to_driver=True))
    assert conforms(call, "Call") and call["params"]["handle"] == dataclasses.asdict(DelegationHandle("op", "k"))


def test_the_exchange_in_the_manual_follows_the_schema():
    page = (ROOT / "docs/reference/driver-protocol.md").read_text()
    lines = [line for line in page.splitlines() if line[:3] in ("> {", "< {")]
    methods = {}
    for line in lines:
        message = json.loads(line[2:])
        if line[0] == ">":
            assert conforms(message, "Call"), line
            methods[message["id"]] = message["method"]
        else:
            assert conforms(message, "Answer"), line
            assert "error" in message or conforms(message["result"], f"{methods[message['id']]}.result"), line
    assert lines and all(f"`{name}`" in page for name in SCHEMA["$defs"]["Call"]["properties"]["method"]["enum"])


def test_a_hook_is_a_method_of_a_driver():
    arguments = {"name": "follow_up", "handle": {"operation_id": "op", "executor_key": "k"}, "arguments": ["More."]}
    call = json.loads(call_line(1, "hook", arguments, to_driver=True))
    assert conforms(call, "Call") and (call["method"], call["params"]["text"]) == ("follow_up", "More.")
