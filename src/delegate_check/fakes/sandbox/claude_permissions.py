"""Whether a tool call of the fake Claude Code may run: its hooks, its rules, its mode, and then its caller decide."""

import posixpath
import re
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from delegate_check.fakes.sandbox.claude_hooks import ClaudeHooks
from delegate_check.fakes.sandbox.claude_output import Json
from delegate_check.fakes.sandbox.claude_settings import part
from delegate_check.fakes.sandbox.replies import ShellCall
from delegate_check.fakes.sandbox.threads import ToolUse
from delegate_check.harness.program_endings import NotModelled

_READ_ONLY = re.compile(r"(cat|ls|pwd|sleep|true)( \w[\w.-]*)*")
_NOT_WANTED = "The user doesn't want to take this action right now."
_DENIED_PATH = "File is in a directory that is denied by your permission settings."


class Refused(Exception):
    """The call does not run. `content` goes to the model, and `outcome` to the caller."""

    def __init__(self, content: str, outcome: str | None = None) -> None:
        self.content, self.outcome = content, outcome or f"Error: {content}"


class Interrupted(Exception):
    """The caller has refused the call, and ended the round with it."""


class Permissions:
    def __init__(self, hooks: ClaudeHooks) -> None:
        self.hooks, self.settings, self.output, self.caller = hooks, hooks.settings, hooks.output, hooks.caller
        self.denials: list[Json] = []
        self.hook_stopped = False

    async def check(self, use: ToolUse, call: Json) -> Json:
        """The input to run with, which a hook or the caller may have changed. `call` is as hooks see it."""
        name = call["tool_name"]
        hooked = await self.hooks.run("PreToolUse", name, use, **call)
        self.hook_stopped |= hooked.stops
        if hooked.timeout_message:
            raise Refused(hooked.timeout_message)
        if hooked.input_closed:
            raise Refused(_NOT_WANTED, _NOT_WANTED)
        self.denials.append(call)  # It stays a denial if the round is interrupted while the caller is asked.
        if hooked.decision == "deny":
            raise Refused(f"PreToolUse:{name} hook error: {hooked.reason or 'Blocked by hook'}")
        call = {**call, "tool_input": call["tool_input"] | hooked.updated_input}
        target = str(call["tool_input"]["command" if name == "Bash" else "file_path"])
        if self._matches(self.settings.deny, name, target):
            if name == "Write":
                raise Refused(f"<tool_use_error>{_DENIED_PATH}</tool_use_error>", f"Error: {_DENIED_PATH}")
            why = f"Permission to use {name} with command {target} has been denied."
            raise Refused(why) if hooked.decision else self._announce(call, why)
        if hooked.decision == "ask":
            question: str | None = hooked.reason or f"Hook PreToolUse:{name} asked for confirmation for this tool"
        elif self._matches(self.settings.ask, name, target):
            question = f"Claude requested permissions to use {name}, but you haven't granted it yet."
        else:
            question = None if hooked.decision == "allow" else self._question(use, call, target)
        changes = await self._ask(use, call, question) if question else {}
        self.denials.pop()
        return {**call["tool_input"], **changes}

    def _question(self, use: ToolUse, call: Json, target: str) -> str | None:
        """None if the call needs nobody's permission. Else the refusal that stands if nobody gives it."""
        name, mode = call["tool_name"], self.settings.mode
        is_harmless = isinstance(use.call, ShellCall) and not use.call.needs_approval and _READ_ONLY.fullmatch(target)
        if mode == "bypassPermissions" or is_harmless:
            return None
        if (mode, name) == ("plan", "Write"):
            raise self._announce(call, f"Cannot write to {target} while in plan mode.")
        if self._matches(self.settings.allow, name, target) or (
            (mode, name) == ("acceptEdits", "Write")
            and PurePosixPath(target).is_relative_to(self.output.invocation.cwd)
        ):
            return None
        if mode in ("auto", "plan"):
            raise NotModelled(f"a tool call that claude's {mode} mode has its server check")
        if name == "Bash":
            return "This command requires approval"
        return f"Claude requested permissions to write to {target}, but you haven't granted it yet."

    async def _ask(self, use: ToolUse, call: Json, unanswered: str) -> Json:
        """The changes to the input."""
        name, options = call["tool_name"], self.output.options
        if self.settings.mode == "dontAsk":
            why = f"Permission to use {name} has been denied because Claude Code is running in don't ask mode."
            raise self._announce(call, why)
        hooked = await self.hooks.run("PermissionRequest", name, use, **call)
        if hooked.decision == "allow":
            return hooked.updated_input
        if hooked.decision == "deny":
            raise self._announce(call, hooked.reason or "Permission denied by hook")
        if not (asker := options.get("--permission-prompt-tool")) or options.get("--permission-prompts") == "none":
            raise self._announce(call, unanswered)
        if asker != "stdio":
            raise NotModelled("an MCP tool as --permission-prompt-tool")
        self.output.state("requires_action")
        request = {"tool_name": name, "input": call["tool_input"], "tool_use_id": call["tool_use_id"]}
        answer = await self.caller.ask({"subtype": "can_use_tool", **request}, use)
        self.output.state("running")
        match answer:
            case None:
                raise Refused("Tool permission request failed: AbortError: Stream closed")
            case {"subtype": "error"}:
                raise Refused(f"Tool permission request failed: Error: {answer.get('error')}")
            case {"response": {"behavior": "allow"} as allowed}:
                return dict(part(allowed, "updatedInput", {}))
            case {"response": {"behavior": "deny", "message": str(why)} as denial}:
                raise Interrupted if denial.get("interrupt") else Refused(why)
        raise Refused("The canUseTool callback returned an invalid permission result.")

    def _announce(self, call: Json, why: str) -> Refused:
        self.output.system(
            "permission_denied", tool_name=call["tool_name"], tool_use_id=call["tool_use_id"], message=why
        )
        return Refused(why)

    def _matches(self, rules: list[str], name: str, target: str) -> bool:
        for rule in rules:
            tool, _, pattern = rule.removesuffix(")").partition("(")
            if pattern and name == "Write":
                # A rule about paths counts only under the name `Edit`.
                if tool == "Edit" and self._path_matches(pattern, target):
                    return True
            elif tool == name and fnmatchcase(target, re.sub(r":\*$", "*", pattern) or "*"):
                return True
        return False

    def _path_matches(self, pattern: str, path: str) -> bool:
        """As in .gitignore, from the working directory. `//` begins an absolute path."""
        invocation = self.output.invocation
        if pattern.startswith(("//", "~/")):
            pattern = ("" if pattern[0] == "/" else invocation.env.get("HOME", "")) + pattern[1:]
        else:
            pattern = f"{invocation.cwd}/{pattern if '/' in pattern.rstrip('/') else f'**/{pattern}'}"
        wildcards = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
        pieces = re.split(r"(\*\*/|\*\*|\*|\?)", posixpath.normpath(pattern))
        return bool(re.fullmatch("".join(wildcards.get(one, re.escape(one)) for one in pieces) + "(/.*)?", path))
