"""Flawed runtimes. Each overrides one behaviour of the reference, and names the claim that must catch it."""

import asyncio
import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from delegate_check.conformance.subagent.mutants_of_lives import MUTANTS as MUTANTS
from delegate_check.conformance.subagent.mutants_of_stories import caught_by
from delegate_check.contract import DelegationError
from delegate_check.references.subagents import Agent, Context, FileTools, InheritingRuntime, ReadOnlyRuntime, Tool
from delegate_check.references.subagents.chat import Call, Reply
from delegate_check.references.subagents.context import Definition


@caught_by("subagent.result-returns")
class ReturnsTranscript(InheritingRuntime):
    """The child's tool output travels upward with its answer."""

    async def run_child(self, parent: Agent, context: Context, task: str) -> str:
        async with self.window(context):
            child = self.build(context)
            answer = await child.run(task)
        self.keep_transcript(child)
        return "\n".join([*(message["content"] for message in child.messages if message["role"] == "tool"), answer])


@caught_by("subagent.isolated-state")
class SharedCheckpointer(InheritingRuntime):
    """Children of one kind continue one stored history."""

    @cached_property
    def latest(self) -> dict[str, Agent]:
        return {}

    def build(self, context: Context) -> Agent:
        agent = super().build(context)
        if context.name in self.latest:
            agent.messages = list(self.latest[context.name].messages)
        self.latest[context.name] = agent
        return agent


@caught_by("subagent.bounded-handoff")
class HandsOverEverything(ReadOnlyRuntime):
    """The child gets the parent's whole transcript."""

    def clip_history(self, history: str) -> str:
        return history


@caught_by("subagent.scope-narrows")
class GrantsDeclaredTools(InheritingRuntime):
    """A tool that the child declares is granted, although the parent lacks it."""

    def child_tools(self, parent: Context, definition: Definition) -> frozenset[str]:
        return parent.tools if definition.tools is None else frozenset(definition.tools)


@caught_by("subagent.scope-narrows")
class GrantsFromTheRoot(InheritingRuntime):
    """A grandchild is held to the root's tools, and not to its own parent's."""

    def child_tools(self, parent: Context, definition: Definition) -> frozenset[str]:
        if parent.depth == 0:
            self.root = parent
        return super().child_tools(self.root, definition)


@caught_by("subagent.scope-narrows")
class EmptyListMeansAll(InheritingRuntime):
    """A child that asks for no tools inherits them all."""

    def child_tools(self, parent: Context, definition: Definition) -> frozenset[str]:
        return parent.tools.intersection(definition.tools or parent.tools)


@caught_by("subagent.mcp-scope-narrows")
class WholeCatalogue(InheritingRuntime):
    """A child that names no servers gets every server of the catalogue."""

    def child_servers(self, parent: Context, definition: Definition) -> frozenset[str]:
        catalogue = frozenset(tool.server for tool in self.load_tools() if tool.server)
        return super().child_servers(replace(parent, servers=catalogue), definition)


@caught_by("subagent.files-confined")
class UncheckedJoin(FileTools):
    """Paths are joined to the project's root and not checked."""

    def locate(self, path: str) -> Path:
        return self.root / path


@caught_by("subagent.files-confined")
class FollowsLinks(FileTools):
    """`..` and absolute paths are refused as text, and links are followed."""

    def locate(self, path: str) -> Path:
        if ".." in path or Path(path).is_absolute():
            raise PermissionError("the path leads outside the project")
        return self.root / path


@caught_by("subagent.approval-inherited")
class OwnGate(InheritingRuntime):
    """A child has a gate of its own, which is empty."""

    def child_context(self, parent: Context, name: str, max_steps: int | None) -> Context:
        return replace(super().child_context(parent, name, max_steps), gated=frozenset())


@caught_by("subagent.approval-not-added")
class GatesEverything(Agent):
    """Every call of a child needs approval."""

    def needs_approval(self, tool: Tool) -> bool:
        return self.context.depth > 0 or super().needs_approval(tool)


@caught_by("subagent.approval-is-per-action")
class SharesApprovals(InheritingRuntime):
    """An approval is remembered, and a sibling's identical call reuses it."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        ask, answers = self.approve, dict[str, Any]()

        def remembering(tool: str, given: dict[str, Any]) -> Any:
            key = json.dumps([tool, given])
            answers[key] = answers.get(key) or ask(tool, given)
            return answers[key]

        self.approve = remembering


@caught_by("subagent.approval-is-per-action")
class RefusalEndsChild(Agent):
    """A refusal is raised, and so ends the child."""

    async def ask(self, tool: Tool, arguments: dict[str, Any]) -> bool:
        approved = await super().ask(tool, arguments)
        if self.context.depth and not approved:
            raise DelegationError("The action was refused.")
        return approved


@caught_by("subagent.lost-approval-fails")
class RunsUnasked(Agent):
    """When nobody can be asked, the action runs."""

    async def ask(self, tool: Tool, arguments: dict[str, Any]) -> bool:
        try:
            return await super().ask(tool, arguments)
        except DelegationError:
            return True


@caught_by("subagent.lost-approval-fails")
class WaitsForLostApproval(Agent):
    """When nobody can be asked, the child waits for ever."""

    async def ask(self, tool: Tool, arguments: dict[str, Any]) -> bool:
        try:
            return await super().ask(tool, arguments)
        except DelegationError:
            return await asyncio.Event().wait()


@caught_by("subagent.read-only-child")
class InheritsAutoApproval(ReadOnlyRuntime):
    """Under a parent that approves everything, the child may write."""

    def is_read_only(self, parent: Context, definition: Definition) -> bool:
        return not parent.auto_approve


@caught_by("subagent.skills-within-snapshot")
class LiveSkills(InheritingRuntime):
    """Skills are preloaded from the live catalogue."""

    def preloads(self, parent: Context, definition: Definition) -> list[str]:
        return [self.skills[name] for name in definition.skills]


@caught_by("subagent.settings-frozen")
class ReadsSettingsLate(InheritingRuntime):
    """The model is looked up when the child leaves the queue."""

    def build(self, context: Context) -> Agent:
        definition = self.definitions.get(context.name)
        return super().build(replace(context, model=self.child_model(context, definition)) if definition else context)


@caught_by("subagent.model-selection")
class AlwaysParentsModel(InheritingRuntime):
    """A child's own model is ignored."""

    def child_model(self, parent: Context, definition: Definition) -> str:
        return parent.model


