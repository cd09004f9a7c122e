"""An adapter that starts `codex exec --json` as a detached local process, and reads the files that it leaves."""

import asyncio
import fcntl
import hashlib
import json
import os
import shlex
import signal
import subprocess
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from delegate_check import DelegationError, DelegationHandle, DelegationResult, executor

# The mkdir lets only one launch of a turn through, wherever the launcher crashed.
WRAPPER = """
turn=$1
mkdir "$turn/claimed" || exit 0
echo $$ > "$turn/pid" || exit 1
{codex} < "$turn/prompt" > "$turn/events" 2> "$turn/stderr"
echo $? > "$turn/exit"
"""
CODEX = ("codex", "exec", "--json", "--skip-git-repo-check", "-s", "workspace-write")


def digest(*words):
    return hashlib.sha256(json.dumps(words).encode()).hexdigest()[:24]


def read(path):
    try:
        return path.read_bytes().decode(errors="replace")
    except FileNotFoundError:
        return ""


def write(path, text):
    draft = path.with_suffix(".draft")
    with draft.open("wb") as file:
        file.write(text.encode(errors="replace"))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


@dataclass
class Turn:
    state: str = "running"
    thread: str | None = None
    reason: str = ""
    messages: list = field(default_factory=list)
    files: list = field(default_factory=list)
    usage: dict = field(default_factory=dict)


