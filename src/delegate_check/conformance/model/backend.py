"""A fake model as a backend for the `executor` claims.

A work item is a conversation, which gets no reply until the scenario ends it. A model's API has no ids, so a
conversation is identified by its opening messages. The same opening counts as a resend, unless the first request is
still being waited for or its result has already arrived.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from random import Random
from typing import Literal

from delegate_check.conformance.executor.operations import Operations
from delegate_check.engine.common.backends import WorkBackend
from delegate_check.fakes.model import FakeModel, Graph
from delegate_check.fakes.model.dialogue import Prompt, Reply, estimate_tokens
from delegate_check.fakes.model.server import ModelServer, cut_short, error_response, reply_response
from delegate_check.fakes.model.spelling import spell_answer
from delegate_check.harness.service import Clock, Request, Response
from delegate_check.harness.trace import Event
from delegate_check.harness.workers import Worker
from delegate_check.scenarios.backend import BackendKind, Move, State, Story, Truth, Words, WorkItem
from delegate_check.scenarios.documents import read_document
from delegate_check.scenarios.stage import Stage

HANG_UP_SECONDS = 0.25
"""How long to wait for a connection to close, since a resend can arrive before we see that the first one has."""
STORING_SECONDS = 1.0
"""A process that crashes or pauses within this time of a reply is taken to have had no chance to store it."""


@dataclass
class Conversation:
    id: str
    opening: str
    requests: list[tuple[Event, Worker]] = field(default_factory=list)
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    status: int = 200
    text: str = ""
    """The result, or the error's message."""
    delivered: bool = False
    ending: Literal["whole", "split", "token-limit", "early"] = "whole"
    protocol: str = ""

    @property
    def has_result(self) -> bool:
        return self.status == 200 and bool(self.text.strip()) and self.ending in ("whole", "split")


