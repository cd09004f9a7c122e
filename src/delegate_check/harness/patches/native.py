"""Handles libraries whose native code has its own sockets, threads or waits: each is simulated or refused."""

import asyncio
import queue
import socket
import threading
from functools import partial
from types import SimpleNamespace
from typing import Any, NoReturn

from ..kernel import SimulatedThread
from ..loop import SimulatedLoop
from ..network import Network
from .registry import replace, simulates, when_imported

_SIDES = [f"{request}{reply}MultiCallable" for request in ("Unary", "Stream") for reply in ("Unary", "Stream")]
_REFUSED = {
    "curl_cffi.aio": ["AsyncCurl.add_handle"],
    "curl_cffi.curl": ["Curl.perform"],
    "grpc._channel": [f"_{sides}.{method}" for sides in _SIDES for method in ("__call__", "future", "with_call")],
    "grpc.aio._channel": [f"{sides}.__call__" for sides in _SIDES],
    "pycurl": ["Curl.perform", "Curl.perform_rb", "Curl.perform_rs", "CurlMulti.add_handle"],
}
"""Only the methods that send something. Building a client is allowed, since no claim may ever use it."""
_IMMUTABLE = 1 << 8
"""Py_TPFLAGS_IMMUTABLETYPE: the methods of such a class cannot be replaced."""


def _refuse(library: str, thread: SimulatedThread, *args: Any, **options: Any) -> NoReturn:
    advice = "--runtime loopback can run it."
    raise thread.kernel.escape(f"The subject used {library}, which works outside the simulation. {advice}")


def _patch_refused(methods: list[str], module: Any) -> None:
    kinds: dict[str, Any] = {}
    for name, _, method in (path.partition(".") for path in methods):
        kind: Any = kinds.get(name) or getattr(module, name, None)
        if hasattr(kind, method):
            if kind.__flags__ & _IMMUTABLE:
                replace(module, name, kind := type(name, (kind,), {}), everywhere=True)
            kinds[name] = kind
            simulates(kind, method)(partial(_refuse, module.__name__.partition(".")[0]))


for _module, _names in _REFUSED.items():
    when_imported(_module)(partial(_patch_refused, _names))


@when_imported("uvloop")
def _patch_uvloop(uvloop: Any) -> None:
    """uvloop behaves like asyncio's own loop, so ours can stand in."""
    simulates(uvloop, "new_event_loop")(lambda thread: SimulatedLoop(thread.kernel))
    if hasattr(uvloop, "run"):
        simulates(uvloop, "run")(lambda thread, main, **options: asyncio.run(main))


class _Resolver:
    """Stands in for a `pycares.Channel`, which aiodns wraps and aiohttp uses whenever it is installed."""

    def __init__(self, thread: SimulatedThread, *args: Any, **options: Any) -> None:
        self._kernel = thread.kernel

    def getaddrinfo(self, host: str, port: int | None, *args: Any, callback: Any = None, **options: Any) -> None:
        address = self._kernel.part(Network).resolve(host).encode(), port or 0
        kind = {"family": socket.AF_INET, "socktype": socket.SOCK_STREAM, "protocol": socket.IPPROTO_TCP}
        node = SimpleNamespace(addr=address, ttl=60, flags=0, **kind)
        (callback or args[0])(SimpleNamespace(nodes=[node], cnames=[]), None)

    def gethostbyname(self, host: str, family: int, callback: Any) -> None:
        callback(SimpleNamespace(name=host, aliases=[], addresses=[self._kernel.part(Network).resolve(host)]), None)

    def query(self, *args: Any, **options: Any) -> NoReturn:
        raise self._kernel.escape("The subject asked pycares for a DNS record. Only addresses are simulated.")

    search = getnameinfo = gethostbyaddr = query

    def close(self) -> None:
        """Does nothing, since no query is ever in flight."""

    cancel = close


when_imported("pycares")(lambda pycares: simulates(pycares, "Channel")(_Resolver))


class _Queue(queue.Queue[Any]):
    def close(self) -> None:
        """Does nothing, since there is no pipe and no feeder thread."""

    join_thread = cancel_join_thread = close


@when_imported("multiprocessing")
def _patch_multiprocessing(module: Any) -> None:
    """A simulated process cannot start others, so these objects can only connect its threads. Use threading's."""
    stand_ins: dict[str, Any] = {
        **dict.fromkeys(("Queue", "SimpleQueue", "JoinableQueue"), _Queue),
        "Lock": lambda: threading.Lock(),
        **{name: getattr(threading, name) for name in ("RLock", "Event", "Condition", "Semaphore", "BoundedSemaphore")},
    }
    for name, build in stand_ins.items():
        simulates(module, name)(lambda thread, *args, build=build, **options: build(*args, **options))
        simulates(module.context.BaseContext, name)(
            lambda thread, context, *args, build=build, **options: build(*args, **options)
        )
    simulates(module, "set_start_method")(lambda thread, method, force=False: None)
    simulates(module.process.BaseProcess, "start")(partial(_refuse, "multiprocessing"))


@when_imported("anyio._backends._asyncio")
def _give_each_process_its_anyio_threads(module: Any) -> None:
    """Newer versions keep one pool in the module, which would hand a job to an idle thread of a dead process."""
    if pool_class := getattr(module, "WorkerThreadPool", None):
        submit = pool_class.submit

        @simulates(pool_class, "submit")
        def submit_to_own_pool(thread: SimulatedThread, shared: Any, *job: Any) -> Any:
            pools = thread.kernel.extensions.setdefault("anyio_pools", {})
            return submit(pools.get(thread.process) or pools.setdefault(thread.process, pool_class()), *job)
