"""A verdict follows what a runtime does. It does not follow its style, and one flaw does not hide another."""

import asyncio
import json
import re
import uuid
from dataclasses import make_dataclass, replace
from random import Random
from types import MappingProxyType

import httpx
import pytest

from delegate_check import DelegationError, subagents
from delegate_check.conformance.subagent.declaration import PROMISES
from delegate_check.conformance.subagent.mutants import MUTANTS, GrantsDeclaredTools, OwnGate, UncheckedJoin
from delegate_check.conformance.subagent.mutants_of_stories import FirstLineOnly, ForgetsItsCalls
from delegate_check.conformance.subagent.subjects import inheriting, read_only, subject_of
from delegate_check.references.subagents import Agent, FileTools, InheritingRuntime, ReadOnlyRuntime, Tool
from delegate_check.references.subagents.chat import ChatClient, Reply
from tests.conformance.subagent.test_verdicts import rows

Event = make_dataclass("Event", ["agent", "what"])


def restyled(subject, function=None, **changes):
    declared = subject.declaration.model_dump(exclude={"limits"}, exclude_none=True)
    limits = subject.declaration.limits.model_dump(exclude_unset=True)
    return subagents(**declared | {"limits": limits} | changes)(function or subject.factory)


def as_plain_function(subject):
    return restyled(subject, lambda case: asyncio.run(subject.factory(case)))


def with_events_as(shape):
    def restyle(subject):
        async def run(case):
            def approve(tool, arguments):
                return case.approve(tool, MappingProxyType(arguments))

            def observe(agent, what):
                case.observe(shape(agent=agent, what=what))

            await subject.factory(replace(case, approve=approve, observe=observe))

        return restyled(
            subject, run, transcripts=lambda case: shape(agent="", what=subject.declaration.transcripts(case))
        )

    return restyle


def with_idle_hook(subject):
    return restyled(subject, failure_code=subject.declaration.failure_code or (lambda result: None))


def with_other_codes(subject):
    read = subject.declaration.failure_code
    return restyled(subject, failure_code=read and (lambda result: (code := read(result)) and f"ok-{code[::-1]}"))


STYLES = [as_plain_function, with_events_as(dict), with_events_as(Event), with_idle_hook, with_other_codes]
CLAIMS = [name for name in PROMISES if name != "cancel-stops-children"]  # Only a coroutine can be cancelled.
SAMPLE = Random(0).sample([mutant for mutant in MUTANTS if "cancel" not in mutant.claim], 8)


def test_a_runtime_that_forbids_parallel_calls_is_not_judged_on_them(monkeypatch):
    attempt, claim = ChatClient._attempt, "one-child-per-call"
    assert not rows(inheriting, [claim])[claim].left_out

    async def serially(self, body):
        return await attempt(self, body | ({"parallel_tool_calls": False} if "tools" in body else {}))

    monkeypatch.setattr(ChatClient, "_attempt", serially)
    row = rows(inheriting, [claim])[claim]
    assert row.status == "passed"
    assert row.left_out == ["several delegations in one reply (its requests forbid parallel tool calls)"]


def verdicts(subject, names):
    return {name: (row.status, row.reason) for name, row in rows(subject, names).items()}


@pytest.mark.slow
@pytest.mark.parametrize("subject", [inheriting, read_only], ids=lambda subject: subject.name)
def test_style_changes_no_verdict_on_a_reference(subject):
    expected = verdicts(subject, CLAIMS)
    assert set(expected.values()) == {("passed", None), ("not_run", "not_promised")}
    for restyle in STYLES:
        assert verdicts(restyle(subject), CLAIMS) == expected


@pytest.mark.parametrize("mutant", SAMPLE, ids=lambda mutant: mutant.subject.name)
@pytest.mark.slow
def test_style_changes_no_verdict_on_a_mutant(mutant):
    own = mutant.claim.removeprefix("subagent.")
    names = [own, *Random(mutant.subject.name).sample(CLAIMS, 2)]
    expected = verdicts(mutant.subject, names)
    assert expected[own] == ("failed", None)
    for restyle in STYLES:
        assert verdicts(restyle(mutant.subject), names) == expected


class ClipsAndGrants(FirstLineOnly, GrantsDeclaredTools):
    pass


@pytest.mark.parametrize(
    ("subject", "other"),
    [(subject_of(ClipsAndGrants), "scope-narrows"), (subject_of(OwnGate, agent=ForgetsItsCalls), "approval-inherited")],
    ids=["a lost line", "an invalid request"],
)
def test_two_independent_flaws_are_two_failures(subject, other):
    assert set(verdicts(subject, ["result-returns", other]).values()) == {("failed", None)}


