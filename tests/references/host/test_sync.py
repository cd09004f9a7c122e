import time
from random import Random
from types import SimpleNamespace

import httpx
import pytest

from delegate_check.fakes.multica import FakeMultica
from delegate_check.harness.service import Request
from delegate_check.references.host import MulticaBoard

pytestmark = pytest.mark.anyio


@pytest.fixture
def clock():
    state = SimpleNamespace(seconds=time.time())
    state.now = lambda: state.seconds
    return state


@pytest.fixture
def multica(clock, respx_mock):
    fake = FakeMultica(clock, Random(0))
    fake.before_page = lambda: None

    def answer(request):
        fake.before_page()
        reply = fake.handle(Request(request.method, request.url.raw_path.decode(), dict(request.headers)))
        return httpx.Response(reply.status, content=reply.body)

    respx_mock.route().mock(side_effect=answer)
    return fake


@pytest.fixture
async def host(new_host, multica):
    board = MulticaBoard(base_url="http://localhost", token=multica.token, workspace_id=multica.workspace_id)
    async with new_host(board=board, page_size=5, page_cap=3) as started:
        yield started


async def sync_to_the_end(host):
    for runs in range(1, 100):
        if (await host.sync.run("p"))["error_code"] is None:
            return runs
    raise AssertionError("The sync never ended.")


async def imported(host):
    return {topic["external_id"] for topic in await host.sync.store.topics("p")}


@pytest.mark.parametrize("seconds_apart", [0, 0.01, 0.3, 5])
async def test_a_backlog_is_imported_over_several_runs_while_the_board_changes(host, multica, clock, seconds_apart):
    board, choices = multica.board, Random(1)
    for number in range(60):
        clock.seconds += seconds_apart
        board.add_issue(f"Issue {number}")

    def change():
        board.delete(choices.choice(board.issues()).id)
        board.update(choices.choice(board.issues()).id, title=f"Edit {choices.random()}")

    multica.before_page = change
    assert await sync_to_the_end(host) > 1
    multica.before_page = lambda: None
    await sync_to_the_end(host)
    assert {issue.id for issue in board.issues()} <= await imported(host)


async def test_a_late_commit_is_imported(host, multica, clock):
    late = multica.board.add_issue("Late", visible_after_seconds=10)
    clock.seconds += 5
    multica.board.add_issue("Prompt")
    await host.sync.run("p")
    assert late.id not in await imported(host)
    clock.seconds += 10
    await host.sync.run("p")
    assert late.id in await imported(host)


async def test_an_unreadable_cursor_is_kept(host, respx_mock):
    await host.sync.store.set_cursor("p", "[]")
    outcome = await host.sync.run("p")
    assert (outcome["value"], outcome["error_code"]) == ("[]", "sync_cursor_invalid")
    assert not respx_mock.calls
