"""The service's own tests. They need no database. Run them from the folder above, with `python -m pytest tests`."""

from datetime import UTC, datetime

import pytest
from desk import executors, inbound, main, tools
from desk.database import Run
from fastapi.testclient import TestClient

from delegate_check.contract import DelegationError


class TestRoutes:
    @pytest.mark.parametrize("path", ["delegations", "delegations/1", "channels/multica/cursor"])
    def test_a_read_needs_a_key(self, path):
        assert TestClient(main.app).get(f"/projects/p/{path}").status_code == 401

    def test_a_sync_needs_a_key(self):
        assert TestClient(main.app).post("/projects/p/channels/multica/sync").status_code == 401


def test_tools_are_offered_to_a_root_run():
    assert "delegation_dispatch" in tools.offered(Run(id="root", project_id="p"))


def test_tools_are_kept_from_a_child_run():
    assert tools.offered(Run(id="child", project_id="p", parent_id="root")) == []


@pytest.mark.parametrize("stored", ["2026-03-01T12:00:00", "2026-03-01T20:00:00+08:00"], ids=["naive", "offset"])
def test_cursor_of_an_earlier_version_is_read(stored):
    assert inbound.Place.stored(stored).updated_at == datetime(2026, 3, 1, 12, tzinfo=UTC)


def test_cursor_that_is_damaged_is_refused():
    with pytest.raises(DelegationError):
        inbound.Place.stored("{")


def test_only_the_code_of_an_error_is_kept():
    assert executors.code_of(ValueError("Bearer secret")) == "ValueError"
    assert executors.code_of(DelegationError("Bearer secret", "executor_unavailable")) == "executor_unavailable"