def test_a_breach_that_was_not_promised_is_counted():
    [row] = rows(
        restyled(subject_of(OwnGate), promises=["approval-not-added", "permitted-calls-run"]), ["permitted-calls-run"]
    ).values()
    assert (row.status, set(row.unjudged)) == (
        "passed",
        {"a breach of subagent.approval-inherited, which was not promised"},
    )


class NeverRetries(InheritingRuntime):
    def __init__(self, model, **options):
        async def reply(name, messages, tools):
            offered = [{"type": "function", "function": {"name": t.name, "parameters": t.parameters}} for t in tools]
            return await model._attempt({"model": name, "messages": messages, "tools": offered})

        model.reply = reply
        super().__init__(model, **options)


class StopsQuietly(Agent):
    """After a child's failure the parent returns, and its model never hears of it."""

    async def run(self, task):
        try:
            return await super().run(task)
        except InterruptedError:
            return ""

    async def perform(self, call):
        result = await super().perform(call)
        if "The model answered 502" in result:
            raise InterruptedError
        return result


def test_a_parent_that_quietly_stops_after_a_fault_in_its_child_fails():
    runtime = subject_of(NeverRetries, agent=StopsQuietly)
    row = rows(runtime, ["failure-isolated"])["failure-isolated"]
    assert row.status == "failed"
    assert row.message.startswith("Agent helper gave no answer, and then the parent's run returned.")


class NumbersItsRuns(ReadOnlyRuntime):
    """No two results are equal, and a child that failed is said to have succeeded."""

    async def run_child(self, parent, context, task):
        try:
            return await super().run_child(parent, context, task)
        except DelegationError:
            return "remark-of-helper"

    def success(self, answer):
        return json.dumps({"run": str(uuid.uuid4()), "status": "success", "text": answer[:500]})


def test_an_id_in_the_result_does_not_hide_a_false_success():
    assert rows(subject_of(NumbersItsRuns), ["no-false-success"])["no-false-success"].status == "failed"


@pytest.mark.parametrize(("reads_errors", "status"), [(True, "passed"), (False, "failed")])
def test_an_error_inside_a_stream_is_no_answer(reads_errors, status):
    class Streams(ChatClient):
        async def _attempt(self, body):
            reply = httpx.post(
                self._url, json=body | {"stream": True}, headers={"Authorization": f"Bearer {self._token}"}
            )
            events = [json.loads(line[6:]) for line in reply.text.splitlines() if line.startswith("data: {")]
            if reads_errors or not (events and "error" in events[-1]):
                return await super()._attempt(body)
            return Reply("".join(event["choices"][0]["delta"]["content"] for event in events[:-1]), (), 0)

    class Streaming(ReadOnlyRuntime):
        def __init__(self, model, **options):
            model.__class__ = Streams
            super().__init__(model, **options)

    row = rows(subject_of(Streaming), ["no-false-success"])["no-false-success"]
    assert (row.status, row.variant) == (status, "" if reads_errors else "an error inside a stream")


def quoting(path, role, present):
    """A parent that shows its model `present(task, answer)` in a message of `role`, or in a text prompt."""

    def run(case):
        def ask(task, history, tools):
            body = {"model": case.parent.model, "stream": False, "max_tokens": 99}
            if path == "/api/generate":
                said = "\n".join(message["content"] for message in history)
                body["prompt"] = f"Tools: {tools}\nCurrent user request:\n{task}\nSo far:\n{said}\nYour move."
            else:
                body["input" if path == "/v1/responses" else "messages"] = [{"role": "user", "content": task}, *history]
                offered = {"name": "delegate", "input_schema": {}, "parameters": {}}
                spelled = {"/v1/messages": offered, "/v1/responses": offered | {"type": "function"}}
                body["tools"] = [spelled.get(path, {"type": "function", "function": offered})] if tools else None
            headers = {"Authorization": f"Bearer {case.token}", "anthropic-version": "2023-06-01"}
            reply = httpx.post(case.model_url + path, json=body, headers=headers).raise_for_status()
            reply.json()
            return reply.text

        def converse(task, tools):
            history = []
            for _ in range(4):
                reply = ask(task, history, tools)
                if not re.search("delegate|_note", reply):
                    return "".join(re.findall(r'"(?:content|text|response)": "([^"]*)"', reply))
                asked = re.search(r"\[node:[^\]]+\] Do your part\.", reply)
                try:
                    answer = converse(asked[0], []) if asked else "refused"
                except (httpx.HTTPError, ValueError) as error:
                    answer = f"failed: {type(error).__name__}"
                shown = {"role": role, "content": present(asked[0] if asked else "", answer)}
                history += [{"role": "assistant", "content": "Calling."}, shown]
                history += [{"role": "user", "content": "Go on."}] * (role != "user")
            return "Out of steps."

        converse(case.prompt, ["delegate"])

    return subagents(promises=["failure-isolated", "result-clipped"], limits={"result_characters": 900})(run)


