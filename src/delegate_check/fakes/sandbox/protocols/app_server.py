"""A fake `codex app-server` on standard input and output: the connection, and the caller's requests."""

import asyncio
import posixpath
from collections import defaultdict
from collections.abc import Callable, Mapping
from signal import SIGTERM
from typing import TYPE_CHECKING, Any

from delegate_check.fakes.sandbox.codex_arguments import UUID
from delegate_check.fakes.sandbox.codex_home import read_config
from delegate_check.fakes.sandbox.protocols.app_server_methods import REAL_METHODS
from delegate_check.fakes.sandbox.protocols.app_server_params import checked_params, refusal, unknown_variant
from delegate_check.fakes.sandbox.protocols.app_server_queries import QUERIES, answer_query
from delegate_check.fakes.sandbox.protocols.app_server_threads import (
    CodexThread,
    Settings,
    TurnRecord,
    agent_message,
    nulls,
    user_message,
)
from delegate_check.fakes.sandbox.protocols.app_server_turn import TurnRun
from delegate_check.fakes.sandbox.protocols.peer import INTERNAL_ERROR, Call, Json, Peer, RpcError
from delegate_check.fakes.sandbox.threads import Thread
from delegate_check.harness.program_endings import Kill, NotModelled
from delegate_check.harness.programs import Invocation

if TYPE_CHECKING:
    from delegate_check.fakes.sandbox.codex import Codex

_PAGE_SIZE = 25


