"""Conversations with an ACP agent. Each was recorded from the real programs, and is held against the fakes."""

import asyncio
import json
import signal

from delegate_check.fakes.sandbox.replies import BrokenStream, HttpError, Response, ShellCall, Stall, WriteCall

COMMANDS = {"opencode": ["opencode", "acp"], "codex-acp": ["codex-acp"], "claude-agent-acp": ["claude-agent-acp"]}
ASKING_MODES = {"codex-acp": "read-only", "claude-agent-acp": "default"}
ASKING_VARIABLES = {"OPENCODE_PERMISSION": '{"bash": "ask", "edit": "ask"}'}
WITHOUT_SANDBOX = {"INITIAL_AGENT_MODE": "agent-full-access"}
"""codex's sandbox makes folders in /tmp while a command runs, and leaves them if it is stopped."""
ANSWER = Response(("The answer is 42.",))
RISKY = Response(("I will make it.",), ShellCall("truncate -s 0 made.txt", needs_approval=True))
WRITE = Response(tool=WriteCall("hello.txt", "hello\n"))
CASES = {}
TOO_SLOW = {("claude-agent-acp", "http_401")}
"""It retries for three minutes."""


class Conversation:
    """The caller's side. `place` starts programs and scripts their model, be they real or fake."""

    def __init__(self, name, place):
        self.name, self.place, self.log, self.session = name, place, [], None
        self.choose = lambda request: None
        self._next_id = 100

    async def start(self, variables=None, **capabilities):
        await self.launch(variables)
        await self.call("initialize", protocolVersion=1, clientCapabilities=capabilities)

    async def launch(self, variables=None):
        self.child = await self.place.start(COMMANDS[self.name], variables or {})

    async def open(self, *, asking=False, **capabilities):
        await self.start(ASKING_VARIABLES if asking else WITHOUT_SANDBOX, **capabilities)
        await self.new_session()
        if asking and self.name in ASKING_MODES:
            await self.call("session/set_mode", sessionId=self.session, modeId=ASKING_MODES[self.name])

    async def new_session(self):
        self.session = (await self.call("session/new", cwd=self.place.cwd, mcpServers=[]))["result"]["sessionId"]
        await self.pause()
        return self.session

    def write(self, **message):
        self.log.append({"sent": {"jsonrpc": "2.0", **message}})
        self.child.write(json.dumps(self.log[-1]["sent"]).encode() + b"\n")

    def send(self, method, **params):
        self._next_id += 1
        self.write(id=self._next_id, method=method, params=params)
        return self._next_id

    def begin(self, *replies, text="Do the task."):
        self.place.script(replies)
        return self.send("session/prompt", sessionId=self.session, prompt=[{"type": "text", "text": text}])

    async def prompt(self, *replies, **options):
        await self.reply_to(self.begin(*replies, **options))
        await self.pause()

    async def call(self, method, **params):
        return await self.reply_to(self.send(method, **params))

    async def reply_to(self, request_id):
        return await self.until(lambda message: message.get("id") == request_id and "method" not in message)

    async def until_update(self, kind):
        await self.until(lambda message: message.get("params", {}).get("update", {}).get("sessionUpdate") == kind)

    async def until_model_speaks(self):
        await self.until(lambda message: "messageId" in message.get("params", {}).get("update", {}))

    async def until(self, is_wanted, seconds=90):
        async with asyncio.timeout(seconds):
            while line := await self.child.readline():
                self.log.append({"got": (message := json.loads(line))})
                if is_wanted(message):
                    return message
                if "method" in message and "id" in message and (answer := self.choose(message)):
                    self.write(id=message["id"], **answer)
        return None

    async def pause(self, seconds=0.7):
        try:
            await self.until(lambda _: False, seconds)
        except TimeoutError:
            return

    def cancel(self):
        self.write(method="session/cancel", params={"sessionId": self.session})

    async def end(self, with_signal=None):
        self.log.append({"ended by": with_signal.name if with_signal else "the end of input"})
        self.child.end(with_signal)
        await self.until(lambda _: False)
        self.log.append({"exit": await self.child.wait(), "files": self.place.files()})


def case(function):
    CASES[function.__name__] = function
    return function


def turn(name, *replies, asking=False, choose=None, **capabilities):
    async def converse(talk):
        await talk.open(asking=asking, **capabilities)
        talk.choose = choose or pick("allow_once")
        await talk.prompt(*replies)
        await talk.end()

    CASES[name] = converse


