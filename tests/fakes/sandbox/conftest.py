import asyncio
import json
import selectors
from random import Random
from types import SimpleNamespace

import pytest

from delegate_check.fakes.sandbox.server import WORKDIR, FakeSandbox
from delegate_check.harness.service import Request


class SkippingSelector(selectors.DefaultSelector):
    """Moves the clock instead of waiting."""

    seconds = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting, and no timer is set"
        self.seconds += timeout
        return []


def skipping_loop():
    selector = SkippingSelector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.seconds
    return loop


class Sandbox(FakeSandbox):
    def __init__(self):
        super().__init__(SimpleNamespace(now=lambda: 1.8e9), Random(0))

    async def send(self, method, target, body=None):
        headers = {"authorization": f"Bearer {self.token}"}
        return await self.handle(Request(method, target, headers, json.dumps(body).encode()))

    async def post(self, path, **body):
        response = await self.send("POST", f"/v1/{path}", body)
        return SimpleNamespace(**json.loads(response.body)["data"] or {}, response=response)

    async def exec(self, command, **fields):
        """In a terminal."""
        return await self.post("shell/exec", command=command, exec_dir=WORKDIR, **fields)

    async def run(self, command, **fields):
        """On pipes."""
        return await self.post("bash/exec", command=command, exec_dir=WORKDIR, **fields)


@pytest.fixture
def new_sandbox():
    return Sandbox


@pytest.fixture
def sandbox():
    return Sandbox()


@pytest.fixture
def in_virtual_time():
    with asyncio.Runner(loop_factory=skipping_loop) as runner:
        yield runner.run
