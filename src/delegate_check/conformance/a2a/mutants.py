"""A flaw for each `a2a` claim, planted in the reference."""

from dataclasses import replace
from typing import Any

from delegate_check.contract import DelegationError, DelegationHandle, DelegationResult
from delegate_check.engine.common.suites import Mutants
from delegate_check.fakes.a2a.board import ENDED
from delegate_check.references.a2a import A2AExecutor, Json

from .listening import Listening, Notified, Streaming
from .subjects import declare

MUTANTS = Mutants(lambda flaw: declare(lambda world: flaw.from_environment()))
caught_by = MUTANTS.caught_by


@caught_by("a2a.only-completed-is-finished")
class TakesAuthorizationForTheEnd(A2AExecutor):
    def is_finished(self, state: str) -> bool:
        return state not in ("submitted", "working", "input_required")


@caught_by("a2a.ended-badly-is-no-success")
class TakesAnArtifactForSuccess(A2AExecutor):
    def state(self, task: Json) -> str:
        state = super().state(task)
        return "completed" if state in ENDED and task.get("artifacts") else state


@caught_by("a2a.status-message-result")
class ReadsOnlyArtifacts(A2AExecutor):
    def delivery(self, task: Json) -> list[list[Json]]:
        return [artifact["parts"] for artifact in task.get("artifacts", ())]


@caught_by("a2a.status-message-result")
class FallsBackOnTheHistory(A2AExecutor):
    def delivery(self, task: Json) -> list[list[Json]]:
        return list(filter(None, super().delivery(task))) or [task["history"][-1]["parts"]]


@caught_by("a2a.chunks-are-assembled")
class AppendsEveryUpdate(Streaming):
    def apply(self, task_id: str, event: Json) -> None:
        event.get("artifactUpdate", {})["append"] = True
        super().apply(task_id, event)


@caught_by("a2a.chunks-are-assembled")
class IgnoresAppend(Streaming):
    def apply(self, task_id: str, event: Json) -> None:
        event.get("artifactUpdate", {})["append"] = False
        super().apply(task_id, event)


@caught_by("a2a.chunks-join-seamlessly")
class SpacesOutItsParts(A2AExecutor):
    def text_of(self, part: Json) -> str:
        return f"{super().text_of(part)} "


@caught_by("a2a.data-parts-are-kept")
class ReadsOnlyText(A2AExecutor):
    def text_of(self, part: Json) -> str:
        return str(part.get("text", ""))


@caught_by("a2a.file-parts-are-kept")
class DropsBytes(A2AExecutor):
    def url_of(self, part: Json) -> str | None:
        return part.get("url")


@caught_by("a2a.file-parts-are-kept")
class KeepsTheFirstFile(A2AExecutor):
    def result(self, delivery: list[list[Json]]) -> DelegationResult:
        result = super().result(delivery)
        return replace(result, artifacts=result.artifacts[:1])


@caught_by("a2a.immediate-answer")
class ExpectsATask(A2AExecutor):
    def handle_for(self, operation_id: str, reply: Json) -> DelegationHandle:
        return super().handle_for(operation_id, {"task": reply.get("task")})


@caught_by("a2a.message-survives-restart")
class KeepsTheMessageInMemory(Listening):
    def handle_for(self, operation_id: str, reply: Json) -> DelegationHandle:
        if message := reply.get("message"):
            self.tasks[message["messageId"]] = {"status": {"state": "TASK_STATE_COMPLETED", "message": message}}
        return replace(super().handle_for(operation_id, reply), external_url=None)


@caught_by("a2a.errors-inside-200")
class TakesAnErrorForAnEmptyList(A2AExecutor):
    async def call(self, operation: str, parameters: Json) -> Json:
        try:
            return await super().call(operation, parameters)
        except DelegationError as error:
            if operation == "ListTasks" and "HTTP 200" in str(error):
                return {}
            raise


@caught_by("a2a.dropped-stream")
class TakesTheEndOfTheStreamForTheEnd(Streaming):
    async def follow(self, task_id: str) -> None:
        await super().follow(task_id)
        if (task := self.tasks.get(task_id)) and self.state(task) not in ENDED:
            task["status"] = {"state": "TASK_STATE_COMPLETED"}


@caught_by("a2a.duplicate-notifications")
class BelievesItsWebhook(Notified):
    trusts = Listening.trusts


@caught_by("a2a.forged-notifications")
class ChecksNoToken(BelievesItsWebhook):
    def accepts(self, head: str, token: str, task_id: str, about: str) -> bool:
        return about == task_id


@caught_by("a2a.forged-notifications")
class ChecksNoTaskId(BelievesItsWebhook):
    def accepts(self, head: str, token: str, task_id: str, about: str) -> bool:
        return token in head


@caught_by("a2a.lost-notifications")
class NeverAsks(Notified):
    def trusts(self, task: Json) -> bool:
        return True


@caught_by("a2a.purged-task")
class WaitsForAPurgedTask(A2AExecutor):
    async def collect(self, handle: DelegationHandle) -> Any:
        if await self.status(handle) is None:
            raise DelegationError("Not there yet.", "delegation_not_ready")
        return await super().collect(handle)


@caught_by("a2a.retry-in-any-state")
class AdoptsOnlyWorkThatGoesOn(A2AExecutor):
    async def find(self, message: Json) -> Json | None:
        found = await super().find(message)
        return found if found and self.state(found["task"]) != "rejected" else None


@caught_by("a2a.answer-reaches-the-task")
class AnswersInANewTask(A2AExecutor):
    async def send_message(self, message: Json) -> Json:
        return await super().send_message({name: value for name, value in message.items() if name != "taskId"})


@caught_by("a2a.follow-up-keeps-context")
class FollowsUpInANewContext(A2AExecutor):
    async def follow_up(self, handle: DelegationHandle, text: str) -> DelegationHandle:
        return await super().follow_up(replace(handle, session_id=""), text)


@caught_by("a2a.other-servers")
class NeedsAHistory(A2AExecutor):
    def delivery(self, task: Json) -> list[list[Json]]:
        return super().delivery(task) if task["history"] else []


@caught_by("a2a.follows-the-card")
class CallsTheRoot(A2AExecutor):
    async def interface(self) -> Json:
        return await super().interface() | {"url": self.base_url}


@caught_by("a2a.works-or-declines")
class KnowsItsTaskOnlyByTheHistory(A2AExecutor):
    async def find(self, message: Json) -> Json | None:
        found = await super().find(message)
        return found if found and self.owns(found["task"], message) else None


@caught_by("a2a.cancel-is-truthful")
class RemembersItsCancel(Listening):
    async def cancel(self, handle: DelegationHandle) -> None:
        await super().cancel(handle)
        self.tasks[self.task_id(handle)] = {"status": {"state": "TASK_STATE_CANCELED"}}