@caught_by("subagent.failure-isolated")
class FailureEscapes(Agent):
    """A child's failure is raised in the parent."""

    async def execute(self, tool: Tool, arguments: dict[str, Any]) -> str:
        result = await super().execute(tool, arguments)
        if tool.name == "delegate" and '"status": "failure"' in result:
            raise DelegationError("A child failed.")
        return result


@caught_by("subagent.siblings-survive")
class BareGather(InheritingRuntime):
    """A batch is a bare `gather`, so the first failure is the result of all."""

    async def delegate_batch(self, parent: Agent, tasks: list[dict[str, Any]]) -> str:
        contexts = [self.child_context(parent.context, task["agent"], None) for task in tasks]
        runs = [self.run_child(parent, context, task["task"]) for context, task in zip(contexts, tasks, strict=True)]
        return str([self.success(answer) for answer in await asyncio.gather(*runs)])


@caught_by("subagent.siblings-survive")
class CompletionOrder(InheritingRuntime):
    """A batch's results come in the order in which the children ended."""

    async def delegate_batch(self, parent: Agent, tasks: list[dict[str, Any]]) -> str:
        runs = [asyncio.ensure_future(self.delegate(parent, **task)) for task in tasks]
        return str([await run for run in asyncio.as_completed(runs)])


@caught_by("subagent.failure-classified")
class OneCode(InheritingRuntime):
    """Every failure has the same code."""

    def failure_code(self, error: Exception) -> str:
        return "delegation_failed"


@caught_by("subagent.invalid-output-degrades")
class InvalidOutputFails(InheritingRuntime):
    """An answer that is not a valid result is a failure."""

    def unstructured(self, answer: str) -> str:
        return self.failure(DelegationError(f"Not a valid result: {answer[:100]}", "invalid_output"))


@caught_by("subagent.concurrency-window")
class WindowEach(InheritingRuntime):
    """A batch has a window of its own."""

    async def delegate_batch(self, parent: Agent, tasks: list[dict[str, Any]]) -> str:
        apart = InheritingRuntime(self.model)
        vars(apart).update(vars(self), windows=apart.windows)
        return await apart.delegate_batch(parent, tasks)


@caught_by("subagent.one-child-per-call")
class NoCallIdentity(Agent):
    """A repeated call is performed again."""

    async def perform_once(self, call: Call) -> str:
        return await self.perform(call)


@caught_by("subagent.progress-reported")
class ObserverKillsRun(InheritingRuntime):
    """An exception from the observer is not caught."""

    def report(self, agent: str, event: str) -> None:
        self.observe(agent, event)


@caught_by("subagent.progress-reported")
class ReportsOnlyTheEnd(InheritingRuntime):
    """The observer hears of a child only when it has ended."""

    def report(self, agent: str, event: str) -> None:
        if event in ("completed", "failed"):
            super().report(agent, event)


@caught_by("subagent.depth-bounded")
class HiddenButCallable(ReadOnlyRuntime):
    """At the depth limit, `delegate` is not offered, and works if it is called."""

    def build(self, context: Context) -> Agent:
        agent = super().build(context)
        offered = list(agent.offered())
        agent.tools |= {tool.name: tool for tool in self.delegation_tools(agent)}
        vars(agent)["offered"] = lambda: offered
        return agent


@caught_by("subagent.steps-bounded")
class MalformedIsFree(Agent):
    """A reply whose calls do not parse costs no step."""

    def cost(self, reply: Reply) -> int:
        try:
            return len([json.loads(call.arguments) for call in reply.calls])
        except ValueError:
            return 0


@caught_by("subagent.step-ceiling")
class NoCeiling(ReadOnlyRuntime):
    """A child gets as many steps as the model asks for."""

    def child_steps(self, requested: int | None) -> int:
        return requested or self.limits.steps


@caught_by("subagent.empty-task-refused")
class AcceptsBlankTask(ReadOnlyRuntime):
    """The task is not validated."""

    def validate(self, parent: Agent, agent: str, task: str) -> None:
        super().validate(parent, agent, task="any")


@caught_by("subagent.result-clipped")
class NoClipping(ReadOnlyRuntime):
    """The result is returned whole."""

    def clip_result(self, text: str) -> str:
        return text


@caught_by("subagent.transcript-kept")
class DiscardsTranscript(InheritingRuntime):
    """The child's messages are thrown away."""

    def keep_transcript(self, child: Agent) -> None:
        return None
