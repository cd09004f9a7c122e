"""Checks subjects against real servers. Each runs in a confined job, and its requests pass through this process."""

import shlex
import signal
import socket
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.stage import Options

from ..catalog.suites import folders_with, load_suite, part_of
from ..common.live.connection import Connection
from ..common.live.gateway import Gateway
from ..common.live.service import LiveBackend, LiveService, serving_jobs
from ..common.live.settings import LiveFlags, Server
from ..jobs import Jobs
from .checking import Matrix, Order, observers_of
from .observing import Observer, Plan
from .rows import LiveRun, Observed, Row

_Gateway = TypeVar("_Gateway", bound=Gateway)


@dataclass(frozen=True)
class LiveRequest:
    flags: LiveFlags
    variables: Mapping[str, str] = field(repr=False)
    """Ours, with the tokens. No job gets them."""
    on_closed: Callable[[Gateway, list[str]], object]
    """Told what was left on the server, however the run ended."""


@contextmanager
def connected(service: LiveService[_Gateway], request: LiveRequest) -> Iterator[_Gateway]:
    with ExitStack() as stack:
        # A CI runner stops a job with SIGTERM, which has to leave time for tidying as Ctrl-C does.
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        connection = Connection(service.read_server(request.variables), service.wire)
        stack.callback(connection.close)
        gateway = service.gateway(connection.send, request.flags, request.variables)
        stack.callback(lambda: request.on_closed(gateway, gateway.close()))
        yield gateway


def live_rows(
    order: Order,
    selected: Collection[str],
    request: LiveRequest,
    progress: Callable[[str, float | None], AbstractContextManager[Callable[..., None]]],
) -> Iterator[Row]:
    """If it is interrupted, it tidies up, and gives the rows that were finished before it raises."""
    # A fresh process, since a forked one would hold the tokens in its memory.
    with Jobs(1, order.options.openings, fresh=True) as jobs:
        if not (plans := jobs.submit(_plans, order).result()):
            backends = " or ".join(f'@executor(backend="{name}")' for name in folders_with("live"))
            raise BadInput(f"--live needs a subject that is declared with {backends}.")
        servers = {folder: _service(folder).read_server(request.variables) for folder in plans}
        for server in servers.values():
            _require_no_way_around(server, order.options.openings.allow_connect)
        for folder, server in servers.items():
            observe = partial(_observe_in_job, jobs, order, folder, request.flags)
            matrices = [Matrix(plan, partial(observe, plan)) for plan in plans[folder]]
            total = sum(len(matrix.needed_for(selected)) for matrix in matrices)
            try:
                with (
                    connected(_service(folder), request) as gateway,
                    serving_jobs(gateway),
                    progress("Checking live", total) as advance,
                ):
                    rows = [row for matrix in matrices for row in matrix.run(selected, advance)]
            except KeyboardInterrupt:
                rows = [row for matrix in matrices for row in matrix.finished_rows(selected)]
                yield from (_as_live(row, folder, server, request.flags) for row in rows)
                raise
            yield from (_as_live(row, folder, server, request.flags) for row in rows)


def _service(folder: str) -> LiveService[Gateway]:
    service: LiveService[Gateway] = vars(part_of(folder, "live"))["LIVE"]
    return service


def _require_no_way_around(server: Server, allow_connect: Collection[str]) -> None:
    url = urlsplit(server.url)
    for address in allow_connect:
        host, _, port = address.rpartition(":")
        same_port = port == str(url.port or (443 if url.scheme == "https" else 80))
        if same_port and _addresses(host.strip("[]")) & _addresses(url.hostname or ""):
            raise BadInput(f"--allow-connect {address} would let the subject go around the rules of --live.")


def _addresses(host: str) -> set[object]:
    with suppress(OSError, UnicodeError):
        return {host, *(found[4][0] for found in socket.getaddrinfo(host, None))}
    return {host}


def _observe_in_job(
    jobs: Jobs, order: Order, folder: str, flags: LiveFlags, plan: Plan, claim_ids: list[str]
) -> Iterator[Observed]:
    """One at a time, so that none is waiting to start after an interruption."""
    for claim_id in claim_ids:
        job = jobs.submit(_observe, replace(order, source=plan.source), folder, flags, claim_id)
        while not wait([job], timeout=0.5).done:
            pass  # A signal that another thread has taken is handled only once this one wakes.
        yield job.result()


def _as_live(row: Row, folder: str, server: Server, flags: LiveFlags) -> Row:
    command = row.command
    # These only put the claim's other row on loopback, and one of them starts real programs on this machine.
    for words in ("--runtime loopback", *load_suite(folder).on_loopback.values()):
        command = command.replace(f" {words}", "")
    row = row.model_copy(deep=True, update={"against": "live", "command": f"{command} {shlex.join(flags.words())}"})
    if row.evidence or row.status != "not_run":
        row.live = LiveRun(server=server.origin, date=datetime.now(UTC).date())
    for moment in row.timeline:
        if moment.status == 200:
            moment.response_body = ""  # Evidence gets shared, and a reply can hold what is other people's.
    return row


def _in_real_time(order: Order) -> Options:
    return replace(order.options, runtime="loopback")


def _plans(order: Order) -> dict[str, list[Plan]]:
    """In the job. By the folder of their backend, the subjects that can run live."""
    plans: dict[str, list[Plan]] = {}
    for plain in observers_of(order):
        subject, folder = plain.subject, plain.subject.backend or ""
        if folder not in folders_with("live"):
            continue
        if subject.missing:
            raise BadInput(f"--live cannot check {subject.name}. {subject.missing}")
        if subject.kind == (service := _service(folder)).subject_kind and service.backend in subject.backends:
            plan = Observer(subject, list(plain.claims.values()), _in_real_time(order)).plan()
            blanks = {key: row for key, row in plan.blanks.items() if key in (service.claims or plan.blanks)}
            foundations = [claim_id for claim_id in plan.foundations if claim_id in blanks]
            plans.setdefault(folder, []).append(replace(plan, blanks=blanks, foundations=foundations))
    return plans


def _observe(order: Order, folder: str, flags: LiveFlags, claim_id: str) -> Observed:
    """In the job."""
    [plain], service, built = observers_of(order), _service(folder), list[LiveBackend]()

    def build(*unused: Any) -> LiveBackend:
        built.append(service.build(flags))
        return built[-1]

    subject = replace(plain.subject, backends=(replace(service.backend, build=build),))
    options = _in_real_time(order)
    playable = partial(service.playable, flags, options, claim_id)
    observed = Observer(subject, list(plain.claims.values()), options, playable).observe(claim_id)
    row = observed.own.row
    row.evidence = "; ".join(filter(None, [row.evidence, *dict.fromkeys(what for one in built for what in one.tried)]))
    return observed
