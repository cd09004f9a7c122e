"""What a backend's `live` package declares, and how its code in the job calls its gateway in the parent."""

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
from .connection import HeaderRules
from .gateway import Gateway, Send
from .settings import LiveFlags, Server

_MAX_PAUSE_SECONDS = 0.2
_Gateway = TypeVar("_Gateway", bound=Gateway, covariant=True)
_Result = TypeVar("_Result")
_serving: list[Gateway] = []


class LiveBackend(WorkBackend):
    """A real server behind the interface that steps use. Each run of a scenario gets a new instance."""

    worker_is_real = True

    def __init__(self, flags: LiveFlags) -> None:
        self.flags = flags
        self.operation_prefix = f"dc{secrets.token_hex(5)}-"
        self.tried: list[str] = []
        """What this run really did on the server, for the row's evidence."""


@dataclass(frozen=True)
class LiveService(Generic[_Gateway]):
    """The value of `LIVE` in the `live` package of a backend's folder."""

    backend: WorkKind
    wire: HeaderRules
    read_server: Callable[[Mapping[str, str]], Server]
    gateway: Callable[[Send, LiveFlags, Mapping[str, str]], _Gateway]
    """Builds the gateway, in the parent. It also gets our variables, and raises BadInput for a wrong one."""
    build: Callable[[LiveFlags], LiveBackend]
    """Builds the backend. This and `playable` run in the job."""
    playable: Callable[[LiveFlags, Options, str, list[Variant]], tuple[list[Variant], list[str]]]
    """For a claim id, returns the variants to run and a line for each one left out. May raise NotRun."""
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
    """From a job, call a method of the parent's gateway. The arguments and the result are copied."""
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
    """Send a request of the scenario's own, and block until it is answered."""
    number = ask(Gateway.begin, request)
    while (response := ask(Gateway.poll, number)) is None:
        pass
    return response
