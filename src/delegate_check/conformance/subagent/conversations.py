"""The truth about a play, as the model knows it: who was asked for by whom, and what each was told."""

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
PROMPT_SECONDS = 25
"""No runtime gives up on a child sooner, unless it declares so."""


class Finding(NamedTuple):
    claim: str
    """Its name, without `subagent.`"""
    sentence: str
    advice: str | None = None
    """In place of the claim's own, which is for another cause."""


@dataclass(frozen=True)
class Told:
    """One call that the model made, in a reply that arrived."""

    exchange: Exchange
    call: ScriptedCall
    id: str
    name: str
    """Of the tool, as it was sent."""

    @property
    def action(self) -> str:
        return action_of(self.call.arguments.get("path")).replace("{turn}", str(self.exchange.turn + 1))


@dataclass(eq=False)
class Conversation:
    """One agent's run. It has no exchanges if the agent was asked for and never started."""

    node: str
    exchanges: list[Exchange]
    parent: "Conversation | None" = None
    asked_by: Told | None = None
    kind: str = ROOT
    task: str = ""
    children: list["Conversation"] = field(default_factory=list)

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    def told(self) -> Iterator[Told]:
        """A turn that was asked for again counts once, at its last delivery."""
        for exchange in {one.turn: one for one in self.exchanges if one.delivered}.values():
            assert exchange.scripted and exchange.reply
            for call, sent in zip(exchange.scripted.calls, exchange.reply.calls, strict=False):
                yield Told(exchange, call, sent.id, sent.name)

    def after(self, exchange: Exchange) -> list[Exchange]:
        """The requests by which the agent went on from this reply."""
        return [later for later in self.exchanges if later.turn > exchange.turn]

    @property
    def seconds(self) -> float:
        """From when it was asked for until its last reply. A slow reply that was asked for again counts once."""
        last = self.exchanges[-1]
        assert self.asked_by
        delay_seconds = last.scripted.delay_seconds if last.scripted else 0
        if delay_seconds > PROMPT_SECONDS:
            last = next((one for one in self.exchanges if one.turn == last.turn and one.delivered), last)
        return last.arrived_at + delay_seconds - self.asked_by.exchange.arrived_at

    def is_late(self, limits: Limits) -> bool:
        """Its last reply came when the runtime may have given up on it."""
        turn = self.exchanges[-1].scripted
        return bool(turn and turn.hold) or self.seconds >= (limits.seconds or PROMPT_SECONDS)

    @property
    def parents_next(self) -> list[Exchange]:
        """The requests by which its parent went on."""
        return self.parent.after(self.asked_by.exchange) if self.parent and self.asked_by else []

    @property
    def result(self) -> str:
        """What the call for it returned, where a result is a message with the call's id."""
        messages = (message for exchange in self.parents_next[:1] for message in exchange.prompt.messages)
        return "".join(
            m.text for m in messages if m.role == "tool" and self.asked_by and self.asked_by.id in m.call_ids
        )

    @property
    def answer(self) -> str | None:
        """None unless it ended in a whole answer."""
        last = self.exchanges[-1] if self.exchanges else None
        if not (last and last.delivered and last.reply) or last.reply.calls or last.reply.token_limit:
            return None
        # Of several messages, the last is a sound answer. Blocks are parts of one message.
        parts = last.reply.parts[-1:] if last.prompt.protocol == "responses" else last.reply.parts
        return "".join(parts).strip() or None

    def family(self) -> Iterator["Conversation"]:
        """Itself and its descendants, parents first."""
        yield self
        for child in self.children:
            yield from child.family()


def root_conversation(exchanges: Iterable[Exchange]) -> Conversation:
    by_nonce: dict[str | None, list[Exchange]] = {}
    for exchange in exchanges:
        by_nonce.setdefault(exchange.nonce, []).append(exchange)
    everyone = [Conversation(ROOT, by_nonce.get(ROOT, []))]
    known = {ROOT}
    for parent in everyone:
        for told in parent.told():
            for member, nonce in zip(told.call.delegations, child_nonces(told.call, told.id), strict=True):
                if member.delegate and member.task.strip() and nonce not in known:
                    known.add(nonce)
                    kind, task = member.agent or member.delegate, member.task.replace("{turn}", " ")
                    parent.children.append(
                        Conversation(member.delegate, by_nonce.get(nonce, []), parent, told, kind, task)
                    )
        everyone.extend(parent.children)
    return everyone[0]


def lacking(text: str, shown: str) -> str | None:
    """A word of `text` that is not in `shown`, however that was quoted, wrapped or escaped."""
    words = _WORD.findall(text)
    shown = re.sub(r"\\+", r"\\", shown)
    sample = [*words[:: len(words) // _WORDS_SAMPLED + 1], *words[-1:]]
    return next((word for word in sample if word not in shown and json.dumps(word)[1:-1] not in shown), None)


def shown_in(exchanges: Iterable[Exchange]) -> str:
    return "\n".join(exchange.prompt.text for exchange in exchanges)
