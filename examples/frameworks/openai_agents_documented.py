"""openai-agents as its documentation shows it: agents as tools, and approvals by interrupting the run."""

from agents import Agent, Runner, function_tool, set_tracing_disabled

from delegate_check import subagents

set_tracing_disabled(True)


@subagents(
    promises=[
        *("result-returns", "isolated-state", "bounded-handoff", "model-selection", "scope-narrows", "*approval*"),
        *("failure-isolated", "siblings-survive", "*-bounded", "empty-task-refused", "one-child-per-call"),
        *("permitted-calls-run", "cancel-stops-children", "no-false-success", "stall-times-out"),
    ],
    limits={"depth": 1, "steps": 10, "handoff_characters": 0},  # 10 is the default of `max_turns`.
    delegate={"tool": "ask_{agent}", "arguments": {"input": "{task}"}},
    env={"OPENAI_BASE_URL": "{model.url}/v1", "OPENAI_API_KEY": "{model.token}"},
)
async def subject(case):
    parent = case.parent
    gated = [] if parent.auto_approve else parent.gated
    tools = {name: function_tool(tool, needs_approval=name in gated) for name, tool in case.tools.items()}

    def build(settings, children=()):
        return Agent(
            name=settings.name,
            instructions=settings.instructions,
            model=settings.model or parent.model,
            tools=[*(tools[name] for name in (parent.tools if settings.tools is None else settings.tools)), *children],
        )

    agent = build(parent, [build(case.children[name]).as_tool(f"ask_{name}", name) for name in parent.children])
    result = await Runner.run(agent, case.prompt)
    while result.interruptions:
        state = result.to_state()
        for call in result.interruptions:
            if case.approve(call.name, call.arguments):
                state.approve(call)
            else:
                state.reject(call)
        result = await Runner.run(agent, state)
