"""Claude Code's hooks: the Agent SDK's callbacks, which go to the caller, and the commands in its settings."""

import asyncio
import json
import re
from dataclasses import dataclass, field

from delegate_check.fakes.sandbox.claude_input import ClaudeInput
from delegate_check.fakes.sandbox.claude_output import ClaudeOutput, Json
from delegate_check.fakes.sandbox.claude_settings import Settings, config_directory, parse_object, part
from delegate_check.fakes.sandbox.local_shell import run_command
from delegate_check.fakes.sandbox.threads import ToolUse
from delegate_check.harness.confinement.inside import State
from delegate_check.harness.confinement.rules import Refusal
from delegate_check.harness.program_endings import NotModelled

_DEFAULT_TIMEOUT_SECONDS = 600
_BLOCKING_EXIT_CODE = 2
_DECISIONS = ("", "allow", "ask", "deny")
"""Where hooks disagree, the later one here wins."""
_TIMED_OUT = (
    "PreToolUse hook did not respond before its timeout (host client may be unreachable). "
    "The tool call was not executed; other configured hooks may not have completed."
)


@dataclass(frozen=True)
class Hook:
    event: str
    matcher: str
    options: Json
    callback_id: str | None = None

    @property
    def timeout_seconds(self) -> float:
        return float(part(self.options, "timeout", 0) or part(self.options, "timeout", 0.0) or _DEFAULT_TIMEOUT_SECONDS)

    def matches(self, subject: str) -> bool:
        if not subject or self.matcher in ("", "*"):
            return True
        if re.fullmatch(r"[\w|]+", self.matcher):
            return subject in self.matcher.split("|")
        try:
            return bool(re.search(self.matcher, subject))
        except re.error:
            return False


@dataclass
class Outcome:
    """What the hooks of one event have decided together."""

    decision: str = ""
    reason: str = ""
    updated_input: Json = field(default_factory=dict)
    stops: bool = False
    """The round is to end."""
    timeout_message: str = ""
    input_closed: bool = False
    """A callback could not be asked."""

    def decide(self, decision: str, reason: str) -> None:
        if decision == "defer":
            raise NotModelled("a hook that defers a tool call")
        if decision in _DECISIONS[_DECISIONS.index(self.decision) + 1 :]:
            self.decision, self.reason = decision, reason

    def add(self, output: Json) -> None:
        specific = part(output, "hookSpecificOutput", {})
        permission = part(specific, "decision", {})
        self.stops |= output.get("continue") is False
        self.updated_input = part(specific, "updatedInput", part(permission, "updatedInput", self.updated_input))
        self.decide(
            {"block": "deny", "approve": "allow"}.get(part(output, "decision", ""), ""), part(output, "reason", "")
        )
        self.decide(part(specific, "permissionDecision", ""), part(specific, "permissionDecisionReason", ""))
        self.decide(part(permission, "behavior", ""), part(permission, "message", ""))


def _skip(hook: str) -> None:
    """Most hooks only watch. So a claim may pass without one, and is `unsupported` only if it then fails."""
    if not State.rules:
        raise NotModelled(hook)
    State.rules.note(Refusal(f"have claude run {hook}", "The fake runs only the commands that its own shell has."))


