"""One conversation: ask the model, run the calls that it makes, and repeat within a budget."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from delegate_check.contract import DelegationError
from delegate_check.references.subagents.chat import Call, ChatClient, Message, Reply
from delegate_check.references.subagents.context import Context
from delegate_check.references.subagents.tools import Tool

Approver = Callable[[str, dict[str, Any]], bool | Awaitable[bool]]
"""Called with a tool's name and arguments. It raises if nobody can be asked."""


class Agent:
    def __init__(self, context: Context, model: ChatClient, approve: Approver, report: Callable[[str], None]) -> None:
        self.context = context
        self.model = model
        self.approve = approve
        self.report = report
        self.tools: dict[str, Tool] = {}
        self.messages: list[Message] = [{"role": "system", "content": context.instructions}]
        self.tokens = 0
        self._actions: dict[Call, asyncio.Future[str]] = {}
        self._one_question_at_a_time = asyncio.Lock()

    async def run(self, task: str) -> str:
        """Return the agent's answer. Raises `DelegationError` if there is none."""
        self.messages.append({"role": "user", "content": task})
        steps_left = self.context.steps
        while True:
            reply = await self.model.reply(self.context.model, self.messages, self.offered())
            self.tokens += reply.tokens
            self.messages.append(reply.as_message())
            if not reply.calls:
                return reply.text
            if steps_left <= 0:
                raise DelegationError(f"Stopped after {self.context.steps} steps.", "step_limit")
            steps_left -= self.cost(reply)
            results = await run_together(self.perform_once(call) for call in reply.calls)
            for call, result in zip(reply.calls, results, strict=True):
                self.messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    def offered(self) -> Iterable[Tool]:
        return self.tools.values()

    def cost(self, reply: Reply) -> int:
        """A reply costs a step even if its calls are malformed or refused, or those could go on for ever."""
        return 1

    async def perform_once(self, call: Call) -> str:
        """A call that the model repeats, id and all, gets the result of the first."""
        if call not in self._actions:
            self._actions[call] = asyncio.ensure_future(self.perform(call))
        return await self._actions[call]

    async def perform(self, call: Call) -> str:
        tool = self.tools.get(call.name)
        if tool is None:
            return f"error: you have no tool called {call.name}"
        try:
            arguments = dict(json.loads(call.arguments))
            inspect.signature(tool.function).bind(**arguments)
        except (ValueError, TypeError) as error:
            return f"error: invalid arguments: {error}"
        if self.needs_approval(tool) and not await self.ask(tool, arguments):
            return "error: approval denied"
        self.report(f"calls {tool.name}")
        return await self.execute(tool, arguments)

    def needs_approval(self, tool: Tool) -> bool:
        return tool.name in self.context.gated and not self.context.auto_approve

    async def ask(self, tool: Tool, arguments: dict[str, Any]) -> bool:
        async with self._one_question_at_a_time:
            self.report("waiting_approval")
            try:
                return bool(await _settled(self.approve(tool.name, arguments)))
            except Exception as error:
                raise DelegationError(f"Approval could not be asked for: {error}", "approval_unavailable") from error

    async def execute(self, tool: Tool, arguments: dict[str, Any]) -> str:
        try:
            return str(await _settled(tool.function(**arguments)))
        except Exception as error:
            return f"error: {tool.name} failed: {error}"


async def run_together(work: Iterable[Awaitable[str]]) -> list[str]:
    """Return the results in input order. If one raises, stop the others, so that none outlives its agent."""
    tasks = [asyncio.ensure_future(piece) for piece in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def _settled(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
