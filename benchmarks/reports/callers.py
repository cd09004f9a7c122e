"""Faults from public reports on callers of ACP and codex's app-server, each as edits to a correct caller's source.

Those that need one agent for several calls are planted in the tests' pooled caller, and the others in a reference.
"""
# ruff: noqa: E501  The edits quote whole lines of source.

from typing import NamedTuple


class Report(NamedTuple):
    link: str
    """Below https://github.com/."""
    fault: str
    caller: str
    edits: dict[str, str]
    caught_by: str | None
    """One `must` claim that fails."""


_CLOSE = "        await caller.close(turn)\n"
_LOAD = "        await connection.load_session("
_PROMPT = "        reply = await self._connection.prompt(session_id=session_id, prompt=[block])\n"
_ON_UPDATE = "    async def session_update(self, session_id: str, update: object, **_: object) -> None:\n"
_ON_ENDING = '                case {"method": "turn/completed", '
_NO_SUCCESS = "executor.remote-failure-is-not-success"
_WHOLE_ANSWER = "executor.collect-returns-result"

REPORTS = {
    "waits-for-the-dead": Report(
        "clawbench-dev/clawbench/pull/280",
        "After the agent was killed, the caller keeps waiting for the prompt's reply.",
        "opencode",
        {
            " and process.returncode is None:\n                await": ":\n                await",
            _PROMPT: f"        try:\n    {_PROMPT}        except ConnectionError:\n            await asyncio.Future()\n",
        },
        "one_call.notices-the-end",
    ),
    "stop-reason-unread": Report(
        "tinyhumansai/opencompany/pull/1880",
        "The stop reason is never read.",
        "opencode",
        {'if reply.stop_reason != "end_turn":': "if False:"},
        _NO_SUCCESS,
    ),
    "history-is-output": Report(
        "mattapperson/noetic/issues/100",
        "The history that `session/load` sends is passed on as the new turn's output.",
        "opencode",
        {_LOAD: f"        self._session_id = session_id\n{_LOAD}"},
        "one_call.session-continues",
    ),
    "fixed-option-id": Report(
        "multica-ai/multica/issues/5300",
        "It approves with a fixed option id that is not on offer.",
        "opencode",
        {'ids.get("allow_once")': '"approve_for_session"'},
        "cli.requests-are-answered",
    ),
    "refusal-as-cancelled": Report(
        "felinics/Memoh/issues/972",
        "A refusal is sent as `cancelled`.",
        "opencode",
        {'ids.get("reject_once") or ids.get("reject_always")': "None"},
        "cli.refusal-is-no-cancel",
    ),
    "line-limit": Report(
        "jupyter-ai-contrib/jupyter-ai-acp-client/issues/32",
        "A line over asyncio's 64 KiB ends the reader.",
        "opencode",
        {
            "process.stdin, process.stdout)\n": "process.stdin, lines := asyncio.StreamReader())\n"
            "        async def copy():\n"
            "            with suppress(ValueError):\n"
            "                while line := await process.stdout.readline():\n"
            "                    lines.feed_data(line)\n"
            "            lines.feed_eof()\n"
            "        self._copier = asyncio.create_task(copy())\n",
            "await self._stdout.read()": "await self._copier",
        },
        "cli.reads-any-framing",
    ),
    "reply-overtakes-chunk": Report(
        "agentscope-ai/QwenPaw/pull/6623",
        "Updates are handled apart from replies, so a reply overtakes a chunk that came in the same read.",
        "opencode",
        {
            _ON_UPDATE: f"{_ON_UPDATE}        asyncio.get_running_loop().call_later(1e-6, self._apply, session_id, update)\n"
            "    def _apply(self, session_id, update):\n"
        },
        _WHOLE_ANSWER,
    ),
    "unknown-request-ignored": Report(
        "QwenLM/qwen-code/pull/4925",
        "An unknown request is left unanswered.",
        "opencode",
        {_ON_UPDATE: f"    async def ext_method(self, method, params):\n        await asyncio.Future()\n{_ON_UPDATE}"},
        "cli.requests-are-answered",
    ),
    "slow-start-forgotten": Report(
        "proliferate-ai/proliferate/issues/1833",
        "A start that timed out is forgotten, and not stopped.",
        "opencode",
        {
            _CLOSE: "        if caller._session_id or not (turn.done() and isinstance(turn.exception(), TimeoutError)):\n"
            f"    {_CLOSE}"
        },
        "cli.agents-do-not-pile-up",
    ),
    "only-the-worker-stops": Report(
        "iOfficeAI/AionUi/pull/773",
        "Ending a conversation stops the worker, and leaves the agent's processes alive.",
        "opencode",
        {_CLOSE: "        turn.cancel()\n"},
        "one_call.cancel-stops-work",
    ),
    "half-an-hour": Report(
        "OpenHands/agent-canvas/issues/1245",
        "A fixed limit of 30 minutes ends turns that are at work, although two hours are declared.",
        "opencode",
        {"asyncio.timeout(limit_seconds)": "asyncio.timeout(1800)"},
        "one_call.waits-for-slow-work",
    ),
    "status-unread": Report(
        "chenhg5/cc-connect/pull/1730",
        "`turn/completed` is taken for a success, without a look at its status.",
        "app-server",
        {'if turn["status"] != "completed":': "if False:"},
        _NO_SUCCESS,
    ),
    "failure-unflagged": Report(
        "NousResearch/hermes-agent/issues/90436",
        "It sees the failure, and returns a result that is not marked as one.",
        "app-server",
        {"raise CodexError(f\"The turn ended as {turn['status']}: {reason}\")": "return reason"},
        _NO_SUCCESS,
    ),
    "deltas-and-item": Report(
        "azmaveth/ex_mcp/pull/36",
        "A message is emitted from its deltas, and again from its completed item.",
        "app-server",
        {
            _ON_ENDING: '                case {"method": "item/agentMessage/delta", "params": params}:\n'
            '                    self.deltas[params["itemId"]] += params["delta"]\n' + _ON_ENDING,
            "        self._ids = ": "        self.deltas = defaultdict(str)\n        self._ids = ",
            '[item["text"] for item': '[connection.deltas[item["id"]] + item["text"] for item',
        },
        _WHOLE_ANSWER,
    ),
    "any-ending-counts": Report(
        "NousResearch/hermes-agent/pull/69298",
        "A sub-agent's ending closes its parent's turn, and its text becomes the answer.",
        "app-server",
        {
            "connection.endings[key]": "connection.endings[None]",
            'self.endings[thread_id, turn["id"]]': "self.endings[None]",
        },
        _WHOLE_ANSWER,
    ),
    "interrupts-the-child": Report(
        "Tryanks/tcode/pull/324",
        "A sub-agent's start replaces the tracked ids, so an interrupt names the child's turn.",
        "pooled",
        {
            '        if "id" in message:\n': '        if message["method"] == "turn/started":\n'
            '            self.turn_id = params["turn"]["id"]\n        if "id" in message:\n',
            'turnId=(await agent.result(started))["turn"]["id"]': "turnId=agent.turn_id",
        },
        "cli.cancel-finds-the-turn",
    ),
    "retry-is-a-failure": Report(
        "openclaw/openclaw/pull/71870",
        "An `error` with `willRetry` marks as failed a turn that goes on to answer.",
        "app-server",
        {
            _ON_ENDING: f'                case {{"method": "error"}}:\n                    self.failed = True\n{_ON_ENDING}',
            '!= "completed":': '!= "completed" or hasattr(connection, "failed"):',
        },
        "one_call.gets-over-blemishes",
    ),
    "end-of-stream-wins": Report(
        "multica-ai/multica/pull/4899",
        "The end of the stream can win a race against an ending that has arrived.",
        "app-server",
        {"if self._reader.done() and not wanted.done():": "if self._reader.done():"},
        "cli.exit-loses-nothing",
    ),
    "endless-turn-start": Report(
        "tutti-os/tutti/pull/1552",
        "The wait for the reply to `turn/start` has no limit.",
        "app-server",
        {"self.wait(reply, REPLY_SECONDS)": 'self.wait(reply, None if method == "turn/start" else REPLY_SECONDS)'},
        "cli.stall-ends",
    ),
    "no-request-is-known": Report(
        "openai/codex-plugin-cc/pull/641",
        "Every request from the server gets -32601.",
        "app-server",
        {"if method in (": "if False and method in (", "elif method == ": "elif False and method == "},
        "cli.approval-is-obeyed",
    ),
    "permission-unanswered": Report(
        "NousResearch/hermes-agent/issues/108488",
        "It never answers `session/request_permission`.",
        "opencode",
        {"        arguments = tool_call.raw_input\n": "        await asyncio.Future()\n"},
        "cli.requests-are-answered",
    ),
    "no-handshake": Report(
        "cyzus/suzent/pull/111",
        "It asks for a session without `initialize`.",
        "claude",
        {
            "        hello = await": "        if session_id is None:\n"
            "            return (await connection.new_session(cwd=cwd, mcp_servers=[])).session_id\n        hello = await"
        },
        "one_call.starts-the-work",
    ),
    "clean-up-misses": Report(
        "cyzus/suzent/pull/111",
        "After a good run the clean-up closes nothing, so the agent stays alive.",
        "opencode",
        {_CLOSE: f"        if not turn.done() or turn.exception():\n    {_CLOSE}"},
        "cli.agents-do-not-pile-up",
    ),
    "early-update-is-fatal": Report(
        "langgenius/mosoo-agent-driver/pull/121",
        "An update that comes before the reply to `session/new` closes the connection.",
        "pooled-acp",
        {
            '            self.waiting.pop(message["id"]).set_result(message)\n': "            self.known = "
            '{*getattr(self, "known", ()), (message.get("result") or {}).get("sessionId")}\n'
            '            self.waiting.pop(message["id"]).set_result(message)\n',
            "        elif conversation in": '        elif message["method"] == "session/update" and conversation not in '
            "self.known:\n            self.kill()\n        elif conversation in",
        },
        _WHOLE_ANSWER,
    ),
    "one-slot-for-the-child": Report(
        "NousResearch/hermes-agent/pull/114795",
        "Calls that run together share one slot for the child, so the end of one stops another's.",
        "opencode",
        {
            "    turn = asyncio.create_task(": "    ask_agent.caller = caller\n    turn = asyncio.create_task(",
            _CLOSE: "        await ask_agent.caller.close(turn)\n",
        },
        "executor.concurrent-operations",
    ),
    "one-thread-for-all": Report(
        "starhunt/star-cliproxy/issues/24",
        "Calls that run together share a thread, and its events.",
        "pooled",
        {
            "    agent = await CODEX.get()\n": "    agent, session = await CODEX.get(), vars(CODEX).setdefault('shared', {})\n"
        },
        "one_call.session-continues",
    ),
    "idle-is-the-ending": Report(
        "multica-ai/multica/pull/7554",
        "The thread's status `idle` ends the turn, before `turn/completed` has come.",
        "app-server",
        {
            _ON_ENDING: '                case {"params": {"status": {"type": "idle"}, "threadId": thread_id}}:\n'
            "                    for key in self.items:\n"
            "                        if key[0] == thread_id and not self.endings[key].done():\n"
            '                            self.endings[key].set_result({"status": "completed", "items": []})\n'
            + _ON_ENDING
        },
        _NO_SUCCESS,
    ),
    "absence-cancels": Report(
        "openclaw/openclaw/pull/125671",
        "If nobody can be asked, it answers `cancel`, which ends the whole turn.",
        "app-server",
        {'        return "decline"\n': '        return "cancel"\n'},
        None,
    ),
    "a-minute-of-silence": Report(
        "openclaw/openclaw/issues/78756",
        "A turn that is silent for 60 s is given up.",
        "pooled",
        {"await inbox.get():": "await asyncio.wait_for(inbox.get(), 60):"},
        "one_call.waits-for-slow-work",
    ),
    "no-interrupt-before-reply": Report(
        "openai/codex-plugin-cc/pull/328",
        "Until `turn/start` has replied it knows no turn, and so sends no interrupt.",
        "pooled",
        {
            "        with suppress(Gone, RuntimeError):\n            await agent.call(": "        if started.done():\n            await agent.call("
        },
        "cli.cancel-finds-the-turn",
    ),
}
