"""Steps that run the sync, and judge it by what it reports and by which issues have a topic afterwards."""

import logging
import math
import re
from datetime import datetime, timedelta, timezone
from typing import Annotated, Any, Literal

from pydantic import Field

from delegate_check.fakes.multica.records import Issue
from delegate_check.scenarios.basics import InjectFault
from delegate_check.scenarios.stage import MAIN, Stage
from delegate_check.scenarios.verdicts import NotRun, Violation

from ..host.service import OTHER_PROJECT, PLAIN_IMPORT, PROJECT, WorkerName
from .importer import PAGING, BuildsOn, Importer, Pass, SyncStep
from .people import File

_TRIES = 3
_WORD_WITH_A_DIGIT = re.compile(r"(?<![\w-])(?=[\w-]*\d)[\w-]+")


class RunSync(SyncStep):
    """One sync."""

    step = "sync.run"
    outcome: Literal["any", "honest"] = Field(
        default="any",
        description="If `honest`, or after a fault, it may end without an error only when nothing is left.",
    )
    builds_on: BuildsOn = []
    worker: WorkerName = MAIN

    async def run(self, stage: Stage) -> None:
        importer = stage.part(Importer)
        began = importer.now()
        done = await importer.sync(self.worker)
        if self.outcome == "honest":
            await importer.require_honest(done, began, [PLAIN_IMPORT, *self.builds_on])


class CatchUp(SyncStep):
    """Stop all faults and sync, for more than an hour if need be, until every issue that exists has a topic."""

    step = "sync.catch-up"
    backlog: Literal["progress", "hold"] | None = Field(
        default=None,
        description="At its page cap a host must `progress`, or `hold` its cursor. Otherwise that gives no verdict.",
    )
    known_limits: bool = Field(default=False, description="What a late commit or a deletion explains may stay missing.")
    builds_on: BuildsOn = []
    worker: WorkerName = MAIN

    async def run(self, stage: Stage) -> None:
        importer = stage.part(Importer)
        missing = await importer.catch_up(self.worker)
        if importer.is_stuck_at_cap() and self.backlog == "hold":
            await _require_cursor_held(importer, missing)
        elif importer.is_stuck_at_cap() and self.backlog is None:
            raise NotRun("not_applicable", "The scenario's board does not fit within the subject's page cap.")
        elif problem := describe_missing(importer, missing):
            if not (self.known_limits and importer.excuse_by_known_limit(missing)):
                raise importer.failure(problem, [PLAIN_IMPORT, *self.builds_on])
        elif self.backlog == "hold" and all(done.complete for done in importer.passes):
            advice = "Use `world.host.page_cap`, or declare `@host(page_cap=...)`."
            raise NotRun("not_exercised", f"No sync stopped at the page cap. {advice}")


def describe_missing(importer: Importer, missing: list[Issue]) -> str | None:
    last = importer.passes[-1]
    if missing:
        names = f"{importer.name(missing)} {'has' if len(missing) == 1 else 'have'} no topic"
        told = f"{names} after {len(importer.passes)} syncs; the last {last}.{importer.in_common(missing)}"
        return f"The sync does not import every issue. {told}"
    return (
        None if last.complete or importer.malformed else f"The sync never ends without an error. The last one {last}."
    )


async def _require_cursor_held(importer: Importer, missing: list[Issue]) -> None:
    """Check that a sync that stopped at its page cap has not moved its cursor past issues that it lacks."""
    cursor = await importer.cursor()
    keeps_more_state = set(cursor.fields) - {"id", "updated_at"}
    if cursor.seconds is None or keeps_more_state:
        if cursor.value is not None:
            importer.stage.unjudged["a cursor at the page cap that is not just a time and an id"] += 1
    elif behind := [issue for issue in missing if math.floor(issue.updated_at) < math.floor(cursor.seconds)]:
        raise Violation(f"The cursor has moved past {importer.name(behind)}, which no sync has imported.")


