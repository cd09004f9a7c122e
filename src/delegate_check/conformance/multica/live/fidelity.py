"""`fidelity`: sends the same probes to the fake and to a real Multica, and reports where the replies differ."""

import json
import re
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random
from string import Template
from typing import Any, Literal
from urllib.parse import urlencode

from delegate_check.engine.common.live.gateway import json_of, text_field
from delegate_check.fakes.multica import FakeMultica
from delegate_check.harness.service import Request, Response

from .gateway import MulticaGateway
from .probes import READS, WRITES, Probe
from .settings import WIRE

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(?:Z|[+-]\d\d:\d\d)")
_IDENTIFIER = re.compile(r"\b[A-Z0-9]{1,10}-\d+\b")
_NUMBERS_THAT_DEPEND_ON_THE_BOARD = ("number", "position")
_MAX_SHOWN_CHARACTERS = 160
_MAX_DEPTH = 20
_ABSENT = "<absent>"


@dataclass(frozen=True)
class Finding:
    probe: Probe
    outcome: Literal["same", "different", "skipped", "no answer"]
    lines: tuple[str, ...] = ()


class _NotCompared(Exception):
    def __init__(self, outcome: Literal["skipped", "no answer"], reason: str) -> None:
        super().__init__(reason)
        self.outcome = outcome


class _WallClock:
    def now(self) -> float:
        return time.time()


class _Side:
    """One of the two servers, and the ids that it has handed out."""

    def __init__(self, gateway: MulticaGateway, tag: str) -> None:
        self._gateway = gateway
        self._values = {"tag": tag, "workspace": gateway.rules.workspace_id, "slug": gateway.rules.workspace_slug}

    def ask(self, probe: Probe) -> dict[str, Any]:
        response = self._gateway.submit(self._request(probe)).result()
        if response.unsupported:
            raise _NotCompared("no answer", response.unsupported)
        if probe.saves and response.status == 201 and _UUID.fullmatch(saved := text_field(response.body, "id")):
            self._values[probe.saves] = saved
        content_type = next((value for name, value in response.headers if name.lower() == "content-type"), None)
        return {"status": response.status, "Content-Type": content_type, "body": self._mask(_viewed(probe, response))}

    def _request(self, probe: Probe) -> Request:
        try:
            filled = Template(json.dumps([probe.send, probe.query, probe.body])).substitute(self._values)
        except KeyError:
            raise _NotCompared("no answer", "It needs an issue that an earlier probe failed to make.") from None
        send, query, body = json.loads(filled)
        method, path = send.split()
        request = self._gateway.request(method, f"{path}?{urlencode(query)}" if query else path, body)
        headers = {name: value for name, value in {**request.headers, **probe.headers}.items() if value is not None}
        return replace(request, headers=headers)

    def _mask(self, value: Any, key: str = "", depth: int = 0) -> Any:
        """Mask what rightly differs between two servers: ids, times, numbers and positions."""
        if depth > _MAX_DEPTH:
            return "<nested too deeply>"
        if isinstance(value, dict):
            return {name: self._mask(item, name, depth + 1) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._mask(item, "", depth + 1) for item in value]
        if key in _NUMBERS_THAT_DEPEND_ON_THE_BOARD and type(value) in (int, float):
            return "<number>"
        if not isinstance(value, str):
            return value
        if stamp := _TIME.fullmatch(value):
            return "<time>" if stamp[1] or key == "last_activity_at" else "<whole second>"
        names = {saved: f"<{name}>" for name, saved in self._values.items()}
        return _IDENTIFIER.sub("<identifier>", _UUID.sub(lambda match: names.get(match[0], "<uuid>"), value))


def _viewed(probe: Probe, response: Response) -> Any:
    body = json_of(response.body)
    if body is None:
        return response.body.decode(errors="replace")
    if response.status >= 300:
        return body
    try:
        part = probe.view(body)
    except (LookupError, TypeError):
        return "<JSON of another shape>"
    if part is None:
        raise _NotCompared("skipped", "The workspace has too few issues to show this.")
    return part


def _differences(fake: Any, real: Any, where: str) -> Iterator[str]:
    if isinstance(fake, dict) and isinstance(real, dict):
        for key in fake | real:
            name = json.dumps(key[:_MAX_SHOWN_CHARACTERS])[1:-1]
            yield from _differences(fake.get(key, _ABSENT), real.get(key, _ABSENT), f"{where}.{name}".lstrip("."))
    elif isinstance(fake, list) and isinstance(real, list) and len(fake) == len(real):
        for index, (ours, theirs) in enumerate(zip(fake, real, strict=True)):
            yield from _differences(ours, theirs, f"{where}[{index}]")
    elif json.dumps(fake) != json.dumps(real):
        shown_fake, shown_real = (json.dumps(value)[:_MAX_SHOWN_CHARACTERS] for value in (fake, real))
        yield f"{where}: fake {shown_fake}, real {shown_real}"


def _compare(probe: Probe, fake_side: _Side, real_side: _Side) -> Finding:
    try:
        real, fake = real_side.ask(probe), fake_side.ask(probe)
    except _NotCompared as reason:
        return Finding(probe, reason.outcome, (str(reason),))
    if fake["status"] != real["status"]:
        # The bodies then differ anyway, and may hold other people's issues.
        fake, real = {"status": fake["status"]}, {"status": real["status"]}
    lines = tuple(_differences(fake, real, ""))
    return Finding(probe, "different" if lines else "same", lines)


def compare(real: MulticaGateway) -> Iterator[Finding]:
    """Yield a finding for each probe. The fake is behind a gateway too, so that both get the same requests."""
    fake = FakeMultica(_WallClock(), Random(0))
    fake.token = WIRE.stand_in_token
    for number in range(101):
        fake.board.add_issue(f"Issue {number}")
    settings = replace(real.settings, workspace_id=fake.workspace_id, agent_id=None, project_id=None)
    gateway = MulticaGateway(lambda request, timeout_seconds: fake.handle(request), settings)
    tag = f"probe{secrets.token_hex(6)}"
    sides = _Side(gateway, tag), _Side(real, tag)
    try:
        for probe in READS:
            yield _compare(probe, *sides)
        for probe in WRITES:
            if real.settings.allow_writes:
                yield _compare(probe, *sides)
            else:
                yield Finding(probe, "skipped", ("It needs --allow-writes.",))
    finally:
        gateway.close()
