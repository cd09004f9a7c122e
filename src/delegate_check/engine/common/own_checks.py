"""`@step` and `@invariant`: the checks that users write themselves, and the view of a run that they get."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, get_type_hints

from pydantic import Field, create_model

from delegate_check.harness.kernel import current_process
from delegate_check.harness.service import Request
from delegate_check.scenarios.backend import WorkItem
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import Invariant, KnownStep, Step
from delegate_check.scenarios.subject import OwnCheck, resolved
from delegate_check.scenarios.verdicts import NotRun, Unmet, Violation

from .backends import VendorsBackend
from .declaring import require_arguments
from .ledger import Ledger
from .users_code import users_code


@dataclass(frozen=True)
class Answer:
    """One call of the subject: what it was asked, and what it answered. Values are plain data."""

    method: str
    arguments: Mapping[str, Any]
    result: Any
    """None if it did not return."""
    error: str | None
    """The exception's type and message, or how else the call ended without returning."""
    error_code: str | None
    """The code of the exception that it raised, or the code in its result."""
    requests: list[Request]
    """The requests that the subject's process sent during the call."""


class Scene:
    """What a step or an invariant of your own can see."""

    def __init__(self, stage: Stage, *, may_act: bool = False) -> None:
        self._stage, self._may_act = stage, may_act

    @property
    def requests(self) -> list[Request]:
        """What the subject has sent, oldest first, including requests that a fault kept from the backend."""
        return [event.request for event in self._stage.trace.requests if event.request]

    @property
    def calls(self) -> list[Answer]:
        """The calls that have ended, in the order in which they ended."""
        answers = []
        for call in self._stage.calls:
            reply, is_hook = call.reply, call.method.endswith("hook")
            method, error = call.arguments["name"] if is_hook else call.method, None if reply.returned else str(reply)
            requests = [event.request for event in call.requests if event.request]
            answers.append(Answer(method, call.arguments, reply.value, error, reply.code, requests))
        return answers

    @property
    def backend(self) -> Any:
        """This scenario's instance of your backend class, or our fake."""
        self._stage.truth_is_known &= not self._may_act
        backend = next(iter(self._stage.backends.values()), None)
        return backend.own if isinstance(backend, VendorsBackend) else backend

    def work_item(self, operation: str) -> WorkItem:
        """Return the work item of the operation that has this name in the scenario."""
        if (ledger := self._stage.find_part(Ledger)) is None:
            raise NotRun("not_exercised", f"The scenario uses operation {operation} before it dispatches it.")
        return ledger.item(operation)


def step(name: str) -> Callable[[Callable[..., Any]], OwnCheck]:
    """Declare a step for your scenarios: a function, plain or async, of a Scene and the step's arguments.

    The arguments are validated from their annotations. It raises Violation to fail the scenario.
    """
    return _declaring(name, is_step=True)


def invariant(claim_id: str) -> Callable[[Callable[..., Any]], OwnCheck]:
    """Declare a claim that is checked after every step of every scenario. It raises Violation if it is broken."""
    return _declaring(claim_id, is_step=False)


def _declaring(name: str, *, is_step: bool) -> Callable[[Callable[..., Any]], OwnCheck]:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][\w-]{0,40}\.[\w.-]{1,78}", name, re.ASCII):
        example = f'@{"step" if is_step else "invariant"}("acme.my-check")'
        raise BadInput(f"A check needs a name with a prefix of your own, as in {example}.")

    def declare(function: Callable[..., Any]) -> OwnCheck:
        check = OwnCheck(name.lower(), function, is_step)
        if not is_step:
            require_arguments(function, "the scene")
        elif not current_process():  # Each simulated process runs the decorator again, so check only outside.
            as_step(check)
        return check

    return declare


async def _call(check: OwnCheck, stage: Stage, **arguments: Any) -> None:
    with users_code(f"Your check `{check.name}`", check.function):
        if await resolved(check.function(Scene(stage, may_act=check.is_step), **arguments)) is not None:
            raise TypeError("it returned a value, which decides nothing; raise Violation to fail a claim")


@cache
def as_step(check: OwnCheck) -> type[Step]:
    parameters = list(inspect.signature(check.function).parameters.values())
    if not parameters or any(one.kind not in (one.KEYWORD_ONLY, one.POSITIONAL_OR_KEYWORD) for one in parameters[1:]):
        raise BadInput(f"The step `{check.name}` must take the scene, and then each of its arguments by name.")
    hints = get_type_hints(check.function, include_extras=True)
    # The fields use aliases, so that an argument may be called `step` or `json`.
    fields: dict[str, Any] = {
        f"given_{one.name}": (
            Annotated[hints.get(one.name, Any), Field(alias=one.name)],
            ... if one.default is one.empty else one.default,
        )
        for one in parameters[1:]
    }

    class OwnStep(KnownStep):
        step = check.name

        async def run(self, stage: Stage) -> None:
            await _call(check, stage, **{name.removeprefix("given_"): getattr(self, name) for name in fields})

    model = create_model("OwnStep", __base__=OwnStep, **fields)
    model.model_rebuild(force=True)  # Report an annotation that pydantic cannot validate now, at the user's line.
    return model


def as_invariant(check: OwnCheck) -> Invariant:
    async def watch(stage: Stage) -> None:
        try:
            if check.name not in stage.breaches:
                await _call(check, stage)
        except Violation as violation:
            stage.breach(check.name, str(violation))
        except (Unmet, NotRun):
            pass  # The work item it asked for does not exist yet. The scenario's own claim judges that.

    return watch
