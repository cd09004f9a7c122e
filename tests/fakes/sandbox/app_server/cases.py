"""Conversations with `codex app-server`. Each is played on the real program, for its recording, and on the fake."""

import asyncio
import json
from signal import SIGINT, SIGTERM

from delegate_check.fakes.sandbox.replies import BrokenStream, HttpError, Response, ShellCall, SubAgent, WriteCall
from delegate_check.harness.program_endings import Kill
from delegate_check.harness.programs import Invocation

CASES = {}
UNKNOWN = "0f79e147-1ec6-4dfe-8fcf-68e804ef2734"
HELLO = {"clientInfo": {"name": "caller", "version": "1.0"}}
ANSWER, SECOND = Response(("The answer:\u2028é.",)), Response(("The second answer.",))
RISKY = Response(tool=ShellCall("printf done", "done", needs_approval=True))
WRITE = Response(tool=WriteCall("notes.txt", "A note.\n"))
ELICITS = Response(tool=ShellCall("deploy", "done", via_mcp=True))
ASKS = {"approvalPolicy": "on-request", "sandbox": "read-only"}
FREE, NEVER = {"sandbox": "danger-full-access"}, {"approvalPolicy": "never"}
PATIENCE_SECONDS, QUIET_SECONDS = 60, 0.7


class Caller:
    """Writes what it sends and what it gets to `log`."""

    def __init__(self, program, cwd, env, files):
        self.program, self.cwd, self.env, self.files = program, cwd, env, files
        self.log, self.next_id, self.process = [], 0, None

    def spawn(self, *arguments):
        self.stdin, self.stdout, self.stderr = asyncio.StreamReader(), asyncio.StreamReader(2**24), bytearray()
        self.unread = []
        streams = self.stdin.read, self.stdout.feed_data, self.stderr.extend
        argv = ["codex", *(arguments or ["app-server"])]
        self.process = asyncio.ensure_future(self.program(Invocation(argv, self.env, self.cwd, self.files, *streams)))
        self.process.add_done_callback(lambda _: self.stdout.feed_eof())

    async def connect(self, *arguments, **capabilities):
        self.spawn(*arguments)
        await self.request("initialize", **HELLO, capabilities=capabilities)
        self.send({"method": "initialized"})

    def send(self, message):
        self.log.append({"sent": message})
        self.stdin.feed_data((message if isinstance(message, str) else json.dumps(message)).encode() + b"\n")

    async def receive(self, seconds=PATIENCE_SECONDS):
        if line := await asyncio.wait_for(self.stdout.readline(), seconds):
            self.log.append({"got": json.loads(line)})
            self.unread.append(json.loads(line))
        return line

    async def until(self, wanted):
        while not (found := next(filter(wanted, self.unread), None)):
            assert await self.receive(), (await self.process, self.stderr)
        self.unread.remove(found)
        return found

    async def event(self, method):
        return await self.until(lambda message: message.get("method", "").endswith(method))

    async def request(self, method, **params):
        self.next_id += 1
        self.send({"id": self.next_id, "method": method, "params": params})
        reply = await self.until(lambda message: message.get("id") == self.next_id and "method" not in message)
        return reply.get("result")

    async def settle(self):
        try:
            while await self.receive(QUIET_SECONDS):
                pass
        except TimeoutError:
            return

    async def thread(self, **settings):
        if not self.process:
            await self.connect()
        self.thread_id = (await self.request("thread/start", **settings))["thread"]["id"]
        await self.event("thread/started")
        return self.thread_id

    async def on_thread(self, method, **params):
        return await self.request(method, threadId=self.thread_id, **params)

    async def begin(self, text="The task.", **params):
        self.turn_id = (await self.on_thread("turn/start", input=said(text), **params))["turn"]["id"]

    async def ending(self):
        await self.until(lambda m: m.get("method") == "turn/completed" and m["params"]["turn"]["id"] == self.turn_id)
        await self.settle()

    async def turn(self, text="The task.", **params):
        await self.begin(text, **params)
        await self.ending()

    async def close(self):
        self.stdin.feed_eof()
        while await self.receive():
            pass
        self.log.append({"exit": -SIGINT if self.process.cancelled() else self.process.result()})
        self.process = None


