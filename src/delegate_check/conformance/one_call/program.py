"""A whole program as one call. Run as a module, this is the worker that starts the program."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

from delegate_check.engine.common.declaring import require_known_settings
from delegate_check.engine.common.program import TASK, Program
from delegate_check.harness.child import serve_calls
from delegate_check.harness.programs import MAX_ARGUMENT_BYTES
from delegate_check.scenarios.loading import portable
from delegate_check.scenarios.stage import with_settings
from delegate_check.scenarios.subject import Guest, Subject

from .declaration import OneCallDeclaration
from .decorator import one_call

_KEPT_BYTES = 2 * 2**20
"""Of each stream, the last so many."""
_QUOTED_CHARACTERS = 1_000


def subject_of(program: Program) -> Subject:
    declare = one_call(backend=program.backend, env=program.variables, deadline_seconds=program.deadline_seconds)
    subject = declare(lambda world, task: None)
    require_known_settings(subject, "The program", program.words)
    limit = MAX_ARGUMENT_BYTES - 100 if any(TASK in word for word in program.words) else None
    declaration = replace(
        subject.declared(OneCallDeclaration), is_program=True, answer_may_hold_logs=True, max_task_bytes=limit
    )
    return replace(
        subject,
        guest=ProgramGuest,
        declaration=declaration,
        name=" ".join(map(portable, program.words)),
        command=program.without_secrets().as_command(),
        worker_module=(__name__, *program.words),
        hidden=tuple(program.secrets.values()),
    )


class ProgramFailed(Exception):
    pass


class ProgramGuest(Guest):
    words: list[str]

    async def start(self, *, protocol: int, world: Mapping[str, Any]) -> Any:
        self.words = [with_settings(word, world) for word in sys.argv[1:]]
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        return {**await self.describe(), "missing": None if shutil.which(self.words[0]) else self.words[0]}

    @staticmethod
    def misshapen(started: Any) -> str | None:
        if not (name := started["missing"]):
            return None
        if os.path.isfile(name):
            return f"`{name}` cannot be run. Make it executable and write ./{name}, or put its interpreter before it."
        return f"There is no program `{name}`{'' if '/' in name else ' on PATH'}."

    async def describe(self) -> dict[str, Any]:
        return {"parameters": [], "can_cancel": True}

    async def call(self, *, operation: str, task: str, conversation: str, decision: bool | None) -> str:
        is_argument = any(TASK in word for word in self.words)
        words = [word.replace(TASK, task) for word in self.words]
        pipe, stdin = subprocess.PIPE, subprocess.DEVNULL if is_argument else subprocess.PIPE
        child = subprocess.Popen(words, stdin=stdin, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True)
        self._running[operation] = child
        assert child.stdout and child.stderr
        output, errors = _Stream(child.stdout), _Stream(child.stderr)
        try:
            # Its exit ends the call, even if something that it started holds its output open.
            code, _ = await asyncio.gather(asyncio.to_thread(child.wait), asyncio.to_thread(_send, child.stdin, task))
        except asyncio.CancelledError:
            self._signal(operation, signal.SIGKILL)
            raise
        finally:
            del self._running[operation]
        printed, logged = output.close(), errors.close()
        print(logged, end="", file=sys.stderr)
        if code == 0:
            return printed
        how = f"exited with {code}" if code > 0 else f"was ended by signal {-code}"
        last_words = [text.strip()[-_QUOTED_CHARACTERS:] for text in (logged, printed)]
        raise ProgramFailed(" ".join(filter(None, [f"It {how}.", *last_words])))

    async def cancel(self, *, operation: str) -> None:
        """As Ctrl-C does: the program's whole group gets it."""
        self._signal(operation, signal.SIGINT)

    async def stop(self) -> None:
        for operation in self._running:
            self._signal(operation, signal.SIGKILL)

    def _signal(self, operation: str, number: int) -> None:
        if (child := self._running.get(operation)) and child.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, number)


def _send(stdin: IO[bytes] | None, task: str) -> None:
    if stdin:
        with suppress(BrokenPipeError), open(stdin.fileno(), "wb", closefd=False) as buffered:
            buffered.write(task.encode())
        stdin.close()


class _Stream:
    """Reads a pipe as it fills, and keeps its end."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe, self._data = pipe, bytearray()
        os.set_blocking(pipe.fileno(), False)
        asyncio.get_running_loop().add_reader(pipe, self._read)

    def _read(self) -> None:
        piece = self._pipe.read(_KEPT_BYTES)  # No pipe holds more. None if it is empty but open.
        self._data += piece or b""
        del self._data[:-_KEPT_BYTES]
        if piece == b"":
            asyncio.get_running_loop().remove_reader(self._pipe)

    def close(self) -> str:
        self._read()
        asyncio.get_running_loop().remove_reader(self._pipe)
        self._pipe.close()
        return self._data.decode(errors="replace")


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # If it were ignored, the program would inherit that.
    serve_calls(lambda: ProgramGuest(Subject("one_call", print, ProgramGuest, ())))
