"""Leases, which give a row a single writer. The token fences writes, and the time says when another may take over."""

import time
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

RELEASED: Mapping[str, Any] = {"owner_token": None, "lease_expires_at": None}


def new_lease(lease_seconds: float) -> dict[str, Any]:
    return {"owner_token": uuid.uuid4().hex, "lease_expires_at": time.time() + lease_seconds}


def is_held(row: Mapping[str, Any]) -> bool:
    return row["owner_token"] is not None and row["lease_expires_at"] > time.time()


def iso_time(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")
