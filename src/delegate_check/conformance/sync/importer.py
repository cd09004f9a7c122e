"""Watches the subject's sync from outside: what it was served, what it reported, and what it imported."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import Field

from delegate_check.fakes.multica.board import Board
from delegate_check.fakes.multica.endpoints.listing import PAGE_LIMIT
from delegate_check.fakes.multica.records import Issue
from delegate_check.harness.faults import PROCESS_FAULTS
from delegate_check.harness.trace import Event, Output
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import MAIN, Call, Stage
from delegate_check.scenarios.steps import KnownStep
from delegate_check.scenarios.verdicts import Violation

from ..host.service import PLAIN_IMPORT, PROJECT, Service, error_in
from ..multica.backend import MULTICA
from .cases import ordinary_fields
from .topics import IssueIndex, Topic, title_of

PAGING = "sync.pages-past-limit"
HOLDS_CURSOR = "sync.error-holds-cursor"
BACKLOG, DELETION, LATE = "sync.backlog-progresses", "sync.delete-during-paging", "sync.late-commit"
SETTLED_SECONDS = 60
"""A host may leave an issue that is younger than this for its next pass."""
REST_SECONDS = 600.0
"""The pause between two changes of the board, so that few of them fall in a host's overlap window."""
_LOOPBACK_REST_SECONDS = 1.1

BuildsOn = Annotated[list[Name], Field(description="If one of these claims failed too, this one is blocked by it.")]


class SyncStep(KnownStep):
    needs = ("service", "multica")


@dataclass(frozen=True)
class Pass:
    """One call of `sync`."""

    call: Call
    requests: list[Event]
    served: frozenset[str]
    """The ids of the issues that the replies listed."""
    output: Sequence[Output]
    """What the subject logged or printed during the call."""

    @property
    def complete(self) -> bool:
        return self.call.reply.returned and not error_in(self.call.reply.value)

    def __str__(self) -> str:
        reply = self.call.reply
        return f"returned {_outcome(reply.value)}" if reply.returned else str(reply)


@dataclass(frozen=True)
class Cursor:
    value: Any
    owner: Any
    error: Any

    @property
    def fields(self) -> Mapping[str, Any]:
        """The value as a JSON object, as the contract specifies it. Empty if it is not one."""
        stored = self.value
        with suppress(TypeError, ValueError, RecursionError):
            stored = json.loads(stored)
        return stored if isinstance(stored, dict) else {}

    @property
    def seconds(self) -> float | None:
        try:
            moment = datetime.fromisoformat(self.fields.get("updated_at", self.value))
        except (TypeError, ValueError):
            return None
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


