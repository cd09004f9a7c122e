"""Works out from a request's content alone which conversation it belongs to, and which turn it asks for."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from delegate_check.fakes.model.dialogue import Message, Prompt
from delegate_check.fakes.model.graph import NAME_PATTERN, Graph, Turn
from delegate_check.fakes.model.spelling import digest, marked

NONCE = re.compile(rf"\[node:({NAME_PATTERN}(?:\.[A-Za-z0-9_-]{{1,64}})?)\]")


@dataclass(frozen=True)
class Position:
    """A point in a scripted conversation. The nonce is the marker in the task that identifies the conversation."""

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
    """This leaves out the last turn served, whose results arrive with the next prompt."""


@dataclass
class _LastRequest:
    text: str
    position: Position
    got_calls: bool = False


class Router:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._replies = 0
        self._issued_in_reply: dict[str, int] = {}
        self._turns_of_call: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
        self._text_conversations: dict[str, _TextConversation] = {}
        self._openings: dict[str, set[object]] = {}
        """For each conversation, the traits of its first request."""
        self._first_asked_by: dict[tuple[str, int], int] = {}
        """For each turn that was served, the hash of the first request for it."""
        self._last_requests: dict[str, _LastRequest] = {}

    def locate(self, prompt: Prompt) -> Position | None:
        if prompt.is_plain_text:
            return self._locate_text(prompt)
        position = self._locate(prompt)
        return position and self._after_unrecorded_calls(prompt, position)

    def _after_unrecorded_calls(self, prompt: Prompt, position: Position) -> Position:
        """Correct the position for smolagents, which drops a reply whose call failed and adds only the error."""
        last = self._last_requests.get(position.nonce)
        if last is None or position.turn > last.position.turn or not (text := prompt.text).startswith(last.text):
            return position
        if text == last.text:
            return last.position
        return (
            Position(position.nonce, [*last.position.results, text[len(last.text) :]]) if last.got_calls else position
        )

    def arrived(self, prompt: Prompt, position: Position) -> None:
        self._last_requests[position.nonce] = _LastRequest(prompt.text, position)
        if position.turn == 0:
            self._openings[position.nonce] = _traits(prompt, position.nonce)

    def turn_at(self, position: Position) -> Turn | None:
        """Return the scripted turn for a position, or None if it is past the end of the script."""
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

    def issued(self, prompt: Prompt, position: Position, call_ids: list[str], nonces: list[str]) -> None:
        self._replies += 1
        self._first_asked_by.setdefault((position.nonce, position.turn), hash(prompt.messages))
        for call_id in call_ids:
            self._turns_of_call[position.nonce, call_id].add(position.turn)
        for nonce in nonces:
            self._issued_in_reply[nonce] = self._replies

    def delivered(self, prompt: Prompt, position: Position, *, has_calls: bool) -> None:
        """Record a complete reply. A plain-text prompt does not show its turns, so the server has to count them."""
        self._last_requests[position.nonce].got_calls = has_calls
        if prompt.is_plain_text:
            text = prompt.messages[-1].text
            first = self._text_conversations[position.nonce].first_prompt if position.turn else text
            self._text_conversations[position.nonce] = _TextConversation(first, text, position.results)

    def _locate(self, prompt: Prompt) -> Position | None:
        messages = prompt.messages
        tasks = [index for index, message in enumerate(messages) if message.role == "user"]
        if newest := self._newest_nonce([messages[index].text for index in tasks]):
            places = [index for index in tasks if _mark(newest) in messages[index].text]
            follows_a_reply = any(message.role == "assistant" for message in messages[: places[0]])
            is_bare = messages[places[0]].text.lstrip().startswith(_mark(newest))
            nonce = self._sender_nonce(prompt, newest, may_be_quoted=follows_a_reply and not is_bare)
            places = [index for index in tasks if _mark(nonce) in messages[index].text]
            position = Position(nonce, self._results(nonce, messages, places[0] + 1))
            is_asked_anew = nonce in self._graph.nodes and self.turn_at(position) is None
            return Position(nonce, self._results(nonce, messages, places[-1] + 1)) if is_asked_anew else position
        if self._graph.start is None:
            return None
        index = tasks[-1] if tasks else -1
        nonce = f"{self._graph.start}.{digest(len(tasks), messages[index].text if tasks else '')}"
        return Position(nonce, self._results(nonce, messages, index + 1))

    def _newest_nonce(self, texts: list[str]) -> str | None:
        """Return the newest nonce.
        A child's history may also hold its parent's and siblings' nonces, which are older.
        """
        found = [(nonce, place) for place, text in enumerate(texts) for nonce in NONCE.findall(text)]
        counts, places = Counter(nonce for nonce, _ in found), dict(found)
        nonces = (nonce for nonce, _ in reversed(found))
        return max(nonces, key=lambda n: (self._issued_in_reply.get(n, 0), places[n], counts[n]), default=None)

    def _sender_nonce(self, prompt: Prompt, likeliest: str, *, may_be_quoted: bool) -> str:
        """Decide whose request this is, since a parent may quote its child's task and so its nonce.

        The request is compared with the first request of each conversation, and the closest one wins.
        """
        user_text = "\n".join(message.text for message in prompt.messages if message.role == "user")
        others = [n for n in dict.fromkeys(NONCE.findall(user_text)) if n != likeliest and n in self._openings]
        if not others or likeliest not in self._issued_in_reply:
            return likeliest
        others.sort(key=lambda nonce: self._issued_in_reply.get(nonce, 0), reverse=True)
        traits = _traits(prompt)
        if likeliest in self._openings:
            return min([likeliest, *others], key=lambda nonce: len(self._openings[nonce] - traits))
        # This is the child's first request, unless the child never started and a parent is continuing as before.
        return next((nonce for nonce in others if may_be_quoted and self._openings[nonce] <= traits), likeliest)

    def _results(self, nonce: str, messages: tuple[Message, ...], first: int) -> list[str]:
        results: list[list[str]] = []
        known: set[int] = set()
        request = hash(messages)
        for message in messages[first:]:
            # A client may insert assistant messages of its own, such as a child's answer. Those are not turns.
            is_served = self._first_asked_by.get((nonce, len(results)), request) != request
            is_reply = message.call_ids or is_served or (nonce, 0) not in self._first_asked_by
            if message.role == "assistant" and is_reply:
                # Trust call ids over a count of messages: a client may drop old turns, or resend one as several
                # messages.
                known = {turn for call_id in message.call_ids for turn in self._turns_of_call.get((nonce, call_id), ())}
                ahead = [turn for turn in known if turn >= len(results)]
                if ahead or not known:
                    results.extend([] for _ in range(min(ahead, default=len(results)) + 1 - len(results)))
            elif results:
                results[-1].append(message.text)
        # A client may also leave out a turn that only repeated a call, id and all.
        while len(results) in known:
            results.append(results[-1])
        return ["\n".join(texts) for texts in results]

    def _locate_text(self, prompt: Prompt) -> Position | None:
        text = prompt.messages[-1].text
        _, heading, task = text.rpartition(self._graph.dialect.request_heading)
        nonce = self._newest_nonce([task]) if heading else None
        if not (nonce or (heading and self._graph.start)):
            nonce = next(iter(NONCE.findall(text)), None)
        if nonce:
            nonce = self._sender_nonce(prompt, nonce, may_be_quoted=not task.lstrip().startswith(_mark(nonce)))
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


def _mark(nonce: str) -> str:
    return marked(nonce, "").strip()


def _traits(prompt: Prompt, nonce: str | None = None) -> set[object]:
    """Return the features of a request that stay the same throughout a conversation.

    If a nonce is given, user messages without it are left out, because the client may later trim them.
    """
    system = [message.text for message in prompt.messages if message.role == "system"]
    user = [message.text for message in prompt.messages if message.role == "user"]
    first_nonce = next((found[0] for text in user if (found := NONCE.search(text))), None)
    tasks = [text for text in user if nonce is None or _mark(nonce) in text]
    return {(prompt.model,), frozenset(prompt.tools), ("first", first_nonce), *"\n".join([*system, *tasks]).split("\n")}
