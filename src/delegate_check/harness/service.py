"""The interface between the harness and a fake: a request goes in, a response comes out, and there is no I/O."""

import json
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, Self
from urllib.parse import parse_qsl, unquote


class Clock(Protocol):
    def now(self) -> float:
        """Seconds since the Unix epoch, on the server's side."""


@dataclass
class Request:
    """One HTTP request. Header names are in lower case, and `target` is the path and query as sent."""

    method: str
    target: str
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""

    @cached_property
    def path(self) -> str:
        return unquote(self.target.partition("?")[0])

    @cached_property
    def query(self) -> dict[str, str]:
        """The first value of each parameter, empty ones included."""
        values: dict[str, str] = {}
        for name, value in parse_qsl(self.target.partition("?")[2], keep_blank_values=True):
            values.setdefault(name, value)
        return values


@dataclass(frozen=True, slots=True)
class Chunk:
    """A piece of a streamed body, sent `delay_seconds` after the piece before it."""

    data: bytes
    delay_seconds: float = 0.0


@dataclass(slots=True)
class Response:
    """One HTTP response, and what the fake wants the trace to say about it. The harness adds the framing."""

    status: int
    body: bytes = b""
    headers: list[tuple[str, str]] = field(default_factory=list)
    delay_seconds: float = 0.0
    chunks: Sequence[Chunk] | None = None
    """Streamed in place of `body`."""
    cut: bool = False
    """Drop the connection after the last chunk, leaving the stream unfinished."""
    summary: str = ""
    """A few words for the timeline, such as `ACME-1` or `0 issues (1 closed match hidden)`."""
    notes: list[str] = field(default_factory=list)
    """Whole sentences on what was ignored, hidden or refused, for a reader who has never seen this backend."""
    changed: bool = False
    """The request changed something that the remote party can see."""
    unsupported: str | None = None
    """The real backend has this and the fake does not, so the run gives no verdict."""
    unmatched: str | None = None
    """The scenario's script has no answer to this request, so the run did not exercise its claim."""
    stream: AsyncGenerator[bytes, None] | None = None
    """Keeps the response open. Each piece is one event, which a fault can hit unless it is an SSE comment.

    The stream is closed when the subject hangs up. What it had yielded is then in `chunks`.
    """

    @classmethod
    def json(cls, status: int, value: Any, **fields: Any) -> Self:
        return cls(status, json.dumps(value).encode(), [("Content-Type", "application/json")], **fields)


class Service(Protocol):
    """A fake. It is built from a `Clock` and a `random.Random`, its only sources of time and randomness."""

    def label(self, request: Request) -> str:
        """What a fault's `when` selects: `create` (would make a work item), `write` (another change) or `read`."""

    def handle(self, request: Request) -> Response | Awaitable[Response]:
        """Answer at once, or, where the answer depends on something that takes time, on the harness's event loop."""


class CallsBack:
    """A fake that also sends requests to the subject. The runtime that mounts it replaces `call_back`."""

    call_back: Callable[[Request, Request], None] = staticmethod(lambda request, asked_for_by: None)
    """Takes a request whose `target` is a full URL, and the subject's request that gave the URL. Never blocks."""
