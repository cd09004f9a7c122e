"""Steps for what only an A2A server does."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from delegate_check.fakes.a2a.board import ENDED, Task
from delegate_check.fakes.a2a.operations import Binding
from delegate_check.fakes.a2a.server import CARD_PATH, internal_error
from delegate_check.scenarios.backend import Truth
from delegate_check.scenarios.basics import Armed, InjectFault
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import KnownStep
from delegate_check.scenarios.verdicts import NotRun, StopAndPass, Violation

from ..executor.calls import ExecutorStep, quoted, require_structure
from ..executor.dispatching import Dispatch
from ..executor.hooks import call_hook
from ..executor.judge import DISTINGUISHABLE, NOT_SUCCESS, RULES, UNFINISHED
from ..executor.operations import Operations
from ..executor.reading import Collect, Status
from ..executor.remote import Fail, Finish
from ..executor.story_steps import TellStory
from .backend import A2A
from .port import A2ABackend, received_text

_NEEDS = (*ExecutorStep.needs, "a2a")
_CONTROL = "control"


def _fake(stage: Stage) -> A2ABackend:
    if (backend := stage.backend(A2A)).is_real:
        raise NotRun("not_applicable", "It needs the fake: a real server cannot be told to do this.")
    return backend


def _switch(description: str) -> Any:
    return Field(default=None, description=description)


class Server(KnownStep):
    """From now on the fake is another server that the specification allows."""

    step = "a2a.server"
    needs: ClassVar[tuple[str, ...]] = ("a2a",)
    bindings: Annotated[list[Binding], Field(min_length=1)] | None = _switch(
        "Those that its card lists, in their order."
    )
    path: Annotated[str, Field(pattern=r"^(/[\w.-]+)*$")] | None = _switch(
        "Where JSON-RPC is. HTTP+JSON is then at `rest` below it."
    )
    speaks_0_3: bool | None = _switch("It answers clients of version 0.3.")
    streaming: bool | None = _switch("It streams.")
    push_notifications: bool | None = _switch("It posts to webhooks.")
    accepts_context_ids: bool | None = _switch("It accepts a `contextId` that it did not make.")
    deduplicates: bool | None = _switch("A known `messageId` gives the same task.")
    history: Literal["earlier", "current", "none"] | None = _switch("The status messages that a history holds.")
    max_page_size: Annotated[int, Field(ge=1, le=100)] | None = _switch("The most tasks on a page.")
    keeps_alive: bool | None = _switch("A stream gets a comment every 15 s.")

    async def run(self, stage: Stage) -> None:
        fake, given = _fake(stage), self.model_dump(exclude_none=True)
        fake.switches = replace(fake.switches, **given)
        stage.remote(f"the server has {', '.join(f'{name}: {value}' for name, value in given.items())}")


class InternalError(InjectFault):
    """A call gets the protocol's internal error: over JSON-RPC with the status 200, and in a stream as an event."""

    step = "a2a.error"
    needs: ClassVar[tuple[str, ...]] = ("a2a",)
    kind: Literal["reject"] = Field(default="reject", description="It is a rejection in the server's own style.")

    async def run(self, stage: Stage) -> None:
        await super().run(stage)
        stage.part(Armed).by_step[id(self)].reply = internal_error


class AnswerAtOnce(ExecutorStep):
    """The agent will answer the operation's message before it replies. Dispatch the operation next."""

    step = "a2a.answer-at-once"
    needs = _NEEDS
    operation: Name = Field(description="It has not been dispatched.")
    by: Literal["message", "task"] = Field(description="A message in place of a task, or a task that is completed.")

    async def run(self, stage: Stage) -> None:
        board, operations = _fake(stage).board, stage.part(Operations)
        operation = operations.declare(self.operation)
        parts = operation.words.result, operation.words.second

        def answer(task: Task) -> None:
            board.on_message = lambda task: None
            if self.by == "message":
                board.reply(task.id, parts)
            else:
                board.add_artifact(task.id, parts)
                board.update(task.id, "completed")
            operations.record_state_change(
                operation, Truth("delivered", parts), f"the agent answers at once, with a {self.by}"
            )

        board.on_message = answer


