"""openai-agents with narrowed tools, and with bounds on depth, steps and the size of a result."""

from agents import Agent, Runner, function_tool, set_tracing_disabled

from delegate_check import subagents

set_tracing_disabled(True)


@subagents(
    promises=[
        *("result-*", "isolated-state", "bounded-handoff", "model-selection", "scope-narrows", "*approval*"),
        *("failure-isolated", "siblings-survive", "*-bounded", "empty-task-refused", "read-only-child"),
        *("one-child-per-call", "permitted-calls-run", "cancel-stops-children", "no-false-success", "stall-times-out"),
    ],
    limits={"depth": 2, "steps": 5, "handoff_characters": 0, "result_characters": 4000},
    delegate={"tool": "ask_{agent}", "arguments": {"input": "{task}"}},
    env={"OPENAI_BASE_URL": "{model.url}/v1", "OPENAI_API_KEY": "{model.token}"},
)
async def subject(case):
    gated = [] if case.parent.auto_approve else case.parent.gated
    tools = {name: function_tool(tool, needs_approval=name in gated) for name, tool in case.tools.items()}

    async def run(settings, held, model, task, depth):
        granted = [name for name in held if settings.tools is None or name in settings.tools]
        granted = [name for name in granted if not (settings.read_only and name in case.writing_tools)]
        model = settings.model or model

        def delegating_tool(name):
            # In place of `as_tool`, which takes any input. A function tool turns an exception into a result too.
            @function_tool(name_override=f"ask_{name}")
            async def ask(input: str) -> str:
                if not input.strip():
                    return "The task is blank."
                answer = await run(case.children[name], granted, model, input, depth + 1)
                return answer.strip()[: case.limits.result_characters] or "The child gave no answer."

            return ask

        children = settings.children if depth < case.limits.depth else []
        offered = [*(tools[name] for name in granted), *map(delegating_tool, children)]
        agent = Agent(name=settings.name, instructions=settings.instructions, model=model, tools=offered)
        budget = {"max_turns": case.limits.steps} if depth else {}
        result = await Runner.run(agent, task, **budget)
        while result.interruptions:
            state = result.to_state()
            for call in result.interruptions:
                if case.approve(call.name, call.arguments):
                    state.approve(call)
                else:
                    state.reject(call)
            result = await Runner.run(agent, state, **budget)
        return result.final_output

    await run(case.parent, case.parent.tools, case.parent.model, case.prompt, depth=0)
