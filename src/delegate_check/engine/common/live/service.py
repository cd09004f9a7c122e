"""What a backend's `live` part declares, and how its side in the job reaches its gateway in the parent."""

import asyncio
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from delegate_check.harness.confinement import inside
from delegate_check.harness.service import Request, Response
from delegate_check.scenarios.stage import Options
from delegate_check.scenarios.steps import Variant

from ..backends import WorkBackend, WorkKind
from .connection import Wire
from .gateway import Gateway, Send
from .settings import LiveFlags, Server

_MAX_PAUSE_SECONDS = 0.2
_Gateway = TypeVar("_Gateway", bound=Gateway, covariant=True)
_Result = TypeVar("_Result")
_serving: list[Gateway] = []


class LiveBackend(WorkBackend):
    """A real server behind the port that the steps use. Each run of a scenario gets a new one."""

    worker_is_real = True

    def __init__(self, flags: LiveFlags) -> None:
        self.flags = flags
        self.operation_prefix = f"dc{secrets.token_hex(5)}-"
        self.tried: list[str] = []
        """What this run really did on the server, for the row's evidence."""


@dataclass(frozen=True)
class LiveService(Generic[_Gateway]):
    """`LIVE`, in the `live` part of a backend's folder."""

    backend: WorkKind
    wire: Wire
    read_server: Callable[[Mapping[str, str]], Server]
    gateway: Callable[[Send, LiveFlags, Mapping[str, str]], _Gateway]
    """In the parent. It gets our variables too, and raises BadInput for a wrong one."""
    build: Callable[[LiveFlags], LiveBackend]
    """In the job, as is `playable`."""
    playable: Callable[[LiveFlags, Options, str, list[Variant]], tuple[list[Variant], list[str]]]
    """Of the claim with that id: the variants to run, and a line for all that is left out. It may raise NotRun."""
    claims: tuple[str, ...] = ()
    """The only claims that get a live row. By default, all do."""
    subject_kind: str = "executor"


@contextmanager
def serving_jobs(gateway: Gateway) -> Iterator[None]:
    _serving.append(gateway)
    try:
        yield
    finally:
        _serving.remove(gateway)


def ask(method: Callable[..., _Result], *arguments: Any) -> _Result:
    """From a job, call a method of the gateway. Arguments and result are copies."""
    result: _Result = inside.ask_parent(_call_gateway, method.__name__, *arguments)
    return result


def _call_gateway(method: str, *arguments: Any) -> Any:
    return getattr(_serving[-1], method)(*arguments)


async def exchange(request: Request) -> Response:
    number, pause_seconds = ask(Gateway.begin, request), 0.001
    while (response := ask(Gateway.poll, number)) is None:
        await asyncio.sleep(pause_seconds := min(pause_seconds * 2, _MAX_PAUSE_SECONDS))
    return response


def exchange_now(request: Request) -> Response:
    """For a request of the scenario's own, during which nothing else has to happen."""
    number = ask(Gateway.begin, request)
    while (response := ask(Gateway.poll, number)) is None:
        pass
    return response