class Tell(TellStory):
    """Play a story as `story` does, but an untrue answer fails this claim, and so does a piece that comes twice."""

    step = "a2a.story"
    needs = _NEEDS

    async def run(self, stage: Stage) -> None:
        operations, earlier = stage.part(Operations), set(stage.breaches)
        if self.name in {story.name for story in A2A.stories if story.before}:
            _fake(stage)
        await super().run(stage)
        if broken := {rule: stage.breaches.pop(rule) for rule in RULES if rule in stage.breaches.keys() - earlier}:
            rule = next((rule for rule in broken if "status" not in rule), next(iter(broken)))
            await _run_control_case(stage, rule)
            if broken.keys() != {DISTINGUISHABLE}:
                raise Violation(broken[rule])
            stage.breach(rule, broken[rule])  # That rule is only a `should`, so it does not fail this claim.
        words = operations.named(self.operation).words
        for call in stage.calls:
            text = call.reply.value.get("text") if isinstance(call.reply.value, dict) else None
            if twice := next((piece for piece in (words.result, words.second) if str(text).count(piece) > 1), None):
                call.ending.mark = "twice"
                raise Violation(f"The text of {call.label} holds {quoted(twice)} twice. The agent delivered it once.")


async def _run_control_case(stage: Stage, rule: str) -> None:
    """Run an ordinary task as a control. If that fails too, A2A is not the cause. If not, drop it from the timeline."""
    received_text = len(stage.trace.events)
    stage.gateway.heal()
    await Dispatch(operation=_CONTROL).run(stage)
    await Collect(operation=_CONTROL, outcome="refused", blame=UNFINISHED).run(stage)
    if rule == NOT_SUCCESS:
        await Fail(operation=_CONTROL).run(stage)
        await Collect(operation=_CONTROL, outcome="failed", blame=rule).run(stage)
    else:
        await Finish(operation=_CONTROL).run(stage)
        await (Status(operation=_CONTROL, outcome="current") if "status" in rule else Collect(operation=_CONTROL)).run(
            stage
        )
    del stage.trace.events[received_text:]


class CutWords(ExecutorStep):
    """The result comes in chunks that end in the middle of a word, as a model's tokens do. It must read as one text."""

    step = "a2a.cut-words"
    needs = _NEEDS
    operation: Name = Field(description="It has been dispatched.")

    async def run(self, stage: Stage) -> None:
        board, operations = _fake(stage).board, stage.part(Operations)
        operation, item = operations.named(self.operation), operations.item(self.operation)
        chunks = "The quarterly reve", "nue rose by 4", ".2% and", " two risks remain."
        operations.about_to_change(operation, item)
        for chunk in chunks:
            board.add_artifact(item.id, chunk, artifact_id="first", append=chunk != chunks[0])
        board.update(item.id, "completed")
        operations.record_state_change(
            operation, Truth("delivered", chunks), f"{item.label} delivers four chunks, and is completed"
        )
        await operations.settle()
        await Collect(operation=self.operation, outcome="ok").run(stage)
        if "".join(chunks) not in (text := str(operation.collected[-1]["text"])):
            raise Violation(f"The result is {quoted(text)}, but the agent wrote {quoted(''.join(chunks))}.")


class ExpectOneContext(KnownStep):
    """Every task after the first shares its context, or its message names that task as a reference."""

    step = "a2a.expect-one-context"
    needs: ClassVar[tuple[str, ...]] = ("a2a",)

    async def run(self, stage: Stage) -> None:
        fake = _fake(stage)
        first, *later = fake.board.tasks
        for task_id in later:
            if not fake.continues(first, task_id):
                raise Violation("The follow-up opened a new context, so the agent knows nothing of the first task.")


