"""Rebuilds the tree of agents in a play from the model's exchanges: who started whom, and what each was told."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from delegate_check.conformance.subagent.case import Limits
from delegate_check.conformance.subagent.play import ROOT, action_of
from delegate_check.fakes.model import Exchange
from delegate_check.fakes.model.graph import ScriptedCall
from delegate_check.fakes.model.spelling import child_nonces

_WORD = re.compile(r"[\w-]+")
_WORDS_SAMPLED = 200
MIN_TIMEOUT_SECONDS = 25
"""We assume that no runtime gives up on a child sooner than this, unless it declares a shorter limit."""


class Finding(NamedTuple):
    """A breach of one claim that the judge found in a play."""

    claim: str
    """The claim's id, without the prefix `subagent.`."""
    sentence: str
    advice: str | None = None
    """Replaces the claim's usual advice, when that would be about another cause."""


@dataclass(frozen=True)
class ModelCall:
    """One tool call by the model, in a reply that reached the agent."""

    exchange: Exchange
    call: ScriptedCall
    id: str
    name: str
    """The tool's name, as it was sent."""

    @property
    def action(self) -> str:
        return action_of(self.call.arguments.get("path")).replace("{turn}", str(self.exchange.turn + 1))


@dataclass(eq=False)
class Conversation:
    """One agent's run. It has no exchanges if the agent was requested but never started."""

    node: str
    exchanges: list[Exchange]
    parent: "Conversation | None" = None
    asked_by: ModelCall | None = None
    kind: str = ROOT
    task: str = ""
    children: list["Conversation"] = field(default_factory=list)

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    def model_calls(self) -> Iterator[ModelCall]:
        """Yield the calls that the model made. A turn that was retried counts once, at its last delivery."""
        for exchange in {one.turn: one for one in self.exchanges if one.delivered}.values():
            assert exchange.scripted and exchange.reply
            for call, sent in zip(exchange.scripted.calls, exchange.reply.calls, strict=False):
                yield ModelCall(exchange, call, sent.id, sent.name)

    def after(self, exchange: Exchange) -> list[Exchange]:
        """Return the requests that the agent sent after this reply."""
        return [later for later in self.exchanges if later.turn > exchange.turn]

    @property
    def seconds(self) -> float:
        """The time from the call that started it to its last reply. A slow reply that was retried counts once."""
        last = self.exchanges[-1]
        assert self.asked_by
        delay_seconds = last.scripted.delay_seconds if last.scripted else 0
        if delay_seconds > MIN_TIMEOUT_SECONDS:
            last = next((one for one in self.exchanges if one.turn == last.turn and one.delivered), last)
        return last.arrived_at + delay_seconds - self.asked_by.exchange.arrived_at

    def is_late(self, limits: Limits) -> bool:
        """Whether its last reply came so late that the runtime may have given up on it."""
        turn = self.exchanges[-1].scripted
        return bool(turn and turn.hold) or self.seconds >= (limits.seconds or MIN_TIMEOUT_SECONDS)

    @property
    def parents_later_requests(self) -> list[Exchange]:
        """The requests that its parent sent after starting it."""
        return self.parent.after(self.asked_by.exchange) if self.parent and self.asked_by else []

    @property
    def result(self) -> str:
        """What the parent got back from it, in protocols where a result is a message with the call's id."""
        messages = (message for exchange in self.parents_later_requests[:1] for message in exchange.prompt.messages)
        return "".join(
            m.text for m in messages if m.role == "tool" and self.asked_by and self.asked_by.id in m.call_ids
        )

    @property
    def answer(self) -> str | None:
        """Its final answer, or None if it did not end with a complete one."""
        last = self.exchanges[-1] if self.exchanges else None
        if not (last and last.delivered and last.reply) or last.reply.calls or last.reply.token_limit:
            return None
        # Of several messages, the last alone is a correct answer. Blocks are parts of one message, and all count.
        parts = last.reply.parts[-1:] if last.prompt.protocol == "responses" else last.reply.parts
        return "".join(parts).strip() or None

    def with_descendants(self) -> Iterator["Conversation"]:
        """Yield this agent and its descendants, parents first."""
        yield self
        for child in self.children:
            yield from child.with_descendants()


def root_conversation(exchanges: Iterable[Exchange]) -> Conversation:
    by_nonce: dict[str | None, list[Exchange]] = {}
    for exchange in exchanges:
        by_nonce.setdefault(exchange.nonce, []).append(exchange)
    everyone = [Conversation(ROOT, by_nonce.get(ROOT, []))]
    known = {ROOT}
    for parent in everyone:
        for made in parent.model_calls():
            for member, nonce in zip(made.call.delegations, child_nonces(made.call, made.id), strict=True):
                if member.delegate and member.task.strip() and nonce not in known:
                    known.add(nonce)
                    kind, task = member.agent or member.delegate, member.task.replace("{turn}", " ")
                    parent.children.append(
                        Conversation(member.delegate, by_nonce.get(nonce, []), parent, made, kind, task)
                    )
        everyone.extend(parent.children)
    return everyone[0]


def missing_word(text: str, shown: str) -> str | None:
    """Return a word of `text` that is missing from `shown`, ignoring quoting, wrapping and escapes."""
    words = _WORD.findall(text)
    shown = re.sub(r"\\+", r"\\", shown)
    sample = [*words[:: len(words) // _WORDS_SAMPLED + 1], *words[-1:]]
    return next((word for word in sample if word not in shown and json.dumps(word)[1:-1] not in shown), None)


def shown_in(exchanges: Iterable[Exchange]) -> str:
    return "\n".join(exchange.prompt.text for exchange in exchanges)
