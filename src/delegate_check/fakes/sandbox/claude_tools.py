"""The `Bash` and `Write` tools of the fake Claude Code."""

import asyncio
import posixpath

from delegate_check.fakes.sandbox.claude_arguments import ClaudeArguments
from delegate_check.fakes.sandbox.claude_hooks import ClaudeHooks
from delegate_check.fakes.sandbox.claude_output import Json
from delegate_check.fakes.sandbox.claude_permissions import Permissions, Refused
from delegate_check.fakes.sandbox.replies import ShellCall, WriteCall
from delegate_check.fakes.sandbox.threads import ToolUse

STRUCTURED_OUTPUT = "StructuredOutput"
_TOOLS = ("Task", "Bash", "Edit", "NotebookEdit", "Read", "Skill", "WebFetch", "WebSearch", "Write")
_MAX_OUTPUT_CHARACTERS = 30_000
_PREVIEW_CHARACTERS = 2000


class ClaudeTools:
    def __init__(self, arguments: ClaudeArguments, hooks: ClaudeHooks) -> None:
        self.arguments, self.hooks, self.output = arguments, hooks, hooks.output
        self.permissions = Permissions(hooks)
        self.cwd = self.output.invocation.cwd
        offered = _TOOLS if arguments.options.get("--tools", "default") == "default" else arguments.listed("--tools")
        withheld = hooks.settings.deny + ["Skill"] * ("--disable-slash-commands" in arguments.options)
        self.offered = [name for name in _TOOLS if name in offered and name not in withheld]
        self.background: list[asyncio.Task[None]] = []
        self._running: list[Json] = []

    def block(self, call: ShellCall | WriteCall) -> Json:
        if isinstance(call, ShellCall):
            name, given = "Bash", {"command": call.command, **({"run_in_background": True} if call.background else {})}
        else:
            name, given = "Write", {"file_path": posixpath.join(self.cwd, call.path), "content": call.content}
        return self.named_block(name, given)

    def named_block(self, name: str, given: object) -> Json:
        return {"type": "tool_use", "id": f"toolu_{self.output.new_id()[-12:]}", "name": name, "input": given}

    async def use(self, use: ToolUse, block: Json) -> None:
        name, given = block["name"], dict(block["input"])
        if isinstance(use.call, WriteCall):
            given["file_path"] = posixpath.normpath(given["file_path"])
        if name not in self.offered:
            error = f"Error: No such tool available: {name}."
            return self.report(block, f"<tool_use_error>{error}</tool_use_error>", error)
        call = {"tool_name": name, "tool_use_id": block["id"], "tool_input": given}
        try:
            given = await self.permissions.check(use, call)
        except Refused as refused:
            return self.report(block, refused.content, refused.outcome)
        content, outcome = await self._run(use, given, block["id"])
        call = {**call, "tool_input": given}
        if isinstance(outcome, str):
            hooked = await self.hooks.run("PostToolUseFailure", name, **call, error=content, is_interrupt=False)
        else:
            hooked = await self.hooks.run("PostToolUse", name, **call, tool_response=outcome)
        self.permissions.hook_stopped |= hooked.stops
        return self.report(block, content, outcome)

    async def _run(self, use: ToolUse, given: Json, call_id: str) -> tuple[str, str | Json]:
        """A hook or the caller may have put another call in the place of the model's, which then has not run."""
        if isinstance(call := use.call, WriteCall):
            path, content = posixpath.normpath(posixpath.join(self.cwd, str(given["file_path"]))), str(given["content"])
            try:
                self.output.invocation.files.write(path, content.encode(errors="replace"))
            except OSError as error:
                return str(error), f"Error: {error}"
            use.ran = path == posixpath.normpath(posixpath.join(self.cwd, call.path))
            return f"File created successfully at: {path}", {"type": "create", "filePath": path, "content": content}
        use.ran = call.command in str(given["command"])
        if not use.ran:
            call = ShellCall(str(given["command"]))
        if call.background:
            return self._start(call, call_id)
        await asyncio.sleep(call.seconds)
        return _output_of(call)

    def report(self, block: Json, content: str, outcome: str | Json) -> None:
        """An outcome that is only text is an error."""
        is_error = isinstance(outcome, str) and block["name"] != STRUCTURED_OUTPUT
        flag = {"is_error": is_error} if is_error or block["name"] == "Bash" else {}
        result = {"type": "tool_result", "tool_use_id": block["id"], "content": content, **flag}
        self.output.message({"role": "user", "content": [result]}, tool_use_result=outcome)

    def _start(self, call: ShellCall, call_id: str) -> tuple[str, Json]:
        output, task_id = self.output, f"b{self.output.new_id()[:8]}"
        task = {"task_id": task_id, "task_type": "local_bash", "description": call.command}
        self._running.append(task)
        output.system("background_tasks_changed", tasks=list(self._running))
        output.system("task_started", **task, tool_use_id=call_id, is_backgrounded=True)
        outcome = {"stdout": "", "stderr": "", "interrupted": False, "backgroundTaskId": task_id}

        async def run() -> None:
            await asyncio.sleep(call.seconds)
            self._running.remove(task)
            status = "failed" if call.exit_code else "completed"
            output.system("task_updated", task_id=task_id, patch={"status": status})
            output.system(
                "task_notification",
                task_id=task_id,
                tool_use_id=call_id,
                status=status,
                duration_ms=round(call.seconds * 1000),
                output_file=f"/tmp/claude/tasks/{task_id}.output",
                summary=f'Background command "{call.command}" {status} (exit code {call.exit_code})',
            )
            output.system("background_tasks_changed", tasks=list(self._running))

        self.background.append(asyncio.ensure_future(run()))
        return f"Command running in background with ID: {task_id}.", outcome


def _output_of(call: ShellCall) -> tuple[str, str | Json]:
    text = call.output[:_MAX_OUTPUT_CHARACTERS].rstrip("\n")
    if call.exit_code:
        text = f"Exit code {call.exit_code}\n{text}"
        return text, f"Error: {text}"
    content = text or "(Bash completed with no output)"
    if len(call.output) > _MAX_OUTPUT_CHARACTERS:
        content = f"<persisted-output>\nOutput too large.\n\n{text[:_PREVIEW_CHARACTERS]}\n...\n</persisted-output>"
    return content, {"stdout": text, "stderr": "", "interrupted": False}
