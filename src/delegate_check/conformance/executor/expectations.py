"""The steps that look at the backend and at what the executor says about itself."""

import asyncio
import re
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from delegate_check.engine.common.ledger import label_of
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import MAIN, Stage
from delegate_check.scenarios.steps import KnownStep
from delegate_check.scenarios.verdicts import NotRun, Unmet, Violation

from .calls import ExecutorStep, quoted
from .declaration import variables_holding
from .dispatching import Dispatch
from .judge import texts_in
from .operation import REFERENCE_FIELDS, Operation, mentions, names_item
from .operations import PLAIN_DISPATCH, PLAIN_RETRY, Operations
from .texts import lost_from_task

_SHAPE = "executor.shape"
_CAPABILITIES = ("multi_turn", "remote_artifacts")
_URL = re.compile(r"(?:[a-z][a-z0-9+.-]*:)?//[^/?#]|/api/|data:", re.IGNORECASE)


async def _describe(stage: Stage) -> dict[str, Any]:
    call = await stage.call("describe", {}, label="capabilities()", describe=quoted)
    if not call.reply.returned or not isinstance(call.reply.value, dict):
        raise Unmet(f"capabilities() {call.reply}.", _SHAPE)
    return call.reply.value


class Expect(ExecutorStep):
    """Look at the backend. Without `operation`, `work_items` counts those of all operations."""

    step = "expect"
    operation: Name | None = Field(default=None, description="The operation's name in this scenario.")
    work_items: Annotated[int, Field(ge=0)] | None = Field(default=None, description="How many exist.")
    task_intact: bool = Field(default=False, description="The remote worker was told the whole task.")
    handle_bound: bool = Field(default=False, description="The handle names the executor and the work item.")
    started_like: Name | None = Field(default=None, description="It was started as often as that operation's.")
    capabilities_true: bool = Field(default=False, description="Its handle and results agree with capabilities().")

    @model_validator(mode="after")
    def _has_something_to_check(self) -> "Expect":
        about_one = self.task_intact or self.handle_bound or self.started_like or self.capabilities_true
        if about_one and self.operation is None:
            raise ValueError("`operation` is missing")
        if not about_one and self.work_items is None:
            raise ValueError("there is nothing to check")
        return self

    def tested_rule(self) -> str | None:
        return None if self.work_items is None else PLAIN_RETRY

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        if operations.style.start_seconds:
            await operations.settle()
        if operations.style.start_seconds and operations.disturbed:
            await asyncio.sleep(operations.style.start_seconds * stage.runtime.can.virtual_time)  # For its retry.
        if self.work_items and self.operation:
            await operations.style.make_way_for(operations.named(self.operation))
        if self.work_items is not None:
            self._count(stage, operations)
        if self.operation is not None:
            operation = operations.named(self.operation)
            if self.task_intact:
                _check_task(operations, operation)
            if self.handle_bound:
                await operations.style.await_dispatch(operation)
                if operation.handle is None and operation.dispatches:
                    await Dispatch(operation=operation.name).run(stage)
                await _check_binding(stage, operations, operation)
            if self.started_like:
                operations.require_started_like(operation, operations.item(operation.name).starts, self.started_like)
            if self.capabilities_true:
                await _check_capabilities(stage, operation)

    def _count(self, stage: Stage, operations: Operations) -> None:
        chosen = [operations.named(self.operation)] if self.operation else list(operations.by_name.values())
        for operation in chosen:
            operations.style.excuse_missing_work(operation)
        items = [item for operation in chosen for item in operations.items(operation)]
        if len(items) > (self.work_items or 0) and stage.limits:
            raise NotRun("not_exercised", stage.limits[0])
        if len(items) != self.work_items:
            whose = f"Operation {chosen[0].name} has" if len(chosen) == 1 else "There are"
            raise Violation(f"{whose} {len(items)} work item{'s' * (len(items) != 1)}; expected {self.work_items}.")


def _check_task(operations: Operations, operation: Operation) -> None:
    item = operations.item(operation.name)
    if lost := lost_from_task(operation.task, item.text):
        raise Violation(f"{lost} did not reach {label_of(item)} unchanged.", kind="task-changed")


async def _check_binding(stage: Stage, operations: Operations, operation: Operation) -> None:
    handle, item = operation.handle or {}, operations.item(operation.name)
    # Work that starts after its dispatch has no reference yet, and is found by the operation's id.
    needs_reference = not operations.style.start_seconds
    if needs_reference and not any(handle.get(key) not in (None, "") for key in REFERENCE_FIELDS):
        raise _unbound(operation, "The handle has no external_ref, session_id or turn_id, so it names no work item.")
    described = await stage.call("describe", {}, label="capabilities()", describe=quoted)
    key = described.reply.value.get("key") if isinstance(described.reply.value, dict) else None
    if not handle.get("executor_key") or (key and handle["executor_key"] != key):
        raise _unbound(
            operation, f"The handle has executor_key {quoted(handle.get('executor_key'))}, and the key is {key!r}."
        )
    if needs_reference and item.names and not names_item(handle, item):
        # A reference that we cannot read may still be right, if the executor finds the item by it.
        await stage.stop(MAIN)
        call = await stage.call("status", {"handle": handle}, label=f"status({operation.name})", describe=quoted)
        seen = " ".join(f"{event.text} {event.response.body!r}" for event in call.requests if event.response)
        if not call.reply.value or not any(mentions(seen, name) for name in item.names if not name.isdigit()):
            raise _unbound(operation, f"The handle does not name {label_of(item)}, the work item that was made.")


