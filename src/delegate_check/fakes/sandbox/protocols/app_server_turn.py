"""One turn of `codex app-server`: the model's replies as notifications, and as requests to the caller."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from delegate_check.fakes.sandbox.codex_home import model_warning
from delegate_check.fakes.sandbox.codex_retries import TOKEN_LIMIT, Retries
from delegate_check.fakes.sandbox.protocols.app_server_threads import CodexThread, TurnRecord, agent_message, nulls
from delegate_check.fakes.sandbox.protocols.app_server_tools import Tools
from delegate_check.fakes.sandbox.protocols.peer import Json, RpcError
from delegate_check.fakes.sandbox.replies import (
    AskCaller,
    BrokenStream,
    Exit,
    HttpError,
    Response,
    Stop,
    SubAgent,
    Usage,
)
from delegate_check.fakes.sandbox.threads import Thread, Turn, TurnState

if TYPE_CHECKING:
    from delegate_check.fakes.sandbox.protocols.app_server import AppServer

_NO_RATE_LIMITS = {
    "limitId": "codex",
    **nulls("limitName normalModelSlug primary secondary credits individualLimit spendControlReached planType"),
    "rateLimitReachedType": None,
}


class TurnRun:
    def __init__(self, server: "AppServer", thread: CodexThread, turn: Turn, root_id: str | None = None) -> None:
        self.server, self.thread, self.turn, self.settings = server, thread, turn, thread.settings
        self.id = server.cli.new_id()
        self.record = TurnRecord(self.id, root_id or self.id, turn, server.cli.clock.now())
        self.waiting_input: list[Json] = []
        """User messages that the model has not seen yet."""
        self.owes_reply = False
        """The reply to its `turn/start` is being held back."""
        self._retries = Retries()
        self._unreported_usage: Usage | None = None
        self._open_request: tuple[int, Json] | None = None
        """Its id, and the item that it is about."""
        self._tools = Tools(self)
        thread.turns.append(self.record)
        server.running[thread.id] = self
        if warning := model_warning(self.settings.model):
            server.notify("warning", threadId=thread.id, message=warning)
        self.task = server.peer.spawn(self._play())
        self.task.add_done_callback(lambda _: self._leave("killed"))

    def interrupt(self, acknowledge: Callable[[], None] = lambda: None) -> None:
        """A command that runs is never completed, and an open request is resolved only after the ending."""
        self.task.cancel()
        if self._open_request and self._open_request[1]["type"] != "mcpToolCall":
            self.complete_item(self._open_request[1], status="declined")
        self._report_usage()
        acknowledge()
        self._end("killed")
        self._resolve_request()

    async def _play(self) -> None:
        self.server.set_status(self.thread, "active", activeFlags=[])
        self.server.notify("turn/started", threadId=self.thread.id, turn=self.record.describe())
        while self.turn.state == "running":
            while self.waiting_input:
                self.complete_item(self.start_item(self.waiting_input.pop(0)))
            match await self.turn.next_reply():
                case Response() as response:
                    await self._on_response(response)
                case HttpError() | BrokenStream() as reply:
                    await self._on_failure(reply)
                case SubAgent() as sub_agent:
                    await self._start_sub_agent(sub_agent)
                case AskCaller(method):
                    ids = {"threadId": self.thread.id, "turnId": self.id}
                    self.turn.answers.append(await self.server.peer.ask(method, ids))
                case Stop(text=text):
                    self._say(text)
                    self._end("killed")
                case Exit(code):
                    self._leave("failed")
                    self.server.peer.exit(code)

    async def _on_response(self, response: Response) -> None:
        self._retries, self._unreported_usage = Retries(), response.usage
        if response.reasoning:
            item = self.start_item({"type": "reasoning", "id": self.new_id("rs"), "summary": [], "content": []})
            self.notify("item/reasoning/summaryTextDelta", itemId=item["id"], delta=response.reasoning, summaryIndex=0)
            self.complete_item(item, summary=[response.reasoning])
        for text in self.turn.messages_of(response):
            self._say(text)
        if response.token_limit:
            self._unreported_usage = response.usage and Usage()
            self._report_usage()
            self._fail(TOKEN_LIMIT)
            return
        if response.tool:
            await self._tools.call(response.tool)
        self._report_usage()
        if response.tool is None and self.waiting_input:
            self.turn.repeat_unless_told(response)
        elif response.tool is None:
            if self._tools.diff:
                self.notify("turn/diff/updated", diff=self._tools.diff)
            self._end("completed")

    async def _on_failure(self, reply: HttpError | BrokenStream) -> None:
        if isinstance(reply, BrokenStream):
            self._say(reply.whole_text or reply.partial_text, whole=reply.whole_text is not None)
            self.server.notify("account/rateLimits/updated", rateLimits=_NO_RATE_LIMITS)
        failure = self._retries.after(reply)
        status = reply.status if isinstance(reply, HttpError) else None
        code = {"httpStatusCode": None if status == HTTPStatus.INTERNAL_SERVER_ERROR else status}
        if failure.retry_in_seconds is None:
            kinds = {None: "other", 400: "other", 429: {"responseTooManyFailedAttempts": code}}
            kinds[HTTPStatus.INTERNAL_SERVER_ERROR] = "internalServerError"
            self._fail(failure.message, kinds.get(status, {"httpConnectionFailed": code}))
            return
        if failure.announcement:
            error = _error(failure.announcement, {"responseStreamDisconnected": code}, failure.message)
            self.notify("error", error=error, willRetry=True)
        await asyncio.sleep(failure.retry_in_seconds)

    def _say(self, text: str, *, whole: bool = True) -> None:
        """A whole message comes in two deltas, so that a caller which keeps only one of them shows it."""
        item = self.start_item(agent_message(self.new_id("msg"), ""))
        middle = (len(text) + 1) // 2 if whole else len(text)
        for delta in filter(None, (text[:middle], text[middle:])):
            self.notify("item/agentMessage/delta", itemId=item["id"], delta=delta)
        if whole:
            self.complete_item(item, text=text)

    async def _start_sub_agent(self, sub_agent: SubAgent) -> None:
        """Nothing announces its thread. It is no work of the caller's, so `Threads` does not list it."""
        call = {"type": "collabAgentToolCall", "id": self.new_id("call"), "tool": "spawnAgent", "status": "inProgress"}
        call |= {"senderThreadId": self.thread.id, "prompt": sub_agent.task, "reasoningEffort": "medium"}
        item = self.start_item({**call, "receiverThreadIds": [], "model": "", "agentsStates": {}})
        parent = self.thread.thread
        thread = Thread(self.server.cli.new_id(), parent.cli, parent.home, parent.cwd)
        source = {"subAgent": {"thread_spawn": {"parent_thread_id": parent.id, "depth": 1}}}
        child = replace(
            self.thread, thread=thread, settings=replace(self.settings), source=source, parent_id=parent.id, turns=[]
        )
        self.server.load(child)
        self.server.set_status(child, "idle")
        run = TurnRun(self.server, child, Turn(thread, sub_agent.task, sub_agent.task, self.turn.invocation), self.id)
        run.waiting_input.append(self.server.user_message({"input": [{"text": sub_agent.task}]}))
        if sub_agent.tool:
            run.turn.tool_uses = self.turn.tool_uses  # The caller answers for the sub-agent's calls too.
            run.turn.tell(Response(tool=sub_agent.tool))
        last = HttpError(HTTPStatus.BAD_REQUEST, sub_agent.answer) if sub_agent.fails else Response((sub_agent.answer,))
        asyncio.get_running_loop().call_later(sub_agent.seconds, run.turn.tell, last)
        states = {child.id: {"status": "pendingInit", "message": None}}
        outcome = {"receiverThreadIds": [child.id], "model": self.settings.model, "agentsStates": states}
        self.complete_item(item, status="completed", **outcome)
        self.turn.steps.append(usage := Usage(100, 10))
        self._unreported_usage = usage
        self._report_usage()
        await (asyncio.sleep(0) if sub_agent.seconds else asyncio.wait([run.task]))

    async def ask(self, method: str, item: Json, **question: Any) -> Json:
        use, answer = self.turn.tool_uses[-1], None
        self.server.set_status(self.thread, "active", activeFlags=["waitingOnApproval"])
        request_id, reply = self.server.peer.request(
            method, {"threadId": self.thread.id, "turnId": self.id, **question}
        )
        use.asked, self._open_request = True, (request_id, item)
        try:
            answer = await reply
        except RpcError:
            use.decision = "error"
        use.answered = True
        self._resolve_request()
        self.server.set_status(self.thread, "active", activeFlags=[])
        return answer if isinstance(answer, dict) else {}

    def _resolve_request(self) -> None:
        if self._open_request:
            self.server.notify("serverRequest/resolved", threadId=self.thread.id, requestId=self._open_request[0])
        self._open_request = None

    def _report_usage(self) -> None:
        if self._unreported_usage:
            self.notify("thread/tokenUsage/updated", tokenUsage=self.thread.token_usage(self._unreported_usage))
            self.server.notify("account/rateLimits/updated", rateLimits=_NO_RATE_LIMITS)
        self._unreported_usage = None

    def _fail(self, message: str, kind: object = "other") -> None:
        self.record.error = _error(message, kind)
        self.server.set_status(self.thread, "systemError")
        self.notify("error", error=self.record.error, willRetry=False)
        self._end("failed")

    def _end(self, state: TurnState) -> None:
        self._leave(state)
        if state != "failed":
            self.server.set_status(self.thread, "idle")
        turn = self.record.describe()
        if state == "completed" and self.record.last_message:
            turn |= {"items": self.record.last_message, "itemsView": "summary"}
        self.server.notify("turn/completed", threadId=self.thread.id, turn=turn)
        self.exit_if_told()

    def exit_if_told(self) -> None:
        if self.turn.exits_at_end and self.turn.state != "running" and not self.owes_reply:
            self.server.peer.exit(0)

    def _leave(self, state: TurnState) -> None:
        if self.turn.state == "running":
            self.turn.state, self.record.ended_at = state, self.server.cli.clock.now()
            del self.server.running[self.thread.id]

    def start_item(self, item: Json) -> Json:
        now = self.server.milliseconds()
        item = {**item, "startedAtMs": now, "completedAtMs": None}
        self.notify("item/started", item=item, startedAtMs=now)
        return item

    def complete_item(self, item: Json, **outcome: Any) -> None:
        now = self.server.milliseconds()
        self.record.items.append({**item, **outcome, "completedAtMs": now})
        self.notify("item/completed", item=self.record.items[-1], contentTokenCount=None, completedAtMs=now)

    def notify(self, method: str, **params: Any) -> None:
        self.server.notify(method, threadId=self.thread.id, turnId=self.id, **params)

    def new_id(self, prefix: str) -> str:
        return f"{prefix}_{self.server.cli.choices.getrandbits(96):024x}"


def _error(message: str, kind: object, details: str | None = None) -> Json:
    return {"message": message, "codexErrorInfo": kind, "additionalDetails": details, "misalignment": None}
