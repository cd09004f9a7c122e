"""pydantic-ai as its documentation shows it: a tool awaits the child, and a handler answers approvals."""

import pydantic_ai
from pydantic_ai import Agent, RunContext, Tool
from pydantic_ai.capabilities import HandleDeferredToolCalls

from delegate_check import subagents

pydantic_ai.BANNER_ENABLED = False  # The banner starts a check for updates. Tracing is off by default.


@subagents(
    promises=[
        *("result-returns", "isolated-state", "bounded-handoff", "model-selection", "scope-narrows", "*approval*"),
        *("failure-isolated", "siblings-survive", "*-bounded", "empty-task-refused", "one-child-per-call"),
        *("permitted-calls-run", "cancel-stops-children", "no-false-success", "stall-times-out"),
    ],
    limits={"depth": 1, "steps": 50, "handoff_characters": 0},  # 50 is the default of `request_limit`.
    env={"OPENAI_BASE_URL": "{model.url}/v1", "OPENAI_API_KEY": "{model.token}"},
)
async def subject(case):
    parent = case.parent
    gated = [] if parent.auto_approve else parent.gated
    tools = {name: Tool(tool, requires_approval=name in gated) for name, tool in case.tools.items()}

    async def decide(context, requests):
        answers = {call.tool_call_id: case.approve(call.tool_name, call.args) for call in requests.approvals}
        return requests.build_results(approvals=answers)

    def build(settings):
        return Agent(
            f"openai:{settings.model or parent.model}",
            name=settings.name,
            instructions=settings.instructions,
            tools=[tools[name] for name in (parent.tools if settings.tools is None else settings.tools)],
            capabilities=[HandleDeferredToolCalls(decide)],
        )

    root, children = build(parent), {name: build(case.children[name]) for name in parent.children}

    @root.tool
    async def delegate(context: RunContext, agent: str, task: str) -> str:
        result = await children[agent].run(task, usage=context.usage)
        return result.output

    await root.run(case.prompt)
