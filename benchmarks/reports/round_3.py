"""Faults from public bug reports, planted in the references. Model-written, without sight of the claims."""

import logging
import shlex
from dataclasses import replace
from datetime import timedelta

from delegate_check.contract import DelegationError
from delegate_check.references.a2a import A2AExecutor
from delegate_check.references.host.leases import new_lease
from delegate_check.references.host.records import Records
from delegate_check.references.host.sync import InboundSync
from delegate_check.references.multica import MulticaExecutor
from delegate_check.references.sandbox import ClaudeExecutor, CodexExecutor, OpencodeExecutor
from delegate_check.references.subagents import InheritingRuntime

_logger = logging.getLogger(__name__)
_COMMENTS_ON_A_PAGE = 30
_BAD_ENDS = ("failed", "canceled", "rejected")
_LIFECYCLE_WORDS = ("submitted", "working", *_BAD_ENDS)


class CreatesWhenSearchFails(MulticaExecutor):
    """A search that fails counts as one that found nothing. A dispatch that is repeated while search is down or rate
    limited files the work a second time.

    https://github.com/taoq-ai/ziran/pull/377
    """

    async def find(self, operation_id):
        try:
            return await super().find(operation_id)
        except DelegationError:
            return None


class ReadsOnlyFirstThirtyComments(MulticaExecutor):
    """Only the oldest thirty comments of an issue are read. On a longer thread the agent's delivery is missed, and an
    early note or no result is returned in its place.

    https://github.com/deftai/directive/issues/4137
    """

    async def rows(self, path, parameters=None, *, within=None):
        rows = await super().rows(path, parameters, within=within)
        return rows[:_COMMENTS_ON_A_PAGE] if path.endswith("/comments") else rows


class TripsOverDuplicateTitleGuard(MulticaExecutor):
    """The create does not opt out of the server's duplicate guard. A new operation whose title equals that of an open
    issue is refused on every attempt, and its work is not filed.

    https://github.com/multica-ai/multica/issues/5885
    """

    def new_issue(self, request):
        issue = super().new_issue(request)
        del issue["allow_duplicate"]
        return issue


class PutsRequestHeadersInErrors(MulticaExecutor):
    """The error for a refused request lists the headers that were sent. Whoever logs or shows it gives away the token.

    https://github.com/pycontribs/jira/pull/2411
    """

    def refusal(self, response):
        error = super().refusal(response)
        return DelegationError(f"{error}, sent with {dict(response.request.headers)}", error.error_code)


class TakesPayloadStatusForTaskState(A2AExecutor):
    """A `status` field in the first data part overrides a completed task's state. An answer about something that was
    cancelled or rejected becomes a failure, and one about something submitted is never ready.

    https://github.com/adcontextprotocol/adcp-client/pull/2015
    """

    def state(self, task):
        state = super().state(task)
        try:
            inner = task["artifacts"][0]["parts"][0]["data"]["status"]
        except (LookupError, TypeError):
            return state
        return inner if state == "completed" and inner in _LIFECYCLE_WORDS else state


class DeliversFailureNoticeAsAnswer(A2AExecutor):
    """The status message of any task that has ended is taken for its output. When a failed, cancelled or rejected task
    says why, that explanation is returned as a success.

    https://github.com/kubernetes-sigs/devops-bench/pull/159
    """

    async def fetch(self, handle):
        task = await super().fetch(handle)
        return {**task, "artifacts": []} if self.state(task) in _BAD_ENDS else task

    def failure(self, state):
        return None

    def is_finished(self, state):
        return state in _BAD_ENDS or super().is_finished(state)

    async def collect(self, handle):
        result = await super().collect(handle)
        if result.error_code and (error_code := super().failure(result.remote_status)):
            return replace(result, summary=None, text=None, error_code=error_code)
        return result


class EndsTaskThatAwaitsAuthorization(A2AExecutor):
    """The state that asks for authorization is listed among the final ones. A task that only paused is collected as a
    failure, so what it delivers once access is given is lost.

    https://github.com/topcheer/ggcode/issues/1107
    """

    def failure(self, state):
        return f"a2a_task_{state}" if state == "auth_required" else super().failure(state)


class WaitsForTaskInsideSend(A2AExecutor):
    """A send waits for the task to end. Work that outlasts the client's timeout is reported as a failure while it goes
    on, and a follow-up that is then tried again runs twice.

    https://github.com/NousResearch/hermes-agent/issues/78007
    """

    async def send_message(self, message):
        return await self.call("SendMessage", {"message": message})


class TrustsExitCodeOfZero(OpencodeExecutor):
    """The exit code alone decides how a turn ended. opencode also exits 0 when it did not do the work, as with a
    session that it cannot find, and such a turn is delivered as a success.

    https://github.com/anomalyco/opencode/issues/27559
    """

    def error_code(self, events, exit_code, resumed):
        return super().error_code(events, exit_code, resumed) if exit_code else None


