import asyncio

import pytest

from delegate_check.harness.faults import Fault
from delegate_check.harness.gateway import Gateway
from delegate_check.harness.pipes import LARGE_BYTES, Pipes
from delegate_check.harness.programs import Invocation
from delegate_check.harness.trace import Trace

LINES = [b"first\n", "second é\n".encode(), b"third\n"]


def run(fault):
    """Gives the exit code, the writes to standard output, and those to standard error."""
    gateway, output, errors = Gateway(Trace(float), silence_seconds=0), [], []
    gateway.faults.arm(fault)

    async def program(invocation):
        for line in LINES:
            invocation.write_stdout(line)
        return 0

    async def main():
        asyncio.get_running_loop().call_later(0.2, lambda: (output.append(b"healed"), gateway.heal()))
        invocation = Invocation(["tool"], {}, "/", None, None, output.append, errors.append)
        return await Pipes(gateway, "main", "cli", "tool").run(program, invocation)

    return asyncio.run(main()), output, errors


@pytest.mark.parametrize(
    ("fault", "code", "output"),
    [
        (Fault("kill"), -9, []),
        (Fault("kill", when="message", at=2), -9, LINES[:1]),
        (Fault("kill", when="message", at=2, after=True), -9, LINES[:2]),
        (Fault("cut-line", at=2), -9, [LINES[0], b"second \xc3"]),
        (Fault("split-line", at=2), 0, [LINES[0], b"second \xc3", b"\xa9\n", LINES[2]]),
        (Fault("join-lines"), 0, [LINES[0] + LINES[1], LINES[2]]),
        (Fault("join-lines", at=3), 0, LINES),
        (Fault("long-line", at=3), 0, [*LINES[:2], b"third" + b" " * LARGE_BYTES + b"\n"]),
        (Fault("stall", when="message", at=2), 0, [LINES[0], b"healed", *LINES[1:]]),
        (Fault("reset"), 0, LINES),
    ],
    ids=lambda value: value.kind if isinstance(value, Fault) else "",
)
def test_what_the_parent_gets(fault, code, output):
    assert run(fault) == (code, output, [])


def test_a_flood_is_more_than_a_pipe_holds():
    code, output, [flood] = run(Fault("flood"))
    assert (code, output, len(flood) > 2**17) == (0, LINES, True)


def test_a_fault_that_cannot_be_played_does_not_count_as_fired():
    run(fault := Fault("held-pipe"))
    assert not fault.fired
