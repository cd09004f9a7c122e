"""A DelegatedExecutor for an A2A 1.0 agent, fit to copy into production. It needs httpx and the contract's types.

A server need not deduplicate by `messageId`. So each operation gets its own context, and a dispatch lists that
context's tasks before it sends. The host must not run two dispatches of one operation at once, and should wait before
it retries a failed one. The specification lets a client choose a `contextId` only if it knows how the server treats
one, so check yours.

It polls, because `GetTask` always returns the whole task, while a stream or a webhook can miss a piece.
"""

import asyncio
import json
import os
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, Self
from urllib.parse import quote, unquote

import httpx

from delegate_check.contract import DelegationError, DelegationHandle, DelegationRequest, DelegationResult

Json = dict[str, Any]

_MAX_LIST_PAGES = 50
_SUMMARY_CHARACTERS = 200
_ENDED_BADLY = ("failed", "canceled", "rejected")
_INTERRUPTED = ("input_required", "auth_required")
_REPLY_PREFIX = "data:application/json,"
_ROUTES = {
    "SendMessage": ("POST", "/message:send"),
    "GetTask": ("GET", "/tasks/{id}"),
    "ListTasks": ("GET", "/tasks"),
    "CancelTask": ("POST", "/tasks/{id}:cancel"),
}
_ERRORS = (
    (-32001, "TASK_NOT_FOUND", "delegation_not_found"),
    (-32002, "TASK_NOT_CANCELABLE", "a2a_task_ended"),
    (-32602, "INVALID_PARAMS", "a2a_request_invalid"),
)


