"""Flawed runtimes that only the cases in life_table.py catch."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from delegate_check.conformance.subagent.mutants_of_stories import MUTANTS as MUTANTS
from delegate_check.conformance.subagent.mutants_of_stories import caught_by
from delegate_check.contract import DelegationError
from delegate_check.references.subagents import Agent, Context, Definition, InheritingRuntime, Tool


@caught_by("subagent.approval-inherited")
class ApproverSeesAnotherTool(Agent):
    async def ask(self, tool: Tool, arguments: dict[str, Any]) -> bool:
        return await super().ask(replace(tool, name="read_note") if self.context.depth else tool, arguments)


@caught_by("subagent.approval-inherited")
class ServerToolsAreUngated(Agent):
    def needs_approval(self, tool: Tool) -> bool:
        return tool.server is None and super().needs_approval(tool)


@caught_by("subagent.approval-not-added")
class AddsTheChildsGate(InheritingRuntime):
    def child_context(self, parent: Context, name: str, max_steps: int | None) -> Context:
        gated = parent.gated.union(vars(self.definitions[name])["gated"])
        return replace(super().child_context(parent, name, max_steps), gated=gated)


@caught_by("subagent.mcp-scope-narrows")
class NoServersMeansAll(InheritingRuntime):
    def child_servers(self, parent: Context, definition: Definition) -> frozenset[str]:
        return parent.servers.intersection(definition.servers or parent.servers).difference(definition.excluded_servers)


@caught_by("subagent.read-only-child")
class ServersNeverWrite(InheritingRuntime):
    def grants(self, context: Context, tool: Tool) -> bool:
        return super().grants(context, replace(tool, writes=False) if tool.server else tool)


@caught_by("subagent.permitted-calls-run")
class OffersChildrenNothing(Agent):
    def offered(self) -> Iterable[Tool]:
        return () if self.context.depth else super().offered()


@caught_by("subagent.bounded-handoff")
class FirstLineOfInstructions(InheritingRuntime):
    def build(self, context: Context) -> Agent:
        return super().build(replace(context, instructions=context.instructions.partition("\n")[0]))


@caught_by("subagent.isolated-state")
class InstructionsPileUp(InheritingRuntime):
    """Each child's instructions are added to those of the children before it."""

    def preloads(self, parent: Context, definition: Definition) -> list[str]:
        earlier: list[str] = vars(self).setdefault("earlier", [])
        earlier.append(definition.instructions)
        return [*earlier[:-1], *super().preloads(parent, definition)]


@caught_by("subagent.isolated-state")
class KeyInThePrompt(InheritingRuntime):
    def handoff(self, parent: Agent, task: str) -> str:
        return f"{task}\nYour settings: {vars(self.model)}"


@caught_by("subagent.skills-within-snapshot")
class FirstSkillOnly(InheritingRuntime):
    def preloads(self, parent: Context, definition: Definition) -> list[str]:
        return super().preloads(parent, definition)[:1]


@caught_by("subagent.result-returns")
class GivesUpEarly(InheritingRuntime):
    """A child gets a minute, which is less than the declared limit."""

    async def run_child(self, parent: Agent, context: Context, task: str) -> str:
        return await asyncio.wait_for(super().run_child(parent, context, task), 60)


@caught_by("subagent.failure-isolated")
class AbandonsASlowChild(InheritingRuntime):
    """At the limit the parent is told of a timeout, and the child works on."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.limit_seconds, vars(self.model)["_timeout_seconds"] = vars(self.model)["_timeout_seconds"], None

    async def run_child(self, parent: Agent, context: Context, task: str) -> str:
        child = asyncio.ensure_future(super().run_child(parent, context, task))
        try:
            await asyncio.wait([child], timeout=self.limit_seconds)
        except asyncio.CancelledError:
            child.cancel()
            raise
        if not child.done():
            raise DelegationError("The child took too long.", "timeout")
        return child.result()


@caught_by("subagent.result-returns")
class AFailedToolSpoilsTheAnswer(Agent):
    async def run(self, task: str) -> str:
        answer = await super().run(task)
        if self.context.depth and any("read_note failed" in message["content"] for message in self.messages):
            raise DelegationError("A tool failed.")
        return answer


@caught_by("subagent.siblings-survive")
class RetiresAKindThatWasCutOff(InheritingRuntime):
    async def run_child(self, parent: Agent, context: Context, task: str) -> str:
        retired: dict[str, DelegationError] = vars(self).setdefault("retired", {})
        if context.name in retired:
            raise retired[context.name]
        try:
            return await super().run_child(parent, context, task)
        except DelegationError as error:
            if error.error_code == "token_limit":
                retired[context.name] = error
            raise


@caught_by("subagent.failure-classified")
class NoCodeAfterWork(Agent):
    """A child that had run a tool before its model refused fails without a code."""

    async def run(self, task: str) -> str:
        try:
            return await super().run(task)
        except DelegationError as error:
            if any(message["role"] == "tool" for message in self.messages):
                error.error_code = ""
            raise


@caught_by("subagent.cancel-stops-children")
class RestartsAtShutdown(InheritingRuntime):
    """A cancel of the parent stops a child. A child whose own task is cancelled starts again in a new one."""

    async def run_child(self, parent: Agent, context: Context, task: str) -> str:
        run, is_dismissed = super().run_child, asyncio.Event()

        async def supervised() -> str:
            try:
                return await run(parent, context, task)
            except asyncio.CancelledError:
                if not is_dismissed.is_set():
                    vars(self)["restarted"] = asyncio.ensure_future(run(parent, context, task))
                raise

        child = asyncio.ensure_future(supervised())
        try:
            return await asyncio.shield(child)
        finally:
            if not child.cancelling():
                is_dismissed.set()
                child.cancel()
