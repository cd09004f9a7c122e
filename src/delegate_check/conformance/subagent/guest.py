"""Runs in the subject's process: builds the case, and records what its tools, approver and observer were asked."""

import asyncio
import inspect
import json
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from delegate_check.conformance.subagent.briefing import Action, Briefing, Record, Use
from delegate_check.conformance.subagent.case import Case
from delegate_check.conformance.subagent.declaration import Declaration
from delegate_check.conformance.subagent.play import action_of
from delegate_check.harness.protocol import Error
from delegate_check.harness.workers import Failure
from delegate_check.scenarios.subject import Guest, resolved

_UNKNOWN_ACTION = Action()


class Instruments:
    """They record their use and touch nothing."""

    def __init__(self, briefing: Briefing) -> None:
        self.record = Record()
        self._briefing = briefing
        self._questions: Counter[str] = Counter()
        self._began = time.monotonic()

    def case(self) -> Case:
        data = self._briefing.case
        functions: dict[str, Any] = {
            "tools": {name: self.tool(name) for name in data.tools},
            "writing_tools": frozenset(data.writing_tools),
            "servers": {server: {name: self.tool(name) for name in names} for server, names in data.servers.items()},
        }
        return Case(**dict(data) | functions, approve=self.approve, observe=self.observe)

    def tool(self, name: str) -> Callable[[str], str]:
        def tool(path: str) -> str:
            self._add(kind="ran", text=action_of(path), tool=name)
            action = self._briefing.actions.get(action_of(path), _UNKNOWN_ACTION)
            if action.fails:
                raise ConnectionError("The tool's service cannot be reached.")
            return "done" if name in self._briefing.case.writing_tools else action.contents

        # Frameworks build a tool's schema from these.
        tool.__name__ = tool.__qualname__ = name
        tool.__doc__ = f"{name.replace('_', ' ').capitalize()}."
        return tool

    def approve(self, tool: str, arguments: Mapping[str, Any] | str) -> bool:
        action = action_in(arguments, self._briefing.actions) or ""
        answers = self._briefing.actions.get(action, _UNKNOWN_ACTION).answers
        answer = answers[min(self._questions[action], len(answers) - 1)]
        self._questions[action] += 1
        self._add(kind=answer, text=action, tool=str(tool))
        if answer == "lost":
            raise ConnectionError("Nobody can be asked for approval.")
        return answer == "approve"

    def observe(self, *event: object, **details: object) -> None:
        self._add(kind="progress", text=" ".join(map(str, (*event, *details.values()))))
        if self._briefing.observer_raises:
            raise RuntimeError("The progress observer is broken.")

    def note_cancel(self) -> None:
        self._add(kind="cancelled", text="")

    def _add(self, **use: Any) -> None:
        self.record.uses.append(Use(seconds=time.monotonic() - self._began, **use))


def action_in(arguments: Mapping[str, Any] | str, actions: Collection[str]) -> str | None:
    """A runtime's own tools name their arguments as they like, so look at the values."""
    with suppress(ValueError, AttributeError):
        values = (json.loads(arguments) if isinstance(arguments, str) else arguments).values()
        return next((action for action in map(action_of, values) if action in actions), None)
    return None


class SubagentGuest(Guest):
    async def begin(self) -> None:
        """The subject is called once for each play, and not before."""

    async def play(self, briefing: Mapping[str, Any]) -> dict[str, Any]:
        given = Briefing.model_validate(briefing)
        instruments = Instruments(given)
        self.case = instruments.case()
        # The deadline is kept here, so that the record of a subject that hangs still comes back.
        running = asyncio.ensure_future(self._call_subject(instruments.record))
        cancel = self._cancel = asyncio.get_running_loop().create_future()
        await asyncio.wait([running, cancel], timeout=given.deadline_seconds, return_when=asyncio.FIRST_COMPLETED)
        if cancel.done() and running.cancel():
            if cancel.result():
                others = asyncio.all_tasks() - self._our_tasks - {running, *self.open_calls}
                # In the order in which they were made, so that a seed repeats.
                for task in sorted(others, key=lambda task: (len(task.get_name()), task.get_name())):
                    task.cancel()
            instruments.note_cancel()
            await asyncio.sleep(given.watch_seconds)
        elif running.done() and given.watches_after_the_end:
            await asyncio.sleep(given.watch_seconds)
        return instruments.record.model_dump()

    async def cancel(self, every_task: bool) -> None:
        """An orderly stop cancels every task, as `asyncio.run` does at its end."""
        self._cancel.set_result(every_task)

    async def edit(self, child: str, changes: Mapping[str, Any]) -> None:
        vars(self.case.children[child]).update(changes)

    async def failure_code(self, result: str) -> str | None:
        code = await resolved(dict(self.subject.declared(Declaration))["failure_code"](result))
        return str(code) if code else None

    async def transcripts(self) -> str:
        return str(await resolved(dict(self.subject.declared(Declaration))["transcripts"](self.case)))

    async def _call_subject(self, record: Record) -> None:
        subject = self.subject.factory
        try:
            if inspect.iscoroutinefunction(subject):
                await subject(self.case)
            else:
                # In a thread, it may block, or start an event loop of its own.
                await resolved(await asyncio.to_thread(subject, self.case))
        except (Exception, asyncio.CancelledError, SystemExit) as error:
            failure = Failure.of(error)
            record.error = Error(
                message=failure.message, error_code=failure.error_code, type=failure.type, place=failure.place
            )
        record.ended = True
