"""Builds the service that `delegate-check run` checks. Edit the three marked places."""

from collections.abc import AsyncIterator
from types import SimpleNamespace

from delegate_check import World, host
from delegate_check.references.host import MulticaBoard, ReferenceHost, Run  # 1. Import your service.
from delegate_check.references.multica import MulticaExecutor


# If it reads its settings from the environment, name them: env={"DATABASE_URL": "{host.database_url}", ...}.
@host(executors={"multica": "multica"}, database="sqlite")  # Or "postgres".
async def subject(world: World) -> AsyncIterator[object]:
    """Runs at each start of a simulated process. The database and the workdir outlive a restart."""
    given, fake = world.host, world.multica
    access = {"base_url": fake.url, "token": fake.token, "workspace_id": fake.workspace_id}
    # 2. Build it as your application does and run its migrations, but do not start its worker.
    async with ReferenceHost(
        database_url=given.database_url,
        workdir=given.workdir,
        # One claim empties the Multica settings.
        executors=[MulticaExecutor(**access, agent_id=fake.agent_id)] if fake.url else [],
        board=MulticaBoard(**access, issues_url=f"{fake.url}/{fake.workspace_slug}/issues") if fake.url else None,
        lease_seconds=given.lease_seconds,
        page_size=given.page_size,
        page_cap=given.page_cap,
    ) as service:
        await service.directory.add_run(Run(given.run_id, given.project_id))
        # 3. Name its entry points. Each is optional, and a claim that needs another one names it.
        yield SimpleNamespace(
            dispatch=service.delegations.dispatch,  # (executor_key, request)
            read=service.delegations.read,  # (project_id, operation_id)
            collect=service.delegations.collect,  # (project_id, operation_id)
            list=service.delegations.list,  # (project_id)
            executor=service.delegations.executor,  # (key)
            converge=service.converge,  # One pass of the worker.
            start_worker=service.work,
            migrate=service.migrate,
            sync=service.sync.run,  # (project_id)
            cursor=service.sync.cursor,  # (project_id)
            topics=service.sync.store.topics,  # (project_id)
        )
