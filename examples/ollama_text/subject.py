"""Run with: delegate-check run examples/ollama_text/subject.py"""

from text_agent import CHILD_STEPS, RESULT_CHARACTERS, Agent, Tool

from delegate_check import subagents


@subagents(
    promises=[
        *("result-*", "isolated-state", "bounded-handoff", "model-selection", "scope-narrows", "read-only-child"),
        *("failure-isolated", "depth-bounded", "steps-bounded", "empty-task-refused", "permitted-calls-run", "stall-*"),
    ],
    limits={"depth": 1, "steps": CHILD_STEPS, "handoff_characters": 0, "result_characters": RESULT_CHARACTERS},
    # How this agent's prompt and replies are worded.
    text_call='<call>{"tool": {name}, "input": {arguments}}</call>',
    text_offer="* {name}:",
    request_heading="Your task:",
)
def subject(case):
    settings = case.parent

    def may_run(tool, arguments):
        return tool not in settings.gated or settings.auto_approve or case.approve(tool, arguments)

    tools = {name: Tool(case.tools[name], "path", writes=name in case.writing_tools) for name in settings.tools}
    parent = Agent(case.model_url, settings.model, settings.instructions, tools, may_run)
    wanted = [case.children[name] for name in settings.children]
    children = {child.name: parent.child(child.instructions, child.model, child.tools) for child in wanted}
    parent.delegating_to(children).answer(case.prompt)
