"""Steps in which people change the board, and the step that sets the page size.

Board sizes are given in pages, so that a scenario also fits a host with a fixed page size.
"""

import asyncio
import math
from typing import Annotated, Any, Literal

from pydantic import Field

from delegate_check.fakes.multica.endpoints.listing import PAGE_LIMIT
from delegate_check.fakes.multica.records import CATEGORIES, Issue
from delegate_check.harness.trace import Event
from delegate_check.scenarios.stage import MAIN, Options, Stage
from delegate_check.scenarios.steps import Expansion
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import NotRun, Unmet

from .importer import REST_SECONDS, Importer, SyncStep, served_by
from .topics import title_of

MAX_ISSUES = 20_000
HOUR_SECONDS, DAY_SECONDS = 3600, 24 * 3600
_HISTORY_SECONDS = 1000 * DAY_SECONDS
_ROOM_FOR_ISSUES = 30
_LATE_SECONDS = 4
Count = Annotated[int, Field(ge=1, le=MAX_ISSUES)]


class Configure(SyncStep):
    """Set the page size and the page cap of workers that start from now on, unless the subject fixes them.

    A `page_size` over 100 is the point of a scenario, which is not applicable if the subject cannot take it.
    """

    step = "sync.configure"
    page_size: Annotated[int, Field(ge=1, le=1000, description="Issues in a page.")]
    page_cap: Annotated[int, Field(ge=1, le=1000, description="Pages in a sync.")] = 20

    async def run(self, stage: Stage) -> None:
        service = stage.part(Importer).service
        size, cap = service.options.page_size, service.options.page_cap
        # If the subject fixes only one of the two, raise the other to keep the capacity that the scenario asked for.
        room = min(self.page_size * self.page_cap, _ROOM_FOR_ISSUES)
        service.settings["page_size"] = size or max(self.page_size, math.ceil(room / (cap or self.page_cap)))
        service.settings["page_cap"] = cap or max(self.page_cap, math.ceil(room / (size or self.page_size)))
        if self.page_size <= PAGE_LIMIT:
            return
        if service.settings["page_size"] <= PAGE_LIMIT:
            raise NotRun("not_applicable", f"The subject fixes its page size at {size}.")
        try:
            await service.start(MAIN)
        except Unmet as refusal:
            raise NotRun("not_applicable", f"It refuses a page size of {self.page_size}. {refusal}") from None


