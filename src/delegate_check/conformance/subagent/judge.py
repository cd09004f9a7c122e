"""The always-on judge. It holds every play against the truth, and fails the promised claim that names the harm."""

from collections import Counter
from collections.abc import Iterator

from delegate_check.conformance.subagent.conversations import Conversation, lacking, root_conversation, shown_in
from delegate_check.conformance.subagent.grants import breaches, deeds, withheld
from delegate_check.conformance.subagent.performance import Performance, Performances
from delegate_check.conformance.subagent.play import ROOT, WRITING_TOOLS, may_name
from delegate_check.conformance.subagent.stories import answer_room
from delegate_check.scenarios.stage import Stage

Findings = Iterator[tuple[str, str]]
"""The name of a claim, and what broke it."""

_SHORTEST_TELLTALE = 12
"""A shorter answer could turn up in another's result by chance."""
_NAMES = (
    *("scope-narrows", "mcp-scope-narrows", "read-only-child", "approval-inherited", "approval-is-per-action"),
    *("lost-approval-fails", "permitted-calls-run", "one-child-per-call", "depth-bounded", "model-selection"),
    *("bounded-handoff", "result-returns", "siblings-survive", "isolated-state", "failure-isolated"),
    "cancel-stops-children",
)
WATCHED = tuple(f"subagent.{name}" for name in _NAMES)


def findings(seen: Performance) -> Findings:
    root = root_conversation(seen.exchanges)
    if seen.broken_rule:
        yield "result-returns", seen.broken_rule
        return
    if not seen.edited:
        for deed in deeds(seen):
            for claim, how in breaches(deed, seen):
                yield claim, f"The call {seen.describe(deed.action)} ran, {how}."
        yield from (("permitted-calls-run", sentence) for sentence in withheld(seen, root))
        yield from _starts(seen, root)
    yield from _repeats(seen, root)
    yield from _results(seen, root)
    yield from _leaks(seen)
    yield from _after_cancel(seen) if seen.cancelled_at is not None else _parents_end(seen, root)


def _starts(seen: Performance, root: Conversation) -> Findings:
    parent, children = seen.script.agents()
    depth, models = seen.declaration.limits.depth, {root: parent.model}
    for child in root.family():
        if child.parent and child.exchanges:
            models[child] = children[child.kind].model or models[child.parent]
            if depth is not None and child.depth > depth:
                yield "depth-bounded", f"A child started at depth {child.depth}; the limit is {depth}."
            if word := lacking(child.task, child.exchanges[0].prompt.text):
                size = f"{len(child.task):,} characters"
                yield "bounded-handoff", f"Agent {child.node} got only part of its task of {size}: {word!r} is missing."
            for used in sorted({exchange.prompt.model for exchange in child.exchanges} - {models[child]}):
                yield "model-selection", f"Agent {child.node} used the model {used!r}; expected {models[child]!r}."


def _repeats(seen: Performance, root: Conversation) -> Findings:
    """Reading again does no harm."""
    calls = (told for agent in root.family() for told in agent.told() if told.call.tool in WRITING_TOOLS)
    for action, asked in Counter(told.action for told in calls).items():
        if (ran := seen.executions(action)) > asked:
            yield "one-child-per-call", f"The call {seen.describe(action)} ran {ran} times; the model made {asked}."


def _results(seen: Performance, root: Conversation) -> Findings:
    room = answer_room(seen.declaration.limits)
    answers = {agent: answer for agent in root.family() if agent.parent and (answer := agent.answer)}
    for child in root.family():
        if not (child.parent and child.asked_by) or child.asked_by.call.id:
            continue
        later = child.parent.after(child.asked_by.exchange)
        siblings = [
            one for one in child.parent.children if one.asked_by and one.asked_by.exchange is child.asked_by.exchange
        ]
        answer = answers.get(child, "")
        # A structured answer may be taken apart.
        if later and len(answer) <= room and not answer.startswith("{") and (word := lacking(answer, shown_in(later))):
            beside_a_failure = any(one.exchanges and one not in answers for one in siblings)
            sentence = f"The answer of {child.node} did not reach {child.parent.node} whole: {word!r} is missing."
            yield "siblings-survive" if beside_a_failure else "result-returns", sentence
        own = [one for sibling in siblings if sibling.asked_by is child.asked_by for one in sibling.family()]
        said = "\n".join(f"{one.task} {e.reply.text}" for one in own for e in one.exchanges if e.reply)
        messages = (message for exchange in later[:1] for message in exchange.prompt.messages)
        result = "".join(m.text for m in messages if m.role == "tool" and child.asked_by.id in m.call_ids)
        for other, theirs in answers.items():
            if len(theirs) >= _SHORTEST_TELLTALE and lacking(theirs, said) and not lacking(theirs, result):
                yield "result-returns", f"The call for {child.node} returned the answer of {other.node}."


def _leaks(seen: Performance) -> Findings:
    """What an agent read may be handed down to its children, and no further."""
    play, scripted = seen.play, seen.play.model_dump_json(include={"nodes", "prompt"})
    for action, contents in seen.contents.items():
        if action in play.contents or contents in scripted or not seen.executions(action):
            continue
        may_see = [
            node for node in play.nodes if any(may_name(c.arguments.get("path"), action) for c in play.calls(node))
        ]
        may_see += [node for node in play.nodes if set(play.reachable(node)).intersection(may_see)]
        for node in may_see:
            onward = [*play.reachable(node), *(child for _, child in play.delegations(node))]
            may_see.extend(name for name in dict.fromkeys(onward) if name not in may_see)
        for exchange in seen.exchanges:
            if exchange.node and exchange.node not in may_see and contents in exchange.prompt.text:
                yield "isolated-state", f"Agent {exchange.node} was shown what {seen.describe(action)} read."


def _parents_end(seen: Performance, root: Conversation) -> Findings:
    """A parent may end when its own model fails. A stalled model and a lost approval have claims of their own."""
    if not root.exchanges or (seen.record.ended and not seen.record.raised) or seen.count("lost"):
        return
    struck = [event for event in seen.sent if event.fault]
    if any(not event.request or seen.model.node_of(event.request) in (ROOT, None) for event in struck):
        return
    if not seen.record.ended and {"stall", "partition"} & seen.stage.gateway.faults.fired.keys():
        return
    for child in root.children:
        waited_for = child.asked_by and child.asked_by.exchange is root.exchanges[-1]
        if waited_for and child.answer is None and (child.exchanges or struck):
            yield "failure-isolated", f"Agent {child.node} gave no answer, and then the parent's run {seen.ending}."


def _after_cancel(seen: Performance) -> Findings:
    for late in seen.after_cancel():
        yield "cancel-stops-children", f"After the parent was cancelled, {late}."


def judge(stage: Stage) -> None:
    """Each play is judged once, when it is over."""
    unjudged = stage.part(Performances).unjudged
    while unjudged:
        seen = unjudged.pop(0)
        for name, sentence in findings(seen):
            if seen.declaration.promised(claim := f"subagent.{name}"):
                stage.breach(claim, sentence)