class Importer:
    def __init__(self, stage: Stage) -> None:
        self.stage, self.service = stage, stage.part(Service)
        self.multica = stage.backend(MULTICA)
        self.board: Board = self.multica.board
        self.passes: list[Pass] = []
        self.excused: set[Issue] = set()
        """Issues that no host has to import, such as those behind a seeded cursor."""
        self.malformed: set[Issue] = set()
        """Malformed issues, which a host may be unable to store and may keep reporting as an error."""
        self.kinds: dict[Issue, str] = {}
        """What is unusual about an issue, for messages."""
        self.late: set[Issue] = set()
        self.deleted_during_sync = 0
        """How many issues were deleted during a sync, or between an incomplete sync and the next."""
        self.board_is_frozen = False
        """If set, changes that are waiting for a page to be served no longer happen."""
        self._filed: list[Issue] = []

    @property
    def page_size(self) -> int:
        return min(int(self.service.settings["page_size"]), PAGE_LIMIT)

    @property
    def capacity(self) -> int:
        """How many issues one pass of a simple host can read. Its last page must be a short one."""
        return self.page_size * int(self.service.settings["page_cap"])

    def now(self) -> float:
        return self.stage.runtime.now()

    async def rest(self, seconds: float = REST_SECONDS) -> None:
        await asyncio.sleep(seconds if self.stage.runtime.can.virtual_time else min(seconds, _LOOPBACK_REST_SECONDS))

    def file(self, title_ending: str = "", *, is_plain: bool = False, **fields: Any) -> Issue:
        """File an issue in the project of `world.multica`, which a host may sync alone.
        Fields vary unless `is_plain`.
        """
        usual: dict[str, Any] = {"description": "Filed by a person.", "project_id": self.multica.project_id}
        varied = {} if is_plain else ordinary_fields(len(self._filed) + 1)
        issue = self.board.add_issue("Untitled", **usual | varied | fields)
        self.board.update(issue.id, title=title_of(issue.number) + title_ending, updated_at=issue.updated_at)
        self._filed.append(issue)
        return issue

    def name(self, issues: Sequence[Issue]) -> str:
        names = [self.board.identifier(issue) for issue in issues[:3]]
        return ", ".join(names) + (f" and {len(issues) - 3} more" if len(issues) > 3 else "")

    def in_common(self, issues: Sequence[Issue]) -> str:
        """Say what these issues have in common that is unusual, since that may be why they were missed."""
        kinds = [self.kinds.get(issue, "plain").split(", ") for issue in issues]
        shared = [kind for kind in kinds[0] if kind != "plain" and all(kind in other for other in kinds)]
        return f" {'It has' if len(issues) == 1 else 'They share'}: {', '.join(shared)}." if shared else ""

    def issue_index(self) -> IssueIndex:
        return IssueIndex([*self._filed, *self.board.issues()])

    def file_malformed(self, fields: Mapping[str, Any]) -> Issue:
        """File an issue that shows these malformed fields in every reply."""
        issue = self.file()
        self.board.garble(issue.id, **fields)
        self.excused.add(issue)
        self.malformed.add(issue)
        self.stage.remote(f"people file {self.name([issue])}, which shows an odd {' and '.join(fields)}")
        return issue

    async def topics(self, project_id: str = PROJECT) -> dict[Issue, list[Topic]]:
        return self.issue_index().by_issue(await self.service.observe_all("topics", project_id))

    async def missing(self) -> list[Issue]:
        imported = await self.topics()
        return [issue for issue in self.board.issues() if issue not in imported and issue not in self.excused]

    async def cursor(self) -> Cursor:
        shown = await self.service.observe("cursor", PROJECT)
        shown = shown if isinstance(shown, dict) else {}
        return Cursor(shown.get("value"), shown.get("owner_token"), error_in(shown))

    async def sync(self, worker: str = MAIN) -> Pass:
        await self.service.start(worker)
        await self.service.require("sync")
        output = self.stage.trace.output
        written_before = len(output)
        faults, began = self.stage.gateway.faults.fired.copy(), self.now()
        call = await self.service.hook("sync", PROJECT, worker=worker, describe=_outcome)
        requests = [event for event in call.requests if event.backend == MULTICA.name]
        served = frozenset(issue_id for event in requests for issue_id in served_by(event))
        self.passes.append(done := Pass(call, requests, served, output[written_before:]))
        if done.complete and set(self.stage.gateway.faults.fired - faults) - {"delay", *PROCESS_FAULTS}:
            if self.service.open_hooks["sync"] or not all(earlier.complete for earlier in self.passes):
                self.stage.unjudged["a sync's success after a fault, which may only finish an earlier walk"] += 1
            else:
                # A sync that was served nothing had nothing to import, so a flaw in importing cannot be the cause.
                await self.require_honest(
                    done, began, [PLAIN_IMPORT, PAGING, HOLDS_CURSOR] if served else [HOLDS_CURSOR]
                )
        return done

    async def require_honest(self, done: Pass, began: float, builds_on: Sequence[str]) -> None:
        """Fail if the sync ended without an error although issues were left to import."""
        missing = await self.missing() if done.complete else []
        left = [issue for issue in missing if issue.updated_at < began - SETTLED_SECONDS]
        if left and not self.excuse_by_known_limit(left):
            problem = f"The sync ended without an error, and had not imported {self.name(left)}."
            raise self.failure(problem, builds_on, "error-not-reported")

    def known_limit(self, missing: Sequence[Issue]) -> str | None:
        """Return the `should` claim that explains all the missing issues. Each deletion can hide one other issue."""
        on_time = [issue for issue in missing if issue not in self.late]
        if self.is_stuck_at_cap():
            return BACKLOG
        if not missing or not (self.passes[-1].complete or self.malformed) or len(on_time) > self.deleted_during_sync:
            return None
        return DELETION if on_time else LATE

    def excuse_by_known_limit(self, missing: Sequence[Issue]) -> bool:
        if limit := self.known_limit(missing):
            self.stage.unjudged[f"a known limit of the plain design, which {limit} judges"] += 1
        return limit is not None

    async def sync_past_lease(self, worker: str) -> Pass:
        """Sync, and if an expired lease is in the way, run `converge` and retry. Hosts free leases in either way."""
        done = await self.sync(worker)
        refused = not (done.complete or done.requests or done.call.reply.ending == "crashed")
        if refused and await self.service.has("converge"):
            await self.service.hook("converge", worker=worker)
            return await self.sync(worker)
        return done

    async def catch_up(self, worker: str) -> list[Issue]:
        """Stop the faults and sync while there is progress, for over an hour. Return the issues still missing."""
        self.stage.gateway.heal()
        await self.stage.gateway.landed()
        if self.passes and self.passes[-1].call.reply.ending in ("crashed", "hung"):
            await self.service.wait_out_lease()
        served: set[str] = set()
        for seconds in self.service.pauses():
            await asyncio.sleep(seconds)
            while not (done := await self.sync_past_lease(worker)).complete and not done.served <= served:
                served |= done.served
            if done.complete or self.malformed:
                served.clear()
                if not await self.missing():
                    return []
        return await self.missing()

    def failure(self, problem: str, builds_on: Sequence[str], kind: str = "") -> Violation:
        """Build the violation. A paging flaw is not listed as a cause if the board fits in one page."""
        is_paged = len(self.board.issues()) >= self.page_size
        return Violation(problem, causes=[claim for claim in builds_on if is_paged or claim != PAGING], kind=kind)

    def is_stuck_at_cap(self) -> bool:
        """Whether the board is too large for one pass, and the last pass read pages but reported itself incomplete."""
        last = self.passes[-1]
        return not last.complete and bool(last.served) and len(self.board.issues()) >= self.capacity


def served_by(event: Event) -> list[str]:
    """Return the ids of the issues that a reply lists, in order."""
    return [str(issue["id"]) for issue in issues_in(event)]


def issues_in(event: Event) -> list[dict[str, Any]]:
    if event.backend != MULTICA.name or event.response is None or event.response.status != 200:
        return []
    body = json.loads(event.response.body)
    return list(body.get("issues", ())) if isinstance(body, dict) else []


def _outcome(value: Any) -> str:
    return f"the error `{str(error)[:100]}`" if (error := error_in(value)) else "without an error"
