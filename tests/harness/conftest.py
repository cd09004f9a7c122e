import asyncio
from types import SimpleNamespace

import pytest

from delegate_check.harness.service import Response
from delegate_check.harness.simulated import SimulatedRuntime
from delegate_check.harness.workers import Launch


class Echo:
    def __init__(self):
        self.seen = []

    def label(self, request):
        return "read" if request.method == "GET" else "create"

    def handle(self, request):
        self.seen.append(request.target)
        return Response.json(200, {"path": request.path, "size": len(request.body)})


@pytest.fixture
def in_simulation():
    """Runs `body(url)` in a worker that can reach an echo server, with the given faults armed."""

    def run(body, *faults, seed=0):
        runtime, echo = SimulatedRuntime(seed), Echo()

        async def main():
            url = await runtime.mount("echo", echo, "main")
            worker = await runtime.launch("main", Launch(lambda: SimpleNamespace(body=body)))

            def hit(fault, name, seconds):
                if fault.kind == "crash":
                    return worker.crash()
                worker.pause()
                return loop.call_later(seconds, worker.resume)

            loop = asyncio.get_running_loop()
            runtime.gateway.on_process_fault = hit
            for fault in faults:
                runtime.gateway.faults.arm(fault)
            reply = await worker.call("body", {"url": url}, within_seconds=3600)
            seconds = runtime.kernel.now
            await asyncio.sleep(100)
            return reply, seconds

        reply, seconds = runtime.run(main)
        return SimpleNamespace(reply=reply, value=reply.value, seconds=seconds, seen=echo.seen, trace=runtime.trace)

    return run
