"""Faults from public bug reports, planted in the references. Model-written, without sight of the claims."""

import shlex
from datetime import UTC, datetime, timedelta

from delegate_check.contract import DelegationError, DelegationResult
from delegate_check.references.a2a import A2AExecutor
from delegate_check.references.host.delegations import Delegations
from delegate_check.references.host.records import Records
from delegate_check.references.host.sync import InboundSync
from delegate_check.references.host.sync_paging import Cursor
from delegate_check.references.multica import MulticaExecutor
from delegate_check.references.sandbox import ClaudeExecutor, CodexExecutor, OpencodeExecutor
from delegate_check.references.sandbox.opencode import parts
from delegate_check.references.subagents import Agent, InheritingRuntime


class LeavesTitleGuardOn(MulticaExecutor):
    """Titles have to be unique among active issues. A different task that begins with the same line as an open one is
    refused as a duplicate, on every retry.

    https://github.com/builderz-labs/mission-control/pull/386
    """

    def new_issue(self, request):
        issue = super().new_issue(request)
        del issue["allow_duplicate"]
        return issue


class LooksAtOneSearchPage(MulticaExecutor):
    """The search before a create ends after its first page. When enough other hits come ahead of the operation's own
    issue, a repeated dispatch misses it and files the work again.

    https://github.com/Digital-Process-Tools/claude-supertool/pull/2102
    """

    async def rows(self, path, parameters=None, *, within=None):
        if path == "/api/issues/search" and parameters["offset"]:
            return []
        return await super().rows(path, parameters, within=within)


class WaitsForDoneStatus(MulticaExecutor):
    """Only an issue that is `done` counts as delivered. Agents hand their work over as `in_review`, so unless a person
    closes the issue, the result is never collected.

    https://github.com/multica-ai/multica/pull/5086
    """

    def is_finished(self, category, runs):
        return category == "done" and super().is_finished(category, runs)


class TakesDeadIssueForQueued(MulticaExecutor):
    """After the last run has failed, an issue that still says `todo` or `in_progress` is believed. Nothing will run it
    again, and the caller is told "not ready" for ever.

    https://github.com/multica-ai/multica/pull/7588
    """

    def _only_looks_alive(self, category, runs):
        return category in ("todo", "in_progress") and bool(runs) and runs[0].get("status") == "failed"

    def failure(self, category, runs):
        return None if self._only_looks_alive(category, runs) else super().failure(category, runs)

    def is_finished(self, category, runs):
        return not self._only_looks_alive(category, runs) and super().is_finished(category, runs)


class ReturnsFailedTaskAsSuccess(A2AExecutor):
    """Every state that ends a task leads to the same reading of its artifacts. A task that failed, was cancelled or was
    rejected comes back without an error, usually as an empty answer.

    https://github.com/langchain4j/langchain4j/issues/5470
    """

    async def collect(self, handle):
        result = await super().collect(handle)
        if not self.failure(result.remote_status):
            return result
        artifacts = (await self.fetch(handle)).get("artifacts") or []
        left = self.result([artifact.get("parts") or [] for artifact in artifacts])
        return DelegationResult(left.summary, left.text, left.artifacts, remote_status=result.remote_status)


class FollowsUpWithoutContextId(A2AExecutor):
    """Later messages do not carry the conversation's context. A follow-up to a finished task opens a new context, and
    the agent answers it knowing nothing of what came before.

    https://github.com/a2ui-project/a2ui/pull/1070
    """

    async def send_message(self, message):
        # Only an operation's first message has the id of its context.
        if message.get("contextId") != message["messageId"]:
            message = {name: value for name, value in message.items() if name != "contextId"}
        return await super().send_message(message)


class KeepsNoFileParts(A2AExecutor):
    """File parts are passed over when the result is put together. When an agent delivers a file with a note, the
    caller gets the note as a full success and has no way to the file.

    https://github.com/archestra-ai/archestra/issues/7594
    """

    def url_of(self, part):
        return None


class SendsRetiredBlockingField(A2AExecutor):
    """Whether to wait is said with `blocking`, a field of the older protocol that a 1.0 server ignores. The server so
    holds its reply until the task stops, and the dispatch of any long task hangs and then fails while the work runs.

    https://github.com/a2aproject/a2a-go/issues/346
    """

    async def send_message(self, message):
        return await self.call("SendMessage", {"message": message, "configuration": {"blocking": False}})


class PassesPromptAsArgument(CodexExecutor):
    """The prompt reaches codex as one command-line argument. A task over the system's limit for an argument, 128 KiB on
    Linux, fails before codex has started.

    https://github.com/ebibibi/ebi-agent-chat-relay/pull/460
    """

    def invocation(self, session, turn):
        arguments = self.arguments(session.thread_before(turn))[:-1]
        if turn.prompt.startswith("-"):
            arguments.append("--")
        # The job's standard input is the prompt's file.
        return f'{shlex.join(arguments)} "$(cat)"'


