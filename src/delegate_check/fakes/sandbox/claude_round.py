"""One round of the fake Claude Code: from an `init` event to a `result` event, with every request to the model."""

import asyncio
import json
import math
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from delegate_check.fakes.sandbox.claude_output import Json, text_block, token_counts
from delegate_check.fakes.sandbox.claude_tools import STRUCTURED_OUTPUT, ClaudeTools
from delegate_check.fakes.sandbox.coding_cli import MODEL_URL
from delegate_check.fakes.sandbox.replies import BrokenStream, Exit, HttpError, Response, Stall, Usage
from delegate_check.fakes.sandbox.structured_output import structured_answer
from delegate_check.fakes.sandbox.threads import Thread, Turn
from delegate_check.harness.program_endings import NotModelled

HOOK_STOPPED = "hook_stopped"
_MAX_RETRIES = 10
_OVERLOADED_RETRIES = 2
_CONTINUATIONS = 3
_MAX_STOP_BLOCKS = 8
_DOLLARS_A_MILLION_INPUT_TOKENS = {"claude-haiku-5-5": 0.1, "claude-sonnet-5-6": 2.0}
_GATEWAY = f"If it persists, check your inference gateway ({urlsplit(MODEL_URL).netloc})."
_HTTP_ERRORS = {
    400: ("unknown", "API Error: 400 {message}"),
    401: ("authentication_failed", "Failed to authenticate. API Error: 401 {message}"),
    403: ("authentication_failed", "API Error: 403 {message}"),
    404: (
        "model_not_found",
        "There's an issue with the selected model ({model}). It may not exist or you may not have access to it. "
        "Run --model to pick a different model.",
    ),
    429: ("rate_limit", "API Error: Request rejected (429) · {message}"),
    500: (
        "server_error",
        "API Error: 500 {message}. This is a server-side issue, usually temporary — try again in a moment. " + _GATEWAY,
    ),
    529: (
        "server_error",
        "API Error: Repeated 529 Overloaded errors. The API is at capacity — this is usually temporary. "
        "Try again in a moment. " + _GATEWAY,
    ),
}
_DROPPED = "API Error: Connection dropped (ECONNRESET). Check the gateway set in ANTHROPIC_BASE_URL, then try again."
_TOO_LONG = (
    "API Error: Claude's response exceeded the 128000 output token maximum. "
    "To configure this behavior, set the CLAUDE_CODE_MAX_OUTPUT_TOKENS environment variable."
)


class Exited(Exception):
    """The program ends at once."""

    def __init__(self, code: int) -> None:
        self.code = code


@dataclass
class Session:
    """A fork has an id of its own, and is the same conversation to a scenario."""

    id: str
    thread: Thread
    spent: Usage
    """Over all its runs, with an estimate of what broken streams put out."""


def cost(usage: Usage, model: str) -> float:
    tokens = usage.input - usage.cached + usage.cached / 20 + usage.output * 5
    return tokens * _DOLLARS_A_MILLION_INPUT_TOKENS.get(model, 4.0) / 1e6


def totals(usage: Usage, spent: Usage, model: str) -> Json:
    """`usage` is this round's. The other two are the whole session's."""
    of_model = {
        "inputTokens": spent.input - spent.cached,
        "outputTokens": spent.output,
        "cacheReadInputTokens": spent.cached,
        "cacheCreationInputTokens": 0,
        "costUSD": cost(spent, model),
    }
    return {
        "usage": token_counts(usage),
        "total_cost_usd": cost(spent, model),
        "modelUsage": {} if spent == Usage() else {model: of_model},
    }


