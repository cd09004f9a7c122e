import time
from random import Random

import pytest

from delegate_check.conformance.multica.live.connection import STAND_IN_TOKEN
from delegate_check.conformance.multica.live.gateway import Gateway
from delegate_check.conformance.multica.live.settings import LiveSettings
from delegate_check.fakes.multica import FakeMultica


class Server:
    """Plays the real Multica, with one issue that is somebody else's. `tamper` may alter or withhold each reply."""

    def __init__(self):
        self.fake = FakeMultica(self, Random(7))
        self.fake.token = STAND_IN_TOKEN
        self.theirs = self.fake.board.add_issue("Somebody's work", "Confidential")
        self.received = []
        self.tamper = lambda request, response: response

    def now(self):
        return time.time()

    def send(self, request):
        self.received.append(request)
        return self.tamper(request, self.fake.handle(request))

    def gateway(self, **options):
        options.setdefault("max_requests", 500)
        settings = LiveSettings(url="http://127.0.0.1", token="unused", workspace_id=self.fake.workspace_id, **options)
        return Gateway(settings, self.send)


@pytest.fixture
def server():
    return Server()
