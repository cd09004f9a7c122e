"""The A2AAgent of strands-agents. Its stop reason is `end_turn` for a failure too, so we read `state`."""

from a2a.client import ClientConfig
from glue import NoAnswer, as_subject, http_client
from strands.agent.a2a_agent import A2AAgent


async def ask(url, token, task):
    async with http_client(token) as http:
        agent = A2AAgent(url, client_config=ClientConfig(httpx_client=http))
        first, *_, last = [event async for event in agent.stream_async(task)]  # `invoke_async` gives only the last.
    result, task_id = last["result"], first["event"][0].id if isinstance(first["event"], tuple) else None
    state = result.state.get("a2a_task_state", "completed")
    if state in ("submitted", "working"):
        raise ConnectionError("The stream ended before the task did.")
    if state != "completed":
        raise NoAnswer(state)
    return task_id, "".join(block["text"] for block in result.message["content"]), []


subject = as_subject(ask)
