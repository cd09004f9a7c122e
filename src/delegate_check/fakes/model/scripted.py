"""Serves a graph, and records what each request offered and contained."""

import asyncio
import json
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from random import Random

from delegate_check.fakes.model.dialogue import Prompt, Reply, ToolCall, estimate_tokens
from delegate_check.fakes.model.graph import Cut, Graph, HttpError, ScriptedCall, Turn
from delegate_check.fakes.model.routing import Position, Router
from delegate_check.fakes.model.server import (
    ModelServer,
    Refused,
    cut_short,
    error_response,
    failing_stream,
    reply_response,
)
from delegate_check.fakes.model.spelling import child_nonces, digest, fill, spell, spell_answer
from delegate_check.harness.service import Clock, Request, Response

MAX_FAILING_ATTEMPTS = 200
MAX_EXCHANGES_KEPT = 10_000


@dataclass
class Exchange:
    """One request, and where it was routed."""

    prompt: Prompt
    arrived_at: float
    node: str | None = None
    nonce: str | None = None
    """Tells apart the conversations that one node answers."""
    turn: int = 0
    """How many replies the conversation already had."""
    results: list[str] = field(default_factory=list)
    """For each of those replies, what its tools returned."""
    reply: Reply | None = None
    """None where the answer was an HTTP error."""
    scripted: Turn | None = None
    delivered: bool = False
    """Whether the whole reply was sent, and no fault destroyed it."""
    skipped_calls: list[ScriptedCall] = field(default_factory=list)
    """The scripted calls that were skipped because the request offered no tools."""


