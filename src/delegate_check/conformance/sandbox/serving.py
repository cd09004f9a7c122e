from pathlib import Path
from random import Random

from delegate_check.fakes.sandbox.replies import Response, ShellCall
from delegate_check.fakes.sandbox.server import FakeSandbox
from delegate_check.harness.service import Clock
from delegate_check.scenarios.documents import BadInput

TURN = (Response(tool=ShellCall("ls", seconds=1)), Response(("The task is done.",)))


def serve(clock: Clock, choices: Random, script: Path | None) -> FakeSandbox:
    if script is not None:
        raise BadInput("--script is for the fake model. In the fake sandbox, every turn succeeds after a second.")
    sandbox = FakeSandbox(clock, choices)
    sandbox.threads.autopilot = lambda turn: TURN
    return sandbox
