"""HTTP to the real server. The token exists only here: everyone else holds a stand-in."""

import httpx

from delegate_check.harness.service import Request, Response

from .settings import LiveSettings

STAND_IN_TOKEN = "mul_" + "5717d1f0" * 5
TIMEOUT_SECONDS = 20
MAX_REPLY_BYTES = 64 * 2**20

_SENT_HEADERS = ("authorization", "accept", "content-type", "idempotency-key", "x-workspace-id", "x-workspace-slug")
_RETURNED_HEADERS = ("content-type", "allow", "retry-after", "x-total-count", "x-comments-", "x-multica-")


class NoAnswer(Exception):
    def __init__(self, cause: str, *, may_have_arrived: bool) -> None:
        super().__init__(cause)
        self.may_have_arrived = may_have_arrived


class Connection:
    def __init__(self, settings: LiveSettings) -> None:
        self._url, self._token = settings.url, settings.token
        is_local = httpx.URL(settings.url).host in ("127.0.0.1", "localhost", "::1")
        self._client = httpx.Client(timeout=TIMEOUT_SECONDS, trust_env=not is_local)

    def send(self, request: Request) -> Response:
        headers = {name: value for name, value in request.headers.items() if name in _SENT_HEADERS}
        if "authorization" in headers:
            headers["authorization"] = headers["authorization"].replace(STAND_IN_TOKEN, self._token)
        encoded = {name.encode(): value.encode() for name, value in headers.items()}
        self._client.cookies.clear()
        body = bytearray()
        try:
            url = self._url + request.target
            with self._client.stream(request.method, url, headers=encoded, content=request.body) as reply:
                for piece in reply.iter_bytes():
                    body += piece
                    if len(body) > MAX_REPLY_BYTES:
                        raise NoAnswer(f"a reply of over {MAX_REPLY_BYTES // 2**20} MiB", may_have_arrived=True)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.InvalidURL)
            raise NoAnswer(self._hide(f"{type(error).__name__}: {error}"), may_have_arrived=not unsent) from None
        kept = [
            (name, self._hide(value)) for name, value in reply.headers.items() if name.startswith(_RETURNED_HEADERS)
        ]
        return Response(reply.status_code, bytes(body).replace(self._token.encode(), STAND_IN_TOKEN.encode()), kept)

    def close(self) -> None:
        self._client.close()

    def _hide(self, text: str) -> str:
        return text.replace(self._token, STAND_IN_TOKEN)
