"""The official Python server on loopback, with nothing of delegate-check. A task's text names what its agent does."""

import asyncio
import socket

import uvicorn
from a2a.helpers import new_data_part, new_task_from_user_message, new_text_message, new_text_part, new_url_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard
from google.protobuf.json_format import ParseDict
from starlette.applications import Starlette


class Agent(AgentExecutor):
    async def execute(self, context, queue):
        story = context.get_user_input()
        if story == "message":
            return await queue.enqueue_event(new_text_message("ANSWER"))
        await queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(queue, context.task_id, context.context_id)

        def saying(text):
            return task.new_agent_message([new_text_part(text)])

        await task.start_work(saying("NOTE") if story.startswith("note") else None)
        await asyncio.sleep(0.2)
        endings = {
            "failed": task.failed,
            "rejected": task.reject,
            "canceled": task.cancel,
            "question": task.requires_input,
            "needs authorization": task.requires_auth,
        }
        if story in endings:
            return await endings[story](saying("REASON"))
        if (ending := story.removeprefix("draft, then ")) in endings:
            await task.add_artifact([new_text_part("DRAFT")])
            return await endings[ending]()
        match story:
            case "answer" | "note, then answer" | "answer, then remark":
                await task.add_artifact([new_text_part("ANSWER")])
            case "two artifacts":
                await task.add_artifact([new_text_part("ONE")])
                await task.add_artifact([new_text_part("TWO")])
            case "chunks" | "stream ends early" | "stream breaks" | "stream breaks at once":
                await task.add_artifact([new_text_part("ANS")], "a", last_chunk=False)
                if story == "stream breaks":
                    await task.start_work(saying(story.upper()))
                else:  # A client whose stream broke should find the task ended, however fast it asks.
                    await asyncio.sleep(0.2)
                await task.add_artifact([new_text_part("WER")], "a", append=True, last_chunk=True)
                if story == "stream ends early":
                    await task.start_work(saying(story.upper()))
            case "draft, then replaced":
                await task.add_artifact([new_text_part("DRAFT")], "a")
                await task.add_artifact([new_text_part("ANSWER")], "a")
            case "data":
                await task.add_artifact([new_data_part({"answer": "ANSWER"})])
            case "file":
                await task.add_artifact([new_url_part("https://files.example/ANSWER.txt", "text/plain")])
        said = {"status message": "ANSWER", "answer, then remark": "Done."}.get(story)
        return await task.complete(saying(said) if said else None)

    async def cancel(self, context, queue):
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()


def with_broken_streams(app):
    """As a proxy would, it ends or breaks a stream in the place of the update that says so."""

    async def wrapped(scope, receive, send):
        ended = False

        async def watched(message):
            nonlocal ended
            body = message.get("body", b"")
            is_update = b"statusUpdate" in body or b"status-update" in body
            if (is_update and b"STREAM BREAKS" in body) or (body.startswith(b"data:") and b"breaks at once" in body):
                raise ConnectionResetError
            if not ended:
                ended = is_update and b"STREAM ENDS EARLY" in body
                await send({"type": "http.response.body"} if ended else message)

        await app(scope, receive, watched)

    return wrapped


def main():
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    described = {
        "name": "Worker",
        "description": "Does what it is told.",
        "version": "1",
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version} for version in ("1.0", "0.3")
        ],
        "capabilities": {"streaming": True},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": "work", "name": "Work", "description": "Any task.", "tags": ["general"]}],
    }
    card = ParseDict(described, AgentCard())
    handler = DefaultRequestHandler(Agent(), InMemoryTaskStore(), card)
    routes = create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True)
    print(url, flush=True)
    uvicorn.Server(uvicorn.Config(with_broken_streams(Starlette(routes=routes)), log_level="critical")).run([listener])


if __name__ == "__main__":
    main()
