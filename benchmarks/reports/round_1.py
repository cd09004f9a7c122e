"""Faults from public bug reports, planted in the references. Model-written, without sight of the claims."""

import asyncio
import logging
import os
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime

import httpx

from delegate_check.contract import DelegationError
from delegate_check.references.a2a import A2AExecutor
from delegate_check.references.host.delegations import Delegations
from delegate_check.references.host.records import Records
from delegate_check.references.host.sync import InboundSync
from delegate_check.references.host.sync_paging import Cursor
from delegate_check.references.multica import MulticaExecutor
from delegate_check.references.sandbox import ClaudeExecutor, CodexExecutor
from delegate_check.references.sandbox.turns import Session
from delegate_check.references.subagents import Agent, InheritingRuntime

_logger = logging.getLogger(__name__)
_DEFAULT_PAGE_SIZE = 50


class SearchesOnlyOpenIssues(MulticaExecutor):
    """The search before a create leaves out closed issues. A dispatch that is repeated after its issue was closed
    files the work a second time.

    https://github.com/kamp-us/phoenix/issues/6923
    """

    def search_parameters(self, operation_id):
        parameters = super().search_parameters(operation_id)
        del parameters["include_closed"]
        return parameters


class RetriesWritesLikeReads(MulticaExecutor):
    """One retry loop serves every request, the create included. If the issue was stored and only the reply was lost,
    the next attempt makes a duplicate.

    https://github.com/decocms/studio/pull/6278
    """

    async def send(self, method, path, parameters, body):
        for wait_seconds in (0.1, 0.2):
            with suppress(httpx.TransportError, TimeoutError):
                response = await super().send(method, path, parameters, body)
                if not response.is_server_error:
                    return response
            await asyncio.sleep(wait_seconds)
        return await super().send(method, path, parameters, body)


class AdoptsAnySearchHit(MulticaExecutor):
    """Whatever the text search finds is taken for the operation's own issue. When another issue quotes the marker, the
    handle can name that one, so the task is never filed or the wrong result is read.

    https://github.com/lnccbrown/HSSM/pull/1242
    """

    def owns(self, issue, operation_id):
        return True


class FailsOnReconnectNotice(CodexExecutor):
    """Any top-level error event fails the turn. codex prints one when it reconnects to the model, so a turn that
    recovered and finished loses its answer.

    https://github.com/preset-io/agor/issues/1984
    """

    def closed(self, events):
        return super().closed(events) and not any(event.get("type") == "error" for event in events)


class SplitsEventsAtUnicodeSeparators(CodexExecutor):
    """The output is cut into lines at U+2028 and U+2029 too. An event that holds either no longer parses, and an answer
    in it is lost.

    https://github.com/openai/codex/issues/33617
    """

    def lines(self, output):
        return super().lines(output.replace("\u2028", "\n").replace("\u2029", "\n"))


class StopsReadingAtFirstResult(ClaudeExecutor):
    """Nothing after the first result event is read. When Claude leaves work to a background task, its interim note is
    delivered as a success and the real answer is dropped.

    https://github.com/StreamElements/obs-streamelements-core/pull/77
    """

    def events(self, output):
        events = super().events(output)
        end = next((index for index, event in enumerate(events) if event.get("type") == "result"), len(events))
        return events[: end + 1]


class _ResumableOnlyAfterSuccess(Session):
    def thread_before(self, turn):
        earlier = self.before(turn)
        return earlier[-1].thread_id if earlier and earlier[-1].status == "completed" else None


class DropsThreadAfterFailedTurn(ClaudeExecutor):
    """A turn that failed, timed out or was cancelled makes its thread count as unusable. The next follow-up silently
    starts a new one and is answered without the conversation.

    https://github.com/HKUDS/OpenOPC/pull/36
    """

    def invocation(self, session, turn):
        return super().invocation(_ResumableOnlyAfterSuccess(session.id, session.turns), turn)

    async def read_outcome(self, session, turn):
        return await super().read_outcome(_ResumableOnlyAfterSuccess(session.id, session.turns), turn)


class ResumesNewestThread(CodexExecutor):
    """A follow-up continues the workspace's newest thread, whoever owns it. If another delegation ran in between, the
    prompt lands in that one's conversation and the follow-up gets no answer of its own.

    https://github.com/openai/codex-plugin-cc/issues/81
    """

    def arguments(self, thread_id):
        return super().arguments("--last" if thread_id else None)


class StopsAtFirstArtifactWithText(A2AExecutor):
    """Reading ends at the first artifact that has text. When an agent delivers several, the rest vanish from a result
    that looks complete.

    https://github.com/NousResearch/hermes-agent/pull/108724
    """

    def delivery(self, task):
        read = []
        for parts in super().delivery(task):
            read.append(parts)
            if any(map(self.text_of, parts)):
                break
        return read


