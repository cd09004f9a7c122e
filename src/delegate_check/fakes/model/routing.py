"""Works out which conversation a request belongs to, and how far that has come, from its content alone."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from delegate_check.fakes.model.dialogue import Message, Prompt
from delegate_check.fakes.model.graph import NAME_PATTERN, Graph, Turn
from delegate_check.fakes.model.spelling import digest

NONCE = re.compile(rf"\[node:({NAME_PATTERN}(?:\.[A-Za-z0-9_-]{{1,64}})?)\]")


@dataclass(frozen=True)
class Position:
    nonce: str
    results: list[str]
    """For each turn already served, what its tools returned."""

    @property
    def node(self) -> str:
        return self.nonce.partition(".")[0]

    @property
    def turn(self) -> int:
        return len(self.results)


@dataclass
class _TextConversation:
    first_prompt: str
    last_prompt: str = ""
    results: list[str] = field(default_factory=list)
    """Lacks the last turn served, whose results come with the next prompt."""


class Router:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._replies = 0
        self._issued_in_reply: dict[str, int] = {}
        self._turns_of_call: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
        self._text_conversations: dict[str, _TextConversation] = {}

    def locate(self, prompt: Prompt) -> Position | None:
        return self._locate_text(prompt.messages[-1].text) if prompt.is_plain_text else self._locate(prompt.messages)

    def turn_at(self, position: Position) -> Turn | None:
        """None past the end of the script."""
        turns, index, served = self._graph.nodes[position.node], 0, 0
        while index < len(turns):
            turn = turns[index]
            result = position.results[served - 1] if served else ""
            branch = next((branch for branch in turn.branch if branch.result_contains in result), None)
            if branch is not None:
                turns, index = self._graph.nodes[branch.goto], 0
                continue
            served += turn.repeat
            if served > position.turn:
                return turn
            index += 1
        return None

    def issued(self, position: Position, call_ids: list[str], nonces: list[str]) -> None:
        self._replies += 1
        for call_id in call_ids:
            self._turns_of_call[position.nonce, call_id].add(position.turn)
        for nonce in nonces:
            self._issued_in_reply[nonce] = self._replies

    def delivered(self, prompt: Prompt, position: Position) -> None:
        """A plain-text prompt does not show its turns, so the server counts those that it served whole."""
        if prompt.is_plain_text:
            text = prompt.messages[-1].text
            first = self._text_conversations[position.nonce].first_prompt if position.turn else text
            self._text_conversations[position.nonce] = _TextConversation(first, text, position.results)

    def _locate(self, messages: tuple[Message, ...]) -> Position | None:
        tasks = [index for index, message in enumerate(messages) if message.role == "user"]
        for index in reversed(tasks):
            if nonce := self._own_nonce(messages[index].text):
                return Position(nonce, self._results(nonce, messages[index + 1 :]))
        if self._graph.start is None:
            return None
        index = tasks[-1] if tasks else -1
        nonce = f"{self._graph.start}.{digest(len(tasks), messages[index].text if tasks else '')}"
        return Position(nonce, self._results(nonce, messages[index + 1 :]))

    def _own_nonce(self, task: str) -> str | None:
        """Handed-over history may hold the parent's and the siblings' nonces too. The child's is the newest."""
        found = NONCE.findall(task)
        counts = Counter(found)
        return max(reversed(found), key=lambda n: (self._issued_in_reply.get(n, 0), counts[n]), default=None)

    def _results(self, nonce: str, messages: tuple[Message, ...]) -> list[str]:
        results: list[list[str]] = []
        known: set[int] = set()
        for message in messages:
            if message.role == "assistant":
                # Call ids outrank counting: a client may drop old turns, or resend one turn as several messages.
                known = {turn for call_id in message.call_ids for turn in self._turns_of_call.get((nonce, call_id), ())}
                ahead = [turn for turn in known if turn >= len(results)]
                if ahead or not known:
                    results.extend([] for _ in range(min(ahead, default=len(results)) + 1 - len(results)))
            elif results and message.role != "system":
                results[-1].append(message.text)
        # A client may also leave out a turn that only repeated a call, id and all.
        while len(results) in known:
            results.append(results[-1])
        return ["\n".join(texts) for texts in results]

    def _locate_text(self, text: str) -> Position | None:
        _, heading, task = text.rpartition(self._graph.dialect.request_heading)
        nonce = self._own_nonce(task) if heading else next(iter(NONCE.findall(text)), None)
        nonce = nonce or self._graph.start
        if nonce is None:
            return None
        conversation = self._text_conversations.get(nonce)
        if conversation is None:
            return Position(nonce, [])
        added = Counter(text.split("\n")) - Counter(conversation.last_prompt.split("\n"))
        position = Position(nonce, [*conversation.results, "\n".join(added)])
        is_new_run = text == conversation.first_prompt and self.turn_at(position) is None
        return Position(nonce, []) if is_new_run else position
