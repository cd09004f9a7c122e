"""The `Bash` and `Write` tools of the fake Claude Code, and who may use them. No settings file is read."""

import asyncio
import posixpath
import re
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from delegate_check.fakes.sandbox.claude_arguments import BYPASS, ClaudeArguments
from delegate_check.fakes.sandbox.claude_input import ClaudeInput
from delegate_check.fakes.sandbox.claude_output import ClaudeOutput, Json
from delegate_check.fakes.sandbox.replies import ShellCall, WriteCall
from delegate_check.fakes.sandbox.threads import ToolUse
from delegate_check.harness.program_endings import NotModelled

_TOOLS = ("Task", "Bash", "Edit", "NotebookEdit", "Read", "Skill", "WebFetch", "WebSearch", "Write")
_READ_ONLY = re.compile(r"(cat|ls|pwd|sleep|true)( \w[\w.-]*)*")
_MAX_OUTPUT_CHARACTERS = 30_000
_PREVIEW_CHARACTERS = 2000


class ClaudeTools:
    def __init__(self, arguments: ClaudeArguments, output: ClaudeOutput, caller: ClaudeInput) -> None:
        self.arguments, self.output, self.caller = arguments, output, caller
        self.cwd = output.invocation.cwd
        mode = arguments.options.get("--permission-mode", "default").replace("manual", "default")
        self.mode = "bypassPermissions" if BYPASS in arguments.options else mode
        offered = _TOOLS if arguments.options.get("--tools", "default") == "default" else arguments.listed("--tools")
        withheld = arguments.listed("--disallowedTools") + ["Skill"] * ("--disable-slash-commands" in arguments.options)
        self.offered = [name for name in _TOOLS if name in offered and name not in withheld]
        self.denials: list[Json] = []
        self.background: list[asyncio.Task[None]] = []
        self._running: list[Json] = []

    def block(self, call: ShellCall | WriteCall) -> Json:
        if isinstance(call, ShellCall):
            name, given = "Bash", {"command": call.command, **({"run_in_background": True} if call.background else {})}
        else:
            name, given = "Write", {"file_path": posixpath.join(self.cwd, call.path), "content": call.content}
        return {"type": "tool_use", "id": f"toolu_{self.output.new_id()[-12:]}", "name": name, "input": given}

    async def use(self, use: ToolUse, block: Json) -> None:
        call, name, given = use.call, block["name"], dict(block["input"])
        if isinstance(call, WriteCall):
            given["file_path"] = posixpath.normpath(given["file_path"])
        if name not in self.offered:
            error = f"Error: No such tool available: {name}."
            return self.report(block, f"<tool_use_error>{error}</tool_use_error>", error)
        if why := await self._refusal(use, block, given.get("command") or given["file_path"]):
            self.denials.append({"tool_name": name, "tool_use_id": block["id"], "tool_input": given})
            return self.report(block, why, f"Error: {why}")
        use.ran = True
        if isinstance(call, WriteCall):
            path = given["file_path"]
            self.output.invocation.files.write(path, call.content.encode())
            created = {"type": "create", "filePath": path, "content": call.content}
            self.report(block, f"File created successfully at: {path}", created)
        elif call.background:
            self._start(call, block)
        else:
            await asyncio.sleep(call.seconds)
            self._report_output(call, block)
        return None

    def report(self, block: Json, content: str, outcome: str | Json) -> None:
        """An outcome that is only text is an error."""
        flag = {"is_error": isinstance(outcome, str)} if isinstance(outcome, str) or block["name"] == "Bash" else {}
        result = {"type": "tool_result", "tool_use_id": block["id"], "content": content, **flag}
        self.output.message({"role": "user", "content": [result]}, tool_use_result=outcome)

    async def _refusal(self, use: ToolUse, block: Json, target: str) -> str | None:
        name, options = block["name"], self.arguments.options
        is_harmless = isinstance(use.call, ShellCall) and not use.call.needs_approval and _READ_ONLY.fullmatch(target)
        if self._matches("--disallowedTools", name, target):
            why = f"Permission to use {name} with command {target} has been denied."
        elif self.mode == "bypassPermissions" or is_harmless:
            return None
        elif (self.mode, name) == ("plan", "Write"):
            why = f"Cannot write to {target} while in plan mode."
        elif self._matches("--allowedTools", name, target) or (
            (self.mode, name) == ("acceptEdits", "Write") and PurePosixPath(target).is_relative_to(self.cwd)
        ):
            return None
        elif self.mode in ("auto", "plan"):
            raise NotModelled(f"a tool call that claude's {self.mode} mode has its server check")
        elif self.mode == "dontAsk":
            why = f"Permission to use {name} has been denied because Claude Code is running in don't ask mode."
        elif (asker := options.get("--permission-prompt-tool")) and options.get("--permission-prompts") != "none":
            if asker != "stdio":
                raise NotModelled("an MCP tool as --permission-prompt-tool")
            return await self.caller.ask_permission(use, block)
        elif name == "Bash":
            why = "This command requires approval"
        else:
            why = f"Claude requested permissions to write to {target}, but you haven't granted it yet."
        self.output.system("permission_denied", tool_name=name, tool_use_id=block["id"], message=why)
        return why

    def _matches(self, option: str, name: str, target: str) -> bool:
        for rule in self.arguments.listed(option):
            tool, _, pattern = rule.removesuffix(")").partition("(")
            if pattern and name == "Write" and tool in ("Edit", "Write"):
                raise NotModelled(f"a rule about paths in {option}")
            if tool == name and fnmatchcase(target, re.sub(r":\*$", "*", pattern) or "*"):
                return True
        return False

    def _report_output(self, call: ShellCall, block: Json) -> None:
        text = call.output[:_MAX_OUTPUT_CHARACTERS].rstrip("\n")
        if call.exit_code:
            text = f"Exit code {call.exit_code}\n{text}"
            return self.report(block, text, f"Error: {text}")
        content = text or "(Bash completed with no output)"
        if len(call.output) > _MAX_OUTPUT_CHARACTERS:
            content = f"<persisted-output>\nOutput too large.\n\n{text[:_PREVIEW_CHARACTERS]}\n...\n</persisted-output>"
        return self.report(block, content, {"stdout": text, "stderr": "", "interrupted": False})

    def _start(self, call: ShellCall, block: Json) -> None:
        output, task_id = self.output, f"b{self.output.new_id()[:8]}"
        task, of_call = {"task_id": task_id, "task_type": "local_bash", "description": call.command}, block["id"]
        self._running.append(task)
        output.system("background_tasks_changed", tasks=list(self._running))
        output.system("task_started", **task, tool_use_id=of_call, is_backgrounded=True)
        outcome = {"stdout": "", "stderr": "", "interrupted": False, "backgroundTaskId": task_id}
        self.report(block, f"Command running in background with ID: {task_id}.", outcome)

        async def run() -> None:
            await asyncio.sleep(call.seconds)
            self._running.remove(task)
            status = "failed" if call.exit_code else "completed"
            output.system("task_updated", task_id=task_id, patch={"status": status})
            output.system(
                "task_notification",
                task_id=task_id,
                tool_use_id=of_call,
                status=status,
                duration_ms=round(call.seconds * 1000),
                output_file=f"/tmp/claude/tasks/{task_id}.output",
                summary=f'Background command "{call.command}" {status} (exit code {call.exit_code})',
            )
            output.system("background_tasks_changed", tasks=list(self._running))

        self.background.append(asyncio.ensure_future(run()))
