"""Steps that check the imported topics, and the step that ends a generated scenario."""

import html
from itertools import chain
from typing import Literal

from pydantic import Field

from delegate_check.fakes.multica.records import Issue
from delegate_check.scenarios.stage import MAIN, Stage
from delegate_check.scenarios.verdicts import NotRun, Unmet, Violation

from ..host.port import TOPIC_FIELDS
from ..host.service import PROJECT, WorkerName
from ..multica.backend import MULTICA
from ..multica.steps import NEW_PREFIX
from .importer import BuildsOn, Importer, SyncStep, issues_in
from .passes import CatchUp, describe_missing
from .people import Change

PREFIX = "sync.prefix-rename"
_TITLE_CHARACTERS = 75
"""Only this many characters are compared, so that a title cut to 80 with an ellipsis still matches."""


class Expect(SyncStep):
    """Check the topics. If there are none, the scenario does not count."""

    step = "sync.expect"
    that: list[Literal["once", "proposed", "source", "linked", "read-only"]] = Field(
        min_length=1,
        description="No issue has two topics (`once`), all are `proposed`, all keep their `source` and title, or no "
        "sync wrote (`read-only`). With `linked`, the scenario counts only if topics have a `url`.",
    )
    builds_on: BuildsOn = []

    async def run(self, stage: Stage) -> None:
        checks = {"once": _repeated, "proposed": _not_proposed, "source": _without_source, "read-only": _written}
        topics = [topic for found in (await stage.part(Importer).topics()).values() for topic in found]
        if not topics:
            stage.witnesses.append(lambda: "There was no topic to look at.")
        elif "linked" in self.that and not any(topic.get("url") for topic in topics):
            stage.witnesses.append(lambda: "Channel and external id are kept, but no topic shows a `url` to check.")
        for name in (name for name in self.that if name in checks):
            if problem := await checks[name](stage.part(Importer)):
                raise stage.part(Importer).failure(problem, self.builds_on, f"not-{name}")
        if "source" in self.that and (problem := await _without_title(stage.part(Importer))):
            advice = "Store the issue's title as it is. If it has to be cut, keep at least 80 characters."
            raise stage.part(Importer).failure(problem, self.builds_on, "title-lost").advising(advice)


async def _repeated(importer: Importer) -> str | None:
    for issue, topics in (await importer.topics()).items():
        if len(topics) > 1:
            return f"An issue was imported more than once. {importer.name([issue])} has {len(topics)} topics."
    return None


async def _not_proposed(importer: Importer) -> str | None:
    for issue, topics in (await importer.topics()).items():
        for state in (topic.get("review_state") for topic in topics):
            if state != "proposed":
                name = f"{importer.name([issue])}, whose status is {issue.status},"
                return f"A topic that nobody reviewed is not proposed. That of {name} has `review_state` {state!r}."
    return None


async def _without_source(importer: Importer) -> str | None:
    issue_index = importer.issue_index()
    imported = {issue: topics for issue, topics in (await importer.topics()).items() if issue not in importer.malformed}
    has_links = any(topic.get("url") for topics in imported.values() for topic in topics)
    for issue, topics in imported.items():
        start = f"A topic has lost its source. That of {importer.name([issue])}"
        for topic in topics:
            if not topic.get("channel"):
                return f"{start} has no `channel`."
            if MULTICA.name not in str(topic["channel"]).lower():
                return f"{start} has the `channel` {topic['channel']!r}; expected `{MULTICA.name}`."
            if issue_index.named_by(topic.get("external_id")) is not issue:
                return f"{start} has an `external_id` that is not the issue's id, identifier or number."
            if has_links and issue_index.linked_by(topic.get("url")) is not issue:
                return f"{start} has a `url` that does not name the issue."
    return None


async def _without_title(importer: Importer) -> str | None:
    for issue, topics in (await importer.topics()).items():
        for kept in (topic["title"] for topic in topics if "title" in topic and issue not in importer.malformed):
            if not _has_its_title(importer, issue, str(kept)):
                return f"The topic of {importer.name([issue])} has the `title` {kept!r:.100}, not {issue.title!r}."
    return None


