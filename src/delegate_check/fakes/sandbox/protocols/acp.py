"""A fake agent of the Agent Client Protocol, version 1. A subclass gives what is particular to one real program."""

import asyncio
import posixpath
import re
from abc import abstractmethod
from datetime import UTC, datetime
from random import Random
from signal import SIGINT, SIGTERM
from typing import Any

from delegate_check.fakes.sandbox.coding_cli import CodingCli
from delegate_check.fakes.sandbox.protocols.acp_session import Quirks, Session
from delegate_check.fakes.sandbox.protocols.acp_turn import AcpTurn
from delegate_check.fakes.sandbox.protocols.peer import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    Call,
    Json,
    Peer,
    RpcError,
)
from delegate_check.fakes.sandbox.threads import Thread, Threads
from delegate_check.harness.program_endings import Kill, NotModelled
from delegate_check.harness.programs import Invocation
from delegate_check.harness.service import Clock

_REAL_METHODS = re.compile(r"logout|_?(auth|claude|codex|mcp|providers|quota|session)/.+")
"""Some real agent may have these. Any other is certainly not found."""
_PARAMS: dict[str, dict[str, type]] = {
    "initialize": {"protocolVersion": int},
    "authenticate": {"methodId": str},
    "session/new": {"cwd": str, "mcpServers": list},
    "session/load": {"sessionId": str, "cwd": str, "mcpServers": list},
    "session/resume": {"sessionId": str, "cwd": str},
    "session/list": {},
    "session/close": {"sessionId": str},
    "session/prompt": {"sessionId": str, "prompt": list},
    "session/cancel": {"sessionId": str},
    "session/set_mode": {"sessionId": str, "modeId": str},
    "session/set_model": {"sessionId": str, "modelId": str},
    "session/set_config_option": {"sessionId": str, "configId": str, "value": object},
    "$/cancel_request": {},
}
"""The methods that are modelled, with what each requires."""
_TYPE_NAMES = {int: "number", str: "string", list: "array", object: "value"}


class AcpAgent(CodingCli):
    quirks: Quirks
    turn_class: type[AcpTurn]

    def __init__(self, threads: Threads, clock: Clock, choices: Random) -> None:
        super().__init__(threads, clock, choices)
        self.histories: dict[Thread, list[Json]] = {}
        """Of every session that it has opened, in any process."""
        self.last_modes: dict[Thread, str] = {}
        """The mode of each session's latest turn."""

    async def run(self, invocation: Invocation) -> int:
        return await _Connection(self, invocation).serve()

    def saved_threads(self, invocation: Invocation) -> list[Thread]:
        home = self.home(invocation)
        empty = [thread for thread in self.histories if thread.home == home and not thread.turns]
        return self.threads.resumable(self.name, home) + (empty if self.quirks.saves_empty_sessions else [])

    def timestamp(self) -> str:
        return f"{datetime.fromtimestamp(self.clock.now(), UTC):%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"

    @abstractmethod
    def home(self, invocation: Invocation) -> str:
        """Where it keeps its sessions."""

    @abstractmethod
    def new_session_id(self) -> str: ...

    def initial_settings(self, invocation: Invocation, cwd: str) -> dict[str, str]:
        """The config options that its files and variables set."""
        return {}

    def describe(self, session: Session) -> Json:
        return session.description()

    def announce_setting(self, session: Session, name: str, method: str) -> None:
        session.announce_options()

    def run_command(self, name: str) -> Json:
        """The reply to a prompt that matches `quirks.commands`."""
        raise NotModelled(f"{self.name}'s command {name}")

    def set_model(self, session: Session, model: str) -> None:
        """`session/set_model` has left the protocol, and some agents still have it."""
        raise method_not_found("session/set_model")


def method_not_found(method: str) -> RpcError:
    return RpcError(METHOD_NOT_FOUND, f'"Method not found": {method}', {"method": method})


def _invalid(why: str) -> RpcError:
    return RpcError(INVALID_PARAMS, f"Invalid params: {why}")


