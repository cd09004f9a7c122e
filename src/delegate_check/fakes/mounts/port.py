"""A fake on a loopback port, for a test with any HTTP client. Its faults take real time."""

from typing import Any

from delegate_check.harness.faults import Fault
from delegate_check.harness.loopback import LoopbackRuntime

from .mount import Mount


class PortMount(Mount):
    def __init__(self, name: str, fake: Any) -> None:
        super().__init__(fake)
        self._runtime = LoopbackRuntime()
        self._defects: list[BaseException] = []
        gateway = self._runtime.gateway
        gateway.max_requests, gateway.on_defect = None, self._defects.append
        self._trace, self._faults = gateway.trace, gateway.faults
        self.url = self._wait(self._runtime.mount(name, fake, "test"))

    def _arm(self, fault: Fault) -> None:
        super()._arm(fault)
        if fault.kind == "partition" and fault.seconds is not None:
            self._loop.call_later(fault.seconds, setattr, fault, "times", 0)

    def _heal(self) -> None:
        self._runtime.gateway.heal()

    async def _unmount(self) -> None:
        await self._runtime.close()
        if self._defects:
            raise RuntimeError("The fake raised an exception while it answered a request.") from self._defects[0]