class OnlyIf(KnownStep):
    """The claim does not apply unless the subject has done something by now."""

    step = "a2a.only-if"
    needs: ClassVar[tuple[str, ...]] = ("a2a",)
    subject_has: Literal["streamed", "set-a-webhook", "read-the-card"] = Field(description="What it must have done.")

    async def run(self, stage: Stage) -> None:
        events = stage.trace.requests
        if self.subject_has == "set-a-webhook":
            has = any(task.push_configs for task in _fake(stage).board.tasks.values())
        elif self.subject_has == "streamed":
            has = any(event.response and event.response.stream for event in events)
        else:
            has = any(event.request and event.request.path == CARD_PATH for event in events)
        if not has:
            raise NotRun("not_applicable", f"The adapter has not {self.subject_has.replace('-', ' ')}.")


class DispatchOrDecline(ExecutorStep):
    """Dispatch to a server that an adapter need not support. If it declines and makes no task, the variant ends."""

    step = "a2a.dispatch-or-decline"
    needs = _NEEDS
    operation: Name = Field(description="It has not been dispatched.")
    server: str = Field(description="What to call the server in the row, if the adapter declines.")

    async def run(self, stage: Stage) -> None:
        await Dispatch(operation=self.operation, outcome="sound").run(stage)
        operations = stage.part(Operations)
        if not operations.items(operations.named(self.operation)):
            for event in stage.trace.requests:
                if event.response and b"INVALID_" in event.response.body and b"contextId" not in event.response.body:
                    event.mark = "malformed"
                    raise Violation(f"The server could not read a request of the adapter's: {event.response.summary}.")
                if event.response and b'"error"' in event.response.body:
                    require_structure(stage.calls[-1])
            stage.left_out.append(f"{self.server} (the adapter declines it)")
            raise StopAndPass


class TryCancel(ExecutorStep):
    """Cancel through the `cancel` hook. It gives a structured failure, or else the task has ended."""

    step = "a2a.try-cancel"
    needs = (*_NEEDS, "cancel")
    operation: Name = Field(description="Whose handle the hook gets.")

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        await operations.style.await_dispatch(operations.named(self.operation))
        call = await call_hook(operations, "cancel", self.operation)
        if not (call.reply.returned or call.reply.error_code):
            raise Violation(f"{call.label} {call.reply}.", causes=("executor.cancel-stops-work",))
        item = operations.item(self.operation)
        if call.reply.returned and stage.backend(A2A).board.tasks[item.id].state not in ENDED:
            raise Violation(f"{call.label} returned, and {item.label} goes on.", causes=("executor.cancel-stops-work",))


class Answer(ExecutorStep):
    """Answer the task's question through the `follow_up` hook. That task must get it, once, and no other."""

    step = "a2a.answer"
    needs = (*_NEEDS, "follow_up")
    operation: Name = Field(description="Its task waits for input.")

    async def run(self, stage: Stage) -> None:
        operations, answer = stage.part(Operations), "The second quarter, please."
        operation, tasks = operations.named(self.operation), stage.backend(A2A).board.tasks
        operations.style.require_handle_during_work()
        item = operations.item(self.operation)
        # Declare the answer as an operation, so that a task made from it is not counted as a duplicate.
        operations.declare(f"{self.operation}-answer", task=answer).dispatches = 1
        call = await call_hook(operations, "follow_up", self.operation, answer)
        await operations.settle()
        if not call.reply.returned:
            raise Violation(f"{call.label} {call.reply}.", causes=("executor.follow-up-continues",))
        if [task.id for task in tasks.values() for _ in range(received_text(task).count(answer))] != [item.id]:
            raise Violation(f"{call.label} returned, and {item.label} did not get the answer once.")
        operation.handle = call.reply.value if isinstance(call.reply.value, dict) else operation.handle
        operation.moves = None
        operations.record_state_change(operation, Truth("working"), f"{item.label} goes on with the answer")
