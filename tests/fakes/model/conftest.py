import asyncio
import threading
from concurrent.futures import Future
from random import Random
from types import SimpleNamespace

import pytest

from delegate_check.fakes.model import FakeModel
from delegate_check.harness.loopback import LoopbackRuntime


@pytest.fixture(scope="module")
def served():
    """A fake model on a loopback port."""
    runtime, url, finished = LoopbackRuntime(), Future(), Future()
    fake = FakeModel(runtime, Random(0))

    async def serve():
        url.set_result(await runtime.mount("model", fake, "main"))
        await asyncio.wrap_future(finished)

    thread = threading.Thread(target=runtime.run, args=[serve], daemon=True)
    thread.start()
    yield SimpleNamespace(fake=fake, url=url.result(timeout=30))
    finished.set_result(None)
    thread.join()
