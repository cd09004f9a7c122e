"""Virtual time for Node leans on private bindings, so it is tried once on the Node at hand before it is trusted."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from .kernel import Stuck
from .network import Network
from .programs import Invocation
from .simulated import SimulatedRuntime
from .subprocesses import Children
from .workers import DriverError, Launch

_DRIVER = Path(__file__).parent / "node" / "check.cjs"
_EXPECTED = {
    "clocks": ["2027-01-15T08:00:00.250Z", 250],
    "files": ["slow", "quick"],
    "sockets": "echo",
    "children": "200000",
}


@cache
def failed_check(node: str) -> str | None:
    """What cannot be simulated in the program `node`, such as `sockets`. None if all is well."""
    if (random := _observe(node, ["randomness"]).get("randomness")) is None:
        return "the start of a process"
    expected = {"randomness": random, **_EXPECTED}
    seen = _observe(node, expected)
    return next((name for name in expected if seen.get(name) != expected[name]), None)


def _observe(node: str, checks: Iterable[str]) -> dict[str, Any]:
    runtime, seen = SimulatedRuntime(0), {}

    async def main() -> None:
        Children(runtime.kernel, {"fake": _count_input}, runtime.kernel.end)
        # A subject reaches its own port only where there is a backend.
        runtime.kernel.part(Network).listen("fake.test", lambda process: None)
        worker = await runtime.launch("main", Launch(object, [node, str(_DRIVER)], is_driver=True, is_node=True))
        for name in checks:
            seen[name] = (await worker.call(name, {}, within_seconds=60)).value

    with suppress(Stuck, DriverError, OSError):
        runtime.run(main)
    return seen


async def _count_input(invocation: Invocation) -> int:
    invocation.write_stdout(b"%d" % len(await invocation.read_stdin()))
    return 0
