"""The A2AAgent of Microsoft's Agent Framework, with `run`."""

from a2a.client import A2ACardResolver
from agent_framework_a2a import A2AAgent
from glue import NoAnswer, as_subject, http_client


async def ask(url, token, task):
    async with http_client(token) as http:
        card = await A2ACardResolver(http, url).get_agent_card()
        response = await A2AAgent(agent_card=card, http_client=http).run(task)
    if response.user_input_requests:
        raise NoAnswer("input-required")
    urls = [part.uri for message in response.messages for part in message.contents if part.uri]
    return response.response_id, response.text, urls


subject = as_subject(ask)
