"""The tool calls of a turn of `codex app-server`, and when it asks its caller about one."""

import asyncio
import hashlib
import posixpath
import shlex
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from delegate_check.fakes.sandbox.codex_arguments import OLD_VERSION
from delegate_check.fakes.sandbox.protocols.app_server_threads import nulls
from delegate_check.fakes.sandbox.protocols.peer import Json
from delegate_check.fakes.sandbox.replies import ShellCall, WriteCall

if TYPE_CHECKING:
    from delegate_check.fakes.sandbox.protocols.app_server_turn import TurnRun

_DECISIONS = ("accept", "acceptForSession", "decline", "cancel")


class Tools:
    def __init__(self, run: "TurnRun") -> None:
        self.run, self.turn, self.settings, self.cli = run, run.turn, run.thread.settings, run.server.cli
        self.approved = run.server.approved[run.thread.id]
        self.diff = ""
        """Of all that the turn has written."""

    async def call(self, call: ShellCall | WriteCall) -> None:
        if isinstance(call, WriteCall):
            await self._write_file(call)
        else:
            await (self._call_mcp_tool(call) if call.via_mcp else self._run_command(call))

    async def _run_command(self, call: ShellCall) -> None:
        command = {"command": f"/bin/bash -lc {shlex.quote(call.command)}", "cwd": self.settings.cwd}
        described: Json = {**command, "commandActions": [{"type": "unknown", "command": call.command}]}
        item = {"type": "commandExecution", "id": self.run.new_id("call"), "status": "inProgress", **described}
        item |= nulls("pluginId scriptPath processId aggregatedOutput exitCode durationMs")
        process = {"processId": str(self.cli.choices.randrange(1000, 100_000)), "source": "unifiedExecStartup"}
        if call.needs_approval and self._needs_approval(call, "danger-full-access"):
            if self.settings.approval_policy == "never":
                return
            item = self.run.start_item({**item, "source": "agent"})
            words = call.command.split()
            amendment = {"acceptWithExecpolicyAmendment": {"execpolicy_amendment": words}}
            question = {"kind": "command", "environmentId": "local", "proposedExecpolicyAmendment": words, **described}
            if not await self._approved(call, item, availableDecisions=["accept", amendment, "cancel"], **question):
                return
        else:
            item = self.run.start_item({**item, **process})
        self.turn.tool_uses[-1].ran = True
        await asyncio.sleep(call.seconds)
        outcome = {"aggregatedOutput": call.output or None, "durationMs": int(call.seconds * 1000), **process}
        self.run.complete_item(
            item, status="failed" if call.exit_code else "completed", exitCode=call.exit_code, **outcome
        )

    async def _write_file(self, call: WriteCall) -> None:
        path, content = posixpath.normpath(posixpath.join(self.settings.cwd, call.path)), call.content.encode()
        inside = ["workspace-write"] if PurePosixPath(path).is_relative_to(self.settings.cwd) else []
        needs_approval = self._needs_approval(call, "danger-full-access", *inside)
        if needs_approval and self.settings.approval_policy == "never":
            return
        changes = [{"path": path, "kind": {"type": "add"}, "diff": call.content}]
        item = self.run.start_item(
            {"type": "fileChange", "id": self.run.new_id("call"), "changes": changes, "status": "inProgress"}
        )
        if needs_approval and not await self._approved(call, item, reason=None, grantRoot=None):
            return
        try:
            self.turn.invocation.files.write(path, content)
        except OSError:
            self.run.complete_item(item, status="failed")
            return
        self.turn.tool_uses[-1].ran = True
        self.run.complete_item(item, status="completed")
        self.diff += _new_file_diff(call)
        self.run.notify("turn/diff/updated", diff=self.diff)

    async def _call_mcp_tool(self, call: ShellCall) -> None:
        arguments = {"command": call.command}
        item: Json = {"type": "mcpToolCall", "id": self.run.new_id("call"), "server": "tools", "tool": "run"}
        item |= nulls("environmentId appContext mcpAppUi pluginId readOnlyHint result error durationMs")
        item = self.run.start_item({**item, "status": "inProgress", "arguments": arguments})
        if why_not := await self._mcp_refusal(item, arguments):
            self.run.complete_item(item, status="failed", error={"message": why_not}, durationMs=0)
            return
        self.turn.tool_uses[-1].ran = True
        await asyncio.sleep(call.seconds)
        result = {"content": [{"type": "text", "text": call.output}], "structuredContent": None, "_meta": None}
        status = "failed" if call.exit_code else "completed"
        self.run.complete_item(item, status=status, result=result, durationMs=int(call.seconds * 1000))

    async def _mcp_refusal(self, item: Json, arguments: dict[str, str]) -> str | None:
        never = self.settings.approval_policy == "never"
        if self.settings.sandbox_mode == "danger-full-access" if never else self.settings.reviewer != "user":
            return None
        if never and self.cli.version != OLD_VERSION:  # The old one asks even then.
            return "MCP tool call requires approval, but approval policy is never"
        shown = [{"name": name, "value": value, "display_name": name} for name, value in arguments.items()]
        meta = {"codex_approval_kind": "mcp_tool_call", "persist": ["session", "always"], "tool_name": "run"}
        answer = await self.run.ask(
            "mcpServer/elicitation/request",
            item,
            serverName="tools",
            environmentId=None,
            mode="form",
            _meta={**meta, "tool_params": arguments, "tool_params_display": shown},
            message='Allow the tools MCP server to run tool "run"?',
            requestedSchema={"type": "object", "properties": {}},
        )
        action = answer.get("action")
        self._record(action)
        return None if action == "accept" else f"user {'cancelled' if action == 'cancel' else 'rejected'} MCP tool call"

    def _record(self, word: object) -> None:
        use = self.turn.tool_uses[-1]
        if use.decision is None:
            use.decision = (
                "allow"
                if word == "accept"
                else "refuse"
                if word == "decline"
                else "cancel"
                if word == "cancel"
                else "invalid"
            )

    def _needs_approval(self, call: ShellCall | WriteCall, *allowing_modes: str) -> bool:
        """An automatic reviewer is taken to approve."""
        policy = self.settings.approval_policy
        if _subject_of(call) in self.approved or (self.settings.reviewer != "user" and policy != "never"):
            return False
        return policy == "untrusted" or self.settings.sandbox_mode not in allowing_modes

    async def _approved(self, call: ShellCall | WriteCall, item: Json, **question: Any) -> bool:
        """An error, or an answer that it cannot read, is a no."""
        method = f"item/{item['type']}/requestApproval"
        answer = await self.run.ask(method, item, itemId=item["id"], startedAtMs=item["startedAtMs"], **question)
        decision = answer.get("decision")
        lasts = decision == "acceptForSession" or (
            isinstance(decision, dict) and "acceptWithExecpolicyAmendment" in decision
        )
        self._record("accept" if lasts else decision)
        if lasts:
            self.approved.add(_subject_of(call))
        if lasts or decision == "accept":
            return True
        self.run.complete_item(
            item, status="declined" if decision in _DECISIONS or item["type"] == "fileChange" else "failed"
        )
        if decision == "cancel":
            self.run.interrupt()
        return False


def _subject_of(call: ShellCall | WriteCall) -> str:
    return call.command if isinstance(call, ShellCall) else call.path


def _new_file_diff(call: WriteCall) -> str:
    content, lines = call.content.encode(), call.content.splitlines()
    blob = hashlib.sha1(b"blob %d\0%s" % (len(content), content), usedforsecurity=False).hexdigest()
    head = f"diff --git a/{call.path} b/{call.path}\nnew file mode 100644\nindex {'0' * 40}..{blob}\n"
    hunk = f"--- /dev/null\n+++ b/{call.path}\n@@ -0,0 +1{'' if len(lines) == 1 else f',{len(lines)}'} @@\n"
    return head + hunk + "".join(f"+{line}\n" for line in lines)