class ClaudeHooks:
    def __init__(self, settings: Settings, output: ClaudeOutput, caller: ClaudeInput) -> None:
        self.settings, self.output, self.caller = settings, output, caller
        self.hooks: list[Hook] = []
        for source in settings.hooks:
            self.register(source)

    def register(self, by_event: Json) -> None:
        """Settings and the `initialize` request group their hooks in the same way."""
        for event in by_event:
            for group in part(by_event, event, []):
                matcher = part(group, "matcher", "")
                self.hooks += [Hook(event, matcher, one) for one in part(group, "hooks", []) if isinstance(one, dict)]
                self.hooks += [Hook(event, matcher, group, str(one)) for one in part(group, "hookCallbackIds", [])]

    async def run(self, event: str, subject: str = "", use: ToolUse | None = None, /, **fields: object) -> Outcome:
        """`subject` is what matchers are held against. `use` is a tool call that waits for the outcome."""
        outcome, invocation = Outcome(), self.output.invocation
        project = re.sub(r"[^A-Za-z0-9]", "-", invocation.cwd)
        given: Json = {
            "session_id": self.output.session_id,
            "transcript_path": f"{config_directory(invocation)}/projects/{project}/{self.output.session_id}.jsonl",
            "cwd": invocation.cwd,
            "permission_mode": self.settings.mode,
            "hook_event_name": event,
            **fields,
        }
        for hook in [hook for hook in self.hooks if hook.event == event and hook.matches(subject)]:
            if hook.callback_id is None:
                await self._run_command(hook, f"{event}:{subject}" if subject else event, given, outcome)
            elif event not in ("SessionStart", "SessionEnd"):  # The caller is not listening yet, or any more.
                await self._call_back(hook, given, use, outcome)
        return outcome

    async def _call_back(self, hook: Hook, given: Json, use: ToolUse | None, outcome: Outcome) -> None:
        request = {"subtype": "hook_callback", "callback_id": hook.callback_id, "input": given}
        request["tool_use_id"] = given.get("tool_use_id") or self.output.new_id()
        if hook.event == "PermissionRequest":
            request["input"] = {key: value for key, value in given.items() if key != "tool_use_id"}
        try:
            async with asyncio.timeout(hook.timeout_seconds):
                answer = await self.caller.ask(request, use)
        except TimeoutError:
            self.caller.withdraw_requests()
            outcome.timeout_message = _TIMED_OUT
            return
        if answer is None:
            outcome.input_closed = True
        elif answer.get("subtype") == "error":
            self._report_failure(hook, str(answer.get("error")), outcome)
        else:
            outcome.add(part(answer, "response", {}))

    def _report_failure(self, hook: Hook, error: str, outcome: Outcome) -> None:
        """By default a guard that raises an exception lets the call through."""
        message = f"Error in hook callback {hook.callback_id}: {error}\n"
        self.output.invocation.write_stderr(message.encode(errors="replace"))
        failed = f"Hook callback {hook.callback_id} failed: the SDK host replied with an error or an invalid answer."
        consequence = "Its answer was treated as empty."
        if hook.options.get("onFailure") == "block":
            consequence = 'onFailure is "block", so this failure counts as a block.'
            outcome.decide("deny", f'[callback]: failed; blocking because onFailure is "block"\n{failed}')
        content = f"{hook.event}: {failed} {consequence}"
        self.output.system("informational", content=content, level="warning", tag="hook_callback_failed")

    async def _run_command(self, hook: Hook, name: str, given: Json, outcome: Outcome) -> None:
        output, command = self.output, part(hook.options, "command", "")
        if hook.options.get("type") != "command" or "if" in hook.options or "args" in hook.options:
            _skip(f"a {hook.event} hook that is no plain command")
            return
        is_shown = hook.event == "SessionStart" or "--include-hook-events" in output.options
        names = {"hook_id": output.new_id(), "hook_name": name, "hook_event": hook.event}
        if is_shown:
            output.system("hook_started", **names)
        variables = {"CLAUDE_PROJECT_DIR": output.invocation.cwd}
        stdin = json.dumps(given, separators=(",", ":")) + "\n"
        done = await run_command(output.invocation, command, variables, stdin, hook.timeout_seconds)
        if done.gap:
            _skip(f"a {hook.event} hook with {done.gap}")
        elif done.exit_code == _BLOCKING_EXIT_CODE:
            outcome.decide("deny", f"[{command}]: {done.stderr or 'No stderr output'}")
        elif done.exit_code == 0:
            outcome.add(parse_object(done.stdout) or {})
        if is_shown:
            streams = {"output": done.stdout + done.stderr, "stdout": done.stdout, "stderr": done.stderr}
            ending = "error" if done.exit_code else "success"
            output.system("hook_response", **names, **streams, exit_code=done.exit_code, outcome=ending)
