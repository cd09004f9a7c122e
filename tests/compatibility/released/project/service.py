"""The reference host, which sends work for an unknown executor to Multica, and links every topic to the same page."""

from delegate_check import World, host
from delegate_check.references.host import MulticaBoard, ReferenceHost, Run
from delegate_check.references.host.delegations import Delegations
from delegate_check.references.host.sync import InboundSync
from delegate_check.references.multica import MulticaExecutor


class FallsBack(Delegations):
    def executor(self, key):
        return super().executor("multica")


class DropsSource(InboundSync):
    def topic(self, project_id, row):
        return super().topic(project_id, row) | {"url": "http://localhost/"}


class Flawed(ReferenceHost):
    delegations_class = FallsBack
    sync_class = DropsSource


class Port:
    def __init__(self, service):
        delegations, sync = service.delegations, service.sync
        self.dispatch, self.read, self.collect = delegations.dispatch, delegations.read, delegations.collect
        self.list, self.converge, self.start_worker = delegations.list, service.converge, service.work
        self.sync, self.cursor, self.topics = sync.run, sync.cursor, sync.store.topics


@host(executors={"multica": "multica"})
async def subject(world: World):
    given, m = world.host, world.multica
    access = {"base_url": m.url, "token": m.token, "workspace_id": m.workspace_id}
    async with Flawed(
        database_url=given.database_url,
        workdir=given.workdir,
        executors=[MulticaExecutor(**access, agent_id=m.agent_id)],
        board=MulticaBoard(**access, issues_url=f"{m.url}/{m.workspace_slug}/issues"),
        lease_seconds=given.lease_seconds,
        page_size=given.page_size,
        page_cap=given.page_cap,
    ) as service:
        await service.directory.add_run(Run(given.run_id, given.project_id))
        yield Port(service)
