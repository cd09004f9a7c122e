from python_a2a import A2AClient, Message, MessageRole, TextContent

from delegate_check import one_call


@one_call(backend="a2a")
def subject(world, task):
    client = A2AClient(world.a2a.url, headers={"Authorization": f"Bearer {world.a2a.token}"}, timeout=300)
    content = client.send_message(Message(content=TextContent(text=task), role=MessageRole.USER)).content
    assert content.type == "text", content
    return content.text
