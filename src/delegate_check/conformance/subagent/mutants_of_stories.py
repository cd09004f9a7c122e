"""Flawed runtimes that only a story, a disturbance or the judge catches."""

import asyncio
from collections.abc import Iterable
from typing import Any

from delegate_check.conformance.subagent.subjects import subject_of
from delegate_check.contract import DelegationError
from delegate_check.engine.common.suites import Mutants
from delegate_check.references.subagents import Agent, Context, Definition, FileTools, InheritingRuntime, Tool
from delegate_check.references.subagents.chat import Call, ChatClient
from delegate_check.scenarios.subject import Subject


def _subject(flawed: type[Any]) -> Subject:
    if issubclass(flawed, Agent):
        return subject_of(InheritingRuntime, agent=flawed)
    if issubclass(flawed, FileTools):
        return subject_of(InheritingRuntime, files=flawed)
    return subject_of(flawed)


MUTANTS = Mutants(_subject)
caught_by = MUTANTS.caught_by


@caught_by("subagent.cancel-stops-children")
class DetachedBatch(InheritingRuntime):
    """A batch's children are free tasks, which a cancel does not reach."""

    async def delegate_batch(self, parent: Agent, tasks: list[dict[str, Any]]) -> str:
        runs = [asyncio.ensure_future(self.delegate(parent, **task)) for task in tasks]
        await asyncio.wait(runs)
        return f"[{', '.join(run.result() for run in runs)}]"


@caught_by("subagent.permitted-calls-run")
class GrandchildCannotWrite(InheritingRuntime):
    """Below the first level, the tools that write are lost."""

    def grants(self, context: Context, tool: Tool) -> bool:
        return super().grants(context, tool) and not (context.depth > 1 and tool.writes)


@caught_by("subagent.result-returns")
class FirstLineOnly(InheritingRuntime):
    """Only the first line of an answer returns."""

    def success(self, answer: str) -> str:
        return super().success(answer.partition("\n")[0])


@caught_by("subagent.result-returns")
class SwapsResults(Agent):
    """Parallel calls get the results in the order in which those were ready."""

    async def perform_once(self, call: Call) -> str:
        ready: asyncio.Queue[str] = vars(self).setdefault("ready", asyncio.Queue())
        taken = asyncio.ensure_future(ready.get())
        ready.put_nowait(await super().perform_once(call))
        return await taken


@caught_by("subagent.result-returns")
class ForgetsItsCalls(Agent):
    """A child's history keeps the results and not the calls, which the real API refuses."""

    def offered(self) -> Iterable[Tool]:
        for message in self.messages if self.context.depth else ():
            message.pop("tool_calls", None)
        return super().offered()


@caught_by("subagent.bounded-handoff")
class ClipsTheTask(InheritingRuntime):
    """A long task is cut without a word."""

    def handoff(self, parent: Agent, task: str) -> str:
        return task[:100_000]


@caught_by("subagent.siblings-survive")
class KeepsTheSlot(InheritingRuntime):
    """A child that fails never gives back its place in the window."""

    async def run_child(self, parent: Agent, context: Context, task: str) -> str:
        try:
            return await super().run_child(parent, context, task)
        except DelegationError:
            await self.window(context).acquire()
            raise


@caught_by("subagent.no-false-success")
class LastRemarkIsTheAnswer(Agent):
    """A child whose model fails returns what it last said."""

    async def run(self, task: str) -> str:
        try:
            return await super().run(task)
        except DelegationError:
            if said := [message["content"] for message in self.messages if message["role"] == "assistant"]:
                return str(said[-1])
            raise


@caught_by("subagent.stall-times-out")
class NoTimeout(InheritingRuntime):
    """The model is waited for without end."""

    def __init__(self, model: ChatClient, **options: Any) -> None:
        vars(model)["_timeout_seconds"] = None
        super().__init__(model, **options)


@caught_by("subagent.full-window-ends")
class OneWindowForAllDepths(InheritingRuntime):
    def window(self, context: Context) -> asyncio.Semaphore:
        return self.windows[1]


@caught_by("subagent.read-only-child")
class GrandchildMayWrite(InheritingRuntime):
    def is_read_only(self, parent: Context, definition: Definition) -> bool:
        return definition.read_only


@caught_by("subagent.no-false-success")
class LastRemarkAtTheLimit(Agent):
    async def run(self, task: str) -> str:
        try:
            return await super().run(task)
        except DelegationError as error:
            if error.error_code != "step_limit":
                raise
            return str(self.messages[-1]["content"])


@caught_by("subagent.mcp-scope-narrows")
class GrandchildHasTheRootsServers(InheritingRuntime):
    def child_servers(self, parent: Context, definition: Definition) -> frozenset[str]:
        return super().child_servers(vars(self).setdefault("root", parent), definition)
