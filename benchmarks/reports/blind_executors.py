"""Faults from public bug reports, planted in the reference executors. Model-written, without sight of the claims."""

import json
import re
import shlex
import uuid
from dataclasses import replace

from delegate_check.contract import DelegationError, DelegationRequest, DelegationResult
from delegate_check.references.a2a import A2AExecutor
from delegate_check.references.child_agent import ChildAgentExecutor
from delegate_check.references.multica import MulticaExecutor
from delegate_check.references.sandbox import ClaudeExecutor, CodexExecutor, OpencodeExecutor
from delegate_check.references.sandbox.opencode import parts
from delegate_check.references.sandbox.turns import Outcome, Turn, digest

_PREVIEW_CHARACTERS = 2000


class ContinuesWithOptionThatCreates(ClaudeExecutor):
    """A follow-up names its thread with `--session-id`, which asks for a new session of that id. Claude refuses an id
    that is taken, so no follow-up is ever carried out.

    https://github.com/Team-Commonly/commonly/pull/207
    """

    def arguments(self, thread_id):
        return [*super().arguments(None), *(["--session-id", thread_id] if thread_id else [])]


class ResumesThreadThatStillRuns(ClaudeExecutor):
    """A follow-up starts a process without regard to the one that the thread already has. If that one has not ended,
    two agents work in the same conversation and workspace at once.

    https://github.com/siteboon/claudecodeui/issues/884
    """

    async def follow_up(self, handle, task):
        try:
            return await super().follow_up(handle, task)
        except DelegationError as error:
            if error.error_code != "session_busy":
                raise
        session, _ = self.require(handle)
        thread_id = self.thread_id(self.events(await self.output(session.turns[-1])))
        turn = Turn(digest(session.id, str(len(session.turns) + 1)), task)
        session = self.store.save(session.id, turn)
        # Never stored: it only tells `start` which thread to resume.
        session.turns[-2].outcome = Outcome("running", thread_id=thread_id)
        await self.start(session, turn)
        return self.handle(handle.operation_id, session, turn)


class DeliversEventStreamAsAnswer(CodexExecutor):
    """The result is all that codex printed, not the message in it. The caller gets lines of events, with the answer
    escaped inside one of them.

    https://github.com/awf-project/cli/issues/361
    """

    def answer(self, events):
        answer = super().answer(events)
        return (
            "\n".join(json.dumps(event, ensure_ascii=False) for event in events) if (answer or "").strip() else answer
        )


class ChargesWholeThreadToEachTurn(CodexExecutor):
    """The token total that codex gives for its thread is reported as the turn's own. Every follow-up is charged again
    for all the turns before it.

    https://github.com/multica-ai/multica/issues/5568
    """

    def usage(self, events, earlier):
        return super().usage(events, [])


class PutsPromptInDoubleQuotes(CodexExecutor):
    """The prompt stands between double quotes on a shell's command line. The shell runs what the task has in backticks
    and expands its variables, so commands run unasked and codex gets another task, or none.

    https://github.com/openai/codex-plugin-cc/issues/388
    """

    def invocation(self, session, turn):
        words = self.arguments(session.thread_before(turn))[:-1]
        if turn.prompt.startswith("-"):
            words.append("--")
        escaped = re.sub(r'["\\]', r"\\\g<0>", turn.prompt)
        return f'{shlex.join(words)} "{escaped}" < /dev/null'


class LeavesSandboxModeToDefault(CodexExecutor):
    """codex is started without a sandbox mode. Unless the user's own settings widen it, it may not change anything and
    nobody can approve more, so a task that has to write is left undone.

    https://github.com/EveryInc/compound-engineering-plugin/pull/363
    """

    def arguments(self, thread_id):
        return [word for word in super().arguments(thread_id) if word not in ("-s", "workspace-write")]


class TakesEndOfOutputForEndOfWork(OpencodeExecutor):
    """A turn is a success unless opencode prints an error or exits with one. When the model's stream dies halfway and
    opencode exits 0, the unfinished turn is delivered as completed.

    https://github.com/multica-ai/multica/issues/5233
    """

    def error_code(self, events, exit_code, resumed):
        error_code = super().error_code(events, exit_code, resumed)
        has_complained = any(event.get("type") == "error" for event in events)
        return None if error_code == "coding_turn_incomplete" and not has_complained else error_code


class FailsTurnForRecoveredToolError(OpencodeExecutor):
    """Any tool call that went wrong fails the turn. An agent that tried another way and finished the work is reported
    as failed, and its answer is lost.

    https://github.com/paperclipai/paperclip/issues/932
    """

    def error_code(self, events, exit_code, resumed):
        has_stumbled = any(call.get("state", {}).get("status") == "error" for call in parts(events, "tool_use"))
        return super().error_code(events, exit_code or int(has_stumbled), resumed)