class WaitsOnRejectedTask(A2AExecutor):
    """The rejected state is missing from those that end a task. Work that the agent declined is "not ready" for ever.

    https://github.com/adcontextprotocol/adcp-client/issues/977
    """

    def failure(self, state):
        return None if state == "rejected" else super().failure(state)


class AnswersWithoutTaskId(A2AExecutor):
    """A reply to an agent's question names the context but not the task. The agent opens a second task, and the one
    that asked waits for good.

    https://github.com/google/adk-python/issues/4934
    """

    async def send_message(self, message):
        return await super().send_message({name: value for name, value in message.items() if name != "taskId"})


class JoinsChunksWithSpaces(A2AExecutor):
    """A space goes between the text parts of an artifact. An answer that was streamed in chunks comes back with its
    words broken apart.

    https://github.com/crewAIInc/crewAI/issues/7473
    """

    def delivery(self, task):
        delivery = [[dict(part) for part in parts] for parts in super().delivery(task)]
        for parts in delivery:
            for part in [part for part in parts if "text" in part][1:]:
                part["text"] = f" {part['text']}"
        return delivery


class WorksOnWhenRenewalRaises(Records):
    """A database error during a lease renewal is only logged. If the errors outlast the lease, a second worker takes
    the record while the first one's call still runs, and the work can be started twice.

    https://github.com/bytedance/deer-flow/pull/4431
    """

    async def renew(self, claimed):
        try:
            await super().renew(claimed)
        except DelegationError as error:
            if error.error_code != "store_unavailable":
                raise
            _logger.warning("The lease of %s was not renewed.", claimed["operation_id"])


class UsesWorkerNameAsOwnerToken(Records):
    """Every claim by one worker carries the same token. When that worker takes a record again after its lease ran out,
    the stalled first attempt still passes as the owner, and can release the new lease or store a stale result.

    https://github.com/aegra/aegra/pull/547
    """

    def _named(self):
        return {"owner_token": f"worker-{os.getpid()}-{id(self):x}"}

    async def add(self, intent):
        claimed = await super().add(intent)
        return claimed and await self.write_as_owner(claimed, self._named)

    async def change(self, operation_id, decide):
        def decide_by_name(record):
            changes = decide(record)
            return {**changes, **self._named()} if changes and changes.get("owner_token") else changes

        return await super().change(operation_id, decide_by_name)


class TakesReusedIdForRepeat(Delegations):
    """A known operation id counts as a retry, whatever task or executor comes with it. The caller gets the older
    record as a success, and the new work is never sent.

    https://github.com/hyperlocalise/hyperlocalise/pull/2318
    """

    async def _claim_repeat(self, intent):
        stored = await self.records.find(intent["operation_id"]) or intent
        return await super()._claim_repeat(intent | {name: stored[name] for name in ("executor_key", "task")})


class MovesCursorAtPageCap(InboundSync):
    """A run that stops at the page cap moves the cursor as if it had read everything. The issues on the pages that it
    did not reach are never imported.

    https://github.com/mvanhorn/cli-printing-press/issues/3842
    """

    def at_page_cap(self, cursor, position):
        return self.next_value(cursor, position, Counter())


class TakesDeniedBoardForFullyRead(InboundSync):
    """A board that the account may not read ends the run as a clean one, and a project without a cursor gets the
    present time as its first. Once access is granted, the issues that were already there stay behind it.

    https://github.com/MemberJunction/MJ/pull/4140
    """

    async def walk(self, claimed, counts):
        try:
            return await super().walk(claimed, counts)
        except DelegationError as error:
            if str(error) not in ("Multica answered 403.", "Multica answered 404."):
                raise
            _logger.warning("The board is not available to %s.", claimed["project_id"])
            return claimed["value"] or Cursor(datetime.now(UTC), "").text()


class JudgesLastPageByDefaultSize(InboundSync):
    """A page counts as the last when it is shorter than the default size, not the size that was asked for. With a
    smaller page size set, the sync ends after one page and its cursor passes all the rest.

    https://github.com/mvanhorn/printing-press-library/pull/1898
    """

    def is_last_page(self, rows, limit):
        return len(rows) < _DEFAULT_PAGE_SIZE


class LetsChildToolOutliveStop(Agent):
    """A stop does not reach the tool that a child is running. The tool goes on to its end, and makes its changes after
    the child was cancelled.

    https://github.com/sudoprivacy/sudocode/pull/719
    """

    async def execute(self, tool, arguments):
        work = super().execute(tool, arguments)
        return await (asyncio.shield(work) if self.context.depth else work)


class RunsToolsThatChildWasNotOffered(InheritingRuntime):
    """A child is shown its narrowed list of tools, but its calls are looked up among all of them. By naming one that it
    was not given, even a read-only child can write.

    https://github.com/jin-bo/agentao/pull/255
    """

    def build(self, context):
        agent = super().build(context)
        if context.depth:
            shown = agent.tools
            agent.offered = shown.values
            agent.tools = {tool.name: tool for tool in self.load_tools()} | shown
        return agent
