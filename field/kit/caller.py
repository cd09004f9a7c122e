"""Calls a Python subject once, with no harness around it: `caller.py SUBJECT ORDER`. SIGUSR2 cancels the call."""

import asyncio
import inspect
import json
import os
import runpy
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

order = json.loads(Path(sys.argv[2]).read_text())
world = SimpleNamespace(**{name: SimpleNamespace(**values) for name, values in order["world"].items()})


def one_call(*, env=(), **_):
    os.environ.update({name: text.format(**vars(world)) for name, text in dict(env).items()})
    return lambda function: function


def subagents(**_):
    """The case is a parent with one child, `helper`, and no tools."""
    agent = {"model": "model", "tools": [], "instructions": "Help."}
    case = SimpleNamespace(model_url=world.model.url, token=world.model.token, prompt=order["task"], tools={})
    case.parent = SimpleNamespace(name="parent", children=["helper"], **agent)
    case.children = {"helper": SimpleNamespace(name="helper", **agent)}

    def decorate(function):
        async def subject(world, task):
            return await function(case)

        return subject

    return decorate


def report(**outcome):
    draft = Path(order["result"] + ".draft")
    draft.write_text(json.dumps(outcome, default=str))
    draft.rename(order["result"])


async def main(subject):
    offered = {"session": {}, "approve": lambda tool, arguments: True}
    extras = {name: value for name, value in offered.items() if name in inspect.signature(subject).parameters}
    arguments = (subject, world, order["task"])
    is_async = inspect.iscoroutinefunction(subject)
    call = asyncio.create_task(
        subject(*arguments[1:], **extras) if is_async else asyncio.to_thread(*arguments, **extras)
    )
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR2, call.cancel)
    try:
        report(answer=await call)
    except BaseException as error:
        report(error=f"{type(error).__name__}: {error}")
    await asyncio.Future()  # A host lives on after a call, and so does whatever the call left running.


sys.modules["delegate_check"] = SimpleNamespace(one_call=one_call, subagents=subagents)
asyncio.run(main(runpy.run_path(sys.argv[1])["subject"]))
