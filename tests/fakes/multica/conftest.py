import json
from random import Random
from urllib.parse import urlencode

import pytest

from delegate_check.fakes.multica import FakeMultica
from delegate_check.harness.service import Request


class Client:
    """A fake, its clock, and a way to send it requests."""

    def __init__(self, seed=0, **options):
        self.seconds = 1_767_225_600.25
        self.fake = FakeMultica(self, Random(seed), **options)
        self.board = self.fake.board
        self.assignee = {"assignee_type": "agent", "assignee_id": self.fake.agent_id}

    def now(self):
        return self.seconds

    def send(self, line, body=None, /, *, headers=None, **query):
        method, path = line.split(" ", 1)
        usual = {"authorization": f"Bearer {self.fake.token}", "x-workspace-id": self.fake.workspace_id}
        merged = usual | {name.lower(): value for name, value in (headers or {}).items()}
        data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
        target = f"{path}?{urlencode(query)}" if query else path
        return self.fake.handle(Request(method, target, {k: v for k, v in merged.items() if v is not None}, data))

    def json(self, line, body=None, /, **query):
        return json.loads(self.send(line, body, **query).body)

    def create(self, title="Task", **fields):
        return self.json("POST /api/issues", {"title": title, **fields})

    def numbers(self, path="/api/issues", **query):
        return [issue["number"] for issue in self.json(f"GET {path}", **query)["issues"]]


@pytest.fixture
def make_client():
    return Client


@pytest.fixture
def client():
    return Client()
