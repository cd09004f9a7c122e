"""Lays out a timeline as a sequence diagram. Horizontal positions are percentages of its width."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from delegate_check.scenarios.timeline import Moment

_FIRST_LANE, _LAST_LANE = 7.0, 93.0
_Lane = tuple[Literal["worker", "network", "backend"], str]
_NETWORK: _Lane = ("network", "network")


@dataclass(frozen=True)
class Arrow:
    """A request points right and a reply left. An arrow that a fault breaks ends or starts in the network lane."""

    left: float
    right: float
    broken: bool = False


@dataclass(frozen=True)
class Line:
    moment: Moment
    place: float
    style: str
    request: Arrow | None = None
    reply: Arrow | None = None


@dataclass(frozen=True)
class Diagram:
    lanes: dict[_Lane, float]
    lines: list[Line]


def lay_out(timeline: Sequence[Moment]) -> Diagram:
    workers = list(dict.fromkeys(moment.worker for moment in timeline if moment.worker)) or ["main"]
    backends = list(dict.fromkeys(moment.backend for moment in timeline if moment.backend)) or ["backend"]
    order: list[_Lane] = [("worker", name) for name in workers]
    order += [_NETWORK, *[("backend", name) for name in backends]]
    gap = (_LAST_LANE - _FIRST_LANE) / (len(order) - 1)
    lanes = {lane: round(_FIRST_LANE + gap * index, 1) for index, lane in enumerate(order)}
    lines = []
    for moment in timeline:
        worker = lanes["worker", moment.worker or workers[0]]
        backend = lanes["backend", moment.backend or backends[0]]
        if moment.kind == "request":
            lines.append(_exchange(moment, worker, lanes[_NETWORK], backend))
        elif moment.kind == "remote":
            lines.append(Line(moment, backend, "remote"))
        elif moment.kind == "note" and not moment.worker:
            lines.append(Line(moment, lanes[_NETWORK], "note"))
        else:
            crashed = moment.kind == "process" and moment.text == "process crashed"
            lines.append(Line(moment, worker, "crash" if crashed else moment.kind))
    return Diagram(lanes, lines)


def _exchange(moment: Moment, worker: float, network: float, backend: float) -> Line:
    request = Arrow(worker, backend)
    if not moment.answered:
        # If there is a status, something on the way answered in place of the backend.
        reply = Arrow(worker, network) if moment.status else None
        return Line(moment, worker, "request", Arrow(worker, network, True) if moment.fault else request, reply)
    reply = Arrow(network, backend, True) if moment.reply_lost else Arrow(worker, backend)
    return Line(moment, worker, "request", request, reply)
