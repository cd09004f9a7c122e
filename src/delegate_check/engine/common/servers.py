"""Shared code for the backends that run a vendor's real server in place of a fake."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from delegate_check.harness.kernel import ServerFault
from delegate_check.harness.real_server import RealServer
from delegate_check.harness.service import Request, Response
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.stage import Stage


class ServerRelay:
    """Starts a real server and relays the scenario's commands to its worker.

    A request from the subject waits until every earlier command has been carried out.
    """

    def __init__(self, stage: Stage, name: str, may_wait: Callable[[Request], bool]) -> None:
        """`may_wait` says whether the server is right to leave a request unanswered for now."""
        self.server = RealServer(stage.runtime, stage.on_exit)
        self._stage, self._name, self._may_wait = stage, name, may_wait
        self._last: asyncio.Future[None] | None = None
        stage.on_exit.callback(self._report)

    def start(self, begin: Callable[[], Awaitable[None]]) -> None:
        async def begun() -> None:
            try:
                await begin()
            except ServerFault as fault:
                raise BadInput(str(fault)) from None

        self.schedule(begun)

    def schedule(self, work: Callable[..., Awaitable[object]], *arguments: Any) -> None:
        async def in_turn(earlier: asyncio.Future[None] | None) -> None:
            try:
                if earlier:
                    await earlier
                await work(*arguments)
            except Exception as error:
                self._stage.gateway.on_defect(error)

        self._last = asyncio.ensure_future(in_turn(self._last))

    @property
    def is_busy(self) -> bool:
        return self._last is not None and not self._last.done()

    async def answer(self, request: Request, label: str) -> Response:
        while self._last and self.is_busy:
            await asyncio.wait([self._last])
        response = await self.server.answer(request)
        response.changed = label != "read" and response.status < 400
        return response

    def _report(self) -> None:
        """If the server itself failed or hung, mark the run so that it gives no verdict on the subject."""
        events = [event for event in self._stage.trace.requests if event.backend == self._name]
        if events and (fault := next(iter(self.server.errors), None) or self.server.describe_hang(self._may_wait)):
            events[-1].response = events[-1].response or Response(504, summary="never answered")
            events[-1].response.unmatched = fault