class FakeModel(ModelServer):
    def __init__(self, clock: Clock, choices: Random, graph: Graph | None = None, *, token: str | None = None) -> None:
        super().__init__(clock, choices, token=token)
        self.is_doomed: Callable[[Request], bool] = lambda request: False
        """Tells whether a fault will destroy the reply to a request."""
        self.calls_need_tools = False
        """Whether to skip turns with calls when a request offers no tools, since a real API would send no calls."""
        self.load(graph or Graph(nodes={"default": [Turn(text="Done.")]}, start="default"))

    def load(self, graph: Graph) -> None:
        """Serve `graph` from now on, and forget what came before."""
        self.graph = graph
        self.exchanges: deque[Exchange] = deque(maxlen=MAX_EXCHANGES_KEPT)
        self._router = Router(graph)
        self.times_issued.clear()
        self._attempts: Counter[tuple[str, int]] = Counter()
        self._holds: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)

    def release(self, hold: str) -> None:
        """Let the turns with this `hold` be served, now and from now on."""
        self._holds[hold].set()

    def node_of(self, request: Request) -> str | None:
        """Return the node that a request would be routed to, without answering or recording it."""
        try:
            position = self._router.locate(self._read(request))
        except Refused:
            return None
        return position.node if position else None

    def answer(self, prompt: Prompt, request: Request) -> Response | Awaitable[Response]:
        exchange = Exchange(prompt, self.clock.now())
        self.exchanges.append(exchange)
        if self.graph.without_tools is not None and not prompt.tools:
            exchange.reply = self._reply(prompt, Position("aside", []), Turn(text=self.graph.without_tools))
            return replace(reply_response(prompt, exchange.reply), summary="no tools offered")
        position = self._router.locate(prompt)
        if position is None:
            return _unmatched(prompt, "Its task has no nonce such as [node:NAME], and the graph has no `start`.")
        if position.node not in self.graph.nodes:
            return _unmatched(prompt, f"Its task names the node {position.node!r}, which the graph does not have.")
        exchange.node, exchange.nonce, exchange.turn = position.node, position.nonce, position.turn
        exchange.results = position.results
        self._router.arrived(prompt, position)
        turn = self._router.turn_at(position)
        if turn is None:
            return _unmatched(prompt, f"It asks node {position.node!r} for turn {position.turn + 1}, past its end.")
        if self.calls_need_tools and not (prompt.tools or prompt.is_plain_text):
            ahead = position
            while turn.calls:
                exchange.skipped_calls += turn.calls
                ahead = Position(ahead.nonce, [*ahead.results, ""])
                turn = self._router.turn_at(ahead) or Turn(text="I have no tools for that.")
        exchange.scripted = turn
        response = self._serve(exchange, position, turn, self.is_doomed(request))
        response.summary = f"{position.node}, turn {position.turn + 1}: {response.summary}"
        response.delay_seconds = turn.delay_seconds
        return response if turn.hold is None else self._after_release(turn.hold, response)

    async def _after_release(self, hold: str, response: Response) -> Response:
        await self._holds[hold].wait()
        return response

    def _serve(self, exchange: Exchange, position: Position, turn: Turn, is_doomed: bool) -> Response:
        prompt = exchange.prompt
        attempt = 0
        if turn.error or turn.cut or turn.malformed:
            self._attempts[position.nonce, position.turn] += 1
            attempt = self._attempts[position.nonce, position.turn]
        if attempt > MAX_FAILING_ATTEMPTS + _times(turn.error) + _times(turn.cut):
            return _unmatched(prompt, f"It repeats a failing turn of node {position.node!r} without end.")
        error = turn.error if turn.error and (turn.error.times is None or attempt <= turn.error.times) else None
        if error and not (error.in_stream and prompt.stream):
            response = error_response(prompt.protocol, error.status, error.message)
            response.headers.extend(error.headers.items())
            return response
        exchange.reply = reply = self._reply(prompt, position, turn)
        sent = reply if turn.malformed else spell_answer(prompt, reply, self.graph.dialect.final_answer)
        sent = self._as_text(sent) if prompt.is_plain_text else sent
        if error:
            return failing_stream(prompt, sent, error.status, error.message)
        response = reply_response(prompt, sent)
        response.summary = ", ".join(f"{call.name}()" for call in reply.calls) or "answers"
        if turn.cut and (turn.cut.times is None or attempt <= turn.cut.times + _times(turn.error)):
            return cut_short(response, clean=turn.cut.clean)
        if turn.malformed:
            response.summary = f"malformed {turn.malformed}"
        if turn.malformed == "body":
            garbage = b'data: {"not json\n\n' if prompt.stream else b'{"not json'
            return replace(response, body=garbage, chunks=None)
        if not is_doomed:
            exchange.delivered = True
            self._router.delivered(prompt, position, has_calls=bool(reply.calls))
        return response

    def _reply(self, prompt: Prompt, position: Position, turn: Turn) -> Reply:
        text, calls, nonces = "", [], []
        if turn.malformed != "empty":
            number = str(position.turn + 1)
            text = (turn.text or "").replace("{turn}", number)
            for index, call in enumerate(turn.calls):
                call_id = "call_" + (digest(call.id) if call.id else digest(position.nonce, position.turn, index))
                name, values = spell(call, call_id, self.graph.dialect)
                arguments = json.dumps(values, ensure_ascii=False).replace("{turn}", number)
                calls.append(ToolCall(call_id, name, arguments[:-1] + ",," if turn.malformed else arguments))
                nonces.extend(child_nonces(call, call_id))
        self.times_issued.update(call.id for call in calls)
        self._router.issued(prompt, position, [call.id for call in calls], nonces)
        output = text + "".join(call.arguments for call in calls)
        return Reply(
            id=digest(position.nonce, position.turn, len(prompt.messages)),
            created=int(self.clock.now()),
            input_tokens=turn.usage.input_tokens if turn.usage else estimate_tokens(prompt.text),
            output_tokens=turn.usage.output_tokens if turn.usage else estimate_tokens(output),
            text=text,
            calls=tuple(calls),
            token_limit=turn.token_limit,
            split=turn.split,
        )

    def _as_text(self, reply: Reply) -> Reply:
        template = self.graph.dialect.text_call
        calls = [fill(template, {"name": json.dumps(call.name), "arguments": call.arguments}) for call in reply.calls]
        return replace(reply, text="\n".join(filter(None, [reply.text, *calls])), calls=())


def _times(failure: HttpError | Cut | None) -> int:
    return (failure.times or 0) if failure else 0


def _unmatched(prompt: Prompt, why: str) -> Response:
    message = f"The model's script has no answer to this request. {why}"
    return replace(error_response(prompt.protocol, 400, message), unmatched=message, summary="no scripted answer")
