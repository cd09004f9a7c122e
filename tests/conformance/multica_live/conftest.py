import time
from random import Random

import pytest

from delegate_check.conformance.multica.live.gateway import MulticaGateway
from delegate_check.conformance.multica.live.settings import WIRE, MulticaSettings
from delegate_check.fakes.multica import FakeMultica


class Server:
    """Plays the real Multica, with one issue that is somebody else's. `tamper` may alter or withhold each reply."""

    def __init__(self):
        self.fake = FakeMultica(self, Random(7))
        self.fake.token = WIRE.stand_in_token
        self.theirs = self.fake.board.add_issue("Somebody's work", "Confidential")
        self.received = []
        self.tamper = lambda request, response: response

    def now(self):
        return time.time()

    def send(self, request, timeout_seconds):
        self.received.append(request)
        return self.tamper(request, self.fake.handle(request))

    def gateway(self, **options):
        options.setdefault("max_requests", 500)
        return MulticaGateway(self.send, MulticaSettings(workspace_id=self.fake.workspace_id, **options))


@pytest.fixture
def server():
    return Server()
