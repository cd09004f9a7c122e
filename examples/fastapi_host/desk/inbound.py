"""Imports Multica issues as proposed topics, oldest first, so that the cursor can move with every page.

It reads only seconds that are over by some margin. No issue can join one of those, so there is no overlap to read
again. Issues can still leave one, by an edit or a deletion, and so each page must begin with the last row read.
"""

import logging
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import BaseModel, NonNegativeInt, ValidationError, field_validator
from sqlalchemy import select, update
from sqlalchemy.dialects.postgresql import insert

from delegate_check.contract import DelegationError

from . import leases
from .database import Cursor, Session, Topic
from .executors import code_of
from .settings import settings

log = logging.getLogger(__name__)

SETTLING_TIME = timedelta(seconds=30)
SERVER_PAGE_LIMIT = 100


class Place(BaseModel):
    id: str = ""
    updated_at: datetime
    read: NonNegativeInt = 0
    """How many issues of that second were read. `id` is the last of them."""

    @field_validator("updated_at")
    @classmethod
    def _whole_second(cls, moment: datetime) -> datetime:
        return moment.replace(microsecond=0, tzinfo=moment.tzinfo or UTC).astimezone(UTC)

    @classmethod
    def stored(cls, value: str | None) -> "Place":
        if value is None:
            return cls(updated_at=datetime.fromtimestamp(0, UTC))
        try:
            return cls.model_validate_json(value) if "{" in value else cls(updated_at=datetime.fromisoformat(value))
        except ValueError:
            raise DelegationError("The cursor cannot be read.", "sync_cursor_invalid") from None

    def after(self, issues: list[dict[str, Any]]) -> "Place":
        second, read = self.updated_at, max(self.read - 1, 0)
        for issue in issues:
            try:
                its_second = Place(updated_at=issue.get("updated_at")).updated_at
            except ValidationError:
                its_second = second
            second, read = (its_second, 1) if its_second > second else (second, read + 1)
        return Place(id=str(issues[-1].get("id")), updated_at=second, read=read) if issues else self


class CursorView(BaseModel):
    value: str | None = None
    owner_token: str | None = None
    error_code: str | None = None


async def cursor(project_id: str) -> CursorView:
    _require_multica()
    async with Session() as session:
        return CursorView.model_validate(await session.get(Cursor, project_id) or {}, from_attributes=True)


async def sync(project_id: str) -> CursorView:
    _require_multica()
    async with Session.begin() as session:
        await session.execute(insert(Cursor).values(project_id=project_id).on_conflict_do_nothing())
    if not (taken := await leases.take(Cursor, Cursor.project_id == project_id)):
        raise DelegationError("This project is being synced.", "sync_in_progress")
    error_code = None
    try:
        await _walk(taken)
    except Exception as error:
        error_code = code_of(error)
    async with leases.as_owner(taken) as (_, row):
        leases.release(row, error_code)
    return CursorView.model_validate(row, from_attributes=True)


async def _walk(taken: Cursor) -> None:
    place, limit = Place.stored(taken.value), min(settings.page_size, SERVER_PAGE_LIMIT)
    until = (datetime.now(UTC) - SETTLING_TIME).replace(microsecond=0)
    if place.updated_at >= until:
        return
    login = {
        "Authorization": f"Bearer {settings.multica_token.get_secret_value()}",
        "X-Workspace-ID": settings.multica_workspace_id,
    }
    async with httpx.AsyncClient(base_url=settings.multica_url, headers=login, timeout=30) as client:
        for _ in range(settings.page_cap):
            query = {"sort": "updated_at", "direction": "asc", "limit": limit, "offset": max(place.read - 1, 0)}
            query |= {"date_field": "updated_at", "date_start": place.updated_at.isoformat()}
            reply = await leases.with_heartbeat(
                taken, client.get("/api/issues", params=query | {"date_end": until.isoformat()})
            )
            issues = reply.raise_for_status().json()["issues"]
            has_shifted = place.read > 1 and not (issues and str(issues[0].get("id")) == place.id)
            is_last = len(issues) < limit and not has_shifted
            place = place if has_shifted else place.after(issues)
            if has_shifted or is_last:
                place.read = 0
            async with leases.as_owner(taken) as (session, row):
                if topics := [_topic(row.project_id, issue) for issue in issues if _has_id(issue)]:
                    await session.execute(insert(Topic).on_conflict_do_nothing(), topics)
                row.value = place.model_dump_json()
            if is_last:
                return
    raise DelegationError("There is more to read.", "sync_page_cap")


def _has_id(issue: dict[str, Any]) -> bool:
    if not isinstance(issue.get("id"), str):
        log.warning("A Multica issue has no id, and is not imported.")
        return False
    return True


def _topic(project_id: str, issue: dict[str, Any]) -> dict[str, str]:
    url = f"{settings.multica_url}/{settings.multica_workspace_slug}/issues/{quote(issue['id'], safe='')}"
    return {"project_id": project_id, "external_id": issue["id"], "title": str(issue.get("title") or ""), "url": url}


def _require_multica() -> None:
    if not settings.has_multica:
        raise DelegationError("Multica is not set up.", "channel_unavailable")


async def topics(project_id: str) -> list[Topic]:
    async with Session() as session:
        return list(await session.scalars(select(Topic).filter_by(project_id=project_id).order_by(Topic.external_id)))


async def accept(project_id: str, external_id: str) -> None:
    """A person's decision."""
    topic = update(Topic).filter_by(project_id=project_id, external_id=external_id)
    async with Session.begin() as session:
        await session.execute(topic.values(review_state="canonical"))
