from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.tools import AgentTool
from autogen_core import CancellationToken
from autogen_ext.models.openai import OpenAIChatCompletionClient

from delegate_check import subagents

INFO = {"function_calling": True, "vision": False, "json_output": False, "structured_output": False, "family": "any"}
PROMISES = ["result-returns", "model-selection", "failure-isolated", "steps-bounded", "permitted-calls-run"]
PROMISES += ["cancel-stops-children", "no-false-success"]


@subagents(promises=PROMISES, limits={"steps": 20}, delegate={"tool": "{agent}", "arguments": {"task": "{task}"}})
async def subject(case):
    def build(one, children):
        model = {"model": one.model or case.parent.model, "base_url": f"{case.model_url}/v1", "api_key": case.token}
        tools = [case.tools[name] for name in (case.parent.tools if one.tools is None else one.tools)]
        tools += [AgentTool(build(case.children[name], ()), return_value_as_last_message=True) for name in children]
        client = OpenAIChatCompletionClient(**model, model_info=INFO, **{"parallel_tool_calls": False} if tools else {})
        return AssistantAgent(one.name, client, tools=tools, system_message=one.instructions, max_tool_iterations=20)

    token = CancellationToken()
    try:
        await build(case.parent, case.parent.children).run(task=case.prompt, cancellation_token=token)
    finally:
        token.cancel()
