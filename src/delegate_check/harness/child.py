"""The inside of a Python worker on the loopback runtime: answers calls that arrive as JSON lines."""

import asyncio
import json
import logging
import os
import sys
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from .workers import answer_call


def serve_calls(build_guest: Callable[[], Any]) -> None:
    # The protocol keeps the real streams, and whatever the subject prints goes to standard error.
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    guest = build_guest()
    logging.basicConfig(level=logging.DEBUG)
    logging.getLogger("httpcore").setLevel(logging.WARNING)

    async def respond(call: dict[str, Any]) -> None:
        reply = await answer_call(guest, call["method"], call["params"])
        outcome = {"error": asdict(reply.failure)} if reply.failure else {"result": reply.value}
        print(json.dumps({"id": call["id"], **outcome}, default=repr), file=answers, flush=True)

    async def main() -> None:
        tasks = []
        while line := await asyncio.to_thread(calls.readline):
            tasks.append(asyncio.create_task(respond(json.loads(line))))
        os._exit(0)

    asyncio.run(main())
