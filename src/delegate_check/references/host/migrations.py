"""Versioned changes to the database. A released version is never edited: add the next one to the list."""

from collections.abc import Sequence

from sqlalchemy import Connection, inspect, text

from delegate_check.contract import DelegationError
from delegate_check.references.host.database import Database

VERSION_TABLE = "delegation_schema_versions"
ADVISORY_LOCK = 0x64656C6567617465  # "delegate"

VERSION_1 = (
    """CREATE TABLE delegation_records (
        operation_id TEXT NOT NULL PRIMARY KEY, project_id TEXT NOT NULL, initiator_run_id TEXT,
        executor_key TEXT NOT NULL, task TEXT NOT NULL, request JSON NOT NULL,
        session_id TEXT, turn_id TEXT, external_ref TEXT, external_url TEXT,
        dispatch_state TEXT NOT NULL, attempts INTEGER NOT NULL, retry_at DOUBLE PRECISION,
        remote_status TEXT, remote_status_at DOUBLE PRECISION, result JSON, artifact_path TEXT,
        owner_token TEXT, lease_expires_at DOUBLE PRECISION, error_code TEXT, created_at DOUBLE PRECISION NOT NULL)""",
    "CREATE INDEX delegation_records_by_project ON delegation_records (project_id, created_at, operation_id)",
    "CREATE INDEX delegation_records_by_state ON delegation_records (dispatch_state)",
    """CREATE TABLE delegation_cursors (
        channel TEXT NOT NULL, project_id TEXT NOT NULL, value TEXT, resume JSON,
        owner_token TEXT, lease_expires_at DOUBLE PRECISION, error_code TEXT, error TEXT,
        PRIMARY KEY (channel, project_id))""",
    """CREATE TABLE delegation_topics (
        project_id TEXT NOT NULL, channel TEXT NOT NULL, external_id TEXT NOT NULL,
        title TEXT NOT NULL, body TEXT NOT NULL, url TEXT, review_state TEXT NOT NULL,
        PRIMARY KEY (project_id, channel, external_id))""",
    "CREATE TABLE delegation_logins (token_sha256 TEXT NOT NULL PRIMARY KEY, user_id TEXT NOT NULL)",
    """CREATE TABLE delegation_members (
        project_id TEXT NOT NULL, user_id TEXT NOT NULL, PRIMARY KEY (project_id, user_id))""",
    "CREATE TABLE delegation_runs (run_id TEXT NOT NULL PRIMARY KEY, project_id TEXT NOT NULL, parent_run_id TEXT)",
)


class Migrations:
    versions: Sequence[Sequence[str]] = (VERSION_1,)

    def __init__(self, database: Database) -> None:
        self.database = database

    async def apply(self) -> None:
        """Bring the database to the newest version, in one transaction. An up-to-date one is not even locked."""
        if await self.database.read(self.current_version) < len(self.versions):
            await self.database.write(self._upgrade)

    def current_version(self, connection: Connection) -> int:
        if not inspect(connection).has_table(VERSION_TABLE):
            return 0
        version: int = connection.exec_driver_sql(f"SELECT MAX(version) FROM {VERSION_TABLE}").scalar() or 0
        if version > len(self.versions):
            raise DelegationError(
                f"The database is at version {version}, and this host knows {len(self.versions)}. Upgrade the host.",
                "store_too_new",
            )
        return version

    def _upgrade(self, connection: Connection) -> None:
        if not self.database.is_sqlite:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({ADVISORY_LOCK})")
        connection.exec_driver_sql(f"CREATE TABLE IF NOT EXISTS {VERSION_TABLE} (version INTEGER PRIMARY KEY)")
        # Read again: another process may have migrated while we waited for the lock.
        for version in range(self.current_version(connection) + 1, len(self.versions) + 1):
            for statement in self.versions[version - 1]:
                connection.exec_driver_sql(statement)
            connection.execute(text(f"INSERT INTO {VERSION_TABLE} VALUES (:version)"), {"version": version})