class FollowsUpOnEndedTask(A2AExecutor):
    """Every follow-up names the last task, even one that has ended. The agent refuses a message to such a task, so a
    conversation cannot go on after its first answer.

    https://github.com/espennilsen/pi/pull/116
    """

    async def follow_up(self, handle, text):
        if handle.external_url:  # A direct reply, which has no task to name.
            return await super().follow_up(handle, text)
        message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": text}]}
        reply = await self.send_message(message | {"contextId": handle.session_id, "taskId": self.task_id(handle)})
        return self.handle_for(handle.operation_id, reply)


class TakesQuestionForFailure(A2AExecutor):
    """A task that waits for input is reported as failed. The caller gives up on work that one answer would have
    finished, while the task stays open.

    https://github.com/adcontextprotocol/adcp-client/pull/156
    """

    def failure(self, state):
        return "a2a_task_failed" if state == "input_required" else super().failure(state)


class DropsDataParts(A2AExecutor):
    """Parts that hold structured data are passed over. An answer that is all data counts as no result, and one that
    comes with a note is delivered as the note alone.

    https://github.com/BerriAI/litellm/pull/28593
    """

    def text_of(self, part):
        return "" if "data" in part else super().text_of(part)


class JoinsStatusMessageToArtifacts(A2AExecutor):
    """The last status message and the artifacts are both taken for the answer. When an agent repeats its answer there,
    the result has it twice; any other remark becomes part of the result.

    https://github.com/cap-js/agents/pull/86
    """

    def delivery(self, task):
        remark = super().delivery({**task, "artifacts": []}) if task.get("artifacts") else []
        return remark + super().delivery(task)


class NamesNoProtocolVersion(A2AExecutor):
    """Requests do not say which version of A2A they speak. A server must then take them for 0.3, and one that speaks
    only 1.0 refuses them all, so no work is ever started there.

    https://github.com/api7/aisix/pull/914
    """

    def headers(self):
        return {name: value for name, value in super().headers().items() if name != "A2A-Version"}


class MakesMarkerFromTitle(MulticaExecutor):
    """The marker is made from the task's heading, and leaves out which operation asked for it. A later operation with
    the same heading adopts the earlier one's issue, and its own work is never filed.

    https://github.com/anthony-chaudhary/fak/issues/8535
    """

    async def dispatch(self, request):
        heading = self.new_issue(request)["title"]
        handle = await super().dispatch(DelegationRequest(heading, request.project_id, request.task))
        return replace(handle, operation_id=request.operation_id)


class TakesFailedPollForFailedWork(MulticaExecutor):
    """A request that fails while the work is being watched counts as a failure of the work. After one passing outage
    the caller is told of an ending, and never gets what the agent goes on to deliver.

    https://github.com/theimaginaryfoundation/what-iff/pull/60
    """

    async def status(self, handle):
        try:
            return await super().status(handle)
        except DelegationError as error:
            if error.error_code != "multica_request_failed":
                raise
            return "failed"

    async def collect(self, handle):
        try:
            return await super().collect(handle)
        except DelegationError as error:
            if error.error_code != "multica_request_failed":
                raise
            return DelegationResult(remote_status="failed", error_code="multica_work_failed")


class WaitsForAgentToMoveIssue(MulticaExecutor):
    """Work counts as finished only once the agent has moved its issue on. When a run delivers and ends without doing
    so, the caller waits for ever.

    https://github.com/vikasprogrammer/agentric/pull/560
    """

    def is_finished(self, category, runs):
        return category in ("in_review", "done") and super().is_finished(category, runs)


class KnowsRunsOnlyInMemory(ChildAgentExecutor):
    """The list that leads from a handle to its child's run is kept in memory. After a restart the run and its answer
    are still stored, but the caller is told that there is no such work.

    https://github.com/code-yeongyu/oh-my-openagent/issues/3895
    """

    _dispatched_here = frozenset()

    async def dispatch(self, request):
        self._dispatched_here |= {request.operation_id}
        return await super().dispatch(request)

    def _find(self, handle):
        return super()._find(handle) if handle.operation_id in self._dispatched_here else None


class CutsAnswerWithoutSayingSo(ChildAgentExecutor):
    """Only the first 2,000 characters of a child's answer are handed over, with no sign of the cut. A longer answer
    arrives as a success that stops in the middle.

    https://github.com/vstorm-co/subagents-pydantic-ai/issues/55
    """

    async def collect(self, handle):
        result = await super().collect(handle)
        return replace(result, text=result.text and result.text[:_PREVIEW_CHARACTERS])
