"""The fake coding agents as commands in a folder, for a test that starts them itself."""

import posixpath
import tempfile
from functools import partial

from delegate_check.fakes.sandbox.server import FakeSandbox
from delegate_check.harness.loopback import LoopbackRuntime
from delegate_check.harness.pipes import Pipes
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.programs import Invocation, Program

from .mount import Mount
from .path import PathMount

_NOT_FOUND = 127


class CommandMount(Mount):
    def __init__(self, name: str, fake: FakeSandbox) -> None:
        super().__init__(fake)
        self._name, self._gateway = name, LoopbackRuntime().gateway
        self._trace, self._faults = self._gateway.trace, self._gateway.faults
        self._defects: list[BaseException] = []
        self._workdir = tempfile.TemporaryDirectory(prefix="dc-workdir-")
        programs = {command: partial(self._run, program) for command, program in fake.machine.programs.items()}
        self._path = self._call(PathMount, programs, self._defects.append)

    @property
    def directory(self) -> str:
        """Put it first on PATH."""
        return str(self._path.directory)

    @property
    def workdir(self) -> str:
        return self._workdir.name

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys([*self._fake.threads.refusals, *self._fake.machine.notes]))

    def close(self) -> None:
        super().close()
        self._path.close()
        self._workdir.cleanup()
        if self._defects:
            raise RuntimeError("The fake raised an exception while it ran a command.") from self._defects.pop(0)

    async def _run(self, program: Program, invocation: Invocation) -> int:
        pipes = Pipes(self._gateway, "test", self._name, posixpath.basename(invocation.argv[0]))
        try:
            return await pipes.run(program, invocation)
        except NotModelled as gap:
            self._fake.machine.notes.append(note := f"delegate-check does not model {gap}.")
            invocation.write_stderr(f"{note}\n".encode(errors="replace"))
            return _NOT_FOUND

    def _heal(self) -> None:
        self._gateway.heal()

    async def _unmount(self) -> None:
        """Commands that still run end with the loop."""
