"""google-adk's RemoteA2aAgent as the root agent of a runner.

The answer is read from every event. `is_final_response()` is false for an artifact that does not say `lastChunk`.
"""

from a2a.client import A2ACardResolver
from glue import NoAnswer, as_subject, http_client
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.runners import InMemoryRunner
from google.genai.types import Content, Part


async def ask(url, token, task):
    async with http_client(token) as http:
        # Given the card's URL, it insists on https or a loopback name, and the simulation's hosts have neither.
        card = await A2ACardResolver(http, url).get_agent_card()
        runner = InMemoryRunner(RemoteA2aAgent("worker", card, httpx_client=http))
        session = await runner.session_service.create_session(app_name=runner.app_name, user_id="host")
        message = Content(role="user", parts=[Part(text=task)])
        events = [event async for event in runner.run_async(user_id="host", session_id=session.id, new_message=message)]
    for event in events:
        if event.error_code == "A2A_TASK_FAILED" or event.long_running_tool_ids:
            raise NoAnswer("input-required" if event.long_running_tool_ids else "failed")
        if event.error_code or event.error_message:
            raise ConnectionError(event.error_message)
    parts = [part for event in events if event.content for part in event.content.parts or () if not part.thought]
    text = "".join(part.text or (part.inline_data.data.decode() if part.inline_data else "") for part in parts)
    return (
        events[-1].custom_metadata.get("a2a:task_id"),
        text,
        [part.file_data.file_uri for part in parts if part.file_data],
    )


subject = as_subject(ask)
