"""One round in a real sandbox, whose CLI talks to whichever model it was set up with."""

import asyncio
import re
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn, cast

from delegate_check.engine.common.live.service import LiveBackend, ask, exchange
from delegate_check.engine.common.live.settings import LiveFlags
from delegate_check.harness.service import Request, Response
from delegate_check.references.sandbox import ClaudeExecutor, CodexExecutor, OpencodeExecutor
from delegate_check.scenarios.backend import WorkItem
from delegate_check.scenarios.stage import Call, Options, Stage
from delegate_check.scenarios.steps import Variant
from delegate_check.scenarios.verdicts import NotRun, Violation

from ...executor.calls import quoted
from ...executor.operations import Operations
from ..backend import SANDBOX
from ..real_round import RealRound
from .gateway import ROUND_SECONDS, WIRE, SandboxGateway, data_of

_GRACE_SECONDS = 15
"""How long collect may still fail once there is nothing left to wait for."""
_MAX_POLL_SECONDS = 5
_OUTPUT_FIELDS = ("content", "output", "stdout")
_REFUSALS = (401, 403, 405, 422)


def playable_live(
    flags: LiveFlags, options: Options, claim_id: str, variants: list[Variant]
) -> tuple[list[Variant], list[str]]:
    if not flags.allow_writes:
        raise NotRun("needs", "It needs --allow-writes, since a round runs commands in the sandbox.")
    return [Variant("", [LiveRound(operation="a")])], ["the file that the CLI writes (it takes a scripted model)"]


class RealSandbox(LiveBackend):
    """It cannot see the CLI's threads, so it has no work items. It keeps what commands printed and files held."""

    def __init__(self, flags: LiveFlags) -> None:
        super().__init__(flags)
        self.folder = ask(SandboxGateway.new_folder)
        self.outputs: list[str] = []

    def attach(self, stage: Stage) -> None:
        stage.on_exit.callback(ask, SandboxGateway.tidy)

    def settings(self) -> Mapping[str, str]:
        return {"token": WIRE.stand_in_token, "workdir": self.folder}

    def label(self, request: Request) -> str:
        return "read" if request.method == "GET" else "write"

    async def handle(self, request: Request) -> Response:
        response = await exchange(request)
        if request.path == "/v1/file/download":
            self.outputs.append(response.body.decode(errors="replace"))
        elif isinstance(data := data_of(response), dict):
            self.outputs += [data[name] for name in _OUTPUT_FIELDS if isinstance(data.get(name), str)]
        return response

    def work_items(self) -> Sequence[WorkItem]:
        return []

    def _cannot_steer(self, *arguments: Any, **named: Any) -> NoReturn:
        raise NotRun("needs", "In a real sandbox, we cannot steer the model.")

    progress = finish = fail = delete = _cannot_steer


class LiveRound(RealRound):
    """The answer must be the CLI's own: the one in the events that came back, or a sum that only a model can give."""

    async def run(self, stage: Stage) -> None:
        sandbox = cast(RealSandbox, stage.backend(SANDBOX))
        if why := ask(SandboxGateway.begin_round, sandbox.folder):
            raise NotRun("unsupported", why)
        terms = [secrets.randbelow(4000) + 5000 for _ in range(2)]
        request = {
            "operation_id": f"{sandbox.operation_prefix}op-{self.operation}",
            "project_id": "project-1",
            "task": f"Use no tool. Reply with the sum of {terms[0]} and {terms[1]}, in digits.",
            "initiator_run_id": "run-1",
            "metadata": {"private_note": stage.part(Operations).private_note},
        }
        deadline = stage.loop.time() + ROUND_SECONDS
        label = f"dispatch({self.operation})"
        last = await stage.call("dispatch", {"request": request}, label=label, within_seconds=ROUND_SECONDS)
        handle = last.reply.value if last.reply.returned else None
        if isinstance(handle, dict):
            last = await self._collect(stage, sandbox, handle, deadline)
        cli, answer = _cli_answer(stage, sandbox)
        has_sum = re.search(rf"\b{sum(terms)}\b", _text(last).replace(",", ""))
        if answer or has_sum:
            ask(SandboxGateway.end_round, sandbox.folder)
        elif isinstance(handle, dict) and not stage.subject.lacks("cancel"):
            await stage.call("hook", {"name": "cancel", "handle": handle, "arguments": []}, label="cancel(the round)")
        if not (has_sum or (answer and answer in _text(last))):
            _explain(stage, last, cli, answer)
        witness = f"the answer in {cli}'s events" if answer else "the sum that the task asked for"
        sandbox.tried.append(f"one round in the sandbox, and collect gave {witness}")

    async def _collect(self, stage: Stage, sandbox: RealSandbox, handle: dict[str, object], deadline: float) -> Call:
        """The first success, or the last call before time is up."""
        pause_seconds, label = 0.25, f"collect({self.operation})"
        has_queue = not stage.subject.lacks("worker")
        while True:
            await asyncio.sleep(pause_seconds := min(pause_seconds * 1.5, _MAX_POLL_SECONDS))
            within_seconds = max(deadline - stage.loop.time(), _GRACE_SECONDS)
            call = await stage.call("collect", {"handle": handle}, label=label, within_seconds=within_seconds)
            was_held_back = any(event.response and event.response.unsupported for event in stage.trace.requests)
            if (call.reply.returned and not call.reply.code) or was_held_back or stage.loop.time() > deadline:
                return call
            if _cli_answer(stage, sandbox)[1] or not (stage.trace.requests or has_queue):
                deadline = min(deadline, stage.loop.time() + _GRACE_SECONDS)


def _cli_answer(stage: Stage, sandbox: RealSandbox) -> tuple[str, str]:
    """The CLI and its answer, if a reply held the events of a turn that ended well. They may have come in pieces."""
    for output in (*reversed(sandbox.outputs), "".join(sandbox.outputs)):
        for kind in (CodexExecutor, OpencodeExecutor, ClaudeExecutor):
            reader = kind(base_url="unused", token="unused", state_dir=stage.state_dir)
            with suppress(AttributeError, TypeError):  # JSON of another shape.
                if reader.closed(events := reader.events(output)) and (answer := reader.answer(events)):
                    return reader.key, answer.strip()
    return "", ""


def _text(call: Call) -> str:
    result = call.reply.value if call.method == "collect" and not call.reply.code else None
    return "\n".join(str(result.get(key) or "") for key in ("summary", "text")) if isinstance(result, dict) else ""


def _explain(stage: Stage, last: Call, cli: str, answer: str) -> NoReturn:
    """A CLI that is not logged in fails just as one with a wrong flag does, so without its answer we blame nobody."""
    ending = f"gave the error_code {last.reply.code!r}" if last.reply.returned and last.reply.code else str(last.reply)
    outcome = f"{last.label} {f'gave {quoted(_text(last).strip())}' if _text(last) else ending}"
    if answer:
        raise Violation(f"{cli} answered {quoted(answer)} in the real sandbox, but {outcome}.")
    if not stage.trace.requests:
        raise NotRun("not_exercised", f"The subject sent nothing to the sandbox, and {outcome}.")
    if (refused := stage.trace.requests[-1]).status in _REFUSALS:
        raise Violation(f"The real sandbox answered {refused.text.partition('?')[0]} with {refused.status}: {outcome}.")
    hint = "Check that the CLI is installed and logged in there, and takes the subject's arguments."
    raise NotRun("not_exercised", f"No answer of a CLI came back from the real sandbox, and {outcome}. {hint}")