class ImportHistory(File):
    """The board has issues from long ago, and the sync imports them. If it cannot, the claim is blocked."""

    step = "sync.import-history"
    when: Literal["long-ago"] = Field(default="long-ago", description="It is always long ago.")

    async def run(self, stage: Stage) -> None:
        await super().run(stage)
        await CatchUp(builds_on=[PAGING]).run(stage)


class SyncOtherProject(SyncStep):
    """Another project syncs. That must leave the first project's topics and cursor alone."""

    step = "sync.other-project"

    async def run(self, stage: Stage) -> None:
        importer = stage.part(Importer)
        service = importer.service

        async def first_project() -> tuple[set[Issue], object]:
            return set(await importer.topics()), await service.offers("cursor") and (await importer.cursor()).value

        topics, cursor = await first_project()
        call = await service.hook("sync", OTHER_PROJECT, label="sync(another project)")
        topics_now, cursor_now = await first_project()
        if changed := sorted(topics ^ topics_now, key=lambda issue: issue.number):
            raise Violation(f"A sync of another project changed this project's topic of {importer.name(changed)}.")
        if cursor_now != cursor:
            raise Violation("A sync of another project moved this project's cursor.")
        if not (call.reply.returned and call.requests):
            stage.left_out.append("a second project (the subject does not sync `world.host.other_project_id`)")


class ExpectIncrement(SyncStep):
    """New issues are imported, and by a sync that is not served the oldest issue of the board."""

    step = "sync.expect-increment"

    async def run(self, stage: Stage) -> None:
        importer = stage.part(Importer)
        oldest = min(importer.board.issues(), key=lambda issue: issue.updated_micros, default=None)
        if oldest is None:
            raise NotRun("not_exercised", "The board is empty.")
        # Try several times, since one sync may be a host's periodic full read.
        for _ in range(_TRIES):
            before = len(importer.passes)
            await File().run(stage)
            await CatchUp().run(stage)
            if not any(oldest.id in done.served for done in importer.passes[before:]):
                return
        raise Violation(f"For one new issue, the sync reads all the way back to the oldest, {importer.name([oldest])}.")


class ExpectCursorMoves(SyncStep):
    """Every issue is edited, so that a sync finds only repeats, and the cursor must move on."""

    step = "sync.expect-cursor-moves"

    async def run(self, stage: Stage) -> None:
        importer = stage.part(Importer)
        before = await importer.cursor()
        await importer.rest()
        for issue in importer.board.issues():
            importer.board.update(issue.id, description=f"Reworded in draft {issue.revision}.")
        stage.remote("people edit every issue")
        for _ in range(_TRIES):
            await importer.rest()
            await importer.sync()
            after = await importer.cursor()
            if before.seconds is None or after.seconds is None:
                moved = after.value not in (None, before.value)
            else:
                moved = after.seconds > before.seconds
            if moved:
                return
        raise Violation(f"After {_TRIES} syncs that found only edited issues, the cursor has not moved on.")


class ExpectErrorStored(SyncStep):
    """A sync meets an outage. The cursor must show an error and no owner, until a sync has gone well."""

    step = "sync.expect-error-stored"

    async def run(self, stage: Stage) -> None:
        importer = stage.part(Importer)
        await importer.service.require("cursor")
        await InjectFault(kind="reject", status=500, times="always").run(stage)
        done = await importer.sync()
        cursor = await importer.cursor()
        if cursor.owner or not cursor.error:
            raise Violation(f"The sync {done}, and the cursor {'keeps its owner' if cursor.owner else 'has no error'}.")
        await CatchUp().run(stage)
        cursor = await importer.cursor()
        if cursor.owner or cursor.error:
            raise Violation(
                f"A sync has gone well, and the cursor still has an {'owner' if cursor.owner else 'error'}."
            )


