"""Faults from public bug reports, planted in the reference host and sub-agent runtime.

Model-written, without sight of the claims.
"""

import asyncio
import json
from dataclasses import replace
from datetime import datetime, timedelta

from delegate_check.contract import DelegationError
from delegate_check.references.host.delegations import Delegations
from delegate_check.references.host.records import Records
from delegate_check.references.host.sync import InboundSync
from delegate_check.references.host.sync_store import SyncStore
from delegate_check.references.host.tables import topics
from delegate_check.references.subagents import InheritingRuntime
from delegate_check.references.subagents.agent import run_together


class LeavesFailedDispatchQueued(Records):
    """A record whose dispatch failed still counts as on its way. No worker takes it up and a caller's repeat is passed
    over, so after one refusal by the executor the work is never started.

    https://github.com/ever-works/ever-works/issues/1629
    """

    async def claim_for_dispatch(self, operation_id):
        record = await self.find(operation_id)
        return None if record and record["error_code"] else await super().claim_for_dispatch(operation_id)


class NeverSettlesInterruptedDispatch(Records):
    """Recovery passes over a record whose owner died while it was sending, since nobody knows whether it arrived. The
    record stays `pending` for good: its work is never started, or never collected.

    https://github.com/Dicklesworthstone/ntm/pull/296
    """

    def is_free(self, record):
        was_being_sent = record["dispatch_state"] == "pending" and record["owner_token"] is not None
        return super().is_free(record) and not was_being_sent


class MarksDispatchedWhateverHappenedSince(Records):
    """When the executor's dispatch returns, the record is set to `dispatched` without a look at what it has become. If
    it was finished while that call was out, it goes back to waiting.

    https://github.com/caicloud/cyclone/pull/1467
    """

    async def write_as_owner(self, claimed, changes):
        if claimed["dispatch_state"] == "pending" and changes().get("dispatch_state") == "dispatched":
            return await self.change(claimed["operation_id"], lambda record: changes())
        return await super().write_as_owner(claimed, changes)


class FindsRecordsOfAnyProject(Delegations):
    """A record is looked up by its id alone. Anyone who is logged in and knows an id can read and collect another
    project's task and result.

    https://github.com/NorthlandPositronics/Cogtrix/issues/316
    """

    async def record(self, project_id, operation_id):
        found = await self.records.find(self.scrubber.text(operation_id))
        return await super().record(found["project_id"] if found else project_id, operation_id)


class _ReopeningStore(SyncStore):
    def add_topics(self, connection, found):
        for topic in found:
            key = {name: topic[name] for name in ("project_id", "channel", "external_id")}
            rejected = topics.update().filter_by(**key, review_state="rejected")
            connection.execute(rejected.values(review_state="proposed"))
        return super().add_topics(connection, found)


class ReopensRejectedTopics(InboundSync):
    """An import that meets a topic which a person has rejected proposes it again. The decision is lost whenever the
    issue is read once more.

    https://github.com/DefectDojo/django-DefectDojo/pull/3858
    """

    def __init__(self, store, *rest):
        super().__init__(_ReopeningStore(store.database, store.lease_seconds), *rest)


class DropsTimeZoneOfCursor(InboundSync):
    """The lower bound is the cursor as the tracker's clock shows it, without its zone, and so is read as UTC. With a
    tracker that is ahead of UTC, the issues of the next hours count as old and are not imported.

    https://github.com/airbytehq/airbyte/pull/48838
    """

    def is_behind(self, row, cursor):
        if cursor is not None and row.updated_at is not None:
            offset = datetime.fromisoformat(row.fields["updated_at"]).utcoffset() or timedelta(0)
            cursor = replace(cursor, updated_at=cursor.updated_at + offset)
        return super().is_behind(row, cursor)


class StopsAtIssueWithoutDescription(InboundSync):
    """An issue whose description is null does not fit the importer's types, and ends the whole run. Every later run
    meets it again, so neither it nor the issues around it are imported.

    https://github.com/openhatch/oh-mainline/pull/1640
    """

    def topic(self, project_id, row):
        if row.fields.get("description") is None:
            raise DelegationError("An issue's description is not text.", "multica_reply_invalid")
        return super().topic(project_id, row)


class LetsChildrenOutliveCancel(InheritingRuntime):
    """Cancelling a parent ends only its own wait. Its children go on asking the model and running tools.

    https://github.com/boldsoftware/shelley/pull/173
    """

    async def run_child(self, parent, context, task):
        return await asyncio.shield(super().run_child(parent, context, task))


class ReportsChildThatRanOutAsSuccess(InheritingRuntime):
    """A child that runs out of time or budget is reported with the status of a success, and its error as the answer.
    The parent builds on work that was not done.

    https://github.com/ClawixAI/clawix/issues/53
    """

    def failure(self, error):
        ran_out = self.failure_code(error) in ("timeout", "token_limit", "step_limit")
        return self.success(str(error)) if ran_out else super().failure(error)


class LosesBatchToOneFailure(InheritingRuntime):
    """One child's error fails the whole batch. The answers of the children that had finished are thrown away, and the
    others are stopped halfway.

    https://github.com/langchain-ai/deepagents/pull/5954
    """

    async def delegate_batch(self, parent, tasks):
        async def delegate_or_raise(task):
            result = await self.delegate(parent, **task)
            if isinstance(error := json.loads(result).get("error"), dict):
                raise DelegationError(str(error.get("message")), str(error.get("code")))
            return result

        return f"[{', '.join(await run_together(map(delegate_or_raise, tasks)))}]"


class NestsWithoutLimit(InheritingRuntime):
    """A child may delegate at any depth. One that hands its task on to its own kind starts a chain that only the model
    can end.

    https://github.com/anomalyco/opencode/issues/18100
    """

    def may_delegate(self, context):
        return super().may_delegate(replace(context, depth=0))


class IgnoresThatChildIsReadOnly(InheritingRuntime):
    """A child takes its right to write from its parent alone. One that is defined as read-only can change files.

    https://github.com/openai/codex/issues/45482
    """

    def is_read_only(self, parent, definition):
        return parent.read_only