def pick(kind):
    def choose(request):
        if request["method"] != "session/request_permission":
            return {"result": {}}
        options = request["params"]["options"]
        option = next((one for one in options if one["kind"] == kind), options[0])
        return {"result": {"outcome": {"outcome": "selected", "optionId": option["optionId"]}}}

    return choose


def outcome(**fields):
    return lambda _: {"result": {"outcome": fields}}


turn("answer", Response(("Line one.\u2028Zwölf 字.",), reasoning="Let me think."))
turn("two_messages", Response(("First.\n\n", "Second.")))
turn("no_answer", Response())
turn(
    "commands",
    Response(("I will look.",), ShellCall("echo hello", "hello\n")),
    Response(tool=ShellCall("false", "", 1)),
    ANSWER,
)
turn("write", WRITE, ANSWER)
turn("http_400", HttpError(400, "Scripted failure."))
turn("http_401", HttpError(401, "Scripted failure."))
turn("http_403", HttpError(403, "Scripted failure."))
turn("http_429_once", HttpError(429, "Scripted failure."), ANSWER)
turn("http_500_once", HttpError(500, "Scripted failure."), ANSWER)
turn("token_limit", Response(("Half an ans",), token_limit=True))
turn("token_limit_once", Response(("Half an ans",), token_limit=True), ANSWER)
turn("stream_dropped", BrokenStream(), ANSWER)
turn("stream_unfinished", BrokenStream("unfinished"), ANSWER)
turn("stream_dropped_after_message", BrokenStream("dropped", "A whole message."), ANSWER)
turn("stream_unfinished_after_message", BrokenStream("unfinished", "A whole message."), ANSWER)
turn("risky_unasked", RISKY, ANSWER)
turn("allowed", RISKY, ANSWER, asking=True)
turn("allowed_always", RISKY, RISKY, ANSWER, asking=True, choose=pick("allow_always"))
turn("rejected", RISKY, ANSWER, asking=True, choose=pick("reject_once"))
turn("unknown_option", RISKY, ANSWER, asking=True, choose=outcome(outcome="selected", optionId="yes"))
turn("outcome_cancelled", RISKY, ANSWER, asking=True, choose=outcome(outcome="cancelled"))
turn("permission_error", RISKY, ANSWER, asking=True, choose=lambda _: {"error": {"code": -32601, "message": "No."}})
turn("write_allowed", WRITE, ANSWER, asking=True)
turn(
    "write_allowed_always",
    WRITE,
    Response(tool=WriteCall("again.txt", "again\n")),
    ANSWER,
    asking=True,
    choose=pick("allow_always"),
)
turn("write_rejected", WRITE, ANSWER, asking=True, choose=pick("reject_once"))
turn(
    "offered_files_and_terminal", WRITE, RISKY, ANSWER, fs={"readTextFile": True, "writeTextFile": True}, terminal=True
)


@case
async def only_permissions_answered(talk):
    await talk.open(asking=True)
    talk.choose = lambda request: request["method"] == "session/request_permission" and pick("allow_once")(request)
    await talk.prompt(WRITE, RISKY, ANSWER)
    await talk.end()


@case
async def cancel_in_text(talk):
    await talk.open()
    prompt = talk.begin(Stall())
    await talk.until_model_speaks()
    await talk.pause()
    talk.cancel()
    await talk.reply_to(prompt)
    await talk.pause()
    talk.cancel()
    await talk.prompt(ANSWER, text="Go on.")
    await talk.end()


@case
async def cancel_in_command(talk):
    await talk.open()
    prompt = talk.begin(Response(tool=ShellCall("sleep 8", seconds=8)), ANSWER)
    await talk.until_update("tool_call")
    await talk.pause(2)
    talk.cancel()
    await talk.reply_to(prompt)
    await talk.pause()
    await talk.end()


@case
async def cancel_in_permission(talk):
    await talk.open(asking=True)
    prompt = talk.begin(RISKY, ANSWER)
    request = await talk.until(lambda message: message.get("method") == "session/request_permission")
    await talk.pause()
    talk.cancel()
    await talk.pause(2)
    talk.write(id=request["id"], result={"outcome": {"outcome": "cancelled"}})
    if not any(entry.get("got", {}).get("id") == prompt for entry in talk.log):
        await talk.reply_to(prompt)
    await talk.pause()
    await talk.end()


def ending(name, with_signal):
    async def converse(talk):
        await talk.open()
        talk.begin(Stall())
        await talk.until_model_speaks()
        await talk.pause()
        await talk.end(with_signal)

    CASES[name] = converse


