"""What the reference host's first sync costs as the board grows. Exits 1 if ten times the issues cost over 12x."""

import asyncio
import logging
import sys
import tempfile
import time
from random import Random

import httpx
import respx

from delegate_check.fakes.multica import FakeMultica
from delegate_check.harness.service import Request
from delegate_check.references.host import MulticaBoard, ReferenceHost

SMALL, LARGE = 5_000, 50_000
MAX_RATIO = 12
ROUNDS = 2
URL = "http://localhost"


class WallClock:
    def now(self) -> float:
        return time.time()


def board_of(size: int, apart_seconds: float) -> FakeMultica:
    fake, start = FakeMultica(WallClock(), Random(0)), int(time.time()) - size * 60
    for number in range(size):
        fake.board.add_issue(f"Issue {number}", updated_at=start + number * apart_seconds)
    return fake


async def sync_seconds(fake: FakeMultica) -> float:
    """CPU time of as many runs as the board needs, with the default pages, into SQLite. It includes the fake's."""

    def answer(sent: httpx.Request) -> httpx.Response:
        reply = fake.handle(Request(sent.method, sent.url.raw_path.decode(), dict(sent.headers)))
        return httpx.Response(reply.status, content=reply.body)

    board = MulticaBoard(base_url=URL, token=fake.token, workspace_id=fake.workspace_id)
    with tempfile.TemporaryDirectory() as folder, respx.mock() as router:
        router.route().mock(side_effect=answer)
        async with ReferenceHost(database_url=f"sqlite:///{folder}/host.db", workdir=folder, board=board) as host:
            await board.page(before=None, offset=0, limit=1)  # Builds the client and the fake's index.
            started = time.process_time()
            while (error_code := (await host.sync.run("project"))["error_code"]) == "sync_page_cap":
                router.reset()
            seconds = time.process_time() - started
            assert error_code is None, error_code
            assert len(await host.sync.store.topics("project")) == len(fake.board.issues())
    return seconds


def timings(apart_seconds: float) -> tuple[float, float]:
    """For the small board and the large one, the best of several rounds."""
    boards = [board_of(size, apart_seconds) for size in (SMALL, LARGE)]
    rounds = [[asyncio.run(sync_seconds(fake)) for fake in boards] for _ in range(ROUNDS)]
    small, large = map(min, zip(*rounds, strict=True))
    return small, large


def measure() -> float:
    """How many times as long the large board takes, for the worse of two ways to spread its issues."""
    logging.getLogger("delegate_check.references.host.sync").setLevel(logging.ERROR)  # Each capped run warns.
    ratios = []
    for name, apart_seconds in (("a minute apart", 60), ("all in one second", 0.00001)):
        small, large = timings(apart_seconds)
        ratios.append(large / small)
        print(f"{name}: {small:.2f} s, {large:.2f} s, {large / small:.1f}x")
    return max(ratios)


if __name__ == "__main__":
    sys.exit(measure() > MAX_RATIO)