class GivesSandboxOptionToResume(CodexExecutor):
    """A first turn and a resumed one get the same options, after the subcommand. `resume` has no sandbox option, so
    codex refuses the command line and every follow-up fails.

    https://github.com/chenhg5/cc-connect/pull/1360
    """

    def arguments(self, thread_id):
        first = super().arguments(None)
        return [*first[:2], "resume", *first[2:-1], thread_id, "-"] if thread_id else first


class ApprovesEditsButNotCommands(ClaudeExecutor):
    """The unattended run may edit files, but shell commands still need an approval that nobody can give. A task that
    has to build or test is left undone, and the turn ends as a success.

    https://github.com/gsd-build/gsd-2/issues/4666
    """

    def arguments(self, thread_id):
        return [argument for argument in super().arguments(thread_id) if argument != "--allowedTools=Bash"]


class DeliversNarrationWithAnswer(OpencodeExecutor):
    """All the text of a turn is joined into its answer. When the agent remarks on its way between tool calls, those
    remarks and any early guesses are delivered as part of the result, ahead of the real one.

    https://github.com/multica-ai/multica/pull/6022
    """

    def answer(self, events):
        return "".join(part.get("text") or "" for part in parts(events, "text"))


class RequeuesWithoutClearingLease(Records):
    """Recovery puts an abandoned collect back to `dispatched` but leaves its lease time, and a claim takes only waiting
    records that have none. After a crash during a collect, the result can never be fetched.

    https://github.com/Signet-AI/signetai/issues/318
    """

    async def free_abandoned_collect(self, operation_id):
        def decide(record):
            abandoned = record["dispatch_state"] == "collecting" and self.is_free(record)
            return {"dispatch_state": "dispatched", "owner_token": None} if abandoned else None

        return await self.change(operation_id, decide)

    def is_collectable(self, record):
        looks_taken = record["dispatch_state"] == "dispatched" and record["lease_expires_at"] is not None
        return super().is_collectable(record) and not looks_taken


class RecoversLeasesOnlyAtStartUp(Delegations):
    """Expired leases are taken back only in a process's first pass. A dispatch whose owner dies, or whose lease runs
    out, after that stays `pending` until some worker is restarted.

    https://github.com/merchantprotocol/sulla-desktop/pull/770
    """

    _has_recovered = False

    async def converge(self):
        await super().converge()
        self._has_recovered = True

    async def converge_one(self, operation_id, state):
        if self._has_recovered:
            record = await self.records.find(operation_id)
            if record and record["owner_token"] is not None:
                return
        await super().converge_one(operation_id, state)


class NeverExtendsLease(Records):
    """A lease keeps the expiry that it got when it was claimed. A call that takes longer is handed to a second worker
    while the first is still in it, so the work can be started twice.

    https://github.com/Abilityai/trinity/issues/2846
    """

    async def renew(self, claimed):
        return None


class AllowsNothingForLateCommits(InboundSync):
    """A sync reads nothing from before its cursor's second. An issue that was stamped just before the last sync's
    newest one, but became visible only after that sync, is never imported.

    https://github.com/airbytehq/airbyte/issues/80152
    """

    overlap = timedelta(0)


class StartsFromLastFailedAttempt(InboundSync):
    """The time of a failed attempt becomes the next run's lower bound. After an outage of the board, the next run ends
    cleanly without the issues that were still unread when the request failed.

    https://github.com/deeplethe/utopia/pull/794
    """

    async def walk(self, claimed, counts):
        try:
            return await super().walk(claimed, counts)
        except DelegationError as error:
            if error.error_code == "multica_request_failed":
                await self.store.save(claimed, {"value": Cursor(datetime.now(UTC), "").text(), "resume": None})
            raise


class ForgetsParentIsReadOnly(InheritingRuntime):
    """Only a child's own definition decides whether it may write. A parent that is limited to reading can change files
    by handing the change to an ordinary child.

    https://github.com/anomalyco/opencode/issues/26514
    """

    def is_read_only(self, parent, definition):
        return definition.read_only


class SharesSlotsAcrossDepths(InheritingRuntime):
    """Children of every depth draw on one pool of slots, and keep theirs while they wait for their own children. Once
    the pool is full of such waiting agents, none of them ever ends.

    https://github.com/sinas-platform/sinas/issues/90
    """

    def window(self, context):
        return self.windows[1]


class ReportsSpentBudgetAsFinished(Agent):
    """A child that is cut off at its step limit ends like one that finished, with its latest remark as the answer. The
    parent is told of a success although the last part of the work was never done.

    https://github.com/anthropics/claude-code/issues/73372
    """

    async def run(self, task):
        try:
            return await super().run(task)
        except DelegationError as error:
            if error.error_code != "step_limit" or not self.context.depth:
                raise
            said = [message["content"] for message in self.messages if message["role"] == "assistant"]
            return next((text for text in reversed(said) if text.strip()), "(no output)")
