"""All the glue that `desk` needs. Each simulated process imports it anew, with these variables set."""

import asyncio

from desk import auth, database, delegations, executors, inbound, main, tools, worker

from delegate_check import host

SETTINGS = {
    "host": "database_url workdir lease_seconds page_size page_cap",
    "multica": "url token workspace_id workspace_slug agent_id",
    "sandbox": "url token",
}
ENV = {"STATE_DIR": "{state_dir}"} | {
    f"{part}_{name}".removeprefix("host_").upper(): f"{{{part}.{name}}}"
    for part, names in SETTINGS.items()
    for name in names.split()
}


class Port:
    def __init__(self, root):
        child = database.Run(id="child", project_id=root.project_id, parent_id=root.id)
        self.dispatch, self.read, self.collect = delegations.create, delegations.read, delegations.collect
        self.list, self.converge, self.migrate = delegations.of_project, worker.converge, database.migrate
        self.sync, self.cursor, self.topics, self.review = inbound.sync, inbound.cursor, inbound.topics, inbound.accept
        self.http_app, self.runs, self.executor = lambda: main.app, tools.run_ids, executors.executor_for
        self.tools = lambda subagent: tools.offered(child if subagent else root)
        self.call_tool = lambda subagent, *call: tools.call(child if subagent else root, *call)

    async def start_worker(self):
        async with main.app.router.lifespan_context(main.app):
            await asyncio.Event().wait()

    async def login(self, project_id):
        return {"Authorization": f"Bearer {await auth.issue_key(project_id)}"}

    async def seed_cursor(self, project_id, value):
        await store(database.Cursor(project_id=project_id, value=value))


async def store(row):
    async with database.Session.begin() as session:
        await session.merge(row)


@host(executors={"multica": "multica", "sandbox": "codex"}, database="postgres", env=ENV)
async def subject(world):
    await database.migrate()
    await store(root := database.Run(id=world.host.run_id, project_id=world.host.project_id))
    yield Port(root)
    await database.engine.dispose()
