"""The steps that look at a handle, at what reached the model, and at what the subject said of a turn."""

import asyncio
import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from delegate_check.engine.common.patience import pauses
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.verdicts import NotRun, Unmet, Violation

from ..executor.calls import quoted
from ..executor.operations import PLAIN_DISPATCH
from ..executor.reading import Collect
from ..executor.texts import lost_from_task
from .model_steps import SandboxStep
from .turns import Turns

_OTHER_DIGITS = str.maketrans("0123456789abcdef", "5678901234defabc")
_SETTLE_SECONDS = 1800
_INPUT = re.compile(r"input|prompt|(?<![a-z])in(?![a-z])", re.IGNORECASE)
_OUTPUT = re.compile(r"output|completion|(?<![a-z])out(?![a-z])", re.IGNORECASE)


async def _handle_of_a_turn(stage: Stage, name: str) -> dict[str, Any]:
    operations = stage.part(Turns).operations
    await operations.style.await_dispatch(operations.named(name))
    handle = operations.named(name).required_handle(PLAIN_DISPATCH)
    if handle.get("turn_id") in (None, "") or handle.get("session_id") in (None, ""):
        described = (await stage.call("describe", {}, label="capabilities()", describe=quoted)).reply.value
        capabilities = described.get("capabilities") if isinstance(described, dict) else None
        if not isinstance(capabilities, dict) or "multi_turn" not in capabilities:
            raise Unmet("capabilities() does not give `multi_turn`.", "executor.shape")
        if not (capabilities["multi_turn"] or "follow_up" in operations.declaration.hooks):
            raise NotRun("not_applicable", "Its sessions have one turn each: `multi_turn` is false.")
    return handle


class ExpectTurnHandle(SandboxStep):
    """The handle has a `session_id` and a `turn_id`, if the session can be continued."""

    step = "sandbox.expect-turn-handle"

    async def run(self, stage: Stage) -> None:
        handle = await _handle_of_a_turn(stage, self.operation)
        if missing := [name for name in ("session_id", "turn_id") if handle.get(name) in (None, "")]:
            raise Violation(f"The handle has no {' and no '.join(missing)}.")


class InventTurn(SandboxStep):
    """Give `operation` the handle of `like`, with a `turn_id` of the same form that names no turn."""

    step = "sandbox.invent-turn"
    like: Name = Field(description="The operation whose handle is copied.")

    async def run(self, stage: Stage) -> None:
        turns = stage.part(Turns)
        handle = await _handle_of_a_turn(stage, self.like)
        known = handle.get("turn_id")
        if known in (None, ""):
            raise Unmet("The handle has no turn_id.", "sandbox.handle-binds-turn")
        text = str(known)
        unknown = str(int(text) + 1000) if text.isdecimal() else text[:-6] + text[-6:].translate(_OTHER_DIGITS)
        unknown += "0" * (unknown == text)
        invented = {**handle, "turn_id": int(unknown) if isinstance(known, int) else unknown}
        if isinstance(reference := handle.get("external_ref"), str) and reference.endswith(text):
            invented["external_ref"] = reference.removesuffix(text) + unknown
        turns.operations.declare(self.operation).handle = invented
        stage.trace.add("note", f"{self.operation} is the handle of {self.like} with the turn_id {quoted(unknown)}")


class ExpectSameStatus(SandboxStep):
    """Every status that was read of the operation was the same."""

    step = "sandbox.expect-same-status"

    async def run(self, stage: Stage) -> None:
        statuses = stage.part(Turns).operations.named(self.operation).statuses
        if len(statuses) < 2:
            raise NotRun("not_exercised", f"The status of {self.operation} was read fewer than two times.")
        if other := [status for status in statuses if status != statuses[0]]:
            raise Violation(f"The finished turn's status changed from {quoted(statuses[0])} to {quoted(other[0])}.")


class ExpectPrompt(SandboxStep):
    """The model was told the operation's task, each line character for character."""

    step = "sandbox.expect-prompt"

    async def run(self, stage: Stage) -> None:
        turns = stage.part(Turns)
        operation = turns.operations.named(self.operation)
        if not await turns.eventually(lambda: turns.operations.items(operation)):
            raise Violation(f"With the task {quoted(operation.task)}, the CLI started no turn.")
        if lost_from_task(operation.task, told := turns.of(self.operation).given):
            raise Violation(f"The task {quoted(operation.task)} reached the model as {quoted(told)}.")


class ExpectStarted(SandboxStep):
    """The CLI got as far as asking its model, and does not wait for its standard input."""

    step = "sandbox.expect-started"

    async def run(self, stage: Stage) -> None:
        turns = stage.part(Turns)
        if await turns.eventually(lambda: turns.operations.items(turns.operations.named(self.operation))):
            return
        if turns.backend.threads.waiting_on_stdin:
            raise Violation("The CLI started no turn: it waits for its standard input, which was left open.")
        raise Unmet(f"The CLI started no turn for operation {self.operation}.", turns.operations.plain_round)


class ExpectSettled(SandboxStep):
    """Within half an hour the operation's CLI has started, or the subject no longer says that the turn is under way."""

    step = "sandbox.expect-settled"

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Turns).operations
        operation = operations.named(self.operation)
        for pause in pauses(stage, _SETTLE_SECONDS):
            await asyncio.sleep(pause)
            if operation.handle is None or operations.items(operation):
                return
            await Collect(operation=self.operation, outcome="any").run(stage)
            if (code := stage.calls[-1].reply.code) not in operations.habits.unfinished:
                return
        if stage.options.skips_long_waits:
            raise NotRun("not_exercised", "There was no time to see whether the turn is started again.")
        raise Violation(
            f"No CLI ever started, and collect({self.operation}) still gives {code!r}, as for unfinished work."
        )


class ExpectUsage(SandboxStep):
    """Collect. Under whatever names, `usage` holds the turn's input and output tokens, their sum, or each step's.

    Cached tokens may be counted or left out. A name that says input must not hold the output tokens, nor the
    other way round.
    """

    step = "sandbox.expect-usage"

    async def run(self, stage: Stage) -> None:
        turns = stage.part(Turns)
        if self.operation in turns.follow_ups and turns.operations.named(self.operation).handle is None:
            raise NotRun("needs", "It needs the `follow_up` hook to give the new turn's handle.")
        await Collect(operation=self.operation).run(stage)
        usage, turn = stage.calls[-1].reply.value["usage"], turns.of(self.operation)
        named, used = list(_numbers(usage)), turn.usage
        forms = []
        for left_out in (0, 1):
            steps = [(step.input - left_out * step.cached, step.output) for step in turn.steps]
            tokens_in = used.input - left_out * used.cached
            forms += [{tokens_in, used.output}, {tokens_in + used.output}, {count for step in steps for count in step}]
        swapped = any(
            (number == used.output and _INPUT.search(name) and not _OUTPUT.search(name))
            or (number == used.input and _OUTPUT.search(name) and not _INPUT.search(name))
            for name, number in named
            if used.input != used.output
        )
        if swapped or not any(form <= {number for _, number in named} for form in forms):
            truth = f"{used.input} input and {used.output} output tokens in {len(turn.steps)} model requests"
            raise Violation(f"The result's usage is {quoted(usage)}, but this turn used {truth}.")


def _numbers(value: Any, name: str = "") -> Iterator[tuple[str, float]]:
    """Each number, with the key that it stands under."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else ((name, item) for item in value):
            yield from _numbers(item, str(key))
    elif isinstance(value, int | float) or (isinstance(value, str) and value.isdecimal()):
        yield name, float(value)
