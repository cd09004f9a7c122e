from ag2 import Agent
from ag2.a2a import A2AConfig

from delegate_check import one_call


@one_call(backend="a2a")
async def subject(world, task):
    config = A2AConfig(card_url=world.a2a.url, headers={"Authorization": f"Bearer {world.a2a.token}"}, timeout=3000)
    return (await Agent("remote", config=config).ask(task)).body
