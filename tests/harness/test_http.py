import asyncio

import pytest

from delegate_check.harness.http import Connection
from delegate_check.harness.service import Response

OFFER = b"POST /a HTTP/1.1\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n"


class Silent(asyncio.Transport):
    def write(self, data):
        pass


@pytest.mark.parametrize("piece_size", [1, 1000])
@pytest.mark.parametrize(
    "rest", [b"Content-Length: 2\r\n\r\nhi", b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"]
)
def test_an_offer_to_upgrade_is_declined_and_the_body_kept(rest, piece_size):
    seen = []

    def answer(connection, request):
        seen.append((request.target, request.body))
        connection.send(Response(200))

    async def send(data):
        connection = Connection(answer)
        connection.connection_made(Silent())
        for start in range(0, len(data), piece_size):
            connection.data_received(data[start : start + piece_size])
        await asyncio.sleep(0)

    asyncio.run(send(OFFER + rest + b"GET /b HTTP/1.1\r\n\r\n"))
    assert seen == [("/a", b"hi"), ("/b", b"")]
