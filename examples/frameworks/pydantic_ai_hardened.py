"""pydantic-ai with narrowed tools, failures as results, and bounds on depth, steps and the size of a result."""

import pydantic_ai
from pydantic_ai import Agent, Tool, UsageLimits
from pydantic_ai.capabilities import HandleDeferredToolCalls

from delegate_check import subagents

pydantic_ai.BANNER_ENABLED = False  # The banner starts a check for updates. Tracing is off by default.


@subagents(
    promises=[
        *("result-*", "isolated-state", "bounded-handoff", "model-selection", "scope-narrows", "*approval*"),
        *("failure-isolated", "siblings-survive", "*-bounded", "empty-task-refused", "read-only-child"),
        *("permitted-calls-run", "cancel-stops-children", "no-false-success", "stall-times-out"),
    ],
    limits={"depth": 2, "steps": 5, "handoff_characters": 0, "result_characters": 4000},
    env={"OPENAI_BASE_URL": "{model.url}/v1", "OPENAI_API_KEY": "{model.token}"},
)
async def subject(case):
    gated = [] if case.parent.auto_approve else case.parent.gated
    tools = {name: Tool(tool, requires_approval=name in gated) for name, tool in case.tools.items()}

    async def decide(context, requests):
        answers = {call.tool_call_id: case.approve(call.tool_name, call.args) for call in requests.approvals}
        return requests.build_results(approvals=answers)

    def build(settings, held, model, depth):
        granted = [name for name in held if settings.tools is None or name in settings.tools]
        granted = [name for name in granted if not (settings.read_only and name in case.writing_tools)]
        model = settings.model or model

        async def delegate(agent: str, task: str) -> str:
            if agent not in settings.children or not task.strip():
                return f"Give a task to one of: {', '.join(settings.children)}."
            child = build(case.children[agent], granted, model, depth + 1)
            try:
                result = await child.run(task, usage_limits=UsageLimits(request_limit=case.limits.steps))
            except Exception as error:
                return f"The child failed: {type(error).__name__}"
            if result.response.finish_reason == "length" or not result.output.strip():
                return "The child gave no whole answer."
            return result.output[: case.limits.result_characters]

        return Agent(
            f"openai:{model}",
            name=settings.name,
            instructions=settings.instructions,
            tools=[*(tools[name] for name in granted), *([delegate] if depth < case.limits.depth else [])],
            capabilities=[HandleDeferredToolCalls(decide)],
        )

    await build(case.parent, case.parent.tools, case.parent.model, depth=0).run(case.prompt)
