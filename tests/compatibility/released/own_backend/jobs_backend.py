"""A fake of a vendor's own service: a job queue with two endpoints.

POST /jobs       {"task": ...} with an Idempotency-Key header  ->  the job
GET  /jobs/ID    ->  {"id": ..., "state": "queued" | "running" | "done" | "failed", "output": ...}
"""

import json
from dataclasses import dataclass
from random import Random

from delegate_check import Request, Response, WorkItem


@dataclass
class Job:
    id: str
    task: str
    key: str | None
    state: str = "queued"
    output: str | None = None

    def reply(self, status: int, **fields: object) -> Response:
        body = {"id": self.id, "state": self.state, "output": self.output}
        return Response.json(status, body, summary=f"{self.id} {self.state}", **fields)


class JobsBackend:
    name = "jobs"
    immediate = True

    def __init__(self, clock: object, choices: Random) -> None:
        self.token = f"jobs_{choices.getrandbits(128):032x}"
        self.jobs: dict[str, Job] = {}

    # What the adapter talks to.

    def settings(self) -> dict[str, str]:
        return {"token": self.token}

    def label(self, request: Request) -> str:
        return "create" if request.method == "POST" else "read"

    def handle(self, request: Request) -> Response:
        if request.headers.get("authorization") != f"Bearer {self.token}":
            return Response.json(401, {"error": "bad token"})
        if (request.method, request.path) == ("POST", "/jobs"):
            return self.create(request)
        if request.method == "GET" and request.path.startswith("/jobs/"):
            job = self.jobs.get(request.path.removeprefix("/jobs/"))
            return job.reply(200) if job and job.state != "deleted" else Response.json(404, {"error": "no such job"})
        return Response.json(501, {}, unsupported=f"The fake has no {request.method} {request.path}.")

    def create(self, request: Request) -> Response:
        try:
            task = str(json.loads(request.body)["task"])
        except (ValueError, KeyError, TypeError):
            return Response.json(400, {"error": "the body needs `task`"})
        key = request.headers.get("idempotency-key")
        if known := next((job for job in self.jobs.values() if key and job.key == key), None):
            return known.reply(200)
        job = Job(f"job-{len(self.jobs) + 1}", task, key)
        self.jobs[job.id] = job
        return job.reply(201, changed=True, notes=[] if key else ["Without Idempotency-Key, every POST makes a job."])

    # What the claims see, and how they play the remote worker.

    def work_items(self) -> list[WorkItem]:
        return [
            WorkItem(job.id, job.task, names=frozenset({job.id}), statuses=frozenset({job.state}), starts=1)
            for job in self.jobs.values()
        ]

    def progress(self, item_id: str, note: str) -> None:
        self.jobs[item_id].state, self.jobs[item_id].output = "running", note

    def finish(self, item_id: str, result: str) -> None:
        self.jobs[item_id].state, self.jobs[item_id].output = "done", result

    def fail(self, item_id: str, message: str) -> None:
        self.jobs[item_id].state, self.jobs[item_id].output = "failed", message

    def delete(self, item_id: str) -> None:
        self.jobs[item_id].state = "deleted"
