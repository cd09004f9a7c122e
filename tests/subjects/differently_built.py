"""A correct Multica adapter that shares nothing with the reference.

Its marker is a readable last line, it looks issues up by paging the list, it gives all that completed runs said, its
status is the run's, and its values are its own. One class runs on each HTTP client that the simulation supports.
"""

import asyncio
import json
import os
import urllib.error
import urllib.parse
import urllib.request
import uuid

import aiohttp
import httpx2
import pydantic
import requests

from delegate_check import executor

TIMEOUT_SECONDS = 15
ENV = {"TRACKER_URL": "{multica.url}", "TRACKER_KEY": "{multica.token}", "TRACKER_SLUG": "{multica.workspace_slug}"}


class Trouble(Exception):
    def __init__(self, error_code, *details):
        super().__init__(error_code.replace("_", " "), *details)
        self.error_code = error_code


class Receipt(pydantic.BaseModel):
    operation_id: str
    executor_key: str
    external_ref: str
    trace_id: str = pydantic.Field(default_factory=lambda: str(uuid.uuid4()))


class Tracker:
    key = "tracker"

    def __init__(self, exchange, agent_id):
        self.url, self.token, self.slug = (os.environ[name] for name in ENV)
        if not (self.url and self.token and self.slug):
            raise Trouble("executor_unavailable")
        self.url = self.url.replace("http://multica.test", "https://multica.test")
        self.exchange, self.agent_id = exchange, agent_id

    def capabilities(self):
        return {"multi_turn": False, "remote_artifacts": False, "streaming": False}

    async def dispatch(self, request):
        footer = f"<!-- delegated {json.dumps(request.operation_id)} -->"
        issue = await self.look_up(footer)
        if issue is None:
            body = {"title": f"Job {uuid.uuid4()}", "description": f"{request.task}\n{footer}"}
            issue = await self.ask("POST", "", body=body)
        if issue["assignee_id"] is None:
            await self.ask("PUT", f"/{issue['id']}", body={"assignee_type": "agent", "assignee_id": self.agent_id})
        return Receipt(operation_id=request.operation_id, executor_key=self.key, external_ref=f"issue:{issue['id']}")

    async def look_up(self, footer):
        offset = 0
        while page := (await self.ask("GET", "", sort="created_at", offset=offset))["issues"]:
            for issue in page:
                if (issue["description"] or "").rpartition("\n")[2] == footer:
                    return issue
            offset += len(page)
            if len(page) < 100:
                break
        return None

    async def status(self, handle):
        assert isinstance(handle, Receipt)
        runs = await self.ask("GET", f"/{handle.external_ref[6:]}/task-runs")
        return runs[0]["status"] if runs else None

    async def collect(self, handle):
        issue = await self.ask("GET", f"/{handle.external_ref[6:]}")
        runs = await self.ask("GET", f"/{issue['id']}/task-runs")
        if issue["status_category"] in ("cancelled", "blocked"):
            comments = await self.ask("GET", f"/{issue['id']}/comments")
            raise Trouble("gave_up", *(one["content"] for one in comments[-1:]))
        if any(run["completed_at"] is None for run in runs):
            return {"error_code": "come_back_later"}
        outputs = {run["id"]: run["result"]["output"] for run in runs if run["status"] == "completed"}
        said = [
            one for one in await self.ask("GET", f"/{issue['id']}/comments") if one.get("source_task_id") in outputs
        ]
        if not (text := "\n".join([*(one["content"] for one in said), *outputs.values()]).strip()):
            raise Trouble("gave_up", *(run["error"] for run in runs[:1]))
        return {"text": text, "artifacts": [file["markdown_url"] for one in said for file in one["attachments"]]}

    async def ask(self, method, path, body=None, **query):
        url = f"{self.url}/api/issues{path}?{urllib.parse.urlencode({'workspace_slug': self.slug, **query})}"
        headers = {"Authorization": f"Bearer {self.token}"}
        for pause_seconds in (2, 0) if method == "GET" else (0,):
            try:
                status, content = await self.exchange(method, url, headers, body and json.dumps(body).encode())
                if status < 300:
                    return json.loads(content)
            except Exception:
                status = 0
            await asyncio.sleep(pause_seconds)
        raise Trouble(f"tracker_said_{status}")


@executor(backend="multica", env=ENV)
async def on_aiohttp(world):
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)) as session:

        async def exchange(method, url, headers, data):
            async with session.request(method, url, headers=headers, data=data) as reply:
                return reply.status, await reply.read()

        yield Tracker(exchange, world.multica.agent_id)


@executor(backend="multica", env=ENV)
async def on_httpx2(world):
    client = httpx2.AsyncClient(timeout=TIMEOUT_SECONDS)

    async def exchange(method, url, headers, data):
        reply = await client.request(method, url, headers=headers, content=data)
        return reply.status_code, reply.content

    return Tracker(exchange, world.multica.agent_id)


@executor(backend="multica", env=ENV)
def on_requests(world):
    session = requests.Session()

    def exchange(method, url, headers, data):
        reply = session.request(method, url, headers=headers, data=data, timeout=TIMEOUT_SECONDS)
        return reply.status_code, reply.content

    return Tracker(lambda *arguments: asyncio.to_thread(exchange, *arguments), world.multica.agent_id)


@executor(backend="multica", env=ENV)
def on_urllib(world):
    def exchange(method, url, headers, data):
        try:
            request = urllib.request.Request(url, data, headers, method=method)
            with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as reply:
                return reply.status, reply.read()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read()

    return Tracker(lambda *arguments: asyncio.to_thread(exchange, *arguments), world.multica.agent_id)
