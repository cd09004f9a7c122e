"""Sends the scenario's own requests to a real Multica. If one fails, the claim is not run, and does not fail."""

from typing import Any

from delegate_check.engine.common.live.gateway import json_of
from delegate_check.engine.common.live.service import ask, exchange_now
from delegate_check.harness.service import Response
from delegate_check.scenarios.verdicts import NotRun

from .gateway import MulticaGateway

Record = dict[str, Any]


def send(method: str, path: str, body: Any = None, *, gone_is_fine: bool = False) -> Response:
    response = exchange_now(ask(MulticaGateway.request, method, path, body))
    if response.unsupported:
        raise NotRun("unsupported", response.unsupported)
    if response.status >= 300 and not (gone_is_fine and response.summary == "issue not found"):
        answer = f"{response.status} {response.summary}".strip()
        raise NotRun("not_exercised", f"The real Multica answered the scenario's own {method} {path}: {answer}.")
    return response


def rows(path: str, *, within: str = "") -> list[Record]:
    found = json_of(send("GET", path).body)
    found = found.get(within) if within and isinstance(found, dict) else found
    if not isinstance(found, list) or not all(isinstance(row, dict) for row in found):
        raise NotRun("unsupported", f"The real Multica did not answer GET {path} with a list of records.")
    return found


def comments(path: str, author_type: str) -> list[str]:
    wanted = (author_type, "comment")
    found = rows(f"{path}/comments")
    return [str(row.get("content")) for row in found if (row.get("author_type"), row.get("type")) == wanted]