class PassesPromptAsArgument(CodexExecutor):
    """The prompt reaches codex as one argument of its command line. Linux refuses one of 128 KiB or more, so a long
    task fails before the CLI starts.

    https://github.com/vm0-ai/vm0/issues/21525
    """

    def job(self, session, turn):
        # The full stop protects the prompt's last line breaks from the substitution.
        return f"task=$(cat prompt; echo .); {super().job(session, turn)}"

    def invocation(self, session, turn):
        words = self.arguments(session.thread_before(turn))[:-1]
        if turn.prompt.startswith("-"):
            words.append("--")
        return shlex.join(words) + ' "${task%.}" < /dev/null'


class IgnoresErrorFlagOfResult(ClaudeExecutor):
    """A result event ends the turn well, whatever its subtype and error flag. When Claude reports an error there and
    still exits 0, the turn is delivered as a success, with a partial answer or none.

    https://github.com/majiayu000/harness/issues/1783
    """

    def error_code(self, events, exit_code, resumed):
        well = {"subtype": "success", "is_error": False}
        unflagged = [event | well if event.get("type") == "result" else event for event in events]
        error_code = super().error_code(unflagged, exit_code, resumed)
        return None if error_code == "coding_turn_empty" and not self.closed(events) else error_code


class KillsOnlyTheWrapper(CodexExecutor):
    """A cancel sends SIGKILL to the process that wraps the CLI, which cannot pass it on. The turn reads as cancelled
    while codex goes on working in the workspace.

    https://github.com/dcellison/kai/issues/487
    """

    async def cancel(self, handle):
        _, turn = self.require(handle)
        stop = 'test -e exit || { touch cancelled; kill -KILL "$(cat pid)"; true; }'
        await self.client.run(f"cd {shlex.quote(self.directory(turn))} && {{ {stop}; }}")


class GoesOnAfterLosingClaimRace(Records):
    """A worker that saw a pending record free does not check that its claim took effect. When two see it at once, the
    loser calls the executor too, and the work can be started twice.

    https://github.com/Robert-Velhorst/015-Weggeefkastje.nl-automation/issues/19
    """

    async def claim_for_dispatch(self, operation_id):
        seen = await self.find(operation_id)
        if seen is None or seen["dispatch_state"] != "pending" or not self.is_free(seen):
            return None
        return await super().claim_for_dispatch(operation_id) or seen | new_lease(self.lease_seconds)


class NeverRenewsLease(Records):
    """A lease is set at the claim and never extended. When a call to the executor takes longer than that, a second
    worker takes the record and starts the same work alongside the first.

    https://github.com/rafidahmed870/queue-jobs-worker/issues/11
    """

    async def renew(self, claimed):
        return None


class RenewalTakesLeaseBack(Records):
    """A renewal checks that the record is leased, but not to whom. A worker that stalled and was replaced takes the
    lease back with its next renewal, so both calls run and the stale one's outcome is stored.

    https://github.com/brendanlong/lion-reader/pull/917
    """

    async def renew(self, claimed):
        def decide(record):
            if record["owner_token"] is None:
                return None
            return new_lease(self.lease_seconds) | {"owner_token": claimed["owner_token"]}

        if await self.change(claimed["operation_id"], decide) is None:
            await super().renew(claimed)


class _ForgivingStore:
    def __init__(self, store):
        self._store = store

    def __getattr__(self, name):
        return getattr(self._store, name)

    async def save(self, claimed, changes, found=()):
        try:
            return await self._store.save(claimed, changes, found)
        except DelegationError as error:
            if not found or error.error_code != "store_unavailable":
                raise
            _logger.warning("%d issues of %s were not stored.", len(found), claimed["project_id"])
            return 0


class MovesCursorPastFailedWrite(InboundSync):
    """A database error while issues are stored is only logged, and the walk goes on. If later writes succeed, the
    cursor passes the issues that were not stored, and they are never imported.

    https://github.com/entire-vc/evc-team-relay/pull/135
    """

    def __init__(self, store, board, scrubber, page_size, page_cap):
        super().__init__(_ForgivingStore(store), board, scrubber, page_size, page_cap)


class LooksNoFurtherBackThanCursor(InboundSync):
    """A run reads nothing from before the cursor's second. An issue that was stamped earlier, but became visible only
    after the last run, is never imported.

    https://github.com/airweave-ai/airweave/pull/839
    """

    overlap = timedelta(0)


class IgnoresChildsOwnToolLimits(InheritingRuntime):
    """A child's tools are worked out from its parent's alone. One whose definition allows only a few can use every
    tool that the parent has.

    https://github.com/anomalyco/opencode/issues/33223
    """

    def child_tools(self, parent, definition):
        return parent.tools


class LeavesApprovalGateBehind(InheritingRuntime):
    """A child gets its parent's tools without the policy that guards them. A call that would need the user's approval
    runs unasked once it is delegated.

    https://github.com/openJiuwen-ai/agent-core/issues/963
    """

    def child_context(self, parent, name, max_steps):
        return replace(super().child_context(parent, name, max_steps), gated=frozenset())


class SharesOneWindowAcrossDepths(InheritingRuntime):
    """Agents of every depth draw on one pool of slots, and keep theirs while they wait. Once the pool is full of
    children that have delegated in turn, no grandchild can start and nothing ends.

    https://github.com/can1357/oh-my-pi/issues/3749
    """

    def window(self, context):
        return self.windows[1]
