"""A driver of protocol version 1 for the reference executor, which takes one call at a time."""

import asyncio
import json
import sys
from dataclasses import asdict

from delegate_check.contract import DelegationError, DelegationHandle, DelegationRequest
from delegate_check.references.multica import MulticaExecutor

HANDLE = {"operation_id", "executor_key", "session_id", "turn_id", "external_ref", "external_url", "remote_status"}


class Driver:
    async def start(self, protocol, world, **unknown):
        assert protocol == 1
        assert world["state_dir"]
        m = world["multica"]
        self.adapter = MulticaExecutor(
            base_url=m["url"], token=m["token"], workspace_id=m["workspace_id"], agent_id=m["agent_id"]
        )
        return {"protocol": 1, "deadline_seconds": 120, "concurrent_dispatch": False, "checks_settings": False}

    async def describe(self, **unknown):
        return {"key": self.adapter.key, "capabilities": self.adapter.capabilities()}

    async def dispatch(self, request, **unknown):
        return asdict(await self.adapter.dispatch(DelegationRequest(**request)))

    async def status(self, handle, **unknown):
        assert set(handle) == HANDLE
        return await self.adapter.status(DelegationHandle(**handle))

    async def collect(self, handle, **unknown):
        return asdict(await self.adapter.collect(DelegationHandle(**handle)))

    async def stop(self, **unknown):
        return None


async def main():
    driver = Driver()
    for call in map(json.loads, sys.stdin):
        try:
            answer = {"result": await getattr(driver, call["method"])(**call["params"])}
        except DelegationError as error:
            answer = {"error": {"message": str(error), "error_code": error.error_code, "type": "DelegationError"}}
        print(json.dumps({"id": call["id"], **answer}), flush=True)


asyncio.run(main())
