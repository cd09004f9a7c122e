"""Puts the fake CLIs on the subject's own machine, for adapters that start them there."""

import asyncio
import os
import posixpath
import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from delegate_check.fakes.mounts.path import PathMount
from delegate_check.fakes.sandbox.local_shell import HELPERS, LAUNCHERS, LocalShell
from delegate_check.fakes.sandbox.server import FakeSandbox
from delegate_check.fakes.sandbox.shell.machine import KILLED_BY_SIGNAL
from delegate_check.harness.pipes import Pipes
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.programs import FAKES_VARIABLE, Invocation, Program
from delegate_check.harness.service import Request, Response
from delegate_check.harness.subprocesses import Children
from delegate_check.scenarios.stage import MAIN, Stage
from delegate_check.scenarios.verdicts import NotRun

from .readers import Readers

NAME = "sandbox"
_RUN = "RUN"
_GRANDCHILD = "background-server"
_NOT_FOUND = 127
_SHOWN_BYTES = 12_000
"""Of a program's output, for the timeline."""


def starts_the_cli_itself(stage: Stage) -> bool:
    return {event.request and event.request.method for event in stage.trace.requests} == {_RUN}


class LocalPrograms:
    """A start is recorded like a request, with the arguments and the input as its body, so invariants see it."""

    def __init__(self, stage: Stage, sandbox: FakeSandbox, readers: Readers, backend: str) -> None:
        self.stage, self.sandbox, self._readers, self._backend = stage, sandbox, readers, backend
        self.running: list[Pipes] = []
        self.has_lost_a_start = False
        """A fault killed or stalled a program, perhaps before it had begun a turn."""

    def install(self) -> None:
        stage, runtime = self.stage, self.stage.runtime
        programs: dict[str, Program] = dict.fromkeys(self.sandbox.machine.programs, partial(self._run, None))
        if runtime.kernel:
            local_shell = LocalShell(self.sandbox.machine)
            inner = local_shell.machine.programs
            inner.update({name: partial(self._run_in_shell, program) for name, program in inner.items()})
            programs |= dict.fromkeys(LAUNCHERS | HELPERS, partial(self._run, local_shell))
            programs[_GRANDCHILD] = lambda _: asyncio.Future[int]()
            self._children = Children(runtime.kernel, programs, runtime.kernel.end)
        else:
            mount = PathMount(programs, stage.gateway.on_defect)
            stage.on_exit.callback(mount.close)
            path = os.environ.get("PATH", os.defpath)
            stage.env_extras["PATH"] = f"{mount.directory}{os.pathsep}{path}"
            stage.env_extras[FAKES_VARIABLE] = str(mount.directory)
        stage.witnesses.append(self._faults_apply)

    def _faults_apply(self) -> None:
        if starts_the_cli_itself(self.stage) and any(
            witness() for witness in self.stage.witnesses if witness != self._faults_apply
        ):
            raise NotRun(
                "not_applicable", "The subject starts the CLI itself, so there is no request for a fault to hit."
            )

    async def _run(self, shell: Program | None, invocation: Invocation) -> int:
        name = posixpath.basename(invocation.argv[0])
        line = shlex.join([name, *invocation.argv[1:]])
        event = self.stage.trace.add("request", f"{_RUN} {name}", MAIN)
        request = event.request = Request(_RUN, name, body=f"{line}\n".encode(errors="replace"))
        response = event.response = Response(200, summary="started", changed=name not in HELPERS)
        event.backend, event.label, event.status = self._backend, "read" if name in HELPERS else "create", 200

        async def read_stdin(size: int = -1) -> bytes:
            data = await invocation.read_stdin(size)
            request.body += data
            return data

        def write_stdout(data: bytes, write: Callable[[bytes], None] = invocation.write_stdout) -> None:
            response.body += data[: max(_SHOWN_BYTES - len(response.body), 0)]
            write(data)

        if invocation.pid is not None:
            invocation = replace(invocation, leave_grandchild=partial(self._leave_grandchild, invocation))
        program = shell or partial(self._run_with_faults, self.sandbox.machine.programs[name])
        parent = self.stage.workers.get(MAIN)
        try:
            with self._readers.reading(lambda: invocation.stdout_is_pipe and not (parent and parent.alive)):
                code = await program(replace(invocation, read_stdin=read_stdin, write_stdout=write_stdout))
        except NotModelled as gap:
            self.sandbox.machine.gaps.append(str(gap))
            code = _NOT_FOUND
        response.summary = f"exit {code}"
        self.sandbox.add_findings(response)
        return code

    def _leave_grandchild(self, invocation: Invocation) -> None:
        parent = self._children.by_pid[invocation.pid or 0]
        descriptors = list(map(os.dup, parent.descriptors))
        self._children.start([_GRANDCHILD], {}, invocation.cwd, descriptors, leads=False).group = parent.group

    async def _run_with_faults(self, program: Program, invocation: Invocation) -> int:
        pipes = Pipes(self.stage.gateway, MAIN, self._backend, posixpath.basename(invocation.argv[0]))
        self.running.append(pipes)
        try:
            with self._readers.reading(lambda: pipes.was_killed or (pipes.was_stalled and pipes not in self.running)):
                return await pipes.run(program, invocation)
        finally:
            self.running.remove(pipes)
            self.has_lost_a_start |= pipes.was_killed or pipes.was_stalled

    async def _run_in_shell(self, program: Program, invocation: Invocation) -> int:
        code = await self._run_with_faults(program, invocation)
        return KILLED_BY_SIGNAL - code if code < 0 else code