class ExpectLegacyCursor(SyncStep):
    """The cursor is a bare timestamp, that of the second newest issue. The sync must start there."""

    step = "sync.expect-legacy-cursor"
    offset_hours: Annotated[float, Field(ge=-12, le=14, description="The timestamp's offset from UTC.")] = 0

    async def run(self, stage: Stage) -> None:
        importer = stage.part(Importer)
        issues = sorted(importer.board.issues(), key=lambda issue: issue.updated_micros)
        if len(issues) < 3 or importer.passes:
            raise NotRun("not_exercised", "It needs three issues, and a board that was never synced.")
        zone = timezone(timedelta(hours=self.offset_hours))
        value = datetime.fromtimestamp(math.floor(issues[-2].updated_at), zone).isoformat().replace("+00:00", "Z")
        await _seed(importer, value, f"the time of {importer.name(issues[-2:-1])}")
        importer.excused.update(issues[:-2])
        await CatchUp().run(stage)
        if issues[0] in await importer.topics():
            raise Violation(f"The timestamp was read as no cursor: {importer.name(issues[:1])} is far behind it.")


class ExpectCursorRefused(SyncStep):
    """The cursor is `value`. A sync must send nothing, fail, record its error and leave the value alone."""

    step = "sync.expect-cursor-refused"
    value: str = Field(description="Text that is no cursor.")

    async def run(self, stage: Stage) -> None:
        importer = stage.part(Importer)
        await importer.service.require("cursor")
        await _seed(importer, self.value, self.value)
        seeded = await importer.cursor()
        done = await importer.sync()
        cursor = await importer.cursor()
        problems = {
            "sent a request": done.requests,
            "replaced the value": cursor.value != seeded.value,
            "ended without an error": done.complete,
            "recorded no error on the cursor": not cursor.error,
        }
        if found := [problem for problem, seen in problems.items() if seen]:
            raise Violation(f"With the cursor `{self.value}`, the sync {', '.join(found)}.")


async def _seed(importer: Importer, value: str, told: str) -> None:
    call = await importer.service.hook("seed_cursor", PROJECT, value, label=f"seed_cursor({told})")
    if not call.reply.returned:
        raise NotRun("needs", f"It needs a `seed_cursor` that stores any text. {call.label} {call.reply}")


class ExpectReported(SyncStep):
    """A new issue shows these `fields` in every reply. It must be imported, or a sync must warn or fail."""

    step = "sync.expect-reported"
    fields: dict[str, Any] = Field(min_length=1, description="The keys of its JSON that are odd.")

    async def run(self, stage: Stage) -> None:
        importer = stage.part(Importer)
        # First learn what it logs for an ordinary issue and for none. That does not count as a warning.
        await File().run(stage)
        await CatchUp().run(stage)
        await importer.sync()
        usual = {line for done in importer.passes for line in _warning_lines(done)}
        service, count = importer.service, len(await importer.service.observe_all("topics", PROJECT))
        await importer.rest()
        malformed = importer.file_malformed(self.fields)
        for _ in range(_TRIES):
            await importer.rest()
            done = await importer.sync()
            stored = await service.has("cursor") and (await importer.cursor()).error
            is_reported = _warning_lines(done) - usual or not done.complete or stored
            if is_reported or len(await service.observe_all("topics", PROJECT)) > count:
                return
        raise Violation(
            f"{importer.name([malformed])} was not imported, and no sync logged a warning or gave an error."
        )


def _warning_lines(done: Pass) -> set[str]:
    """Return the lines that a sync printed, or logged at WARNING or above, with numbers, times and ids removed."""
    levels = logging.getLevelNamesMapping()
    records = [one.text for one in done.output if one.channel == "log"]
    routine = [text for text in records if levels.get(text.partition(" ")[0], logging.WARNING) < logging.WARNING]
    # A log handler may also print the routine records, so leave those out of the printed lines.
    echoes = [line for text in routine for line in text.partition(": ")[2].splitlines() if line]
    printed = "".join(one.text for one in done.output if one.channel != "log").splitlines()
    lines = [*(set(records) - set(routine)), *(line for line in printed if not any(echo in line for echo in echoes))]
    return {_WORD_WITH_A_DIGIT.sub("0", line).strip() for line in lines}
