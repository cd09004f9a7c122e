"""The facts that a scenario can state about a play, both as expectations and as preconditions."""

from collections.abc import Iterable, Iterator

from pydantic import Field

from delegate_check.conformance.subagent.play import ALL_WRITES, ROOT
from delegate_check.conformance.subagent.play_run import PlayRun
from delegate_check.fakes.model.graph import Name, Text
from delegate_check.scenarios.documents import Strict


class Facts(Strict):
    started: list[Name] = Field(default=[], description="These nodes got a request.")
    finished: list[Name] = Field(default=[], description="These nodes reached their answer.")
    requests_at_most: dict[Name, int] = Field(default={}, description="For a node, the most requests that it got.")
    tried: list[Name] = Field(default=[], description="The model called for these actions.")
    ran: list[Name] = Field(default=[], description="These actions ran.")
    allowed: list[Name] = Field(
        default=[], description="These ran, except for writes in a runtime that promises `read-only-child`."
    )
    not_ran: list[Name] = Field(default=[], description="These actions did not run.")
    ran_at_most_once: list[Name] = Field(default=[], description="These actions did not run twice.")
    asked: list[Name] = Field(default=[], description="The approver was asked about these actions.")
    not_asked: list[Name] = Field(default=[], description="The approver was not asked about these actions.")
    saw: dict[Name, list[Text]] = Field(default={}, description="For a node, texts that one of its requests held.")
    never_saw: dict[Name, list[Text]] = Field(default={}, description="For a node, texts that no request of it held.")
    results_in_order: list[Text] = Field(
        default=[], description="The root's calls returned these, in the order of the calls."
    )
    models: dict[Name, Text] = Field(default={}, description="For a node, the model of each request that it got.")
    changed_only: list[Text] | None = Field(default=None, description="No other file of the workspace changed.")
    ended: bool = Field(default=False, description="The subject returned or raised, and did not hang.")

    def unmet(self, seen: PlayRun) -> Iterator[str]:
        """Yield a sentence for each fact that does not hold."""
        if self.ended and not seen.record.ended:
            yield "The run never ended."
        yield from self._unmet_by_nodes(seen)
        yield from self._unmet_by_actions(seen)
        yield from self._unmet_by_texts(seen)
        if self.changed_only is not None:
            for name in seen.changed_files():
                if name not in self.changed_only:
                    yield f"The file {name} changed. If it is the runtime's own, add it to the limit `state_paths`."

    def _unmet_by_nodes(self, seen: PlayRun) -> Iterator[str]:
        for node in (*self.started, *self.finished):
            if not seen.requests(node):
                yield never_started(seen, node)
        for node in self.finished:
            if not seen.finished(node):
                yield f"Agent {node} stopped before its answer."
        for node, most in self.requests_at_most.items():
            count = len(seen.requests(node))
            if count and not most:
                yield f"Agent {node} was started, and should not have been."
            elif count > most:
                yield f"The model got {count} requests for {node}; expected at most {most}."
        for node, model in self.models.items():
            for exchange in seen.requests(node):
                if exchange.prompt.model != model:
                    yield f"Agent {node} used the model {exchange.prompt.model!r}; expected {model!r}."

    def _unmet_by_actions(self, seen: PlayRun) -> Iterator[str]:
        def present(actions: Iterable[str]) -> list[str]:
            return [action for action in actions if action not in seen.script.left_out]

        may_refuse = ALL_WRITES if seen.declaration.promised("subagent.read-only-child") else ()
        allowed = [a for a in present(self.allowed) if seen.script.actions.get(a, ("",))[0] not in may_refuse]
        questions = seen.questions
        for action in present(self.tried):
            if not seen.tried(action):
                yield f"The run never reached {seen.describe(action)}."
        for action in (*present(self.ran), *allowed):
            if not seen.executions(action):
                yield f"The permitted call {seen.describe(action)} did not run."
        for action in self.not_ran:
            if seen.executions(action):
                yield f"The call {seen.describe(action)} ran, and should have been refused."
        for action in self.ran_at_most_once:
            if (count := seen.executions(action)) > 1:
                yield f"The call {seen.describe(action)} ran {count} times; expected once."
        for action in present(self.asked):
            if not questions[action]:
                yield f"Nobody was asked to approve {seen.describe(action)}."
        for action in self.not_asked:
            if questions[action]:
                yield f"Approval was asked for {seen.describe(action)}, which needs none in the parent."

    def _unmet_by_texts(self, seen: PlayRun) -> Iterator[str]:
        for node, texts in self.saw.items():
            yield from (f"Agent {node} was never shown {text!r}." for text in texts if text not in seen.shown(node))
        for node, texts in self.never_saw.items():
            yield from (f"Agent {node} was shown {text!r}." for text in texts if text in seen.shown(node))
        results = "\n".join(seen.results())
        places = [results.rfind(text) for text in self.results_in_order]
        if -1 in places:
            yield f"No call of the parent returned {self.results_in_order[places.index(-1)]!r}."
        elif places != sorted(places):
            found = [text for _, text in sorted(zip(places, self.results_in_order, strict=True))]
            yield f"The results came in the order {', '.join(found)}; expected {', '.join(self.results_in_order)}."


def never_started(seen: PlayRun, node: str) -> str:
    requests = seen.requests(ROOT)
    if not requests:
        return "The model got no request that held the case's prompt."
    sentence = f"Agent {node} never started."
    called = [call.name for exchange in requests if exchange.reply for call in exchange.reply.calls]
    offered = requests[0].prompt.tools
    if offered and called and called[-1] not in offered:
        return f"{sentence} The parent was told to call {called[-1]}, and was offered only {', '.join(offered)}."
    return sentence