def _has_its_title(importer: Importer, issue: Issue, kept: str) -> bool:
    """Match any title that the issue was served with. A host may extend, escape or cut it, and tidy its spaces."""
    forms = [" ".join(form.split()) for form in (kept, html.unescape(kept))]
    served = (row for event in importer.stage.trace.requests for row in issues_in(event) if row["id"] == issue.id)
    titles = chain([issue.title], (row["title"] for row in served))
    return any(" ".join(title.split())[:_TITLE_CHARACTERS] in form for title in titles for form in forms)


async def _written(importer: Importer) -> str | None:
    for event in (event for done in importer.passes for event in done.requests):
        if event.request and event.response and event.response.changed:
            event.mark = "the write"
            return f"The sync changed something in Multica. It sent a {event.request.method} request."
    return None


class ExpectReviewKept(SyncStep):
    """A person makes a topic canonical. Its issue is edited and closed, and the sync must leave the topic alone."""

    step = "sync.expect-review-kept"

    async def run(self, stage: Stage) -> None:
        importer = stage.part(Importer)
        imported = await importer.topics()
        if not imported:
            raise NotRun("not_exercised", "There is no topic to review.")
        issue = min(imported, key=lambda issue: issue.number)
        name, external_id = importer.name([issue]), imported[issue][0].get("external_id")
        call = await importer.service.hook("review", PROJECT, external_id, label=f"review({name})")
        topics = (await importer.topics()).get(issue, [])
        reviewed = [topic for topic in topics if topic.get("review_state") == "canonical"]
        if not reviewed:
            raise Unmet(f"{call.label} {call.reply}, and the topic is not `canonical`.")
        after = await importer.topics()
        if others := [one for one in imported if one is not issue and after.get(one) != imported[one]]:
            raise Violation(f"{call.label} also changed the topic of {importer.name(others)}.")
        for change in ("edit", "close"):
            await Change(does=change, which="all").run(stage)
            await CatchUp().run(stage)
            # Compare with the closest topic only. A duplicate is reported by another claim.
            differences = [
                [field for field in TOPIC_FIELDS if topic.get(field) != reviewed[0].get(field)]
                for topic in (await importer.topics()).get(issue, [])
            ]
            if fields := min(differences, key=len, default=TOPIC_FIELDS):
                raise Violation(f"The sync changed `{'`, `'.join(fields)}` of the reviewed topic of {name}.")


class Settle(SyncStep):
    """Stop all faults and sync, until every issue that still exists is imported once, as proposed, with its source.

    What a backlog, a deletion during paging, a late commit or a new prefix explains counts against the claim for it.
    """

    step = "sync.settle"
    worker: WorkerName = MAIN

    async def run(self, stage: Stage) -> None:
        importer = stage.part(Importer)
        await importer.rest()
        _count_situations(importer)
        importer.board_is_frozen = True
        missing = await importer.catch_up(self.worker)
        if problem := describe_missing(importer, missing):
            if (limit := importer.known_limit(missing)) is None:
                raise Violation(problem, kind="issue-not-imported")
            stage.breach(limit, problem)
        if problem := await _repeated(importer):
            if not stage.situations[NEW_PREFIX]:
                raise Violation(problem, kind="not-once")
            stage.breach(PREFIX, problem)
        await Expect(that=["proposed", "source", "read-only"]).run(stage)


def _count_situations(importer: Importer) -> None:
    passes = importer.passes
    reached = {
        "a sync crashed": any(done.call.reply.ending == "crashed" for done in passes),
        "a sync stopped after some pages": any(done.served and not done.complete for done in passes),
        "a sync was refused": any(done.call.reply.ending != "crashed" and not done.requests for done in passes),
        "syncs from several workers": len({done.call.worker for done in passes if done.requests}) > 1,
        "a backlog beyond the page cap": len(importer.board.issues()) >= importer.capacity,
        "a deletion during paging": importer.deleted_during_sync > 0,
    }
    importer.stage.situations.update(name for name, happened in reached.items() if happened)