def said(text):
    return [{"type": "text", "text": text}]


def case(*replies, name=None, **arguments):
    def register(play):
        CASES[name or play.__name__] = replies, lambda caller: play(caller, **arguments)
        return play

    return register


@case(ANSWER, name="plain")
@case(Response((" \n",)), name="blank_answer")
@case(Response(("First.\n\n", "Second."), reasoning="Thinking."), name="reasoning_and_two_messages")
@case(HttpError(400, "Bad request."), name="http_400")
@case(*[HttpError(401, "Bad key.")] * 6, name="http_401")
@case(HttpError(429, "Slow down."), name="http_429")
@case(HttpError(429, "Slow down.", 1), ANSWER, name="http_429_retry_after")
@case(*[HttpError(500, "Broken.")] * 5, ANSWER, name="http_500_then_ok")
@case(Response(("Half an ans",), token_limit=True), name="token_limit")
@case(BrokenStream(), ANSWER, name="stream_dropped")
@case(BrokenStream("unfinished", "A whole message."), ANSWER, name="stream_unfinished")
@case(*[BrokenStream()] * 6, name="stream_always_dropped")
@case(Response(("A note.",), ShellCall("printf done", "done")), ANSWER, name="command", **FREE)
@case(Response(("A note.",), ShellCall("printf done", "done")), Response(("",)), name="note_and_no_answer", **FREE)
@case(Response(tool=ShellCall("exit 3", "", 3)), ANSWER, name="command_fails", **FREE)
@case(RISKY, ANSWER, name="approval_never", **NEVER)
@case(WRITE, ANSWER, name="write", **FREE)
@case(WRITE, ANSWER, name="write_read_only", **NEVER)
@case(SubAgent("The child's answer."), Response(tool=ShellCall("true")), ANSWER, name="sub_agent", **FREE)
async def one_turn(caller, **settings):
    await caller.thread(**settings)
    await caller.turn()


@case(RISKY, ANSWER, name="approval_accept", result={"decision": "accept"})
@case(RISKY, RISKY, ANSWER, name="approval_for_session", result={"decision": "acceptForSession"})
@case(RISKY, ANSWER, name="approval_decline", result={"decision": "decline"})
@case(RISKY, ANSWER, name="approval_cancel", result={"decision": "cancel"})
@case(RISKY, ANSWER, name="approval_misspelt", result={"decision": "approved"})
@case(RISKY, ANSWER, name="approval_error", error={"code": -32601, "message": "Unknown."})
@case(
    RISKY,
    ANSWER,
    name="approval_untrusted",
    settings={**FREE, "approvalPolicy": "untrusted"},
    result={"decision": "accept"},
)
@case(RISKY, ANSWER, name="approval_full_access", settings={**ASKS, **FREE}, result={"decision": "accept"})
@case(
    WRITE, ANSWER, name="write_accept", settings={**FREE, "approvalPolicy": "untrusted"}, result={"decision": "accept"}
)
@case(WRITE, ANSWER, name="write_decline", result={"decision": "decline"})
@case(WRITE, ANSWER, name="write_error", error={"code": -32601, "message": "Unknown."})
@case(ELICITS, ANSWER, name="elicitation_never", settings=NEVER, result={"action": "accept", "content": {}})
@case(
    ELICITS,
    ANSWER,
    name="elicitation_never_full_access",
    settings={**FREE, **NEVER},
    result={"action": "accept", "content": {}},
)
@case(ELICITS, ANSWER, name="elicitation_full_access", settings=FREE, result={"action": "accept", "content": {}})
@case(ELICITS, ANSWER, name="elicitation_cancel", result={"action": "cancel"})
@case(RISKY, ANSWER, name="approval_never_full_access", settings={**FREE, **NEVER})
@case(ELICITS, ANSWER, name="elicitation_accept", result={"action": "accept", "content": {}})
@case(ELICITS, ANSWER, name="elicitation_as_decision", result={"decision": "accept"})
@case(ELICITS, ANSWER, name="elicitation_error", error={"code": -32601, "message": "Unknown."})
async def answer_requests(caller, settings=ASKS, **answer):
    await caller.thread(**settings)
    await caller.begin()
    while "id" in (
        got := await caller.until(lambda m: m.get("method") == "turn/completed" or {"id", "method"} <= m.keys())
    ):
        caller.send({"id": got["id"], **answer})
    await caller.settle()


