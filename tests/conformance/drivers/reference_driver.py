"""A driver, one call at a time, around the reference executor of the backend that its argument names."""

import asyncio
import dataclasses
import json
import sys
from pathlib import Path

from delegate_check.contract import DelegationError, DelegationHandle, DelegationRequest

BACKEND = sys.argv[1]


def build(world):
    access = {"base_url": world[BACKEND]["url"], "token": world[BACKEND]["token"]}
    if BACKEND == "a2a":
        from delegate_check.references.a2a import A2AExecutor

        return A2AExecutor(**access)
    from delegate_check.references.sandbox import CodexExecutor

    return CodexExecutor(**access, state_dir=Path(world["state_dir"]))


async def main():
    for line in sys.stdin:
        call = json.loads(line)
        method, params, answer = call["method"], call["params"], {}
        try:
            if method == "start":
                adapter = build(params["world"])
                hooks = [name for name in ("cancel", "follow_up", "forget") if hasattr(adapter, name)]
                answer["result"] = {"protocol": 1, "backend": BACKEND, "hooks": hooks}
            elif method == "describe":
                answer["result"] = {"key": adapter.key, "capabilities": adapter.capabilities()}
            elif method == "dispatch":
                answer["result"] = await adapter.dispatch(DelegationRequest(**params["request"]))
            elif method != "stop":
                handle = DelegationHandle(**params.pop("handle"))
                result = getattr(adapter, method)(handle, *params.values())
                answer["result"] = await result if asyncio.iscoroutine(result) else result
        except DelegationError as error:
            answer["error"] = {"message": str(error), "error_code": error.error_code}
        print(json.dumps({"id": call["id"], **answer}, default=dataclasses.asdict), flush=True)


asyncio.run(main())
