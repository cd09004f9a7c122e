"""The fixtures, as a user's own tests would use them."""

import asyncio
import json
import urllib.request
from contextlib import ExitStack
from datetime import timedelta

import httpx
import pytest
import respx
from freezegun import configure, freeze_time
from hypothesis import given, settings, strategies

from delegate_check import open_fake
from delegate_check.fakes.model import Graph

TASK = {"title": "Task", "allow_duplicate": True}
CHAT = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
# freezegun reads every attribute of every module. This SDK, which other tests import, builds models when one is read.
configure(extend_ignore_list=["agent_sandbox"])


def connect(fake, kind=httpx.Client, timeout=5):
    headers = {"Authorization": f"Bearer {fake.token}", "X-Workspace-ID": getattr(fake, "workspace_id", "")}
    return kind(base_url=fake.url, headers=headers, timeout=timeout, trust_env=False)


@pytest.fixture(params=["fake", "respx"])
def mounted(request):
    return lambda backend: request.getfixturevalue(f"{request.param}_{backend}")


def test_a_test_plays_the_agent_and_reads_the_notes(mounted):
    multica = mounted("multica")
    with connect(multica) as client:
        issue = client.post("/api/issues", json=TASK).json()
        multica.finish(issue["id"], "42")
        multica.board.rename_prefix("NEW")
        multica.later_release = True
        assert client.get("/api/issues/NEW-1/comments").json()[0]["content"] == "42"
        assert "total" not in client.get("/api/issues/search", params={"q": "task"}).json()
    assert [request.method for request in multica.requests] == ["POST", "GET", "GET"]
    assert any("include_closed=true" in note for note in multica.notes)


@pytest.mark.parametrize(
    ("kind", "options", "ending", "issues"),
    [
        ("refuse", {}, httpx.TransportError, 0),
        ("reset", {}, httpx.TransportError, 0),
        ("stall", {}, httpx.ReadTimeout, 0),
        ("partition", {}, httpx.TimeoutException, 0),
        ("lose-response", {"seconds": 0}, httpx.TransportError, 1),
        ("lose-response", {"seconds": 60}, httpx.ReadTimeout, 1),
        ("cut-response", {}, httpx.RemoteProtocolError, 1),
        ("delay", {"seconds": 0.01}, 201, 1),
        ("delay", {"seconds": 60}, httpx.ReadTimeout, 0),
        ("deliver-late", {}, httpx.TransportError, 0),
        ("proxy-error", {"after": True}, 502, 1),
        ("reject", {"status": 429}, 429, 0),
    ],
)
def test_each_fault_acts_alike_on_a_port_and_on_respx(mounted, kind, options, ending, issues):
    multica = mounted("multica")
    multica.fault(kind, when="create", **options)
    times_out = ending in (httpx.ReadTimeout, httpx.TimeoutException)
    with connect(multica) as client:
        assert client.get("/api/issues").status_code == 200
        if isinstance(ending, int):
            assert client.post("/api/issues", json=TASK).status_code == ending
        else:
            with pytest.raises(ending):
                client.post("/api/issues", json=TASK, timeout=httpx.Timeout(5, read=0.1 if times_out else 5))
        assert client.get("/api/issues").json()["total"] == issues
        multica.heal()
        assert client.post("/api/issues", json=TASK).status_code == 201


def test_at_and_times_pick_the_requests(mounted):
    multica = mounted("multica")
    multica.fault("reject", at=2, times=2)
    with connect(multica) as client:
        assert [client.get("/api/issues").status_code for _ in range(4)] == [200, 500, 500, 200]


@pytest.mark.parametrize("options", [{"kind": "crash"}, {"when": "POST"}, {"times": 0}, {"status": 200}, {"at": 0}])
def test_a_fault_that_makes_no_sense_is_refused(respx_multica, options):
    with pytest.raises(ValueError, match=f"`{next(iter(options))}` is"):
        respx_multica.fault(**{"kind": "reject"} | options)


def test_timestamps_follow_freezegun(mounted):
    multica = mounted("multica")
    multica.fault("delay", seconds=0.01)
    with freeze_time("2031-02-03 04:05:06") as clock, connect(multica) as client:
        first = client.post("/api/issues", json=TASK).json()
        clock.tick(timedelta(days=1))
        second = client.post("/api/issues", json=TASK).json()
    assert (first["created_at"], second["created_at"]) == ("2031-02-03T04:05:06Z", "2031-02-04T04:05:06Z")


