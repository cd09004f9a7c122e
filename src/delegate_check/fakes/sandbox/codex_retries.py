"""When codex asks its model again after a request has failed, in each of its modes."""

from dataclasses import dataclass
from http import HTTPStatus

from delegate_check.fakes.sandbox.coding_cli import MODEL_URL, RETRIES, error_body
from delegate_check.fakes.sandbox.replies import BrokenStream, HttpError

TOKEN_LIMIT = "Incomplete response returned, reason: max_output_tokens"
_FIRST_BACKOFF_SECONDS = 0.2
_SILENT_RETRIES = 4
_STREAM_ERRORS = {
    "dropped": "Transport error: network error: error decoding response body",
    "unfinished": "stream closed before response.completed",
}


@dataclass(frozen=True)
class Failure:
    message: str
    retry_in_seconds: float | None = None
    """None if the turn fails."""
    announcement: str = ""
    """Of the retry, unless it is a silent one."""


class Retries:
    """Counts the failures since the model's last whole response."""

    def __init__(self) -> None:
        self._announced = self._silent = 0

    def after(self, reply: HttpError | BrokenStream) -> Failure:
        if isinstance(reply, BrokenStream):
            return self._reconnect(f"stream disconnected before completion: {_STREAM_ERRORS[reply.how]}")
        if reply.status == HTTPStatus.BAD_REQUEST:
            return Failure(error_body(reply))
        if reply.status == HTTPStatus.TOO_MANY_REQUESTS:
            message, seconds = "exceeded retry limit, last status: 429 Too Many Requests", reply.retry_after_seconds
            return Failure(message) if seconds is None else self._reconnect(message, seconds)
        if reply.status != HTTPStatus.INTERNAL_SERVER_ERROR:
            status = f"{reply.status} {HTTPStatus(reply.status).phrase}"
            return self._reconnect(f"unexpected status {status}: {reply.message}, url: {MODEL_URL}/responses")
        message = "We’re currently experiencing high demand, which may cause temporary errors."
        if self._silent < _SILENT_RETRIES:
            self._silent += 1
            return Failure(message, _backoff_seconds(self._silent))
        self._silent = 0
        return self._reconnect(message)

    def _reconnect(self, message: str, seconds: float | None = None) -> Failure:
        if self._announced == RETRIES:
            return Failure(message)
        self._announced += 1
        announcement = f"Reconnecting... {self._announced}/{RETRIES}"
        return Failure(message, seconds or _backoff_seconds(self._announced), announcement)


def _backoff_seconds(attempt: int) -> float:
    return _FIRST_BACKOFF_SECONDS * 2.0 ** (attempt - 1)
