"""A small client for OpenAI's Chat Completions. Every failure is raised as a `DelegationError` without the token."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import httpx

from delegate_check.contract import DelegationError
from delegate_check.references.subagents.tools import Tool

Message = dict[str, Any]

CODE_OF_STATUS = {
    401: "permission_denied",
    403: "permission_denied",
    408: "timeout",
    429: "rate_limit",
    499: "interrupted",
    502: "network",
    503: "network",
    504: "timeout",
}
TRANSIENT_CODES = frozenset({"timeout", "network", "rate_limit", "model_unavailable"})
RETRY_WAITS_SECONDS = (0.5, 2.0)


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: str
    """As the model wrote them, which may not be JSON."""


@dataclass(frozen=True)
class Reply:
    text: str
    calls: tuple[Call, ...]
    tokens: int

    def as_message(self) -> Message:
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in self.calls
        ]
        return {"role": "assistant", "content": self.text} | ({"tool_calls": calls} if calls else {})


class ChatClient:
    def __init__(self, base_url: str, token: str, *, timeout_seconds: float = 600) -> None:
        self._url = base_url.rstrip("/") + "/chat/completions"
        self._token = token
        self._timeout_seconds = timeout_seconds

    async def reply(self, model: str, messages: list[Message], tools: Iterable[Tool]) -> Reply:
        offered = [
            {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.parameters}}
            for t in tools
        ]
        body = {"model": model, "messages": messages} | ({"tools": offered} if offered else {})
        for wait_seconds in RETRY_WAITS_SECONDS:
            try:
                return await self._attempt(body)
            except DelegationError as error:
                if error.error_code not in TRANSIENT_CODES:
                    raise
            await asyncio.sleep(wait_seconds)
        return await self._attempt(body)

    async def _attempt(self, body: dict[str, Any]) -> Reply:
        # `from None` throughout: the library's exceptions hold the request, and so the token.
        try:
            async with asyncio.timeout(self._timeout_seconds), httpx.AsyncClient(timeout=None) as client:
                response = await client.post(self._url, json=body, headers={"Authorization": f"Bearer {self._token}"})
        except TimeoutError:
            raise DelegationError("The model did not answer in time.", "timeout") from None
        except httpx.HTTPError as error:
            raise DelegationError(f"The model could not be reached: {type(error).__name__}.", "network") from None
        if status := response.is_error and response.status_code:
            code = CODE_OF_STATUS.get(status, "model_unavailable" if status >= 500 else "model_refused")
            detail = response.text.replace(self._token, "[token]")[:300]
            raise DelegationError(f"The model answered {status}: {detail}", code)
        try:
            return _parse(response.json())
        except (ValueError, LookupError, TypeError, AttributeError):
            raise DelegationError("The model's reply is not a chat completion.", "model_unavailable") from None


def _parse(completion: Any) -> Reply:
    choice = completion["choices"][0]
    if choice.get("finish_reason") == "length":
        raise DelegationError("The model's reply stopped at its token limit.", "token_limit")
    calls = tuple(
        Call(call["id"], call["function"]["name"], call["function"]["arguments"])
        for call in choice["message"].get("tool_calls") or ()
    )
    return Reply(choice["message"].get("content") or "", calls, (completion.get("usage") or {}).get("total_tokens", 0))