class _Connection:
    """One process of the agent."""

    def __init__(self, agent: AcpAgent, invocation: Invocation) -> None:
        self.agent, self.quirks, self.invocation = agent, agent.quirks, invocation
        self.peer, self.process = Peer(invocation), asyncio.current_task()
        self.sessions: dict[str, Session] = {}
        self.running: dict[Session, tuple[Call, AcpTurn]] = {}
        self.is_initialized = False

    async def serve(self) -> int:
        serving = asyncio.ensure_future(self.peer.serve(self.handle, self.on_bad_line))
        try:
            return await asyncio.shield(serving)
        except asyncio.CancelledError as cancellation:
            if self.quirks.traps_signals and Kill.behind(cancellation).signal in (SIGINT, SIGTERM):
                for _, turn in self.running.values():
                    turn.cancel()
                asyncio.get_running_loop().call_soon(self.peer.exit, 0)  # After the turns have sent their replies.
                return await serving
            self.peer.exit(0)
            await asyncio.wait([serving])
            raise

    def on_bad_line(self, error: RpcError) -> None:
        if self.quirks.is_strict:
            self.peer.send({"id": None, "error": {"code": error.code, "message": error.message}})

    async def handle(self, call: Call) -> object:
        try:
            params = self._checked_params(call)
            if call.method == "session/prompt":
                return await self._prompt(call, params)
            result = self._answer(call, params)
            if call.method == "session/close" and self.quirks.is_strict:
                await asyncio.sleep(0)  # The turn that it has cancelled replies first.
            return result
        except RpcError as error:
            if call.awaits_reply and error.code in (INVALID_PARAMS, INVALID_REQUEST):
                reason = f"{error.message} {error.data or ''}".strip()
                note = f"{self.agent.name} refused {call.method[:40]}: {reason[:200].removesuffix('.')}."
                self.agent.threads.refusals.append(note)
            raise

    def _checked_params(self, call: Call) -> Json:
        if self.quirks.is_strict and not self.is_initialized and call.method != "initialize":
            raise RpcError(INVALID_REQUEST, "Invalid request", "first ACP request must be initialize")
        if call.method not in _PARAMS:
            if _REAL_METHODS.fullmatch(call.method):
                raise NotModelled(f"the ACP method {call.method[:40]}")
            raise method_not_found(call.method)
        params = call.params if isinstance(call.params, dict) else {}
        problems = {
            name: {"_errors": [f"Invalid input: expected {_TYPE_NAMES[kind]}"]}
            for name, kind in _PARAMS[call.method].items()
            if name not in params or not isinstance(params[name], kind)
        }
        if problems:
            raise RpcError(INVALID_PARAMS, "Invalid params", {"_errors": [], **problems})
        return params

    def _answer(self, call: Call, params: Json) -> Json:
        match call.method:
            case "initialize":
                return self._initialize(params["protocolVersion"])
            case "authenticate":
                if all(method["id"] != params["methodId"] for method in self.quirks.introduction["authMethods"]):
                    raise _invalid(f"unknown auth method: {params['methodId']}")
            case "session/new" | "session/load" | "session/resume":
                self._open(call, params)
            case "session/list":
                threads = self.agent.saved_threads(self.invocation)
                return {"sessions": [self._listed(one) for one in threads if params.get("cwd") in (None, one.cwd)]}
            case "session/cancel" | "session/close":
                if running := self.running.get(self._session(params)):
                    running[1].cancel()
                if call.method == "session/close":
                    del self.sessions[params["sessionId"]]
            case "$/cancel_request":
                for prompt, turn in self.running.values():
                    if self.quirks.is_strict and prompt.id == params.get("requestId"):
                        turn.cancel()
            case "session/set_model":
                self.agent.set_model(self._session(params), params["modelId"])
            case "session/set_mode":
                self._set(self._session(params), "mode", params["modeId"], call.method)
            case "session/set_config_option":
                self._set(session := self._session(params), params["configId"], params["value"], call.method)
                return {"configOptions": session.config_options()}
        return {}

    def _initialize(self, version: int) -> Json:
        if version > 1 and self.quirks.is_strict:
            raise NotModelled("version 2 of ACP")
        self.is_initialized = True
        return self.quirks.introduction

    def _open(self, call: Call, params: Json) -> None:
        agent, cwd, is_new = self.agent, params["cwd"], call.method == "session/new"
        if is_new and agent.threads.start_error:
            raise RpcError(INTERNAL_ERROR, agent.threads.start_error)
        if self.quirks.is_strict and not cwd.startswith("/"):
            raise _invalid("cwd must be an absolute path")
        cwd = posixpath.normpath(posixpath.join(self.invocation.cwd, cwd))
        if self.quirks.needs_existing_cwd and not self.invocation.files.exists(cwd):
            raise _invalid(f"`cwd` does not exist on the machine running the agent: {cwd}")
        if self.quirks.is_strict and not self.sessions:
            accounts = [{"label": "API key", "active": True}]
            self.peer.notify("_auth/status_update", {"authStatus": {"kind": "api_key", "label": "API key"}})
            self.peer.notify("auth/status_update", {"state": "authenticated", "accounts": accounts})
        home = agent.home(self.invocation)
        thread = Thread(agent.new_session_id(), agent.name, home, cwd) if is_new else self._saved(params["sessionId"])
        settings = {name: values[0] for name, values in self.quirks.options.items()}
        settings |= agent.initial_settings(self.invocation, cwd)
        if self.quirks.restores_mode:
            settings["mode"] = agent.last_modes.get(thread, settings["mode"])
        session = Session(self.peer, self.quirks, thread, cwd, settings, agent.histories.setdefault(thread, []))
        session = self.sessions.setdefault(thread.id, session)
        for update in session.history if call.method == "session/load" else ():
            session.send(update)
        if agent.threads.updates_come_first:
            session.update("available_commands_update", availableCommands=[])
        call.reply({**({"sessionId": thread.id} if is_new else {}), **agent.describe(session)})
        session.update("available_commands_update", availableCommands=[])

    def _saved(self, session_id: str) -> Thread:
        open_threads = [session.thread for session in self.sessions.values()]
        for thread in open_threads + self.agent.saved_threads(self.invocation):
            if thread.id == session_id:
                return thread
        raise self.quirks.not_saved(session_id)

    def _listed(self, thread: Thread) -> Json:
        title = thread.turns[0].prompt[:80] if thread.turns else "New session"
        return {"sessionId": thread.id, "cwd": thread.cwd, "title": title, "updatedAt": self.agent.timestamp()}

    def _session(self, params: Json) -> Session:
        if params["sessionId"] not in self.sessions:
            raise self.quirks.not_open(params["sessionId"])
        return self.sessions[params["sessionId"]]

    def _set(self, session: Session, name: str, value: object, method: str) -> None:
        if name not in self.quirks.options:
            if name == "reasoning_effort":  # It is offered only for some models.
                raise NotModelled(f"the ACP config option {name}")
            raise _invalid(f"unknown config option: {name}")
        if not isinstance(value, str):
            raise NotModelled("an ACP config option whose value is not text")
        if name != "model" and value not in self.quirks.options[name]:
            raise _invalid(f"{name} not found: {value}")
        session.settings[name] = value
        self.agent.announce_setting(session, name, method)

    async def _prompt(self, call: Call, params: Json) -> Json:
        session, text = self._session(params), "\n".join(filter(None, map(_text_of, params["prompt"])))
        if session in self.running:
            raise NotModelled("an ACP prompt for a session whose turn is still running")
        if re.match(self.quirks.commands, text):
            name = text.split()[0][:40]
            refusal = f"{self.agent.name} took the prompt for its own command {name}, and started no turn."
            self.agent.threads.refusals.append(refusal)
            return self.agent.run_command(name)
        self.agent.last_modes[session.thread] = session.settings["mode"]
        turn = self.agent.threads.start_turn(session.thread, text, text, self.invocation)
        turn.task, turn.protocol, turn.hidden_failures = self.process, "acp", self.quirks.hidden_failures
        self.running[session] = call, self.agent.turn_class(self.agent, session, turn)
        try:
            return await self.running[session][1].run()
        finally:
            del self.running[session]
            if turn.exits_at_end:
                asyncio.get_running_loop().call_soon(self.peer.exit, 0)  # After the reply.


def _text_of(block: Any) -> str:
    """What the model reads of one content block."""
    match block:
        case {"type": "text", "text": str(text)} | {"type": "resource", "resource": {"text": str(text)}}:
            return text
        case {"type": "resource_link", "uri": str(uri)}:
            return uri
        case {"type": "image" | "audio" | "resource"}:
            return ""
    raise RpcError(INVALID_PARAMS, "Invalid params", {"_errors": [], "prompt": {"_errors": ["Invalid input"]}})
