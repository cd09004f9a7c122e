import asyncio

import pytest

from delegate_check.contract import DelegationError, DelegationHandle, DelegationResult
from delegate_check.references.host import ReferenceHost

SECRET = "mul_0123456789"


class Remote:
    """An executor whose answers the test sets."""

    key = "remote"

    def __init__(self):
        self.requests = []
        self.error = None
        self.result = DelegationResult(text="the answer", remote_status="done")
        self.delay_seconds = 0

    def capabilities(self):
        return {"multi_turn": False, "remote_artifacts": True}

    async def dispatch(self, request):
        self.requests.append(request)
        await asyncio.sleep(self.delay_seconds)
        if self.error:
            raise self.error
        return DelegationHandle(request.operation_id, self.key, external_ref="R-1", remote_status="todo")

    async def status(self, handle):
        return "in_progress"

    async def collect(self, handle):
        if self.result is None:
            raise DelegationError("Still running.", "delegation_not_ready")
        return self.result


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def remote():
    return Remote()


@pytest.fixture
def new_host(tmp_path, remote):
    def build(**options):
        defaults = {"executors": [remote], "secrets": [SECRET], "database_url": f"sqlite:///{tmp_path}/host.db"}
        return ReferenceHost(workdir=tmp_path / "work", **defaults | options)

    return build


@pytest.fixture
async def host(new_host):
    async with new_host() as started:
        yield started
