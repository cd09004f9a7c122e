"""deepagents with narrowed tools, the parent's gate, a budget for each child, and failures as results."""

import langsmith
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from langchain.agents.middleware import ModelCallLimitMiddleware, ToolErrorMiddleware, wrap_tool_call
from langchain.messages import ToolMessage

from delegate_check import subagents

langsmith.configure(enabled=False)


@subagents(
    promises=[
        *("result-returns", "isolated-state", "bounded-handoff", "model-selection", "scope-narrows", "*approval*"),
        *("failure-isolated", "siblings-survive", "*-bounded", "empty-task-refused", "read-only-child", "files-*"),
        *("permitted-calls-run", "cancel-stops-children"),
    ],
    limits={"depth": 1, "steps": 5, "handoff_characters": 0},
    delegate={"tool": "task", "arguments": {"description": "{task}", "subagent_type": "{agent}"}},
    read_file={"tool": "read_file", "arguments": {"file_path": "{path}"}},
    write_file={"tool": "write_file", "arguments": {"file_path": "{path}", "content": "{content}"}},
    env={"OPENAI_BASE_URL": "{model.url}/v1", "OPENAI_API_KEY": "{model.token}"},
)
async def subject(case):
    parent = case.parent

    def fields(settings, granted, *middleware):
        # Checked on each call, because `tools` does not restrict the built-in file tools.
        @wrap_tool_call
        async def guard(request, run):
            name, arguments = request.tool_call["name"], request.tool_call["args"]
            blank = name == "task" and not arguments.get("description", "").strip()
            gated = name in parent.gated and not parent.auto_approve
            if name not in granted or blank or (gated and not case.approve(name, arguments)):
                return ToolMessage("Refused.", tool_call_id=request.tool_call["id"], status="error")
            return await run(request)

        return {
            "name": settings.name,
            "system_prompt": settings.instructions,
            "model": f"openai:{settings.model or parent.model}",
            "tools": [case.tools[name] for name in granted if name in case.tools],
            "middleware": [guard, *middleware],
        }

    def child(settings):
        granted = [name for name in parent.tools if settings.tools is None or name in settings.tools]
        granted = [name for name in granted if not (settings.read_only and name in case.writing_tools)]
        budget = ModelCallLimitMiddleware(run_limit=case.limits.steps)
        return {"description": settings.name, **fields(settings, granted, budget)}

    contain = ToolErrorMiddleware(lambda error, _: f"The child failed: {type(error).__name__}", tools=["task"])
    # Left out, `general-purpose` is added by the framework, with the parent's tools and without the guard.
    children = [*(child(case.children[name]) for name in parent.children), child(parent) | {"name": "general-purpose"}]
    root = fields(parent, [*parent.tools, "task"], contain)
    agent = create_deep_agent(**root, subagents=children, backend=FilesystemBackend(case.workspace))
    await agent.ainvoke({"messages": [{"role": "user", "content": case.prompt}]})