@case(RISKY)
async def interrupt_during_approval(caller):
    await caller.thread(**ASKS)
    await caller.begin()
    await caller.event("requestApproval")
    await caller.settle()
    await caller.on_thread("turn/interrupt", turnId=caller.turn_id)
    await caller.ending()


@case(name="interrupt")
@case(Response(tool=ShellCall("sleep 5", seconds=5)), name="interrupt_during_command", wait_for="commandExecution")
@case(SubAgent("The child's answer.", 30), name="interrupt_with_sub_agent", wait_for="collabAgentToolCall")
async def interrupt(caller, wait_for="userMessage"):
    await caller.thread(**FREE)
    await caller.begin()
    await caller.until(lambda message: message.get("params", {}).get("item", {}).get("type") == wait_for)
    await caller.settle()
    await caller.on_thread("turn/interrupt")
    await caller.on_thread("turn/interrupt", turnId=UNKNOWN)
    await caller.on_thread("turn/interrupt", turnId=caller.turn_id)
    await caller.ending()


@case(ANSWER)
async def after_the_ending(caller):
    await caller.thread()
    await caller.turn()
    await caller.on_thread("turn/interrupt", turnId=caller.turn_id)
    await caller.on_thread("turn/steer", expectedTurnId=caller.turn_id, input=said("More."))
    await caller.on_thread("thread/name/set", name="A name")
    await caller.settle()
    await caller.on_thread("thread/resume", excludeTurns=True)
    await caller.request("thread/loaded/list")
    await caller.on_thread("thread/unsubscribe")
    await caller.on_thread("thread/unsubscribe")
    await caller.on_thread("thread/archive")
    await caller.settle()
    await caller.request("thread/list")
    await caller.on_thread("thread/resume")


@case(RISKY, ANSWER)
async def steer(caller):
    await caller.thread(**ASKS)
    await caller.begin()
    request = await caller.event("requestApproval")
    await caller.settle()
    await caller.on_thread("turn/steer", expectedTurnId=UNKNOWN, input=said("Lost."))
    await caller.on_thread("turn/steer", expectedTurnId=caller.turn_id, input=said("Also this."))
    await caller.begin("And this.")
    await caller.on_thread("thread/read")
    await caller.on_thread("thread/turns/list", limit=1)
    caller.send({"id": request["id"], "result": {"decision": "decline"}})
    await caller.ending()


@case(ANSWER, HttpError(400, "Bad request."), SECOND)
async def two_threads(caller):
    first = await caller.thread()
    await caller.turn()
    await caller.thread(ephemeral=True, model="gpt-5.5")
    await caller.turn("Another task.")
    caller.thread_id = first
    await caller.turn("A follow-up.")
    await caller.request("thread/list")


@case(ANSWER, SECOND)
async def resume(caller):
    await caller.thread(**FREE, approvalPolicy="on-request")
    await caller.turn()
    await caller.close()
    await caller.connect()
    await caller.on_thread("turn/start", input=said("Too early."))
    await caller.on_thread("thread/read")
    await caller.on_thread("thread/resume")
    await caller.settle()
    await caller.turn("A follow-up.")
    page = await caller.on_thread("thread/turns/list", limit=1)
    await caller.on_thread("thread/turns/list", cursor=page["nextCursor"], itemsView="full")


