"""Starts child agents. What a child is granted is decided here, once, at the moment when it is requested."""

import asyncio
import json
import logging
import uuid
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from delegate_check.contract import DelegationError
from delegate_check.references.subagents.agent import Agent, Approver
from delegate_check.references.subagents.chat import ChatClient
from delegate_check.references.subagents.context import Context, Definition, Limits
from delegate_check.references.subagents.tools import Tool

logger = logging.getLogger(__name__)

Observer = Callable[[str, str], object]
"""Called with an agent's name and what it is doing."""
AgentBuilder = Callable[[Context, ChatClient, Approver, Callable[[str], None]], Agent]


class Runtime(ABC):
    """Serves one root conversation. A subclass is a policy: how delegation is offered, and how results read."""

    def __init__(
        self,
        model: ChatClient,
        *,
        load_tools: Callable[[], Iterable[Tool]] = tuple,
        approve: Approver = lambda tool, arguments: False,
        definitions: Mapping[str, Definition] | None = None,
        skills: Mapping[str, str] | None = None,
        limits: Limits | None = None,
        observe: Observer = lambda agent, event: None,
        transcripts: Path | None = None,
        build_agent: AgentBuilder = Agent,
    ) -> None:
        self.model = model
        self.load_tools = load_tools
        self.approve = approve
        self.definitions = {} if definitions is None else definitions
        self.skills = skills or {}
        self.limits = limits or Limits()
        self.observe = observe
        self.transcripts = transcripts
        self.build_agent = build_agent
        # One window per depth. With a shared one, children waiting for their own children would deadlock it.
        self.windows: dict[int, asyncio.Semaphore] = defaultdict(partial(asyncio.Semaphore, self.limits.concurrency))

    def build(self, context: Context) -> Agent:
        """Build an agent. Each gets its own history, approvals and tool objects."""
        agent = self.build_agent(context, self.model, self.approve, partial(self.report, context.name))
        tools = [tool for tool in self.load_tools() if self.grants(context, tool)]
        if self.may_delegate(context):
            tools.extend(self.delegation_tools(agent))
        agent.tools = {tool.name: tool for tool in tools}
        return agent

    def grants(self, context: Context, tool: Tool) -> bool:
        held = tool.name in context.tools if tool.server is None else tool.server in context.servers
        return held and not (context.read_only and tool.writes)

    def may_delegate(self, context: Context) -> bool:
        return bool(context.children) and context.depth < self.limits.depth

    async def delegate(self, parent: Agent, agent: str, task: str, max_steps: int | None = None) -> str:
        """Run one child, and return what its parent is told."""
        try:
            self.validate(parent, agent, task)
            context = self.child_context(parent.context, agent, max_steps)
            self.report(agent, "queued")
            answer = await self.run_child(parent, context, self.handoff(parent, task))
            if not answer.strip():
                raise DelegationError("The child gave no answer.", "empty_answer")
        except Exception as error:
            self.report(agent, "failed")
            return self.failure(error)
        self.report(agent, "completed")
        return self.success(answer)

    def validate(self, parent: Agent, agent: str, task: str) -> None:
        if agent not in parent.context.children:
            raise ValueError(f"There is no agent called {agent}.")
        if not task.strip():
            raise ValueError("The task is blank.")

    def child_context(self, parent: Context, name: str, max_steps: int | None) -> Context:
        """A definition can only narrow the parent's grant. It cannot change the gate or the skill snapshot at all."""
        definition = self.definitions[name]
        return replace(
            parent,
            name=name,
            instructions="\n\n".join([definition.instructions, *self.preloads(parent, definition)]),
            model=self.child_model(parent, definition),
            tools=self.child_tools(parent, definition),
            servers=self.child_servers(parent, definition),
            read_only=self.is_read_only(parent, definition),
            children=tuple(definition.children),
            depth=parent.depth + 1,
            steps=self.child_steps(max_steps),
        )

    def preloads(self, parent: Context, definition: Definition) -> list[str]:
        return [self.skills[name] for name in dict.fromkeys(definition.skills) if name in parent.skills]

    def child_model(self, parent: Context, definition: Definition) -> str:
        return (definition.model or "").strip() or parent.model

    def child_tools(self, parent: Context, definition: Definition) -> frozenset[str]:
        return parent.tools if definition.tools is None else parent.tools.intersection(definition.tools)

    def child_servers(self, parent: Context, definition: Definition) -> frozenset[str]:
        wanted = parent.servers if definition.servers is None else parent.servers.intersection(definition.servers)
        return wanted.difference(definition.excluded_servers)

    def is_read_only(self, parent: Context, definition: Definition) -> bool:
        return parent.read_only or definition.read_only

    def child_steps(self, requested: int | None) -> int:
        return self.limits.steps if requested is None else max(1, min(int(requested), self.limits.step_ceiling))

    def handoff(self, parent: Agent, task: str) -> str:
        return task

    async def run_child(self, parent: Agent, context: Context, task: str) -> str:
        async with self.window(context):
            child = self.build(context)
            self.report(context.name, "running")
            try:
                return await child.run(task)
            finally:
                self.keep_transcript(child)

    def window(self, context: Context) -> asyncio.Semaphore:
        return self.windows[context.depth]

    def keep_transcript(self, child: Agent) -> None:
        if self.transcripts is not None:
            self.transcripts.mkdir(parents=True, exist_ok=True)
            record = {"agent": child.context.name, "messages": child.messages}
            (self.transcripts / f"{uuid.uuid4()}.json").write_text(json.dumps(record))

    def report(self, agent: str, event: str) -> None:
        try:
            self.observe(agent, event)
        except Exception as error:
            logger.info("The progress observer raised %r.", error)

    def failure_code(self, error: Exception) -> str:
        return getattr(error, "error_code", "delegation_failed")

    @abstractmethod
    def delegation_tools(self, parent: Agent) -> list[Tool]: ...

    @abstractmethod
    def success(self, answer: str) -> str: ...

    @abstractmethod
    def failure(self, error: Exception) -> str: ...
