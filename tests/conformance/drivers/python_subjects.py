"""Variations on the reference, each of which could tell the two runtimes apart."""

import logging
import os
import time
import uuid

from delegate_check import executor
from delegate_check.contract import DelegationError
from delegate_check.references.multica import MulticaExecutor

IMPORT_ID = uuid.uuid4().hex


def build(kind, world):
    multica = world.multica
    return kind(base_url=multica.url, token=multica.token, workspace_id=multica.workspace_id, agent_id=multica.agent_id)


@executor(backend="multica")
def caching(world):
    class Caching(MulticaExecutor):
        word, read_at = None, float("-inf")

        async def status(self, handle):
            if time.monotonic() - self.read_at > 1:
                self.word, self.read_at = await super().status(handle), time.monotonic()
            return self.word

    return build(Caching, world)


@executor(backend="multica")
def logging_to_its_own_handler(world):
    logger = logging.getLogger("adapter")
    logger.propagate = False
    logger.debug("token=%s", world.multica.token)
    return build(MulticaExecutor, world)


@executor(backend="multica")
def printing(world):
    print("Connecting", end="...")
    return build(MulticaExecutor, world)


@executor(backend="multica")
def named_at_import(world):
    adapter = build(MulticaExecutor, world)
    adapter.key = IMPORT_ID
    return adapter


@executor(backend="multica")
def dying(world):
    print("out of memory")
    os._exit(7)


@executor(backend="multica")
def resting_after_a_fault(world):
    class Resting(MulticaExecutor):
        async def create(self, request):
            try:
                return await super().create(request)
            except DelegationError:
                time.sleep(300)
                raise

    return build(Resting, world)
