"""`--live`: checks subjects against real servers.

The subject runs in a confined job. Its requests pass through a gateway in this process, which holds the tokens.
"""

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

from ..catalog.suites import folders_with, load_suite, suite_module
from ..common.live.connection import Connection
from ..common.live.gateway import Gateway
from ..common.live.service import LiveBackend, LiveService, serving_jobs
from ..common.live.settings import LiveFlags, Server
from ..jobs import Jobs
from .checking import JobSpec, Matrix, observers_of
from .observing import Observer, Plan
from .rows import LiveRun, Observed, Row

_Gateway = TypeVar("_Gateway", bound=Gateway)


@dataclass(frozen=True)
class LiveRequest:
    flags: LiveFlags
    variables: Mapping[str, str] = field(repr=False)
    """This process's environment, including the tokens. No job gets it."""
    on_closed: Callable[[Gateway, list[str]], object]
    """Called with what was left behind on the server, however the run ended."""


@contextmanager
def connected(service: LiveService[_Gateway], request: LiveRequest) -> Iterator[_Gateway]:
    with ExitStack() as stack:
        # CI runners stop a job with SIGTERM. Treat it like Ctrl-C, so that there is time to clean up.
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        connection = Connection(service.read_server(request.variables), service.wire)
        stack.callback(connection.close)
        gateway = service.gateway(connection.send, request.flags, request.variables)
        stack.callback(lambda: request.on_closed(gateway, gateway.close()))
        yield gateway


def live_rows(
    spec: JobSpec,
    selected: Collection[str],
    request: LiveRequest,
    progress: Callable[[str, float | None], AbstractContextManager[Callable[..., None]]],
) -> Iterator[Row]:
    """If interrupted, clean up the server and yield the finished rows before raising."""
    # Start a fresh process, since a forked one would have the tokens in its memory.
    with Jobs(1, spec.options.openings, fresh=True) as jobs:
        if not (plans := jobs.submit(_plans, spec).result()):
            backends = " or ".join(f'@executor(backend="{name}")' for name in folders_with("live"))
            raise BadInput(f"--live needs a subject that is declared with {backends}.")
        servers = {folder: _service(folder).read_server(request.variables) for folder in plans}
        for server in servers.values():
            _refuse_direct_connection(server, spec.options.openings.allow_connect)
        for folder, server in servers.items():
            observe = partial(_observe_in_job, jobs, spec, folder, request.flags)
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
    service: LiveService[Gateway] = vars(suite_module(folder, "live"))["LIVE"]
    return service


def _refuse_direct_connection(server: Server, allow_connect: Collection[str]) -> None:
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
    jobs: Jobs, spec: JobSpec, folder: str, flags: LiveFlags, plan: Plan, claim_ids: list[str]
) -> Iterator[Observed]:
    """Submit one claim at a time, so that none is queued to start after an interruption."""
    for claim_id in claim_ids:
        job = jobs.submit(_observe, replace(spec, source=plan.source), folder, flags, claim_id)
        while not wait([job], timeout=0.5).done:
            pass  # Wake regularly: a signal that another thread received is handled only when this one runs.
        yield job.result()


def _as_live(row: Row, folder: str, server: Server, flags: LiveFlags) -> Row:
    command = row.command
    # Drop the flags that apply only to the claim's loopback row. One of them starts real programs locally.
    for words in ("--runtime loopback", *load_suite(folder).on_loopback.values()):
        command = command.replace(f" {words}", "")
    row = row.model_copy(deep=True, update={"against": "live", "command": f"{command} {shlex.join(flags.words())}"})
    if row.evidence or row.status != "not_run":
        row.live = LiveRun(server=server.origin, date=datetime.now(UTC).date())
    for moment in row.timeline:
        if moment.status == 200:
            moment.response_body = ""  # Evidence gets shared, and a reply can hold other people's data.
    return row


def _in_real_time(spec: JobSpec) -> Options:
    return replace(spec.options, runtime="loopback")


def _plans(spec: JobSpec) -> dict[str, list[Plan]]:
    """Runs in the job. Return the plans of the subjects that can run live, keyed by their backend's folder."""
    plans: dict[str, list[Plan]] = {}
    for plain in observers_of(spec):
        subject, folder = plain.subject, plain.subject.backend or ""
        if folder not in folders_with("live"):
            continue
        if subject.missing:
            raise BadInput(f"--live cannot check {subject.name}. {subject.missing}")
        if subject.kind == (service := _service(folder)).subject_kind and service.backend in subject.backends:
            plan = Observer(subject, list(plain.claims.values()), _in_real_time(spec)).plan()
            passing_rows = {
                key: row for key, row in plan.passing_rows.items() if key in (service.claims or plan.passing_rows)
            }
            foundations = [claim_id for claim_id in plan.foundations if claim_id in passing_rows]
            plans.setdefault(folder, []).append(replace(plan, passing_rows=passing_rows, foundations=foundations))
    return plans


def _observe(spec: JobSpec, folder: str, flags: LiveFlags, claim_id: str) -> Observed:
    """Runs in the job. Run one claim with the live backend in place of the fake."""
    [plain], service, built = observers_of(spec), _service(folder), list[LiveBackend]()

    def build(*unused: Any) -> LiveBackend:
        built.append(service.build(flags))
        return built[-1]

    subject = replace(plain.subject, backends=(replace(service.backend, build=build),))
    options = _in_real_time(spec)
    playable = partial(service.playable, flags, options, claim_id)
    observed = Observer(subject, list(plain.claims.values()), options, playable).observe(claim_id)
    row = observed.own.row
    row.evidence = "; ".join(filter(None, [row.evidence, *dict.fromkeys(what for one in built for what in one.tried)]))
    return observed