def test_on_respx_a_late_request_lands_and_a_partition_ends_by_the_frozen_clock(respx_multica):
    with freeze_time("2031-02-03") as clock, connect(respx_multica) as client:
        respx_multica.fault("deliver-late", seconds=600)
        with pytest.raises(httpx.ReadError):
            client.post("/api/issues", json=TASK)
        respx_multica.fault("partition", seconds=600)
        clock.tick(599)
        with pytest.raises(httpx.ReadTimeout):
            client.get("/api/issues")
        assert respx_multica.board.issues() == []
        clock.tick(1)
        assert client.get("/api/issues").json()["total"] == 1


def test_the_users_own_routes_and_async_clients_keep_working(respx_mock, respx_multica, respx_model):
    respx_mock.get("https://other.test/").respond(204)

    async def ask():
        async with connect(respx_multica, httpx.AsyncClient) as client:
            statuses = [(await client.get(url)).status_code for url in ("/api/issues", "https://other.test/")]
            respx_multica.fault("cut-response")
            with pytest.raises(httpx.RemoteProtocolError):
                await client.get("/api/issues")
        return statuses

    assert asyncio.run(ask()) == [200, 204]


def test_a_port_serves_any_client(fake_multica):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{fake_multica.url}/health") as reply:
        assert json.load(reply) == {"status": "ok"}


def test_the_model_plays_a_graph_whole_and_streamed(mounted):
    model = mounted("model")
    model.load(Graph(start="a", nodes={"a": [{"text": "Bonjour"}]}))
    with connect(model) as client:
        assert client.post("/v1/chat/completions", json=CHAT).json()["choices"][0]["message"]["content"] == "Bonjour"
        assert client.post("/v1/chat/completions", json=CHAT | {"stream": True}).text.strip().endswith("[DONE]")


def test_the_sandbox_runs_a_command(mounted):
    with connect(mounted("sandbox")) as client:
        assert client.post("/v1/shell/exec", json={"command": "echo hi"}).json()["data"]["output"].strip() == "hi"


def test_a_test_may_name_an_issue_by_its_identifier(respx_multica):
    with connect(respx_multica) as client:
        issue = client.post("/api/issues", json=TASK).json()
        respx_multica.finish(issue["identifier"].lower(), "42")
        assert client.get(f"/api/issues/{issue['id']}").json()["status"] == "done"
    with pytest.raises(KeyError, match="No issue has the id or identifier 'ACME-2'"):
        respx_multica.fail("ACME-2", "No.")


@pytest.mark.parametrize("fake_is_first", [True, False])
@pytest.mark.parametrize("assert_all_mocked", [True, False])
def test_a_users_route_wins_and_the_fake_answers_the_rest(fake_is_first, assert_all_mocked):
    async def ask_async(path):
        async with connect(fake, httpx.AsyncClient) as client:
            return await client.get(path)

    with ExitStack() as stack:
        router = respx.mock(assert_all_mocked=assert_all_mocked)
        openers = [lambda: open_fake("multica", respx=True), lambda: router][:: 1 if fake_is_first else -1]
        [fake] = {stack.enter_context(new()) for new in openers} - {router}
        route = router.get(f"{fake.url}/api/issues/ACME-1").respond(418)
        client = stack.enter_context(connect(fake))
        for ask in (client.get, lambda path: asyncio.run(ask_async(path))):
            assert [ask(f"/api/issues/ACME-{number}").status_code for number in (1, 2)] == [418, 404]
        assert (route.call_count, len(fake.requests)) == (2, 2)


def test_a_route_that_declines_or_passes_through_leaves_the_request_to_the_fake(respx_multica, respx_mock):
    respx_mock.get(path="/health").mock(side_effect=lambda request: None)
    respx_mock.get(path="/api/issues").pass_through()
    with connect(respx_multica) as client:
        assert [client.get(path).status_code for path in ("/health", "/api/issues")] == [200, 200]


@settings(max_examples=4, database=None, deadline=None, derandomize=True)
@given(strategies.text("ab", min_size=1))
def test_each_example_gets_new_fakes(fake_multica, respx_multica, title):
    for fake in (fake_multica, respx_multica):
        with connect(fake) as client, respx.mock(assert_all_called=False) as router:
            router.route().pass_through()
            assert client.post("/api/issues", json={"title": title}).json()["identifier"] == "ACME-1"
        assert len(fake.work_items()) == 1


def test_a_closed_fake_can_be_read_and_closed_again():
    with open_fake("Multica") as fake, connect(fake) as client:
        client.post("/api/issues", json=TASK)
    fake.close()
    assert len(fake.work_items()) == 1
