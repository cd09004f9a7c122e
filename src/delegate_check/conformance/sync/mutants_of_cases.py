"""Flawed syncs that only the table's cases catch: a kind of issue, an orderly stop, lost access."""

import asyncio
from collections import Counter
from dataclasses import replace
from typing import Any

from delegate_check.contract import DelegationError
from delegate_check.engine.common.suites import Mutants
from delegate_check.references.host.sync import InboundSync
from delegate_check.references.host.sync_paging import Row
from delegate_check.references.host.sync_store import CursorRow
from delegate_check.references.host.tables import topics

from ..host.reference_port import flawed_host

MUTANTS = Mutants(flawed_host)
caught_by = MUTANTS.caught_by


@caught_by("sync.keeps-source")
class SkipsWhatTheAgentFiled(InboundSync):
    def row(self, entry: Any) -> Row:
        return replace(super().row(entry), id=None) if entry["creator_type"] == "agent" else super().row(entry)


@caught_by("sync.keeps-source")
class LinksToTheParent(InboundSync):
    def topic(self, project_id: str, row: Row) -> dict[str, Any]:
        return super().topic(project_id, row) | {"url": self.board().link(str(row.fields["parent_issue_id"] or row.id))}


@caught_by("sync.keeps-source")
class KeepsOnlyAscii(InboundSync):
    def topic(self, project_id: str, row: Row) -> dict[str, Any]:
        topic = super().topic(project_id, row)
        return topic | {"title": topic["title"].encode("ascii", "ignore").decode()}


@caught_by("sync.error-holds-cursor")
class SavesItsPlaceOnStopping(InboundSync):
    async def walk(self, claimed: CursorRow, counts: Counter[str]) -> str | None:
        try:
            return await super().walk(claimed, counts)
        except asyncio.CancelledError:
            if (row := await self.store.cursor(claimed["project_id"])) and row["resume"]:
                await self.store.save(claimed, {"value": row["resume"]["newest"]})
            raise


@caught_by("sync.error-holds-cursor")
class LostAccessClearsTopics(InboundSync):
    async def walk(self, claimed: CursorRow, counts: Counter[str]) -> str | None:
        try:
            return await super().walk(claimed, counts)
        except DelegationError as error:
            if "404" in str(error):
                await self.store.database.write(lambda connection: connection.execute(topics.delete()))
            raise