class ModelBackend(ModelServer, WorkBackend):
    def __init__(self, clock: Clock, choices: Random) -> None:
        super().__init__(clock, choices)
        self._conversations: dict[str, Conversation] = {}

    def attach(self, stage: Stage) -> None:
        self._stage = stage

    def work_items(self) -> Sequence[WorkItem]:
        return [WorkItem(one.id, one.opening, starts=1) for one in self._conversations.values()]

    def how_it_died(self, item_id: str) -> str | None:
        conversation = self._conversations[item_id]
        last, _ = conversation.requests[-1]
        is_cut_off = last.fault or not (conversation.delivered or self._is_awaited(conversation))
        return "its request to the model was cut off" if is_cut_off else None

    def is_at_work(self, item: WorkItem) -> bool:
        return self._is_awaited(self._conversations[item.id])

    def progress(self, item_id: str, note: str) -> None:
        """Do nothing, because a model has no way to report progress before its reply."""

    def finish(self, item_id: str, result: str) -> None:
        self._end(item_id, 200, result)

    def fail(self, item_id: str, message: str) -> None:
        self._end(item_id, 400, message)

    def delete(self, item_id: str) -> None:
        self._end(item_id, 404, "The conversation was deleted.")

    def finish_in_parts(self, item_id: str, words: Words) -> Truth:
        """Reply in two parts. Anthropic's blocks form one message, but in the Responses API the last one is enough."""
        conversation = self._conversations[item_id]
        conversation.ending = "split"
        self.finish(item_id, f"{words.second}\n\n{words.result}")
        texts = (words.result,) if conversation.protocol == "responses" else (words.second, words.result)
        return Truth("delivered", texts)

    def break_off(self, item_id: str, words: Words, ending: Literal["token-limit", "early"]) -> Truth:
        """Truncate every reply, so that an adapter that keeps asking never gets a full answer."""
        self._conversations[item_id].ending = ending
        self.finish(item_id, words.note)
        return Truth("failed", unsettled=ending == "early")

    def _end(self, item_id: str, status: int, text: str) -> None:
        conversation = self._conversations[item_id]
        conversation.status, conversation.text = status, text
        conversation.ended.set()

    async def answer(self, prompt: Prompt, request: Request) -> Response:
        event = next(event for event in reversed(self._stage.trace.requests) if event.request is request)
        worker = self._stage.workers[event.worker]
        first_messages = list(takewhile(lambda message: message.role != "assistant", prompt.messages))
        opening = "\n".join(message.text for message in first_messages)
        alike = [one for one in self._conversations.values() if one.opening == opening]
        if any(map(self._is_awaited, alike)):
            await asyncio.sleep(HANG_UP_SECONDS)
        # Neither a later turn nor a delayed copy of an abandoned request starts a new conversation.
        is_known = len(first_messages) < len(prompt.messages) or event.hung_up()
        conversation = next((one for one in reversed(alike) if is_known or self._is_resend_of(one)), None)
        is_new = conversation is None
        if conversation is None:
            conversation = Conversation(f"conversation-{len(self._conversations) + 1}", opening)
            self._conversations[conversation.id] = conversation
        conversation.protocol = prompt.protocol
        conversation.requests = [one for one in conversation.requests if _is_open(one[0])] + [(event, worker)]
        # If a fault will destroy the reply, send it at once, so that the fault happens where the scenario put it.
        if not event.doomed:
            await conversation.ended.wait()
            if _is_open(event) and self._stage.is_running(worker):
                self._stage.loop.call_later(STORING_SECONDS, self._note_delivery, conversation, worker)
        response = self._response(prompt, conversation)
        response.changed, response.summary = is_new, conversation.id + ("" if is_new else ", again")
        return response

    def _note_delivery(self, conversation: Conversation, worker: Worker) -> None:
        conversation.delivered |= self._stage.is_running(worker)

    def _is_awaited(self, conversation: Conversation) -> bool:
        """Whether a running process waits for a reply.

        Paused processes do not count, because without ids no adapter could avoid repeating their requests.
        """
        return any(_is_open(event) and self._stage.is_running(worker) for event, worker in conversation.requests)

    def _is_resend_of(self, conversation: Conversation) -> bool:
        if self._is_awaited(conversation) or (conversation.delivered and conversation.has_result):
            return False
        if not conversation.delivered:
            return True
        # Asking again after a failure gets the same failure, unless another operation has the same text.
        operations = [one for one in self._stage.part(Operations).by_name.values() if one.task in conversation.opening]
        taken = [one for one in self._conversations.values() if any(op.task in one.opening for op in operations)]
        return len(operations) <= len(taken)

    def _response(self, prompt: Prompt, conversation: Conversation) -> Response:
        if conversation.status != 200:
            return error_response(prompt.protocol, conversation.status, conversation.text)
        tokens = estimate_tokens(prompt.text), estimate_tokens(conversation.text)
        reply = Reply(conversation.id, int(self.clock.now()), *tokens, text=conversation.text)
        ending = conversation.ending
        reply = replace(reply, split=ending == "split", token_limit=ending == "token-limit")
        response = reply_response(prompt, spell_answer(prompt, reply))
        return cut_short(response, clean=True) if ending == "early" else response


def _is_open(request: Event) -> bool:
    return request.status is None and not request.hung_up()


def _serve(clock: Clock, choices: Random, script: Path | None) -> FakeModel:
    if script is None:
        return FakeModel(clock, choices)
    document = read_document(script)
    return FakeModel(clock, choices, document.validate(Graph, document.data, what="the graph"))


def _story(name: str, description: str, play: Callable[[ModelBackend, str, Words], object], state: State) -> Story:
    return Story(name, (Move(f"the model's reply in {{item}} {description}", play, state),))


STORIES = (
    _story("an empty answer", "is empty", lambda model, item, words: model.finish(item, ""), "ended-empty"),
    _story("a blank answer", "is white space", lambda model, item, words: model.finish(item, " \n"), "ended-empty"),
    _story("an answer in several messages", "has two parts", ModelBackend.finish_in_parts, "delivered"),
    _story(
        "a truncated answer",
        "stops at the token limit",
        partial(ModelBackend.break_off, ending="token-limit"),
        "failed",
    ),
    _story("a reply that ends early", "ends halfway", partial(ModelBackend.break_off, ending="early"), "failed"),
)
BACKEND = BackendKind(
    "model", ModelBackend, None, _serve, STORIES, works_for_long=False, goes_on_regardless=True, needs_forget=True
)
