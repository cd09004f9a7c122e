"""Runs inside a Python worker on the loopback runtime, and answers calls that arrive as JSON lines."""

import asyncio
import atexit
import builtins
import faulthandler
import io
import json
import logging
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

from .agent_redirect import redirect_agents
from .confinement import inside
from .patches.dotenv import NAMES_VARIABLE, open_without
from .patches.output import debug_logging
from .protocol import MAX_LINE_BYTES
from .workers import answer_call


def serve_calls(build_guest: Callable[[], Any]) -> None:
    # Keep the real stdin and stdout for the protocol. Whatever the subject prints goes to standard error.
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.pipe()[0], 0)  # Leave stdin open, as a child process would normally find it.
    os.dup2(2, 1)
    faulthandler.enable(2, all_threads=True)
    output = sys.stdout = sys.stderr
    given = os.environ.pop(NAMES_VARIABLE, "").split()
    vars(builtins)["open"] = vars(io)["open"] = staticmethod(partial(open_without, given))
    inside.join()
    redirect_agents()
    guest = build_guest()

    async def respond(call: dict[str, Any]) -> None:
        reply = await answer_call(guest, call["method"], call["params"])
        if reply.ending == "crashed":
            return
        if call["method"] == "stop":
            await asyncio.to_thread(atexit._run_exitfuncs)
        outcome = {"error": asdict(reply.failure)} if reply.failure else {"result": reply.value}
        with suppress(ValueError):
            output.flush()
        print(json.dumps({"id": call["id"], **outcome}, default=repr), file=answers, flush=True)

    async def main() -> None:
        lines = asyncio.StreamReader(MAX_LINE_BYTES)
        await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), calls)
        tasks = []
        while line := await lines.readline():
            tasks.append(asyncio.create_task(respond(json.loads(line))))
        os._exit(0)

    _print_every_record()
    with debug_logging():
        asyncio.run(main())


def _print_every_record() -> None:
    """Print every log record after its filters, so that it is searched for secrets as in a simulation."""
    call_handlers = logging.Logger.callHandlers
    formatter = logging.Formatter("%(levelname)s %(name)s: %(message)s\n")

    def call_and_print(self: logging.Logger, record: logging.LogRecord) -> None:
        call_handlers(self, record)
        with suppress(Exception):
            os.write(2, formatter.format(record).encode(errors="backslashreplace"))

    logging.Logger.callHandlers = call_and_print  # type: ignore[method-assign]
    logging.lastResort = logging.NullHandler()
