import httpx
import pytest

pytestmark = pytest.mark.anyio

BODY = b'{"executor_key": "remote", "task": "t", "operation_id": "op"}'


@pytest.fixture
async def client(host):
    await host.directory.add_member("p", "ada")
    headers = {"Authorization": f"Bearer {await host.directory.add_login('ada')}"}
    transport = httpx.ASGITransport(host.app)
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost/projects/p", headers=headers) as ada:
        yield ada


async def test_a_round_over_http(client):
    assert (await client.post("/delegations", content=b"\xef\xbb\xbf" + BODY)).status_code == 201
    assert (await client.post("/delegations/op/collect")).json()["result"]["text"] == "the answer"
    listed = (await client.get("/delegations")).json()["delegations"]
    assert listed == [(await client.get("/delegations/op")).json()]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"{", 422, "Invalid JSON"),
        (b"[" * 100_000, 422, "Invalid JSON"),
        (b'{"executor_key": "remote"}', 422, "task: Field required"),
        (b'{"executor_key": "remote", "task": "t", "requires": ["multi_turn"]}', 422, "lacks multi_turn"),
        (b'{"executor_key": "other", "task": "t"}', 503, "Known: remote"),
        (b" " * 5_000_000, 413, "over"),
    ],
    ids=["cut", "deep", "no task", "capability", "executor", "huge"],
)
async def test_a_bad_body_is_explained(client, body, status, words):
    reply = await client.post("/delegations", content=body)
    assert reply.status_code == status
    assert words in reply.json()["message"]


async def test_a_removed_login_stops_working(client, host):
    await host.directory.remove_login(client.headers["Authorization"].removeprefix("Bearer "))
    assert (await client.get("/delegations")).status_code == 401