class LocalCodex:
    key = "codex-local"

    def __init__(self, root):
        self.root, self.children = Path(root), []

    def capabilities(self):
        return {"multi_turn": True, "remote_artifacts": False}

    def home(self, op):
        return self.root / digest(op)

    def folder(self, handle):
        home = self.home(handle.operation_id)
        if handle.turn_id not in self.turns(home):
            raise DelegationError("There is no record of this turn.", error_code="unknown_turn")
        return home / handle.turn_id

    def turns(self, home):
        return json.loads(read(home / "record.json") or "[]")

    @asynccontextmanager
    async def locked(self, op):
        home = self.home(op)
        (home / "work").mkdir(parents=True, exist_ok=True)
        with (home / "lock").open("w") as file:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                await asyncio.sleep(0.1)
            yield home

    def signal_group(self, folder, number):
        """Says whether the turn's process group exists."""
        self.children = [child for child in self.children if child.poll() is None]
        pid = read(folder / "pid")
        if not pid.endswith("\n") or read(folder / "exit").endswith("\n"):
            return False
        try:
            os.killpg(int(pid), number)
        except (ProcessLookupError, PermissionError):
            return False
        return True

    def inspect(self, folder):
        alive = self.signal_group(folder, 0)  # before the events, so that a dead turn's are complete
        turn = Turn()
        for line in read(folder / "events").split("\n"):
            try:
                event = json.loads(line)
                kind, item = event["type"], event.get("item", {})
            except (ValueError, KeyError, TypeError):
                continue
            if kind == "thread.started":
                turn.thread = event["thread_id"]
            elif kind == "item.completed" and item["type"] == "agent_message":
                turn.messages.append(item["text"])
            elif kind == "item.completed" and item["type"] == "file_change" and item.get("status") != "failed":
                turn.files += [change["path"] for change in item["changes"]]
            elif kind == "error":
                turn.reason = event["message"]
            elif kind == "turn.failed":
                turn.state, turn.reason = "failed", event["error"]["message"]
            elif kind == "turn.completed":
                turn.state, turn.usage = "completed", event.get("usage", {})
        if turn.state == "running" and not alive:
            turn.state = "cancelled" if (folder / "cancel").exists() else "failed"
            code = read(folder / "exit").strip() or "unknown"
            turn.reason = f"codex ended early (exit {code}). {turn.reason} {read(folder / 'stderr')[-2000:]}"
        elif turn.state == "completed" and not ("".join(turn.messages).strip() or turn.files):
            turn.state, turn.reason = "failed", "codex gave no answer."
        return turn

    async def launch(self, op, turn_id, prompt, thread=None):
        home = self.home(op)
        folder = home / turn_id
        folder.mkdir(exist_ok=True)
        if turn_id not in (turns := self.turns(home)):
            write(home / "record.json", json.dumps([*turns, turn_id]))
        if not (folder / "claimed").exists():
            write(folder / "prompt", prompt)
            codex = shlex.join([*CODEX, *(["resume", thread] if thread else []), "-"])
            command = ["bash", "-c", WRAPPER.format(codex=codex), "turn", str(folder)]
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            try:
                self.children.append(subprocess.Popen(command, cwd=home / "work", start_new_session=True, **quiet))
            except OSError as error:
                raise DelegationError(f"codex did not start: {error}", error_code="launch_failed") from error
        for _ in range(300):
            started = read(folder / "pid").endswith("\n")
            turn = self.inspect(folder)
            thread = thread or turn.thread
            if started and (thread or turn.state != "running"):
                return DelegationHandle(
                    operation_id=op, executor_key=self.key, session_id=thread, turn_id=turn_id, external_ref=str(folder)
                )
            await asyncio.sleep(0.1)
        raise DelegationError("codex did not start in 30 s.", error_code="launch_failed")

    async def dispatch(self, request):
        prompt = request.task + "".join(f"\nContext: {ref}" for ref in request.context_refs or ())
        async with self.locked(request.operation_id):
            return await self.launch(request.operation_id, "first", prompt)

    async def follow_up(self, handle, text):
        async with self.locked(handle.operation_id) as home:
            turn_id = digest(self.folder(handle).name, text)
            earlier = [home / name for name in self.turns(home) if name != turn_id]
            turns = [self.inspect(folder) for folder in earlier]
            if not (home / turn_id / "claimed").exists() and any(turn.state == "running" for turn in turns):
                raise DelegationError("A turn of this session is still running.", error_code="session_busy")
            if not turns[0].thread:
                raise DelegationError("codex opened no thread.", error_code="no_session")
            return await self.launch(handle.operation_id, turn_id, text, turns[0].thread)

    async def status(self, handle):
        if handle.turn_id not in self.turns(self.home(handle.operation_id)):
            return None
        return self.inspect(self.folder(handle)).state

    async def collect(self, handle):
        folder = self.folder(handle)
        turn = self.inspect(folder)
        if turn.state == "running":
            raise DelegationError("codex is still at work.", error_code="not_ready")
        if turn.state != "completed":
            return DelegationResult(summary=turn.reason, remote_status=turn.state, error_code=f"turn_{turn.state}")
        before, names = {}, self.turns(folder.parent)
        for name in names[: names.index(folder.name)]:  # codex reports the whole thread's usage
            before = self.inspect(folder.parent / name).usage or before
        return DelegationResult(
            summary="".join(turn.messages[-1:])[:200],
            text="\n\n".join(turn.messages),
            artifacts=[{"path": path} for path in dict.fromkeys(turn.files)],
            usage={key: count - before.get(key, 0) for key, count in turn.usage.items()},
            remote_status=turn.state,
        )

    async def cancel(self, handle):
        async with self.locked(handle.operation_id):
            folder = self.folder(handle)
            if self.inspect(folder).state != "running":
                return
            write(folder / "cancel", "")
            for number in (signal.SIGTERM, signal.SIGKILL):
                self.signal_group(folder, number)
                for _ in range(50):
                    if not self.signal_group(folder, 0):
                        return
                    await asyncio.sleep(0.1)
            raise DelegationError("codex did not stop.", error_code="cancel_failed")

    async def forget(self, handle):
        """The turns' own files stay, so a repeated dispatch adopts the work."""
        async with self.locked(handle.operation_id) as home:
            (home / "record.json").unlink(missing_ok=True)


@executor(
    backend="sandbox",
    concurrent_dispatch=True,
    cancel=LocalCodex.cancel,
    follow_up=LocalCodex.follow_up,
    forget=LocalCodex.forget,
)
def subject(world):
    return LocalCodex(Path(world.state_dir) / "codex")
