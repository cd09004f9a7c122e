"""The A2A reference names the tenant of the interface that it chose."""

import asyncio
import json

import httpx
import pytest

from delegate_check.references.a2a import A2AExecutor


@pytest.mark.parametrize(
    ("binding", "tenant", "path"),
    [
        ("JSONRPC", "acme", "/a2a"),
        ("HTTP+JSON", "a/b", "/a2a/a%2Fb/message:send"),
        ("HTTP+JSON", None, "/a2a/message:send"),
    ],
)
def test_a_request_names_the_tenant_only_if_the_card_does(binding, tenant, path):
    interface = {"url": "http://agent.test/a2a", "protocolBinding": binding, "protocolVersion": "1.0", "tenant": tenant}
    requests = []

    def answer(request):
        requests.append(request)
        return httpx.Response(200, json={"supportedInterfaces": [interface], "result": {}})

    executor = A2AExecutor(base_url="http://agent.test", token="token")
    executor._client = httpx.AsyncClient(transport=httpx.MockTransport(answer))
    asyncio.run(executor.send_message({}))
    body = json.loads(requests[-1].content)
    assert (requests[-1].url.raw_path.decode(), body.get("params", body).get("tenant")) == (path, tenant)