def _unbound(operation: Operation, message: str) -> Unmet:
    causes = (PLAIN_DISPATCH, PLAIN_RETRY) if operation.dispatches > 1 else (PLAIN_DISPATCH,)
    return Unmet(message, *causes, kind="bad-handle")


async def _check_capabilities(stage: Stage, operation: Operation) -> None:
    capabilities = (await _describe(stage)).get("capabilities")
    if not isinstance(capabilities, dict) or any(name not in capabilities for name in _CAPABILITIES):
        raise Unmet("capabilities() leaves a capability out.", _SHAPE)
    if not capabilities["multi_turn"] and (session := (operation.handle or {}).get("session_id")):
        raise Violation(f"multi_turn is false, yet the handle claims the session {quoted(session)}.")
    results = [
        call.reply.value for call in stage.calls if call.method == "collect" and isinstance(call.reply.value, dict)
    ]
    for result in results if capabilities["remote_artifacts"] else ():
        artifacts = result.get("artifacts") or []
        for artifact in artifacts if isinstance(artifacts, list) else [artifacts]:
            texts = list(texts_in(artifact))
            is_local = any(text.startswith(("file:", str(stage.state_dir))) for text in texts)
            if is_local or not any(_URL.match(text) for text in texts):
                raise Violation(
                    f"remote_artifacts is true, yet this artifact is no URL reference: {quoted(artifact)}.",
                    kind="untrue-capability",
                )


class ExpectShape(KnownStep):
    """`key` and both capabilities are there, stay the same across a restart, and cost no request."""

    step = "expect-shape"
    needs = ("executor", "contract")

    async def run(self, stage: Stage) -> None:
        shapes = [await _describe(stage), await _describe(stage)]
        await stage.stop(MAIN)
        shapes.append(await _describe(stage))
        key, capabilities = shapes[0].get("key"), shapes[0].get("capabilities")
        if not isinstance(key, str) or not key:
            raise Violation(f"`key` is {quoted(key)}; expected a non-empty string.")
        if not isinstance(capabilities, dict):
            raise Violation(f"capabilities() returned {quoted(capabilities)}; expected a dict.")
        for name in _CAPABILITIES:
            if not isinstance(capabilities.get(name), bool):
                found = f"is {quoted(capabilities[name])}" if name in capabilities else "is missing"
                raise Violation(f"In capabilities(), `{name}` {found}; expected true or false.")
        if changed := next((shape for shape in shapes if shape != shapes[0]), None):
            raise Violation(f"The key or the capabilities changed, from {quoted(shapes[0])} to {quoted(changed)}.")
        if any(call.requests for call in stage.calls):
            raise Violation("capabilities() sent a request. A host calls it without expecting any I/O.")


class StartWithout(ExecutorStep):
    """Restart without the variables that hold one setting. The factory must give None or raise, and send nothing."""

    step = "start-without"
    needs = ("executor", "backend", "env")
    setting: Literal["url", "token", "workspace"] = Field(description="The setting to take away.")
    how: Literal["unset", "empty"] = Field(default="unset", description="What becomes of its variables.")

    async def run(self, stage: Stage) -> None:
        usual_env, usual_world, backend = stage.env_extras, stage.world_extras, stage.subject.backend or ""
        names = variables_holding(stage.subject, self.setting)
        if stage.part(Operations).declaration.checks_settings and self.how == "empty":  # They come with `start`.
            settings = (await stage.world(MAIN))[backend]
            names = [name for name in settings if name.startswith(self.setting)]
            stage.world_extras = usual_world | {backend: settings | dict.fromkeys(names, "")}
        elif names:
            stage.env_extras = usual_env | dict.fromkeys(names, None if self.how == "unset" else "")
        if not names:
            return
        await stage.stop(MAIN)
        situation = f"{' and '.join(names)} {self.how}"
        stage.trace.add("process", f"process restarted with {situation}", MAIN)
        before = len(stage.trace.requests)
        started = (await stage.worker()).started
        escapes = stage.trace.take_escapes()
        if started.ending == "hung" or (isinstance(started.value, dict) and started.value.get("built")):
            did = "did not end" if started.ending == "hung" else "still built an executor"
            raise Violation(f"With {situation}, the factory {did}. It must give None or raise.")
        if before != len(stage.trace.requests) or escapes:
            raise Violation(f"With {situation}, the factory still sent a request.")
        stage.env_extras, stage.world_extras = usual_env, usual_world
        await stage.stop(MAIN)
        await _describe(stage)  # With the setting, it must start again.
