"""Runs the agent runtime that `delegate-check run` checks. Edit the three marked places."""

from typing import Any

from delegate_check import subagents
from delegate_check.references import subagents as runtime  # 1. Import your runtime.


# 2. Say what it promises, and how a model asks it for a child. `delegate-check claims` lists what else it can promise.
@subagents(
    promises=["result-returns", "scope-narrows", "approval-inherited", "failure-isolated", "depth-bounded"],
    limits={"depth": 1},
    delegate={"tool": "delegate", "arguments": {"agent": "{agent}", "task": "{task}"}},
)
async def subject(case: Any) -> None:
    """Runs one parent agent to its end. The case has its model, its tools, its approver and its kinds of children."""
    # 3. Build the parent as your application does. Pass the children on as they are: narrowing them is its job.
    tools = [runtime.Tool.of(tool, writes=name in case.writing_tools) for name, tool in case.tools.items()]
    agents = runtime.InheritingRuntime(
        runtime.ChatClient(f"{case.model_url}/v1", case.token),
        load_tools=lambda: tools,
        approve=case.approve,
        definitions=case.children,
        limits=runtime.Limits(depth=case.limits.depth),
    )
    parent = runtime.Context(
        model=case.parent.model,
        instructions=case.parent.instructions,
        tools=frozenset(case.parent.tools),
        gated=frozenset(case.parent.gated),
        auto_approve=case.parent.auto_approve,
        children=tuple(case.parent.children),
    )
    await agents.build(parent).run(case.prompt)