class File(SyncStep):
    """People file issues."""

    step = "sync.file"
    count: Count = Field(default=1, description="How many, at least.")
    pages: Annotated[float, Field(gt=1, le=1000)] | Literal["beyond-cap"] | None = Field(
        default=None, description="Enough for this many pages, or more than the page cap lets through."
    )
    when: Literal["now", "at-once", "long-ago"] = Field(
        default="now",
        description="`now`: ten minutes apart, and ten more pass. `at-once`: no time passes. `long-ago`: a day apart, "
        "up to an hour ago, on a board that was never synced.",
    )
    one_second: bool = Field(default=False, description="They share their timestamp.")
    one_title: bool = Field(default=False, description="They share their title and description.")
    every_status: bool = Field(default=False, description="They go through the statuses in turn.")

    async def run(self, stage: Stage) -> None:
        importer = stage.part(Importer)
        count = self._count(importer)
        if self.when == "long-ago" and importer.passes:
            raise NotRun("not_exercised", "Issues of long ago must be filed before the first sync.")
        if self.when == "now":
            await importer.rest()
        newest = math.floor(importer.now()) - HOUR_SECONDS + 0.5
        apart_seconds = 0.00001 if self.one_second else min(DAY_SECONDS, _HISTORY_SECONDS // count)
        spread = self.when == "now" and not self.one_second and stage.runtime.can.virtual_time
        filed = []
        for left in reversed(range(count)):
            fields: dict[str, Any] = {"status": CATEGORIES[left % len(CATEGORIES)]} if self.every_status else {}
            if self.when == "long-ago":
                fields["updated_at"] = newest - left * apart_seconds
            filed.append(issue := importer.file(**fields))
            if self.one_title:
                importer.board.update(issue.id, title="Weekly review", updated_at=issue.updated_at)
            await asyncio.sleep(REST_SECONDS if spread and left else 0)
        span = ", within one second" if self.one_second else ", over days" if self.when == "long-ago" else ""
        stage.remote(f"people {'have filed' if self.when == 'long-ago' else 'file'} {importer.name(filed)}{span}")
        if self.when == "now":
            await importer.rest()
        if self.pages is not None:
            stage.witnesses.append(lambda: _one_page_held(stage, filed))

    def _count(self, importer: Importer) -> int:
        if self.pages is None:
            return self.count
        if self.pages == "beyond-cap":
            count = importer.capacity + 2 * importer.page_size + 1
        else:
            count = min(max(self.count, math.ceil(self.pages * importer.page_size)), importer.capacity - 2)
        if count <= importer.page_size:
            raise NotRun("not_applicable", "The subject's page cap leaves no room for a second page.")
        if count > MAX_ISSUES:
            raise NotRun("unsupported", f"It needs {count:,} issues, and a step files at most {MAX_ISSUES:,}.")
        return count


def _one_page_held(stage: Stage, issues: list[Issue]) -> str | None:
    ids = {issue.id for issue in issues}
    if any(ids <= set(served_by(event)) for event in stage.trace.requests):
        return "One reply held all the issues. Use `world.host.page_size`, or declare `@host(page_size=...)`."
    return None


ODDITIES: dict[str, dict[str, Any]] = {
    "a long title": {"title": "A title that goes on. " * 28},
    "a NUL": {"title": "Half\0 a title", "description": "Half\0 a text"},
    "no title": {"title": None, "description": None},
    "an unreadable time": {"updated_at": "last Tuesday"},
    "no id": {"id": None, "identifier": None, "number": None},
    "an unknown status": {"status": "triaged", "status_category": "triaged"},
}


class FileOdd(SyncStep):
    """People file an issue that a host may be unable to read or store. It need not be imported, but the others must."""

    step = "sync.file-odd"
    has: Literal["a long title", "a NUL", "no title", "an unreadable time", "no id", "an unknown status"] | None = (
        Field(default=None, description="What is odd. Without it, each gets a run.")
    )

    def expansion(self, subject: Subject, options: Options) -> Expansion | None:
        return None if self.has else Expansion({name: self.model_validate({"has": name}) for name in ODDITIES})

    async def run(self, stage: Stage) -> None:
        assert self.has, "The runner makes a run of each."
        await stage.part(Importer).rest()
        stage.part(Importer).file_malformed(ODDITIES[self.has])


class Change(SyncStep):
    """People change the board."""

    step = "sync.change"
    does: Literal["file", "edit", "close", "delete", "bury", "shuffle"] = Field(
        description="`bury` drags a card to the bottom."
    )
    which: Literal["newest", "middle", "oldest", "all", "just-read", "page-just-read"] = Field(
        default="newest", description="By time of update. `just-read` is the start of the page of `after_page`."
    )
    after_page: Annotated[int, Field(ge=1)] | None = Field(
        default=None, description="Not at once, but when this many more pages have been served."
    )
    rest: bool = Field(default=True, description="Without `after_page`, ten minutes pass before it and after it.")
    optional: bool = Field(default=False, description="The scenario counts even if the change never happens.")

    async def run(self, stage: Stage) -> None:
        importer = stage.part(Importer)
        pages_left, happened = self.after_page or 0, False

        def on_reply(event: Event) -> None:
            nonlocal pages_left, happened
            if pages_left and not importer.board_is_frozen and (page := served_by(event)):
                pages_left -= 1
                if not pages_left:
                    happened = self._act(importer, page)
                    stage.situations["the board changed during paging"] += happened

        if self.after_page:
            stage.gateway.observers.append(on_reply)
        else:
            await importer.rest(REST_SECONDS * self.rest)
            happened = self._act(importer, [])
            await importer.rest(REST_SECONDS * self.rest)
        if not self.optional:
            stage.witnesses.append(lambda: None if happened else f"The moment for the change `{self.does}` never came.")

    def _act(self, importer: Importer, page: list[str]) -> bool:
        board = importer.board
        issues = [importer.file()] if self.does == "file" else self._chosen(importer, page)
        if not issues:
            return False
        if self.does == "shuffle":
            board.shuffle_positions()
        bottom = max(issue.position for issue in board.issues())
        for issue in issues:
            match self.does:
                case "edit":
                    board.update(issue.id, title=f"{title_of(issue.number)}, draft {issue.revision}")
                case "close":
                    board.update(issue.id, status="cancelled" if issue.status == "done" else "done")
                case "bury":
                    board.update(issue.id, position=bottom + 1)
                case "delete":
                    board.delete(issue.id)
                    unfinished = importer.passes and not importer.passes[-1].complete
                    importer.deleted_during_sync += bool(importer.service.open_hooks["sync"] or unfinished)
        what = "the cards" if self.does == "shuffle" else importer.name(issues)
        importer.stage.remote(
            f"people {self.does} {what}{' at the bottom of the board' if self.does == 'bury' else ''}"
        )
        return True

    def _chosen(self, importer: Importer, page: list[str]) -> list[Issue]:
        issues = sorted(importer.board.issues(), key=lambda issue: issue.updated_micros)
        by_id = {issue.id: issue for issue in issues}
        read = [by_id[issue_id] for issue_id in page if issue_id in by_id]
        return {
            "newest": issues[-1:],
            "middle": issues[len(issues) // 2 :][:1],
            "oldest": issues[:1],
            "all": issues,
            "just-read": read[:1],
            "page-just-read": read,
        }[self.which]


class CommitLate(SyncStep):
    """An issue is stamped now, and shows 4 s later. Another is filed after 2 s, and the scenario goes on from there."""

    step = "sync.commit-late"
    optional: bool = Field(default=False, description="It counts even if no request came while the first was hidden.")

    async def run(self, stage: Stage) -> None:
        importer = stage.part(Importer)
        late = importer.file(visible_after_seconds=_LATE_SECONDS)
        importer.late.add(late)
        shows_at = stage.trace.clock() + _LATE_SECONDS
        stage.remote(f"{importer.name([late])} is stamped, and its transaction commits in {_LATE_SECONDS} s")
        await asyncio.sleep(_LATE_SECONDS / 2)
        filed_at = stage.remote(f"people file {importer.name([importer.file()])}").seconds
        stage.situations["a late commit"] += 1

        def witness() -> str | None:
            overtaken = any(filed_at <= event.seconds < shows_at for event in stage.trace.requests)
            return None if overtaken or self.optional else "No request came while the late write was hidden."

        stage.witnesses.append(witness)


class SplitSecond(SyncStep):
    """Within one second: an issue is filed, a sync runs, and four more are filed.

    Their ids sort before and after the first one's, and so do their microseconds, which the wire does not show.
    """

    step = "sync.split-second"

    async def run(self, stage: Stage) -> None:
        importer = stage.part(Importer)
        await importer.rest()
        await asyncio.sleep(1.01 - importer.now() % 1)
        first = importer.file()
        stage.remote(f"people file {importer.name([first])}")
        await importer.sync()
        second = math.floor(first.updated_at)
        later = min(max(importer.now(), first.updated_at + 0.001), second + 0.999)
        filed = [
            importer.file(id=f"{digit * 8}-0000-7000-8000-{len(importer.board.issues()):012d}", updated_at=stamp)
            for stamp in (second + 0.001, later)
            for digit in "0f"
        ]
        stage.remote(f"in that same second, people file {importer.name(filed)}")


class SetTimeZone(SyncStep):
    """From now on Multica writes its timestamps with this offset from UTC."""

    step = "sync.set-time-zone"
    hours: Annotated[float, Field(ge=-12, le=14, description="East of UTC.")]

    async def run(self, stage: Stage) -> None:
        stage.part(Importer).multica.utc_offset_minutes = round(self.hours * 60)
        stage.remote(f"the server's time zone is now UTC{self.hours:+g}")
