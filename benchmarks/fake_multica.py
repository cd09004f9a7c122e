"""What a page and a create cost as the fake Multica grows. Exits 1 if ten times the issues cost over 2x."""

import json
import sys
import time
import timeit
from itertools import count
from random import Random

from delegate_check.fakes.multica import FakeMultica
from delegate_check.harness.service import Request

SIZES = (10_000, 100_000)
MAX_RATIO = 2


class WallClock:
    def now(self) -> float:
        return time.time()


def measure(size: int) -> dict[str, float]:
    """Seconds for one request, the best of several rounds. The first round pays for building an index."""
    fake = FakeMultica(WallClock(), Random(0))
    for number in range(size):
        fake.board.add_issue(f"Issue {number}")
    headers = {"authorization": f"Bearer {fake.token}", "x-workspace-id": fake.workspace_id}
    titles = (json.dumps({"title": f"New {number}"}).encode() for number in count())
    page = f"/api/issues?sort=updated_at&direction=desc&offset={size // 2}"

    def create() -> None:
        assert fake.handle(Request("POST", "/api/issues", headers, next(titles))).status == 201

    def read_page() -> None:
        assert fake.handle(Request("GET", page, headers)).status == 200

    jobs = {"sorted page": read_page, "create": create, "create, then page": lambda: (create(), read_page())}
    return {
        name: min(timeit.repeat(job, timer=time.process_time, number=20, repeat=10)) / 20 for name, job in jobs.items()
    }


if __name__ == "__main__":
    small, large = map(measure, SIZES)
    for name in small:
        print(f"{name}: {small[name] * 1000:.2f} ms, {large[name] * 1000:.2f} ms, {large[name] / small[name]:.2f}x")
    sys.exit(any(large[name] > MAX_RATIO * small[name] for name in small))
