from datetime import datetime
from typing import Any

from sqlalchemy import JSON, DateTime, Identity, Text, TypeDecorator, func, make_url, select
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from .settings import settings

engine = create_async_engine(make_url(settings.database_url).set(drivername="postgresql+asyncpg"))
Session = async_sessionmaker(engine, expire_on_commit=False)

_MIGRATION_LOCK = 1


def storable(text: str) -> str:
    """PostgreSQL refuses a NUL, and UTF-8 half of a surrogate pair."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


class AnyText(TypeDecorator[str]):
    impl, cache_ok = Text, True

    def process_bind_param(self, value: str | None, dialect: object) -> str | None:
        return value and storable(value)


class Base(DeclarativeBase):
    type_annotation_map = {str: AnyText, dict[str, Any]: JSON, datetime: DateTime(timezone=True)}


class Leased(Base):
    __abstract__ = True
    owner_token: Mapped[str | None]
    lease_expires_at: Mapped[datetime | None]
    error_code: Mapped[str | None]


class Delegation(Leased):
    __tablename__ = "delegations"
    operation_id: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(Identity())
    project_id: Mapped[str]
    initiator_run_id: Mapped[str | None]
    executor_key: Mapped[str]
    task: Mapped[str]
    request: Mapped[dict[str, Any]]
    dispatch_state: Mapped[str] = mapped_column(default="pending")
    handle: Mapped[dict[str, Any] | None]
    remote_status: Mapped[str | None]
    result: Mapped[dict[str, Any] | None]
    artifact_path: Mapped[str | None]


class Cursor(Leased):
    __tablename__ = "cursors"
    project_id: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str | None]


class Topic(Base):
    __tablename__ = "topics"
    project_id: Mapped[str] = mapped_column(primary_key=True)
    channel: Mapped[str] = mapped_column(primary_key=True, default="multica")
    external_id: Mapped[str] = mapped_column(primary_key=True)
    review_state: Mapped[str] = mapped_column(default="proposed")
    title: Mapped[str]
    url: Mapped[str]


class Run(Base):
    __tablename__ = "runs"
    id: Mapped[str] = mapped_column(primary_key=True)
    project_id: Mapped[str]
    parent_id: Mapped[str | None]


class ApiKey(Base):
    __tablename__ = "api_keys"
    digest: Mapped[str] = mapped_column(primary_key=True)
    project_id: Mapped[str]


async def migrate() -> None:
    async with engine.begin() as connection:
        await connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        await connection.run_sync(Base.metadata.create_all)