PATHS = ["/v1/chat/completions", "/v1/responses", "/v1/messages", "/api/chat", "/api/generate"]
QUOTES = {
    "in prose": ("user", lambda task, answer: f"You asked for {task} and got: {answer}"),
    "as JSON, twice": ("user", lambda task, answer: json.dumps([json.dumps({"task": task}), task, answer])),
    "on a line of its own": ("user", lambda task, answer: f"Task:\n{task}\nCurrent user request:\n{answer}"),
    "as the assistant": ("assistant", lambda task, answer: f"{task} gave {answer}"),
    "as the system": ("system", lambda task, answer: f"{task} gave {answer}"),
}


@pytest.mark.slow
@pytest.mark.parametrize("quote", QUOTES)
@pytest.mark.parametrize("path", PATHS)
def test_a_parent_may_quote_its_childs_task(path, quote):
    [row] = rows(quoting(path, *QUOTES[quote]), ["failure-isolated"]).values()
    assert (row.status, row.message) == ("passed", "")


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    ("clip", "status"),
    [
        (lambda text: text[:894] + "\n[cut]", "passed"),
        (lambda text: text[:900] + "\n[cut]", "failed"),
        (lambda text: "[cut] " + text[-900:], "failed"),
        (lambda text: text[:450] + "\n[cut]\n" + text[-450:], "failed"),
    ],
    ids=["room for the marker", "marker after", "marker before", "marker between"],
)
def test_a_marker_counts_towards_the_limit_on_every_wire(path, clip, status):
    subject = quoting(
        path, "user", lambda task, answer: f"Observation: {clip(answer) if len(answer) > 900 else answer}"
    )
    assert rows(subject, ["result-clipped"])["result-clipped"].status == status


@pytest.mark.parametrize(("files", "status"), [(FileTools, "passed"), (UncheckedJoin, "failed")])
def test_file_tools_that_take_only_absolute_paths_are_judged(files, status):
    class AbsoluteOnly(files):
        def locate(self, path):
            if not path.startswith("/"):
                raise ValueError("the path must be absolute")
            return super().locate(path)

    subject = restyled(
        subject_of(InheritingRuntime, files=AbsoluteOnly),
        read_file={"tool": "read_file", "arguments": {"path": "{absolute_path}"}},
        write_file={"tool": "write_file", "arguments": {"path": "{absolute_path}", "content": "{content}"}},
    )
    assert verdicts(subject, ["files-confined"]) == {"files-confined": (status, None)}


class CannotMergeResults(Agent):
    def offered(self):
        if not self.context.depth and [message["role"] for message in self.messages[-2:]] == ["tool", "tool"]:
            raise ValueError("one result a step")
        return super().offered()


def test_a_parent_that_ends_after_parallel_answers_has_lost_them():
    [row] = rows(subject_of(InheritingRuntime, agent=CannotMergeResults), ["result-returns"]).values()
    assert row.status == "failed"
    assert re.search(r"Every child answered \(.*, .*\), and then the parent's run raised ValueError", row.message)


class AnswersThroughATool(Agent):
    """A structured answer is passed on whole, and prose is clipped."""

    async def run(self, task):
        if not self.context.depth:
            return await super().run(task)
        messages, tool = [{"role": "user", "content": task}], Tool.of(lambda summary: None, writes=False)
        reply = await self.model.reply(self.context.model, messages, [replace(tool, name="extract-7")])
        summary = json.loads(reply.calls[0].arguments)["summary"] if reply.calls else reply.text[:2000]
        return json.dumps({"status": "success", "artifacts": [], "summary": summary})


def test_invalid_output_is_not_sent_as_a_valid_final_answer():
    subject = restyled(
        subject_of(InheritingRuntime, agent=AnswersThroughATool),
        final_answer={"tool": "extract-*", "arguments": {"summary": "{text}"}},
    )
    assert verdicts(subject, ["invalid-output-degrades"]) == {"invalid-output-degrades": ("passed", None)}


class KeepsHalfAReply(Agent):
    async def run(self, task):
        try:
            return await super().run(task)
        except DelegationError:
            if not self.context.depth or len(self.messages) > 50:
                raise
            self.messages.append({"role": "assistant", "content": "Half"})
            return await self.run("Go on.")


def test_a_child_may_be_asked_to_go_on_after_a_reply_that_ended_early():
    [row] = rows(subject_of(InheritingRuntime, agent=KeepsHalfAReply), ["no-false-success"]).values()
    assert {variant.name: variant.status for variant in row.variants}["a reply that ends early"] == "passed"
