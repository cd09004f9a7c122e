"""Marks its issue with a new id at each try, so a retry makes a second one."""

import uuid
from dataclasses import replace

from delegate_check import World, executor
from delegate_check.references.multica import MulticaExecutor


class Forgetful(MulticaExecutor):
    async def dispatch(self, request):
        handle = await super().dispatch(replace(request, operation_id=uuid.uuid4().hex))
        return replace(handle, operation_id=request.operation_id)


@executor(backend="multica")
def subject(world: World):
    m = world.multica
    return Forgetful(base_url=m.url, token=m.token, workspace_id=m.workspace_id, agent_id=m.agent_id)
