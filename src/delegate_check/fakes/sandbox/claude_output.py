"""What one run of the fake Claude Code prints, in each of its three formats."""

import json
import re
import uuid
from datetime import UTC, datetime
from random import Random
from typing import Any

from delegate_check.fakes.sandbox.replies import Usage
from delegate_check.harness.programs import Invocation
from delegate_check.harness.service import Clock

Json = dict[str, Any]
_DELTAS = {"text": "text_delta", "thinking": "thinking_delta"}
_FAILURES_AS_TEXT = {
    "error_during_execution": "Execution error",
    "error_max_turns": "Error: Reached max turns ({--max-turns})",
    "error_max_budget_usd": "Error: Exceeded USD budget ({--max-budget-usd})",
}


class ClaudeOutput:
    def __init__(self, invocation: Invocation, options: dict[str, str], clock: Clock, choices: Random) -> None:
        self.invocation, self.options, self.clock, self.choices = invocation, options, clock, choices
        self.format = options.get("--output-format", "text")
        self.session_id = self.new_id()
        self.events: list[Json] = []
        self.results: list[Json] = []

    def new_id(self) -> str:
        return str(uuid.UUID(int=self.choices.getrandbits(128), version=4))

    def timestamp(self) -> str:
        return datetime.fromtimestamp(self.clock.now(), UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def write(self, value: object) -> None:
        """Unlike codex and opencode, it escapes the characters at which `splitlines()` would also split."""
        line = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        line = re.sub("[\u0085\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", line)
        self.invocation.write_stdout(f"{line}\n".encode(errors="replace"))

    def event(self, kind: str, **fields: Any) -> None:
        event = {"type": kind, **fields, "session_id": self.session_id, "uuid": self.new_id()}
        if kind == "result":
            self.results.append(event)
        if self.format == "stream-json":
            self.write(event)
        else:
            self.events.append(event)

    def system(self, subtype: str, **fields: Any) -> None:
        self.event("system", subtype=subtype, **fields)

    def state(self, state: str) -> None:
        if self.invocation.env.get("CLAUDE_CODE_SDK_READS_SESSION_STATE"):
            self.system("session_state_changed", state=state, sdk_host_only=True)

    def message(self, message: Json, **fields: Any) -> None:
        self.event(message["role"], message=message, parent_tool_use_id=None, timestamp=self.timestamp(), **fields)

    def usage_warning(self) -> None:
        """What a subscriber gets on nearing a limit. The turn goes on."""
        limit = {"status": "allowed_warning", "rateLimitType": "five_hour", "utilization": 0.9}
        self.event("rate_limit_event", rate_limit_info={**limit, "resetsAt": int(self.clock.now()) + 3600})

    def requesting(self) -> None:
        if "--include-partial-messages" in self.options:
            self.system("status", status="requesting")

    def begin_response(self, model: str, usage: Usage) -> Json:
        """Every block of a response is an event of its own, with this id and the usage known at the start."""
        message: Json = {
            "id": f"msg_{self.choices.getrandbits(96):024x}",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": {**token_counts(usage), "output_tokens": 0},
        }
        self.partial("message_start", message=message)
        return message

    def block(self, message: Json, index: int, block: Json, *, whole: bool = True, **fields: Any) -> None:
        kind = block["type"]
        if kind == "tool_use":
            blank: Json = {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        else:
            blank, delta = {kind: ""}, {"type": _DELTAS[kind], kind: block[kind]}
        self.partial("content_block_start", index=index, content_block=block | blank)
        self.partial("content_block_delta", index=index, delta=delta)
        if whole:
            self.message({**message, "content": [block]}, **fields)
        self.partial("content_block_stop", index=index)

    def partial(self, kind: str, **fields: Any) -> None:
        if "--include-partial-messages" in self.options:
            self.event("stream_event", event={"type": kind, **fields}, parent_tool_use_id=None)

    def speak_as_model(self, text: str, stop_reason: str = "stop_sequence", **fields: Any) -> None:
        """The program's own words, in an event that looks like the model's."""
        message = {"id": self.new_id(), "type": "message", "role": "assistant", "model": "<synthetic>"}
        sequence = "" if stop_reason == "stop_sequence" else None
        ending = {"stop_reason": stop_reason, "stop_sequence": sequence, "usage": token_counts(Usage())}
        self.message({**message, "content": [text_block(text)], **ending}, **fields)

    def finish(self) -> None:
        """The formats that do not stream print only now."""
        if self.format == "stream-json" or not self.results:
            return
        *earlier, last = self.results
        texts = [result["result"] for result in earlier if "result" in result]
        if self.format == "json":
            last = {**last, "earlier_results": texts} if texts else last
            self.write(self.events if "--verbose" in self.options else last)
            return
        failure = _FAILURES_AS_TEXT.get(last["subtype"])
        text = failure.format_map(self.options) if failure else "\n\n".join([*texts, last["result"]]) + "\n"
        self.invocation.write_stdout(text.encode(errors="replace"))


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def token_counts(usage: Usage) -> dict[str, int]:
    return {
        "input_tokens": usage.input - usage.cached,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": usage.cached,
        "output_tokens": usage.output,
    }
