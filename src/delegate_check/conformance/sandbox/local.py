"""Puts the fake CLIs on the subject's own machine, for adapters that start them there."""

import asyncio
import os
import posixpath
import shlex
from dataclasses import replace
from functools import partial

from delegate_check.fakes.mounts.path import PathMount
from delegate_check.fakes.sandbox.local_shell import LocalShell
from delegate_check.fakes.sandbox.server import FakeSandbox
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.programs import Invocation, Program
from delegate_check.harness.service import Request, Response
from delegate_check.harness.subprocesses import Children
from delegate_check.scenarios.stage import MAIN, Stage
from delegate_check.scenarios.verdicts import NotRun

from .readers import Readers

NAME = "sandbox"
_RUN = "RUN"
_NOT_FOUND = 127
_DEFAULT_DELAY_SECONDS = 3.0


def starts_the_cli_itself(stage: Stage) -> bool:
    return {event.request and event.request.method for event in stage.trace.requests} == {_RUN}


class LocalPrograms:
    """A start is recorded like a request, with the arguments and the input as its body, so invariants see it."""

    def __init__(self, stage: Stage, sandbox: FakeSandbox, readers: Readers) -> None:
        self.stage, self.sandbox, self._readers = stage, sandbox, readers

    def install(self) -> None:
        stage, runtime = self.stage, self.stage.runtime
        programs: dict[str, Program] = dict.fromkeys(self.sandbox.machine.programs, partial(self._run, None))
        if runtime.kernel:
            shell = partial(self._run, LocalShell(self.sandbox.machine))
            Children(runtime.kernel, {**programs, "sh": shell, "bash": shell}, runtime.kernel.end)
        else:
            mount = PathMount(programs, stage.gateway.on_defect)
            stage.on_exit.callback(mount.close)
            path = os.environ.get("PATH", os.defpath)
            stage.env_extras["PATH"] = f"{mount.directory}{os.pathsep}{path}"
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
        response = event.response = Response(200, summary="started", changed=True)
        event.backend, event.label, event.status = NAME, "create", response.status

        async def read_stdin(size: int = -1) -> bytes:
            data = await invocation.read_stdin(size)
            request.body += data
            return data

        await self._start_slowly()
        program, parent = shell or self.sandbox.machine.programs[name], self.stage.workers.get(MAIN)
        try:
            with self._readers.reading(lambda: invocation.stdout_is_pipe and not (parent and parent.alive)):
                code = await program(replace(invocation, read_stdin=read_stdin))
        except NotModelled as gap:
            self.sandbox.machine.gaps.append(str(gap))
            code = _NOT_FOUND
        response.summary = f"exit {code}"
        self.sandbox.add_findings(response)
        return code

    async def _start_slowly(self) -> None:
        """Of the network's faults, only a delay means something for a local program."""
        faults = self.stage.gateway.faults
        only_delays = all(fault.kind == "delay" or fault.spent for fault in faults.armed)
        if only_delays and (fault := faults.strike("create", MAIN, NAME, place="the start of a CLI")):
            await asyncio.sleep(_DEFAULT_DELAY_SECONDS if fault.seconds is None else fault.seconds)
