"""Adapters that start the CLI on their own machine."""

import asyncio
import os
import shlex
import signal
import subprocess

from cli_turns import HOOKS, TurnTable

from delegate_check import executor


class Local(TurnTable):
    def started(self, turn, pid):
        self.sql("UPDATE turns SET state = 'running', process = ? WHERE id = ?", pid, turn.id)

    async def cancel(self, handle):
        if self.move(handle.turn_id, "running", "cancelled"):
            os.killpg(self.turn(handle).process, signal.SIGKILL)


class Detached(Local):
    """`subprocess`, through a shell that leaves the events and the exit code in files."""

    async def start(self, turn):
        folder = self.state_dir / turn.id
        cli = f"{shlex.join(self.argv(turn))} < ../{turn.id}.prompt"
        folder.with_suffix(".prompt").write_text(turn.prompt, encoding="utf-8")
        line = f"mkdir {turn.id} && cd {turn.id} && {{ {cli} > events; echo $? > exit; }}"
        if not folder.exists():
            child = subprocess.Popen(
                line, shell=True, cwd=self.state_dir, stdin=subprocess.DEVNULL, start_new_session=True
            )
            self.started(turn, child.pid)
        self.move(turn.id, "pending", "running")

    async def refresh(self, turn):
        exit_file = self.state_dir / turn.id / "exit"
        if exit_file.exists() and (code := exit_file.read_text()):
            self.end(turn, exit_file.with_name("events").read_text(encoding="utf-8"), int(code))


class Piped(Local):
    """asyncio, with the prompt and the events in pipes. A turn that is running does not outlive the process."""

    async def start(self, turn):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        child = await asyncio.create_subprocess_exec(*self.argv(turn), **pipes, start_new_session=True)
        self.started(turn, child.pid)
        self.readers.append(asyncio.create_task(self.read(turn, child)))

    async def read(self, turn, child):
        output, _ = await child.communicate(turn.prompt.encode())
        self.end(turn, output.decode(), child.returncode)


@executor(backend="sandbox", **HOOKS)
def detached(world):
    return Detached("opencode", world.state_dir)


@executor(backend="sandbox", **HOOKS)
def piped(world):
    adapter = Piped("codex", world.state_dir)
    adapter.readers = []
    return adapter