ending("input_closed", None)
ending("sigterm", signal.SIGTERM)
ending("sigint", signal.SIGINT)


@case
async def load_and_resume(talk):
    await talk.open()
    await talk.prompt(Response(("I will look.",), ShellCall("echo hello", "hello\n")), ANSWER)
    await talk.end()
    for method in ("session/load", "session/resume"):
        await talk.start()
        await talk.prompt(ANSWER, text="Too soon.")
        await talk.call(method, sessionId=talk.session, cwd=talk.place.cwd, mcpServers=[])
        await talk.pause()
        await talk.prompt(Response((f"After {method}.",)), text="Go on.")
        await talk.end()


@case
async def mode_after_load(talk):
    await talk.open(asking=True)
    await talk.prompt(ANSWER)
    await talk.end()
    for method in ("session/load", "session/resume"):
        await talk.start()
        await talk.call(method, sessionId=talk.session, cwd=talk.place.cwd, mcpServers=[])
        await talk.pause()
        await talk.end()


@case
async def two_sessions(talk):
    await talk.open()
    first, prompt = talk.session, talk.begin(Stall())
    await talk.until_model_speaks()
    await talk.new_session()
    await talk.prompt(ANSWER, text="Another task.")
    talk.send("session/close", sessionId=first)
    await talk.reply_to(prompt)
    await talk.pause()
    await talk.call("session/list")
    await talk.end()


@case
async def mistakes(talk):
    await talk.launch()
    await talk.call("session/new", cwd=talk.place.cwd, mcpServers=[])
    await talk.pause()
    await talk.call("initialize")
    await talk.call("initialize", protocolVersion=1)
    await talk.call("initialize", protocolVersion=1)
    await talk.call("no/such_method")
    await talk.call("_vendor/method")
    await talk.call("session/new", cwd=talk.place.cwd)
    await talk.call("session/new", mcpServers=[])
    await talk.call("session/new", cwd="relative", mcpServers=[])
    await talk.call("session/new", cwd="/no/such/folder", mcpServers=[])
    unknown = "ses_unknown" if talk.name == "opencode" else "01900000-0000-7000-8000-000000000000"
    for method in ("session/load", "session/resume"):
        await talk.call(method, sessionId=unknown, cwd=talk.place.cwd, mcpServers=[])
    await talk.new_session()
    await talk.call("session/prompt", sessionId=talk.session, prompt="Do the task.")
    await talk.call("session/set_mode", sessionId=talk.session, modeId="no-such-mode")
    await talk.call("session/set_config_option", sessionId=talk.session, configId="no-such-option", value="x")
    await talk.call("authenticate", methodId="no-such-method")
    talk.log.append({"sent": "not json"})
    talk.child.write(b"not json\n")
    await talk.pause()
    await talk.end()


@case
async def later_version(talk):
    await talk.launch()
    await talk.call("initialize", protocolVersion=2, info={"name": "caller", "version": "1"})
    await talk.end()


@case
async def settings(talk):
    await talk.start()
    await talk.new_session()
    mode = {"opencode": "plan", "codex-acp": "agent-full-access", "claude-agent-acp": "acceptEdits"}[talk.name]
    await talk.call("session/set_config_option", sessionId=talk.session, configId="mode", value=mode)
    await talk.prompt(WRITE, ANSWER)
    model = {"opencode": "fake/fake-model", "codex-acp": "gpt-6.2-sol", "claude-agent-acp": "sonnet"}[talk.name]
    await talk.call("session/set_config_option", sessionId=talk.session, configId="model", value=model)
    await talk.call("session/set_model", sessionId=talk.session, modelId=model + "[low]" * (talk.name == "codex-acp"))
    await talk.pause()
    await talk.end()


@case
async def authenticate(talk):
    await talk.start({"OPENAI_API_KEY": "sk-made-up"})
    for method in talk.log[-1]["got"]["result"]["authMethods"]:
        await talk.call("authenticate", methodId=method["id"])
    await talk.end()


@case
async def cancel_request(talk):
    await talk.open()
    prompt = talk.begin(Stall())
    await talk.until_model_speaks()
    await talk.pause()
    talk.write(method="$/cancel_request", params={"requestId": prompt})
    await talk.pause(3)
    await talk.end()


@case
async def slash(talk):
    await talk.open()
    await talk.prompt(ANSWER, text="/etc/hosts is wrong.")
    await talk.prompt(ANSWER, text="/clear the cache")
    await talk.end()
