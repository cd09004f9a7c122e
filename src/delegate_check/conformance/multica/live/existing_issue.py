"""Picks an issue that existed before the run, so that reads can be tested without any write."""

from dataclasses import dataclass
from functools import cache

from delegate_check.engine.common.live.gateway import json_of
from delegate_check.engine.common.live.service import ask
from delegate_check.fakes.multica.wire import parse_uuid
from delegate_check.scenarios.verdicts import NotRun

from .client import Record, rows, send
from .gateway import MulticaGateway

_DELIVERED = ("done", "in_review")
_CANDIDATES = 5
"""How many issues to look at for each of those statuses. Each costs up to two requests."""


@dataclass(frozen=True)
class ExistingIssue:
    id: str
    identifier: str
    record: Record
    answer: str | None
    """What its agent delivered, if that is unambiguous."""


@cache
def existing_issue(reference: str | None) -> ExistingIssue | None:
    """Return the named issue. Without a name prefer one with a result, since more claims can run on it."""
    if reference:
        return _read(json_of(send("GET", f"/api/issues/{reference}").body))
    for status in _DELIVERED:
        for issue in map(_read, _listed(f"status={status}&limit={_CANDIDATES}")):
            if issue.answer:
                return issue
    return next(map(_read, _listed(f"limit={_CANDIDATES}")), None)


def _listed(query: str) -> list[Record]:
    own = {issue.id for issue in ask(MulticaGateway.own_issues)}
    return [record for record in rows(f"/api/issues?{query}", within="issues") if record.get("id") not in own]


def _read(record: object) -> ExistingIssue:
    if not isinstance(record, dict) or not (issue_id := parse_uuid(str(record.get("id")))):
        raise NotRun("unsupported", "The real Multica gave an issue without an id.")
    answer = _answer(f"/api/issues/{issue_id}") if record.get("status") in _DELIVERED else None
    return ExistingIssue(issue_id, str(record.get("identifier") or issue_id)[:100], record, answer)


def _answer(path: str) -> str | None:
    """Return the answer only if there is exactly one run, which completed, and its comment is the only one."""
    match rows(f"{path}/task-runs"):
        case [{"status": "completed"} as run]:
            match rows(f"{path}/comments"):
                case [{"author_type": "agent", "type": "comment", "content": str(text)} as comment]:
                    return text if comment.get("source_task_id") == run.get("id") else None
    return None