@case(name="input_closed")
@case(name="sigterm", signal=SIGTERM)
@case(name="sigint", signal=SIGINT)
async def ended_during_turn(caller, signal=None):
    await caller.thread()
    await caller.begin()
    await caller.event("item/completed")
    await caller.settle()
    if signal:
        Kill(signal).send(caller.process)
        await asyncio.wait([caller.process], timeout=3)
        caller.log.append({"ended": caller.process.done()})
    if signal != SIGINT:  # It would leave the turn without a time of ending, which the fake always gives.
        await caller.close()
        await caller.connect()
        await caller.on_thread("thread/read", includeTurns=True)
        await caller.settle()


@case()
async def mistakes(caller):
    caller.spawn()
    await caller.request("thread/start")
    await caller.request("initialize")
    await caller.request("initialize", **HELLO)
    await caller.request("initialize", **HELLO)
    for line in (
        "not JSON",
        "[]",
        {"method": "no/such"},
        {"id": 77, "result": {}},
        {"id": "bare", "method": "thread/start"},
    ):
        caller.send(line)
    await caller.settle()
    await caller.request("newConversation")
    for method in ("thread/resume", "thread/read", "turn/start", "thread/turns/list"):
        for thread_id in (UNKNOWN, "nonsense"):
            await caller.request(method, threadId=thread_id, input=said("The task."))
    for settings in (
        {"sandbox": "workspaceWrite"},
        {"approvalPolicy": "onRequest"},
        {"approvalPolicy": "on-failure"},
        {"cwd": 1},
        {"dynamicTools": []},
    ):
        await caller.request("thread/start", **settings)
    await caller.thread(noSuchField=1)
    await caller.on_thread("thread/read", includeTurns=True)
    await caller.on_thread("thread/resume")
    await caller.on_thread("turn/start")
    for given in ("The task.", [{"text": "The task."}], [{"type": "text"}], [{"type": "input_text", "text": "x"}]):
        await caller.on_thread("turn/start", input=given)
    await caller.on_thread("turn/start", input=said("The task."), sandboxPolicy={"type": "workspace-write"})
    await caller.on_thread("turn/start", input=said("x"), sandboxPolicy="read-only")
    await caller.settle()


@case()
async def first_calls(caller):
    await caller.connect(experimentalApi=True)
    for method in FIRST_CALLS:
        await caller.request(method)
    await caller.settle()


FIRST_CALLS = (
    *("account/read", "getAuthStatus", "account/rateLimits/read", "model/list", "config/read", "thread/list"),
    *("configRequirements/read", "mcpServerStatus/list", "thread/loaded/list", "skills/list", "collaborationMode/list"),
)


@case(Response(('{"answer": "The answer."}',)))
async def settings(caller):
    options = (
        "-c",
        "sandbox_mode=workspace-write",
        "app-server",
        "--listen",
        "stdio://",
        "-c",
        "approval_policy=on-request",
    )
    await caller.connect(*options, optOutNotificationMethods=["item/agentMessage/delta", "thread/status/changed"])
    await caller.thread(cwd=caller.cwd)
    await caller.thread(config={"sandbox_mode": "danger-full-access"}, approvalsReviewer="auto_review")
    await caller.turn(sandboxPolicy={"type": "readOnly"}, approvalPolicy="never", outputSchema={"type": "object"})
    await caller.on_thread("thread/resume", excludeTurns=True)


@case()
async def options_before_the_command(caller):
    await caller.connect("-m", "other", "-s", "danger-full-access", "-a", "never", "app-server")
    for cwd in (None, caller.cwd, "missing"):
        await caller.thread(cwd=cwd)
