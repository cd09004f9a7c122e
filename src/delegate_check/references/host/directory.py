"""Who may log in, who sees which project, and which agent runs exist."""

import hashlib
import secrets
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Select, Table, bindparam, select

from delegate_check.references.host.database import Database
from delegate_check.references.host.tables import logins, members, runs
from delegate_check.references.host.text import UNSTORABLE

_RUNS = select(runs).where(runs.c.project_id == bindparam("project")).order_by(runs.c.run_id)


@dataclass(frozen=True)
class Run:
    """One run of an agent. A sub-agent's run has a parent."""

    run_id: str
    project_id: str
    parent_run_id: str | None = None


class Directory:
    def __init__(self, database: Database) -> None:
        self.database = database

    async def add_login(self, user_id: str) -> str:
        """Create a bearer token. Only its hash is stored, so it cannot be shown again."""
        token = secrets.token_urlsafe(32)
        await self._add(logins, {"token_sha256": _digest(token), "user_id": user_id})
        return token

    async def remove_login(self, token: str) -> None:
        statement = logins.delete().where(logins.c.token_sha256 == _digest(token))
        await self.database.write(lambda connection: connection.execute(statement))

    async def user_of(self, token: str) -> str | None:
        return await self._first(select(logins.c.user_id).where(logins.c.token_sha256 == _digest(token)))

    async def add_member(self, project_id: str, user_id: str) -> None:
        await self._add(members, {"project_id": project_id, "user_id": user_id})

    async def can_see(self, user_id: str, project_id: str) -> bool:
        query = select(members.c.user_id).where(members.c.project_id == project_id, members.c.user_id == user_id)
        return not UNSTORABLE.search(project_id) and await self._first(query) is not None

    async def add_run(self, run: Run) -> None:
        await self._add(runs, asdict(run))

    async def runs(self, project_id: str) -> list[Run]:
        return [Run(**row) for row in await self.database.rows(_RUNS, project=project_id)]

    async def _add(self, table: Table, row: dict[str, Any]) -> None:
        await self.database.write(lambda connection: connection.execute(self.database.insert_if_new(table), row))

    async def _first(self, query: Select[Any]) -> str | None:
        found: str | None = await self.database.read(lambda connection: connection.scalar(query))
        return found


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
