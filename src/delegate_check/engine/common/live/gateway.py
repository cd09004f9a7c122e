"""The only route to a real server. It counts requests, applies the backend's rules, and always cleans up."""

import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, ClassVar, TypeVar

from delegate_check.harness.service import Request, Response
from delegate_check.scenarios.documents import BadInput

from .connection import NoAnswer

Send = Callable[[Request, float], Response]
"""Sends a request with a timeout in seconds. Raises NoAnswer."""
TIMEOUT_SECONDS = 20
TIDY_ATTEMPTS = 3
_TROUBLE_STATUSES = (429, 502, 503, 504)
_POLL_SECONDS = 0.02
_Result = TypeVar("_Result")


class HeldBack(Exception):
    """The rules forbid the request. The message completes "The request was not sent, because"."""


def json_of(body: bytes | str) -> Any:
    """Parse the body, or return None if it is not JSON."""
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def text_field(body: bytes, name: str) -> str:
    value = json_of(body)
    return value[name] if isinstance(value, dict) and isinstance(value.get(name), str) else ""


class Gateway(ABC):
    """Sends one request at a time, and never from the main thread.

    Ctrl-C interrupts only the main thread, so it cannot come between a create and our record of what was created.
    """

    name: ClassVar[str]
    """The server's name in messages, as in "the real Multica"."""

    def __init__(self, send: Send, max_requests: int) -> None:
        self._send, self._max_requests = send, max_requests
        self.request_count = 0
        self._lock = threading.Lock()
        self._begun: list[Future[Response] | None] = []
        self._closed = self._abandoned = False

    @abstractmethod
    def summary(self) -> str:
        """What the whole run did on the server, in a few words."""

    @abstractmethod
    def _pass_on(self, request: Request) -> Response:
        """Apply the rules, count the request, and send it. Raises HeldBack or NoAnswer."""

    @abstractmethod
    def _tidy(self) -> None:
        """Undo what was created so far. Use `_send`, which has no request limit, and stop if `_abandoned` is set."""

    @abstractmethod
    def _leftovers(self) -> list[str]:
        """A sentence for each thing that was not undone."""

    def _for_subject(self, request: Request, response: Response) -> Response:
        """Remove from the reply whatever the subject's job must not see."""
        return response

    def submit(self, request: Request) -> Future[Response]:
        """The answer is marked `unsupported` if the request was held back or the server was in trouble."""
        return self._run_serially(lambda: self._forward(request))

    def begin(self, request: Request) -> int:
        """Start a request for a job without blocking it, so that it can inject faults. Return a number to `poll`."""
        self._begun.append(self._run_serially(lambda: self._for_subject(request, self._forward(request))))
        return len(self._begun) - 1

    def poll(self, number: int) -> Response | None:
        if (future := self._begun[number]) and wait([future], _POLL_SECONDS).done:
            self._begun[number] = None
            return future.result()
        return None

    def wait_until_idle(self) -> None:
        wait(list(filter(None, self._begun)))

    def tidy(self) -> None:
        self._run_serially(self._tidy).result()

    def close(self) -> list[str]:
        """Clean up, and return a line for each thing left behind. A second Ctrl-C abandons the clean-up."""
        self._closed = True
        try:
            self.tidy()
        except KeyboardInterrupt:
            self._abandoned = True
        return self._leftovers()

    def _run_serially(self, work: Callable[[], _Result]) -> Future[_Result]:
        future: Future[_Result] = Future()

        def run() -> None:
            try:
                with self._lock:
                    future.set_result(work())
            except Exception as error:
                future.set_exception(error)

        # A daemon thread, so that an abandoned request cannot keep the command from exiting.
        threading.Thread(target=run, name="live-gateway", daemon=True).start()
        return future

    def _greet(self, request: Request, url_variable: str) -> Response:
        """Send a first, read-only request, which shows whether the settings are right."""
        self.request_count += 1
        try:
            return self._send(request, TIMEOUT_SECONDS)
        except NoAnswer as error:
            raise BadInput(f"The server at {url_variable} did not answer ({error}).") from None

    def _count_request(self) -> None:
        if self.request_count >= self._max_requests:
            raise HeldBack(f"this run has used the {self._max_requests} that --max-requests allows")
        self.request_count += 1

    def _forward(self, request: Request) -> Response:
        try:
            if self._closed:
                raise HeldBack("the run is over")
            response = self._pass_on(request)
        except HeldBack as reason:
            return held_back(self.name, str(reason))
        except NoAnswer as error:
            return _no_verdict(502, "no answer", f"The real {self.name} did not answer ({error}).")
        if response.status in _TROUBLE_STATUSES:
            response.unsupported = f"The real {self.name}, or a proxy in front of it, answered {response.status}."
        elif 300 <= response.status < 400:
            response.unsupported = f"The real {self.name} answered {response.status}, and redirects are not followed."
        return response


def held_back(name: str, reason: str) -> Response:
    return _no_verdict(501, "held back", f"The request was not sent to the real {name}, because {reason}.")


def _no_verdict(status: int, summary: str, sentence: str) -> Response:
    return Response.json(status, {"error": sentence}, summary=summary, unsupported=sentence)
