"""One whole round through the real CLI."""

import asyncio
import shutil
import tempfile
from pathlib import Path
from typing import Any

from delegate_check.harness.confinement.inside import permitting
from delegate_check.harness.confinement.rules import REAL_AGENTS
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.programs import Invocation
from delegate_check.scenarios.stage import Call, Stage
from delegate_check.scenarios.verdicts import NotRun, Unmet, Violation

from ..executor.calls import quoted
from ..executor.dispatching import Dispatch
from ..executor.operations import PLAIN_DISPATCH
from .model_steps import SandboxStep
from .real_cli import PACKAGES, RealCli
from .turns import Turns

FILE, CONTENT = "round.txt", "written by a real round\n"
ANSWER = f"I wrote {FILE}."
_ACP_AGENTS = ("codex-acp", "claude-agent-acp")
_ROUND_SECONDS = 180
_AFTER_EXIT_SECONDS = 15
_POLL_SECONDS = 0.5
_PATCH = f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {FILE}\n+{CONTENT}*** End Patch\nEND"
_CALLS: dict[str, Any] = {
    "codex": {"tool": "exec_command", "arguments": {"cmd": _PATCH}},
    "opencode": {"tool": "write", "arguments": {"filePath": FILE, "content": CONTENT}},
    "claude": {"tool": "Write", "arguments": {"file_path": FILE, "content": CONTENT}},
}


def _install_advice(*names: str) -> str:
    return f"npm install --global {' '.join(PACKAGES[name] for name in names)}"


class RealRound(SandboxStep):
    """With `--real-clis`: dispatch and collect, with the real CLI writing a file for a scripted model."""

    step = "sandbox.real-round"
    needs = (*SandboxStep.needs, "loopback")

    async def run(self, stage: Stage) -> None:
        if not stage.options.real_clis:
            raise NotRun("needs", f"It needs --real-clis, and the CLI on PATH: {_install_advice(*PACKAGES)}.")
        turns, real = stage.part(Turns), _RealClis(stage)
        turns.backend.machine.programs.update(dict.fromkeys([*PACKAGES, *_ACP_AGENTS], real.run))
        task = f"Write {FILE}, and say when it is there."
        await Dispatch(operation=self.operation, task=task, outcome="any").run(stage)
        last = stage.calls[-1]
        if handle := turns.operations.named(self.operation).handle:
            last = await real.collect(handle, self.operation)
        if real.missing:
            raise NotRun("needs", f"It needs `{real.missing}` on PATH: {_install_advice(real.missing)}.")
        if real.cli is None:
            raise Unmet(f"The subject started no CLI, and {last.label} {last.reply}.", PLAIN_DISPATCH)
        _judge(real.cli, last)


class _RealClis:
    """Which CLI the subject uses is only known once it starts one."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.cli: RealCli | None = None
        self.missing = ""

    async def run(self, invocation: Invocation) -> int:
        from delegate_check.fakes.model import FakeModel, Graph  # Slow to import, and few runs get here.

        stage, name = self.stage, Path(invocation.argv[0]).name
        if name in _ACP_AGENTS or (name, *invocation.argv[1:2]) == ("opencode", "acp"):
            raise NotModelled("a real round over ACP, whose messages can name any folder or MCP server")
        if not shutil.which(name):
            self.missing = name
            return 127
        if self.cli is None or self.cli.name != name:
            script = {"nodes": {"round": [{"calls": [_CALLS[name]]}, {"text": ANSWER}]}, "start": "round"}
            model = FakeModel(stage.runtime, stage.choices, Graph.model_validate({**script, "without_tools": "Round"}))
            url = await stage.runtime.mount("model", model, name)
            scratch = tempfile.TemporaryDirectory(prefix="delegate-check-cli-", ignore_cleanup_errors=True)
            self.cli = RealCli(name, Path(stage.on_exit.enter_context(scratch)), f"{url}/v1", model.token)
            stage.secrets.append(model.token)
            stage.on_exit.enter_context(permitting(REAL_AGENTS))
        return await self.cli(invocation)

    async def collect(self, handle: dict[str, Any], operation: str) -> Call:
        """The first collect that returns, or the last one before time is up."""
        now = self.stage.loop.time
        gives_up_at = now() + _AFTER_EXIT_SECONDS
        ends_at = now() + _ROUND_SECONDS
        while True:
            if self.cli and self.cli.running and not self.cli.has_answered:
                gives_up_at = now() + _AFTER_EXIT_SECONDS
            else:
                call = await self.stage.call("collect", {"handle": handle}, label=f"collect({operation})")
                failed = self.missing or (self.cli and not self.cli.running and any(self.cli.exit_codes[-1:]))
                if failed or (call.reply.returned and _text(call)) or now() > gives_up_at:
                    return call
            if now() > ends_at:
                raise Violation(f"The real CLI was still running after {_ROUND_SECONDS} s.")
            await asyncio.sleep(_POLL_SECONDS)


def _text(call: Call) -> str:
    result = call.reply.value if call.method == "collect" and isinstance(call.reply.value, dict) else {}
    return (
        "" if result.get("error_code") else " ".join(str(result.get(key) or "") for key in ("summary", "text")).strip()
    )


def _judge(cli: RealCli, last: Call) -> None:
    if any(cli.exit_codes[-1:]):
        errors = cli.errors.decode(errors="replace").replace(str(cli.scratch), "<scratch>").strip()
        if "cannot be used with root" in errors:
            raise NotRun("needs", f"It needs a user other than root: {errors}.")
        complaint = [line for line in errors.split("\n") if not line.startswith(("WARNING", "Reading "))]
        raise Violation(f"The real {cli.name} exited {cli.exit_codes[-1]}: {quoted(' '.join(complaint))}.")
    if ANSWER not in _text(last):
        gave = f"gave {quoted(_text(last))}" if _text(last) else f"{last.reply}"
        raise Violation(f"The real {cli.name} ran, but {last.label} {gave}, not the answer {ANSWER!r}.")
    written = cli.workspace / FILE
    if not written.is_file() or written.read_text(encoding="utf-8") != CONTENT:
        why = "Its arguments leave it read-only, or without the permission to write"
        raise NotRun("not_exercised", f"The real {cli.name} answered, but did not write the file. {why}.")