class Round:
    def __init__(
        self, turn: Turn, session: Session, tools: ClaudeTools, model: str, budget: float, **marks: Any
    ) -> None:
        """`budget` is what the session may have cost. `marks` say which prompt the events answer."""
        self.turn, self.session, self.tools, self.output = turn, session, tools, tools.output
        self.model, self.budget, self.marks = model, budget, marks
        self.usage = Usage()
        self.number = 1
        self.retries = self.continuations = self.stop_blocks = 0
        self.nudged = self.stalled = False
        self.tool_call: Json | None = None

    async def run(self) -> Json:
        """The fields of the result that say how it ended."""
        ending = None
        while ending is None:
            if not self.retries:
                self.output.requesting()
            reply = await self.turn.next_reply(self.output.usage_warning)
            self.stalled = isinstance(reply, Stall)
            match reply:
                case Response():
                    ending = await self.on_response(reply)
                case HttpError():
                    ending = await self.on_http_error(reply)
                case BrokenStream():
                    ending = await self.on_broken_stream(reply)
                case Exit(code):
                    raise Exited(code)
        return ending

    async def on_response(self, response: Response) -> Json | None:
        output, usage, self.retries = self.output, response.usage or Usage(), 0
        blocks = [text_block(text) for text in response.texts]
        schema = self.tools.arguments.schema
        is_structured = bool(schema is not None and response.texts and not (response.tool or response.token_limit))
        if is_structured:
            blocks = [self.tools.named_block(STRUCTURED_OUTPUT, structured_answer(schema, "".join(response.texts)))]
        message = output.begin_response(self.model, usage)
        if response.reasoning:
            tokens = math.ceil(len(response.reasoning) / 4)
            output.system("thinking_tokens", estimated_tokens=tokens, estimated_tokens_delta=tokens)
            blocks.insert(0, {"type": "thinking", "thinking": response.reasoning, "signature": "sig"})
        if response.tool:
            blocks.append(self.tools.block(response.tool))
        for index, block in enumerate(blocks):
            output.block(message, index, block, **self.marks)
        stop = "max_tokens" if response.token_limit else "tool_use" if response.tool or is_structured else "end_turn"
        delta = {"stop_reason": stop, "stop_sequence": None}
        output.partial("message_delta", delta=delta, usage={"output_tokens": usage.output})
        output.partial("message_stop")
        self.session.spent += usage
        if cost(self.session.spent, self.model) >= self.budget:
            why = f"Reached maximum budget (${self.tools.arguments.options['--max-budget-usd']})"
            return _failure("error_max_budget_usd", "budget_exhausted", stop, why)
        self.usage += usage
        if response.tool:
            self.tool_call = blocks[-1]
            await self.tools.use(self.turn.tool_uses[-1], blocks[-1])
            self.tool_call, self.number = None, self.number + 1
            if self.tools.permissions.hook_stopped:
                self.tools.permissions.hook_stopped = False
                return _success("", HOOK_STOPPED, stop)
            if self.number > (limit := self.tools.arguments.limit("--max-turns")):
                return _failure("error_max_turns", "max_turns", stop, f"Reached maximum number of turns ({limit:g})")
        elif response.token_limit:
            if self.continuations == _CONTINUATIONS:
                return self.api_error("max_output_tokens", _TOO_LONG)
            self.continuations += 1
            self.tell_model("Output token limit hit.", isSynthetic=True)
            self.turn.repeat_unless_told(response)
        elif not response.texts and not self.nudged:
            self.nudged = True
            self.tell_model("[Your previous response had no visible output.", isSynthetic=True)
            self.turn.repeat_unless_told(response)
        elif is_structured:
            return await self.give_structured_answer(response, blocks[-1])
        else:
            return await self.end_unless_blocked(response, _success("".join(response.texts), "completed", stop))
        return None

    async def give_structured_answer(self, response: Response, block: Json) -> Json | None:
        self.tools.report(block, accepted := "Structured output provided successfully", accepted)
        self.number += 1
        text = json.dumps(block["input"], ensure_ascii=False, separators=(",", ":"))
        ending = _success(text, "completed", "tool_use") | {"structured_output": block["input"]}
        return await self.end_unless_blocked(response, ending)

    async def end_unless_blocked(self, response: Response, ending: Json) -> Json | None:
        """A Stop hook may send the model back to work."""
        state = {"stop_hook_active": bool(self.stop_blocks), "last_assistant_message": ending["result"]}
        hooked = await self.tools.hooks.run("Stop", **state)
        if hooked.decision != "deny" or hooked.stops:
            return ending
        self.tell_model(f"Stop hook feedback:\n{hooked.reason}", isSynthetic=True)
        self.stop_blocks += 1
        if self.stop_blocks > _MAX_STOP_BLOCKS:
            return _success("", "completed", "end_turn")
        self.turn.repeat_unless_told(response)
        return None

    async def on_http_error(self, error: HttpError) -> Json | None:
        status = error.status
        if status not in _HTTP_ERRORS:
            raise NotModelled(f"HTTP {status} from claude's model")
        if "--fallback-model" in self.output.options:
            raise NotModelled("an error from the model of a claude that has a --fallback-model")
        kind, text = _HTTP_ERRORS[status]
        if status in (400, 403, 404):
            self.fall_back(error)
        elif self.retries < (_OVERLOADED_RETRIES if status == 529 else _MAX_RETRIES):
            await self.retry(status, "overloaded" if status == 529 else kind, error.retry_after_seconds)
            return None
        return self.api_error(kind, text.format(message=error.message, model=self.model), status)

    def fall_back(self, error: HttpError) -> None:
        """If the very first request is refused, it tries two older models, which refuse it too."""
        family = re.fullmatch(r"claude-(opus|sonnet)-5-6", self.model)
        if family and self.number == 1 and not self.output.results:
            name = family[1]
            for before, after in (("5.6", "5.5"), ("5.5", "5")):
                original, self.model = self.model, f"claude-{name}-{after.replace('.', '-')}"
                why = f"returned an error that could not be retried ({error.status} {error.message})"
                self.output.system(
                    "model_fallback",
                    trigger="last_resort",
                    original_model=original,
                    fallback_model=self.model,
                    content=f"Switched to {name.title()} {after} because {name.title()} {before} {why}",
                )

    async def on_broken_stream(self, stream: BrokenStream) -> Json | None:
        usage, whole = Usage(stream.input_tokens), stream.whole_text is not None
        self.usage += usage
        self.turn.steps.append(usage)
        gives_up = not whole and self.retries == _MAX_RETRIES
        self.print_broken(stream, whole=whole or gives_up, **({"aborted": True} if gives_up else {}))
        if gives_up:
            return self.api_error("server_error", _DROPPED)
        if whole:
            self.tell_model("Your response above was cut off mid-stream.", isSynthetic=True)
        else:
            await self.retry(None, "unknown")
        return None

    def print_broken(self, stream: BrokenStream, **fields: Any) -> None:
        text = stream.whole_text or stream.partial_text
        self.session.spent += Usage(stream.input_tokens, round(len(text) / 3))
        message = self.output.begin_response(self.model, Usage(stream.input_tokens))
        self.output.block(message, 0, text_block(text), **fields)
        self.output.partial("message_stop")

    async def retry(self, status: int | None, kind: str, at_least_seconds: float | None = None) -> None:
        seconds = (at_least_seconds or min(0.5 * 2**self.retries, 32)) * self.output.choices.uniform(1, 1.25)
        self.retries += 1
        counts = {"attempt": self.retries, "max_retries": _MAX_RETRIES, "retry_delay_ms": round(seconds * 1000)}
        self.output.system("api_retry", **counts, error_status=status, error=kind)
        await asyncio.sleep(seconds)

    def tell_model(self, text: str, **fields: Any) -> None:
        self.number += 1
        self.output.message({"role": "user", "content": [text_block(text)]}, **fields)

    def api_error(self, kind: str, text: str, status: int | None = None) -> Json:
        """It ends as `success`, with the error in the place of the answer."""
        of_status: Json = {"api_error_status": status} if status else {}
        self.output.speak_as_model(text, error=kind, is_api_error_message=True, **of_status)
        return _success(text, "api_error", "stop_sequence") | {"is_error": True, **of_status}

    def interrupted(self) -> Json:
        if self.tool_call:
            self.number += 1
            self.tools.report(
                self.tool_call, "The user doesn't want to proceed with this tool use.", "User rejected tool use"
            )
        elif self.stalled:
            self.print_broken(BrokenStream(), aborted=True)
        self.tell_model(f"[Request interrupted by user{' for tool use' if self.tool_call else ''}]")
        reason, stop = ("aborted_tools", "tool_use") if self.tool_call else ("aborted_streaming", None)
        why = f"[ede_diagnostic] result_type=user last_content_type=n/a stop_reason={stop or 'null'}"
        return _failure("error_during_execution", reason, stop, why)


def _success(text: str, reason: str, stop: str) -> Json:
    ending = {"terminal_reason": reason, "stop_reason": stop, "api_error_status": None}
    return {"subtype": "success", "is_error": False, "result": text, **ending}


def _failure(subtype: str, reason: str, stop: str | None, why: str) -> Json:
    return {"subtype": subtype, "is_error": True, "errors": [why], "terminal_reason": reason, "stop_reason": stop}
