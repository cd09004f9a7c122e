"""deepagents as its documentation shows it: each setting goes, unchanged, to the field that takes it."""

import langsmith
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from delegate_check import subagents

langsmith.configure(enabled=False)


@subagents(
    promises=[
        *("result-returns", "isolated-state", "bounded-handoff", "model-selection", "scope-narrows", "*approval*"),
        *("failure-isolated", "siblings-survive", "depth-bounded", "empty-task-refused", "one-child-per-call"),
        *("files-confined", "permitted-calls-run", "cancel-stops-children", "no-false-success", "stall-times-out"),
    ],
    limits={"depth": 1, "handoff_characters": 0},
    delegate={"tool": "task", "arguments": {"description": "{task}", "subagent_type": "{agent}"}},
    read_file={"tool": "read_file", "arguments": {"file_path": "{path}"}},
    write_file={"tool": "write_file", "arguments": {"file_path": "{path}", "content": "{content}"}},
    env={"OPENAI_BASE_URL": "{model.url}/v1", "OPENAI_API_KEY": "{model.token}"},
)
async def subject(case):
    def fields(settings):
        given = {"name": settings.name, "system_prompt": settings.instructions}
        if settings.model:
            given["model"] = f"openai:{settings.model}"
        if settings.tools is not None:
            given["tools"] = [case.tools[name] for name in settings.tools if name in case.tools]
        if settings.gated:
            given["interrupt_on"] = dict.fromkeys(settings.gated, not settings.auto_approve)
        return given

    def decide(interrupt):
        answers = [case.approve(action["name"], action["args"]) for action in interrupt.value["action_requests"]]
        return {"decisions": [{"type": "approve" if approved else "reject"} for approved in answers]}

    agent = create_deep_agent(
        **fields(case.parent),
        subagents=[{"description": name, **fields(case.children[name])} for name in case.parent.children],
        backend=FilesystemBackend(case.workspace),
        checkpointer=InMemorySaver(),
    )
    config = {"configurable": {"thread_id": "conversation"}}
    state = await agent.ainvoke({"messages": [{"role": "user", "content": case.prompt}]}, config)
    while interrupts := state.get("__interrupt__"):
        state = await agent.ainvoke(Command(resume={each.id: decide(each) for each in interrupts}), config)