class AppServer:
    def __init__(self, cli: "Codex", invocation: Invocation, home: str, overrides: Mapping[str, str]) -> None:
        self.cli, self.invocation, self.home = cli, invocation, home
        self.config = {**read_config(invocation, home, {}), **overrides}
        self.peer = Peer(invocation, jsonrpc_field=False)
        self.running: dict[str, TurnRun] = {}
        """By thread."""
        self.approved: defaultdict[str, set[str]] = defaultdict(set)
        """By thread, the commands and paths that the caller has accepted for the session."""
        self._statuses: dict[str, Json] = {}
        """Of the loaded threads."""
        self._unsubscribed: set[str] = set()
        self._client_name: str | None = None
        self._capabilities: Json = {}
        self._process = asyncio.current_task()
        self._handlers: dict[str, Callable[[Json, Call], object]] = {
            "initialize": self._initialize,
            "thread/start": self._start_thread,
            "thread/resume": self._resume_thread,
            "thread/read": self._read_thread,
            "thread/list": self._list_threads,
            "thread/loaded/list": lambda *_: {"data": list(self._statuses), "nextCursor": None},
            "thread/turns/list": self._list_turns,
            "thread/name/set": self._name_thread,
            "thread/unsubscribe": self._unsubscribe,
            "thread/archive": self._archive_thread,
            "turn/start": self._start_turn,
            "turn/steer": self._steer_turn,
            "turn/interrupt": self._interrupt_turn,
            **dict.fromkeys(QUERIES, lambda _, call: answer_query(call.method, self._new_settings({}), self.config)),
        }

    async def serve(self) -> int:
        try:
            return await self.peer.serve(self._handle)
        except asyncio.CancelledError as cancellation:
            if Kill.behind(cancellation).signal != SIGTERM:
                raise
            return 0

    def notify(self, method: str, **params: Any) -> None:
        unwanted = method in (self._capabilities.get("optOutNotificationMethods") or ())
        unheard = params.get("threadId") in self._unsubscribed and not method.startswith("thread/")
        if not (unwanted or unheard):
            self.peer.notify(method, params, emittedAtMs=self.milliseconds())

    def milliseconds(self) -> int:
        return int(self.cli.clock.now() * 1000)

    def load(self, thread: CodexThread) -> None:
        self.cli.served_threads[thread.id] = thread
        self._statuses[thread.id] = {"type": "idle"}

    def set_status(self, thread: CodexThread, kind: str, **details: object) -> None:
        status = self._statuses[thread.id] = {"type": kind, **details}
        self.notify("thread/status/changed", threadId=thread.id, status=status)

    def user_message(self, params: Json) -> Json:
        texts = [part["text"] for part in params["input"]]
        return user_message(self.cli.new_id(), texts, params.get("clientUserMessageId"))

    async def _handle(self, call: Call) -> object:
        if not call.awaits_reply:
            return None
        try:
            if call.method not in REAL_METHODS:
                raise unknown_variant(call.method, REAL_METHODS)
            if call.method not in self._handlers:
                raise NotModelled(f"the codex app-server request {call.method}")
            experimental = bool(self._capabilities.get("experimentalApi"))
            params = checked_params(call.method, call.params, experimental=experimental)
            if (self._client_name is None) != (call.method == "initialize"):
                raise refusal("Not initialized" if self._client_name is None else "Already initialized")
            result = self._handlers[call.method](params, call)
        except RpcError as error:
            if call.method in ("initialize", "thread/start", "thread/resume", "turn/start"):
                self.cli.threads.refusals.append(f"codex app-server refused {call.method}: {error.message[:200]}.")
            raise
        return await result if asyncio.iscoroutine(result) else result

    def _initialize(self, params: Json, call: Call) -> None:
        name, version = params["clientInfo"]["name"], params["clientInfo"]["version"]
        self._client_name, self._capabilities = name, params.get("capabilities", {})
        agent = f"{name}/{self.cli.version} (Debian 12.0.0; x86_64) unknown ({name}; {version})"
        call.reply({"userAgent": agent, "codexHome": self.home, "platformFamily": "unix", "platformOs": "linux"})
        machine = {"serverName": "localhost", "installationId": self.cli.new_id(), "environmentId": None}
        self.notify("remoteControl/status/changed", status="disabled", **machine)

    def _start_thread(self, params: Json, call: Call) -> None:
        if self.cli.threads.start_error:
            raise RpcError(INTERNAL_ERROR, self.cli.threads.start_error)
        settings = self._new_settings(params)
        thread = self._new_thread(Thread(self.cli.new_id(), self.cli.name, self.home, settings.cwd), settings)
        thread.ephemeral = thread.thread.deleted = params.get("ephemeral", False)
        self.load(thread)
        call.reply({"thread": self._describe(thread), **settings.describe()})
        self.notify("thread/started", thread=self._describe(thread))

    def _resume_thread(self, params: Json, call: Call) -> None:
        thread = self._find(params, "no rollout found for thread id", id_name="session id")
        if thread.archived:
            raise refusal(f"session {thread.id} is archived. Run `codex unarchive {thread.id}` to unarchive it first.")
        if with_turns := not params.get("excludeTurns"):
            self._deprecate_history("use `excludeTurns: true`")
        if thread.id not in self._statuses:
            if any(record.turn.state == "running" for record in thread.turns):
                raise NotModelled("codex app-server's thread/resume of a thread that another process is working on")
            thread.settings.apply_config({"sandbox_mode": self._other_sandbox_mode(thread)})
            self._override(thread.settings, params)
            self.set_status(thread, "idle")
        self._unsubscribed.discard(thread.id)
        mode = {"model": thread.settings.model, **nulls("reasoning_effort developer_instructions")}
        call.reply(
            {
                "thread": self._describe(thread, with_turns=with_turns),
                **thread.settings.describe(),
                "collaborationMode": {"mode": "default", "settings": mode},
                "initialTurnsPage": None,
                **dict.fromkeys(("turnsBackwardsCursor", "itemsBackwardsCursor"), "0" if thread.turns else None),
            }
        )
        if with_turns and (used := [record for record in thread.turns if record.turn.steps]):
            usage = thread.token_usage(used[-1].turn.steps[-1])
            self.notify("thread/tokenUsage/updated", threadId=thread.id, turnId=used[-1].id, tokenUsage=usage)
        self.notify("thread/goal/cleared", threadId=thread.id)

    def _other_sandbox_mode(self, thread: CodexThread) -> str | None:
        """`codex exec resume` may have changed it."""
        mode = self.cli.sandbox_modes.get(thread.id)
        return None if mode == thread.settings.sandbox_mode else mode

    def _read_thread(self, params: Json, _: Call) -> Json:
        thread = self._find(params)
        if with_turns := params.get("includeTurns", False):
            self._deprecate_history("omit `includeTurns` or set it to `false`")
        return {"thread": self._describe(thread, with_turns=with_turns), "readState": None}

    def _deprecate_history(self, advice: str) -> None:
        paging = "then page with `thread/turns/list` and `thread/items/list`"
        summary = f"Full-history hydration is deprecated for paginated threads; {advice}, {paging}."
        self.notify("deprecationNotice", summary=summary, details=None)

    def _list_threads(self, params: Json, _: Call) -> Json:
        """Unless it is asked for them, it leaves out the threads of `codex exec`."""
        folders = [params["cwd"]] if isinstance(params.get("cwd"), str) else params.get("cwd")
        threads = [
            {**self._describe(thread), "canAcceptDirectInput": None}
            for thread in sorted(self._stored().values(), key=lambda thread: thread.created_at)
            if thread.source in (params.get("sourceKinds") or ["vscode"])
            and thread.archived == params.get("archived", False)
            and (not folders or thread.settings.cwd in folders)
            and params.get("searchTerm", "") in (thread.name or thread.preview)
        ]
        return {**_page(threads, params), "readStates": {}}

    def _list_turns(self, params: Json, _: Call) -> Json:
        view = params.get("itemsView", "summary")
        return _page([{**record.describe(view), "metadata": None} for record in self._find(params).turns], params)

    def _name_thread(self, params: Json, call: Call) -> None:
        thread = self._find(params, "thread not found:")
        thread.name = params["name"]
        call.reply({})
        self.notify("thread/name/updated", threadId=thread.id, threadName=thread.name)

    def _unsubscribe(self, params: Json, _: Call) -> Json:
        if (thread_id := params["threadId"]) not in self._statuses:
            return {"status": "notLoaded"}
        status = "notSubscribed" if thread_id in self._unsubscribed else "unsubscribed"
        self._unsubscribed.add(thread_id)
        return {"status": status}

    def _archive_thread(self, params: Json, call: Call) -> None:
        thread = self._find(params, "no rollout found for thread id")
        thread.archived = True
        if run := self.running.get(thread.id):
            run.interrupt()
        if thread.id in self._statuses:
            self.set_status(thread, "notLoaded")
            del self._statuses[thread.id]
        call.reply({})
        self.notify("thread/archived", threadId=thread.id)

    async def _start_turn(self, params: Json, call: Call) -> Json:
        """During a turn it starts none: it steers the one that runs, and gives its id."""
        thread = self._loaded(params)
        if run := self.running.get(thread.id):
            self._add_input(run, params)
        else:
            self._override(thread.settings, params, of_turn=True)
            self.cli.sandbox_modes[thread.id] = thread.settings.sandbox_mode
            prompt = "\n".join(part["text"] for part in params["input"])
            turn = self.cli.threads.start_turn(thread.thread, prompt, prompt, self.invocation)
            turn.task, turn.protocol, turn.schema = self._process, "app-server", params.get("outputSchema")
            run = TurnRun(self, thread, turn)
            run.waiting_input += [self.user_message(params)] if params["input"] else []
        reply = {"turn": {**run.record.describe(), "startedAt": None}}
        if self.cli.turn_start_delay_seconds:
            run.owes_reply = True
            await asyncio.wait([run.task], timeout=self.cli.turn_start_delay_seconds)
            call.reply(reply)
            run.owes_reply = False
            run.exit_if_told()
        return reply

    def _steer_turn(self, params: Json, _: Call) -> Json:
        if not (run := self.running.get(self._loaded(params).id)):
            raise refusal("no active turn to steer")
        if params["expectedTurnId"] != run.id:
            raise refusal(f"expected active turn id `{params['expectedTurnId']}` but found `{run.id}`")
        self._add_input(run, params)
        return {"turnId": run.id}

    def _add_input(self, run: TurnRun, params: Json) -> None:
        run.waiting_input.append(self.user_message(params))
        run.turn.given = "\n".join([run.turn.given, *(part["text"] for part in params["input"])])

    def _interrupt_turn(self, params: Json, call: Call) -> None:
        if not (run := self.running.get(self._loaded(params).id)):
            raise refusal("no active turn to interrupt")
        if params["turnId"] != run.id:
            raise refusal(f"expected active turn id {params['turnId']} but found {run.id}")
        run.interrupt(acknowledge=lambda: call.reply({}))

    def _new_settings(self, params: Json) -> Settings:
        settings = Settings(self.invocation.cwd)
        settings.apply_config(self.config)
        self._override(settings, params)
        return settings

    def _override(self, settings: Settings, params: Json, *, of_turn: bool = False) -> None:
        settings.apply_params(params, of_turn=of_turn)
        if "cwd" in params:
            settings.cwd = posixpath.normpath(posixpath.join(self.invocation.cwd, params["cwd"]))

    def _new_thread(self, thread: Thread, settings: Settings, source: str = "vscode") -> CodexThread:
        return CodexThread(thread, settings, self.cli.clock.now(), self.cli.version, self._client_name or "", source)

    def _describe(self, thread: CodexThread, *, with_turns: bool = False) -> Json:
        return thread.describe(self._statuses.get(thread.id), with_turns=with_turns)

    def _loaded(self, params: Json) -> CodexThread:
        thread = self._find(params, "thread not found:")
        if thread.id not in self._statuses:
            raise refusal(f"thread not found: {thread.id}")
        return thread

    def _find(self, params: Json, complaint: str = "thread not loaded:", id_name: str = "thread id") -> CodexThread:
        if not UUID.fullmatch(wanted := params["threadId"].lower()):
            raise refusal(f"invalid {id_name}: invalid character: expected an optional prefix of `urn:uuid:`")
        if thread := self.cli.served_threads[wanted] if wanted in self._statuses else self._stored().get(wanted):
            return thread
        raise refusal(f"{complaint} {wanted}")

    def _stored(self) -> dict[str, CodexThread]:
        """The threads in this home that have had a turn, with a prompt and an answer for each turn of `codex exec`."""
        cli, stored = self.cli, {}
        for thread in reversed(cli.threads.resumable(cli.name, self.home)):
            new = self._new_thread(thread, self._new_settings({"cwd": thread.cwd}), "exec")
            served = stored[thread.id] = cli.served_threads.setdefault(thread.id, new)
            for turn in thread.turns[len(served.turns) :]:
                items = [user_message(cli.new_id(), [turn.prompt])]
                items += [agent_message(cli.new_id(), answer)] if (answer := cli.answers.get(turn)) else []
                turn_id = cli.new_id()
                served.turns.append(TurnRecord(turn_id, turn_id, turn, cli.clock.now(), items=items))
        return stored


def _page(oldest_first: list[Json], params: Json) -> Json:
    """Our cursor is the number of entries to skip."""
    if not (cursor := params.get("cursor", "0")).isdecimal() or len(cursor) > len(str(2**32)):
        raise refusal(f"invalid cursor: {cursor}")
    entries = oldest_first if params.get("sortDirection") == "asc" else oldest_first[::-1]
    end = int(cursor) + max(params.get("limit", _PAGE_SIZE), 1)
    page = entries[int(cursor) : end]
    backwards = str(len(entries) - 1 - int(cursor)) if page else None
    return {"data": page, "nextCursor": str(end) if end < len(entries) else None, "backwardsCursor": backwards}
