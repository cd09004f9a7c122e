"""Subjects on real servers: broken ones, one at a URL, and one that is no A2A server."""

import asyncio
import logging
import socket
import threading

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from delegate_check import WorkItem, executor
from delegate_check.references.a2a import A2AExecutor
from examples.a2a.sdk_server import SdkServer
from examples.own_backend.jobs_adapter import JobsExecutor


def on(server):
    def subject(world):
        return A2AExecutor(base_url=world.a2a.url, token=world.a2a.token)

    return executor(backend="a2a", server=server)(subject)


class Breaks(SdkServer):
    """When it is asked for one task."""

    async def app(self, scope, receive, send):
        message = await receive()
        if b'"GetTask"' in message.get("body", b""):
            await self.misbehave()
        unread = [message]
        await super().app(scope, lambda: asyncio.sleep(0, unread.pop()) if unread else receive(), send)


class Raises(Breaks):
    async def misbehave(self):
        logging.getLogger("vendor").warning("the token is %s", self.token)
        raise KeyError("store")


class Hangs(Breaks):
    async def misbehave(self):
        await asyncio.Event().wait()


class Chatty(SdkServer):
    async def tell(self, task_id, event):
        print("the token is", self.token)
        await super().tell(task_id, event)


class Deaf(SdkServer):
    def tell(self, task_id, event):
        pass


class AtAUrl:
    def __init__(self, url, token):
        listening = socket.create_server(("127.0.0.1", 0))
        self.app = f"http://127.0.0.1:{listening.getsockname()[1]}"
        self.real, runner = SdkServer(self.app, token), asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self.server = uvicorn.Server(uvicorn.Config(self.real.app, interface="asgi3", log_config=None))

        def serve():
            with runner:  # It ends the tasks that the server leaves.
                runner.run(self.server.serve([listening]))

        self.loop, self.thread = runner.get_loop(), threading.Thread(target=serve)
        self.thread.start()

    def tell(self, task_id, event):
        asyncio.run_coroutine_threadsafe(self.real.tell(task_id, event), self.loop)

    def close(self):
        self.server.should_exit = True
        self.thread.join()


raises, hangs, chatty, deaf, at_a_url = map(on, (Raises, Hangs, Chatty, Deaf, AtAUrl))
unbuilt = on(lambda url, token: {}["setting"])


class RealJobs:
    name, immediate = "jobs", True

    def __init__(self, clock, choices):
        self.jobs = {}

    def settings(self):
        return {"token": "jobs-secret-token"}

    def label(self, request):
        return "create" if request.method == "POST" else "read"

    def start(self, url):
        async def create(request):
            job = {"id": request.headers["idempotency-key"], "state": "queued", **await request.json()}
            return JSONResponse(self.jobs.setdefault(job["id"], job))

        async def read(request):
            return JSONResponse(self.jobs[request.path_params["id"]])

        return Starlette(routes=[Route("/jobs", create, methods=["POST"]), Route("/jobs/{id}", read)])

    def work_items(self):
        return [WorkItem(job["id"], job["task"], starts=1) for job in self.jobs.values()]

    async def finish(self, item_id, result):
        await asyncio.sleep(8)
        self.jobs[item_id] |= {"state": "done", "output": result}

    def progress(self, item_id, note):
        self.jobs[item_id]["state"] = "running"

    def fail(self, item_id, message):
        self.jobs[item_id] |= {"state": "failed", "output": message}

    def delete(self, item_id):
        del self.jobs[item_id]["state"]


@executor(backend=RealJobs, env={"JOBS_URL": "{jobs.url}", "JOBS_TOKEN": "{jobs.token}"})
def jobs(world):
    return JobsExecutor()
