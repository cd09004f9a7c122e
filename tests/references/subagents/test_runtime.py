"""What the `subagent` claims do not reach: the reference's own choices."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from delegate_check.contract import DelegationError
from delegate_check.references.subagents import Context, InheritingRuntime, Limits, ReadOnlyRuntime, Tool
from delegate_check.references.subagents.chat import Call, Reply


class Replies:
    def __init__(self, *replies):
        self.replies = list(replies)

    async def reply(self, model, messages, tools):
        return self.replies.pop(0)


def calling(*calls):
    return Reply("", tuple(Call(f"call-{n}", name, arguments) for n, (name, arguments) in enumerate(calls)), 1)


def root(*replies, function, gated=(), **options):
    runtime = InheritingRuntime(Replies(*replies), load_tools=lambda: [Tool.of(function, writes=True)], **options)
    return runtime.build(Context("m", tools=frozenset([function.__name__]), gated=frozenset(gated)))


def test_bad_arguments_and_a_tool_that_raises_become_results():
    def save(path):
        raise OSError("disk full")

    calls = calling(("save", '{"path": "a"}'), ("save", '{"file": "a"}'), ("save", "7"), ("save", "{"))
    agent = root(calls, Reply("done", (), 1), function=save)
    assert asyncio.run(agent.run("go")) == "done"
    results = [message["content"] for message in agent.messages if message["role"] == "tool"]
    assert results[0] == "error: save failed: disk full"
    assert [result.startswith("error: invalid arguments") for result in results[1:]] == [True] * 3


def test_a_lost_approval_drops_the_questions_behind_it():
    saved = []

    def save(path):
        saved.append(path)

    async def approve(tool, arguments):
        await asyncio.sleep(0.01)
        if arguments["path"] == "a":
            raise ConnectionError
        return True

    async def main():
        calls = calling(("save", '{"path": "a"}'), ("save", '{"path": "b"}'))
        with pytest.raises(DelegationError) as failure:
            await root(calls, function=save, gated=["save"], approve=approve).run("go")
        await asyncio.sleep(0.05)
        return failure.value.error_code

    assert (asyncio.run(main()), saved) == ("approval_unavailable", [])


def test_a_valid_structured_result_passes_unclipped():
    answer = json.dumps({"status": "success", "summary": "x" * 50})
    assert InheritingRuntime(Replies(), limits=Limits(summary_characters=5)).success(answer) == answer


@pytest.mark.parametrize("limit", [0, 3, 20])
def test_a_clipped_result_fits_with_its_marker(limit):
    assert len(ReadOnlyRuntime(Replies(), limits=Limits(result_characters=limit)).success("x" * 50)) == limit


def test_an_agent_cannot_start_a_child_that_is_not_its_own():
    runtime = ReadOnlyRuntime(Replies(), definitions={"other": SimpleNamespace()})
    parent = runtime.build(Context("m", children=("helper",)))
    assert "no agent called other" in asyncio.run(runtime.delegate(parent, "other", "go"))