class A2AExecutor:
    key = "a2a"

    def __init__(self, *, base_url: str, token: str, timeout_seconds: float = 30) -> None:
        if not (base_url and token):
            raise DelegationError("An A2A agent needs a URL and a token.", "executor_unavailable")
        self.base_url = base_url.rstrip("/")
        self.timeout_seconds: float | None = timeout_seconds
        self._token = token
        self._interface: Json | None = None

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> Self | None:
        """Return None unless every setting is present. There are no defaults."""
        url, token = (environment.get(f"A2A_{name}", "").strip() for name in ("URL", "TOKEN"))
        with suppress(DelegationError):
            return cls(base_url=url, token=token)
        return None

    def capabilities(self) -> dict[str, bool]:
        return {"multi_turn": True, "remote_artifacts": True}

    async def dispatch(self, request: DelegationRequest) -> DelegationHandle:
        message = self.new_message(request)
        try:
            reply = await self.find(message) or await self.send_message(message)
        except DelegationError as error:
            if error.error_code != "a2a_request_invalid":
                raise
            # A server may refuse a context that it did not create. Then only the message's id identifies the task.
            del message["contextId"]
            reply = await self.find(message) or await self.send_message(message)
        return self.handle_for(request.operation_id, reply)

    async def status(self, handle: DelegationHandle) -> str | None:
        try:
            return self.state(await self.fetch(handle))
        except DelegationError as error:
            if error.error_code == "delegation_not_found":
                return None
            raise

    async def collect(self, handle: DelegationHandle) -> DelegationResult:
        task = await self.fetch(handle)
        state = self.state(task)
        if error_code := self.failure(state):
            return DelegationResult(summary=self.reason(task) or None, remote_status=state, error_code=error_code)
        if not self.is_finished(state):
            question = f" It says: {self.reason(task)}" if state in _INTERRUPTED else ""
            raise DelegationError(f"The task is {state}.{question}", "delegation_not_ready")
        result = self.result(self.delivery(task))
        is_empty = not (result.text or result.artifacts)
        return replace(result, remote_status=state, error_code="a2a_no_result" if is_empty else None)

    async def follow_up(self, handle: DelegationHandle, text: str) -> DelegationHandle:
        """Answer a task that is waiting for input. If it has ended, continue with a new task in its context."""
        task = await self.fetch(handle)
        message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": text}]}
        link = {"taskId": task["id"]} if self.state(task) in _INTERRUPTED else {}
        reply = await self.send_message({**message, "contextId": handle.session_id, **link})
        return self.handle_for(handle.operation_id, reply)

    async def cancel(self, handle: DelegationHandle) -> None:
        """Cancel the task. One that has already ended is left as it is."""
        try:
            if not handle.external_url:
                await self.call("CancelTask", {"id": self.task_id(handle)})
        except DelegationError as error:
            if error.error_code != "a2a_task_ended":
                raise

    def marker(self, operation_id: str) -> str:
        """Return the id for the operation's context and first message. Some servers accept only UUIDs."""
        return str(uuid.uuid5(uuid.NAMESPACE_URL, f"delegation:{operation_id!a}"))

    def new_message(self, request: DelegationRequest) -> Json:
        marker = self.marker(request.operation_id)
        return {"messageId": marker, "contextId": marker, "role": "ROLE_USER", "parts": [{"text": request.task}]}

    def owns(self, task: Json, message: Json) -> bool:
        return any(sent.get("messageId") == message["messageId"] for sent in _rows(task, "history"))

    async def find(self, message: Json) -> Json | None:
        """Look for the operation's task. Raises if the list fails, since that does not mean there is none."""
        parameters: Json = {"contextId": message.get("contextId", ""), "pageSize": 100}
        for _ in range(_MAX_LIST_PAGES):
            page = await self.call("ListTasks", parameters)
            tasks = _rows(page, "tasks")
            if found := next((task for task in tasks if self.owns(task, message)), None):
                return {"task": found}
            if not page.get("nextPageToken"):
                # A server need not keep history. Follow-ups share the context and come first, so take the last.
                return {"task": tasks[-1]} if tasks and "contextId" in message else None
            parameters["pageToken"] = page["nextPageToken"]
        raise DelegationError("The agent has too many tasks to look through.", "a2a_request_failed")

    async def send_message(self, message: Json) -> Json:
        """Never retry here: after a failure, only a new list can tell whether the task was created."""
        return await self.call("SendMessage", {"message": message, "configuration": {"returnImmediately": True}})

    def handle_for(self, operation_id: str, reply: Json) -> DelegationHandle:
        if isinstance(message := reply.get("message"), dict):
            # The agent answered at once and keeps nothing to fetch, so the handle carries the answer.
            url, context_id = _REPLY_PREFIX + quote(json.dumps(message)), message.get("contextId")
            return DelegationHandle(
                operation_id, self.key, context_id, None, message.get("messageId"), url, "completed"
            )
        task = _checked_task(reply.get("task"))
        return DelegationHandle(
            operation_id, self.key, task.get("contextId"), external_ref=task["id"], remote_status=self.state(task)
        )

    def task_id(self, handle: DelegationHandle) -> str:
        if not handle.external_ref:
            raise DelegationError("The handle names no task.", "delegation_handle_invalid")
        return handle.external_ref

    async def fetch(self, handle: DelegationHandle) -> Json:
        if handle.external_url:
            message = json.loads(unquote(handle.external_url.removeprefix(_REPLY_PREFIX)))
            return {"status": {"state": "TASK_STATE_COMPLETED", "message": message}}
        return _checked_task(await self.call("GetTask", {"id": self.task_id(handle)}))

    def state(self, task: Json) -> str:
        return str(task["status"].get("state", "unspecified")).removeprefix("TASK_STATE_").lower()

    def failure(self, state: str) -> str | None:
        return f"a2a_task_{state}" if state in _ENDED_BADLY else None

    def is_finished(self, state: str) -> bool:
        """A task that waits for input or authorization is not finished: its status message is a question."""
        return state == "completed"

    def reason(self, task: Json) -> str:
        """Return the agent's status message: why it failed, or what it asks."""
        return "".join(map(self.text_of, _rows(task["status"].get("message") or {}, "parts")))

    def delivery(self, task: Json) -> list[list[Json]]:
        """Return the parts of each artifact. Some agents make none, and answer in the last status message."""
        holders = _rows(task, "artifacts") or [task["status"].get("message") or {}]
        return [_rows(holder, "parts") for holder in holders]

    def result(self, delivery: list[list[Json]]) -> DelegationResult:
        # An artifact's parts may be the chunks of a stream, cut in the middle of a word.
        text = "\n\n".join(filter(None, ("".join(map(self.text_of, parts)) for parts in delivery)))
        urls = [url for parts in delivery for part in parts if (url := self.url_of(part))]
        return DelegationResult(
            summary=text.strip().partition("\n")[0][:_SUMMARY_CHARACTERS],
            text=text,
            artifacts=tuple({"kind": "url", "url": url} for url in urls),
        )

    def text_of(self, part: Json) -> str:
        return f"\n{json.dumps(part['data'], ensure_ascii=False)}\n" if "data" in part else str(part.get("text", ""))

    def url_of(self, part: Json) -> str | None:
        if "raw" in part:
            return f"data:{part.get('mediaType', 'application/octet-stream')};base64,{part['raw']}"
        return part.get("url")

    async def interface(self) -> Json:
        """Return the first interface on the agent's card that this executor supports."""
        if self._interface is None:
            card = await self.exchange("GET", f"{self.base_url}/.well-known/agent-card.json")
            spoken = (
                one
                for one in _rows(card, "supportedInterfaces")
                if one.get("protocolBinding") in ("JSONRPC", "HTTP+JSON")
                and str(one.get("protocolVersion")).startswith("1.")
            )
            self._interface = next(spoken, None)
        if self._interface is None:
            raise DelegationError("The agent offers no A2A 1.0 over HTTP.", "executor_unavailable")
        return self._interface

    async def call(self, operation: str, parameters: Json) -> Json:
        interface = await self.interface()
        url, tenant = str(interface.get("url")), str(interface.get("tenant") or "")
        if tenant:
            parameters = parameters | {"tenant": tenant}
        if interface["protocolBinding"] == "JSONRPC":
            body = {"jsonrpc": "2.0", "id": 1, "method": operation, "params": parameters}
            return _checked_object((await self.exchange("POST", url, json=body)).get("result"))
        method, path = _ROUTES[operation]
        prefix = f"/{quote(tenant, safe='')}" if tenant else ""
        url = url.rstrip("/") + prefix + path.format(id=quote(parameters.get("id", ""), safe=""))
        return await self.exchange(method, url, **{"json" if method == "POST" else "params": parameters})

    def headers(self) -> dict[str, str]:
        # Without this header, a server must treat the request as version 0.3.
        return {"Authorization": f"Bearer {self._token}", "A2A-Version": "1.0"}

    async def exchange(self, method: str, url: str, **content: Any) -> Json:
        try:
            # Limit the whole exchange. httpx's timeouts are per read, which a trickling reply never exceeds.
            async with asyncio.timeout(self.timeout_seconds):
                response = await self._client.request(method, url, headers=self.headers(), **content)
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError, UnicodeError) as error:
            raise DelegationError(f"{method} to the agent: {type(error).__name__}", "a2a_request_failed") from None
        try:
            reply = response.json()
        except ValueError:
            reply = None
        # JSON-RPC sends its errors with the status 200.
        refusal = reply.get("error") if isinstance(reply, dict) else None
        if refusal or not response.is_success:
            raise self.refusal(response.status_code, refusal if isinstance(refusal, dict) else {})
        return _checked_object(reply)

    def refusal(self, status: int, error: Json) -> DelegationError:
        """Never quote the reply, since a proxy may echo the request and its token. A bare 404 is a proxy's."""
        reasons = [detail.get("reason") for detail in _rows(error, "details")]
        for code, reason, error_code in _ERRORS:
            if error.get("code") == code or reason in reasons:
                return DelegationError(f"The agent answered {reason}.", error_code)
        return DelegationError(f"The agent answered with an error (HTTP {status}).", "a2a_request_failed")

    async def aclose(self) -> None:
        """Close the connections. Call it at shutdown, on the loop that used the executor."""
        await self._client.aclose()

    @cached_property
    def _client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(timeout=None)


def _rows(holder: Json, name: str) -> list[Json]:
    """Return a list of objects. ProtoJSON omits a list that is empty."""
    rows = holder.get(name) or []
    return [_checked_object(row) for row in (rows if isinstance(rows, list) else [None])]


def _checked_task(value: Any) -> Json:
    task = _checked_object(value)
    _checked_object(task.get("status") if isinstance(task.get("id"), str) else None)
    return task


def _checked_object(value: Any) -> Json:
    if not isinstance(value, dict):
        raise DelegationError("The agent's reply does not have the protocol's shape.", "a2a_reply_invalid")
    return value
