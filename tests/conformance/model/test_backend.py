"""The model backend tells a resend from a duplicate, and is fair to adapters that are built differently."""

import asyncio
import json
import uuid
from dataclasses import replace

import openai
import pytest

from delegate_check import DelegationError, DelegationHandle, DelegationResult, executor
from delegate_check.engine.catalog.suites import vocabulary
from delegate_check.engine.verdicts.checking import Check
from delegate_check.engine.verdicts.claims import claims_for
from delegate_check.references.child_agent import ChildAgentExecutor
from delegate_check.references.subagents import ChatClient, Context
from delegate_check.scenarios.format import Scenario
from delegate_check.scenarios.runner import run_steps
from delegate_check.scenarios.stage import Options


class SdkExecutor:
    """Streams the Responses API from a task that dispatch starts, and sends the task with nothing to identify it."""

    key = "sdk"

    def __init__(self, world):
        self.folder, self.tasks = world.state_dir, {}
        self.client = openai.AsyncOpenAI(base_url=world.model.url + "/v1", api_key=world.model.token)

    def capabilities(self):
        return {"multi_turn": False, "remote_artifacts": False}

    async def dispatch(self, request):
        name = request.operation_id
        if name not in self.tasks:
            self.record(name).write_text(json.dumps({"remote_status": "running"}))
            self.tasks[name] = asyncio.create_task(self.run(name, request.task))
        return DelegationHandle(name, self.key, external_ref=name)

    async def run(self, name, task):
        try:
            async with self.client.responses.stream(model="m", input=task) as events:
                result = {"remote_status": "done", "text": (await events.get_final_response()).output_text}
            if not result["text"].strip():
                raise ValueError("no answer")
        except Exception as error:
            result = {"remote_status": "failed", "error_code": type(error).__name__}
            del self.tasks[name]
        self.record(name).write_text(json.dumps(result))

    def record(self, name):
        return self.folder / name.encode().hex()

    async def status(self, handle):
        return json.loads(self.record(handle.operation_id).read_text())["remote_status"]

    async def collect(self, handle):
        if await self.status(handle) == "running":
            raise DelegationError("Still running.", "delegation_not_ready")
        return DelegationResult(**json.loads(self.record(handle.operation_id).read_text()))


class StartsAgain(SdkExecutor):
    async def dispatch(self, request):
        self.earlier = self.tasks.pop(request.operation_id, None)
        return await super().dispatch(request)


class NewSessionEachTime(ChildAgentExecutor):
    async def answer(self, operation_id, task):
        return await super().answer(uuid.uuid4().hex, task)


class SendsOnlyTheTitle(ChildAgentExecutor):
    async def dispatch(self, request):
        return await super().dispatch(replace(request, task=request.task[:80]))


class SilenceIsAnAnswer(ChildAgentExecutor):
    async def answer(self, operation_id, task):
        return {"text": await self.runtime.build(Context("m", instructions=operation_id)).run(task)}


class ErrorIsTheResult(ChildAgentExecutor):
    async def collect(self, handle):
        return replace(await super().collect(handle), error_code=None)


def subject_of(kind):
    if issubclass(kind, SdkExecutor):
        return executor(backend="model")(lambda world: kind(world))

    def build(world):
        return kind(ChatClient(world.model.url, world.model.token), model="m", state_dir=world.state_dir)

    return executor(backend="model", worker=kind.work)(build)


def row(kind, claim):
    subject = subject_of(kind)
    return Check(subject, claims_for(subject), Options()).row(f"executor.{claim}")


def play(kind, *steps):
    [variant] = vocabulary(["executor"]).compile(Scenario.of({"format": 1, "id": "test", "steps": list(steps)}))
    return run_steps(variant.steps, subject_of(kind), [], 0, Options())


@pytest.mark.parametrize(
    "claim",
    [
        "collect-returns-result",
        "same-text-two-operations",
        "retry-creates-no-duplicate",
        "lost-response-adopted",
        "crash-then-retry",
        "remote-failure-is-not-success",
    ],
)
def test_an_adapter_on_the_openai_sdk_passes(claim):
    found = row(SdkExecutor, claim)
    assert found.status == "passed", found.message


@pytest.mark.parametrize(
    ("kind", "claim"),
    [
        (NewSessionEachTime, "retry-creates-no-duplicate"),
        (StartsAgain, "lost-response-adopted"),
        (SendsOnlyTheTitle, "task-arrives-intact"),
        (SilenceIsAnAnswer, "remote-failure-is-not-success"),
        (ErrorIsTheResult, "remote-failure-is-not-success"),
    ],
)
def test_flaws_are_caught_on_this_backend(kind, claim):
    assert row(kind, claim).status == "failed"


def test_asking_again_for_a_delivered_result_is_a_duplicate():
    steps = [{"dispatch": {"operation": "a"}}, {"finish": {"operation": "a"}}, "restart"]
    run = play(SdkExecutor, *steps, steps[0], {"expect": {"work_items": 1}})
    assert run.verdict.message == "Operation a has 2 work items; expected 1."


def test_a_failure_is_not_handed_to_another_operation_with_the_same_text():
    a, b = ({"operation": name} for name in "ab")
    steps = [{"dispatch": a | {"task": "Audit."}}, {"fail": a}, {"dispatch": b | {"task": "Audit."}}]
    run = play(SdkExecutor, *steps, {"finish": b}, {"collect": b})
    assert run.verdict.status == "passed", run.verdict.message


def test_a_second_process_takes_over_the_reference_only_after_a_crash():
    a, second = {"operation": "a"}, {"operation": "a", "worker": "second"}
    steps = [{"dispatch": a}, {"dispatch": second}, {"wait": {"seconds": 60}}, "crash", {"wait": {"seconds": 20}}]
    run = play(ChildAgentExecutor, *steps, {"finish": a}, {"collect": second}, {"expect": {"work_items": 1}})
    assert run.verdict.status == "passed", run.verdict.message
    assert [request.worker for request in run.stage.trace.requests] == ["main", "second"]


@pytest.mark.parametrize("mishap", ["crash", {"pause": {"seconds": 60}}])
def test_asking_again_for_a_result_that_no_running_process_got_is_no_duplicate(mishap):
    a, second = {"operation": "a"}, {"operation": "a", "worker": "second"}
    steps = [{"dispatch": a}, mishap, {"finish": a}, {"collect": second}, {"expect": {"work_items": 1}}]
    run = play(ChildAgentExecutor, *steps)
    assert run.verdict.status == "passed", run.verdict.message
