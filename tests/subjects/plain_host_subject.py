"""The plain host as a subject. It is its own port."""

from plain_host import PlainHost

from delegate_check import host
from delegate_check.references.multica import MulticaExecutor
from delegate_check.references.sandbox import OpencodeExecutor


@host(executors={"multica": "multica", "sandbox": "opencode"}, database="either")
async def plain(world):
    multica, sandbox = world.multica, world.sandbox
    executors = [OpencodeExecutor(base_url=sandbox.url, token=sandbox.token, state_dir=world.state_dir)]
    if multica.url:
        access = {name: getattr(multica, name) for name in ("token", "workspace_id", "agent_id")}
        executors.append(MulticaExecutor(base_url=multica.url, **access))
    service = PlainHost(world.host, multica if multica.url else None, executors)
    await service.migrate()
    yield service
    await service.engine.dispose()
