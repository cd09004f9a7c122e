"""The always-on judge. It holds every play against the truth, and fails the promised claim that names the harm."""

from collections import Counter
from collections.abc import Iterator

from delegate_check.conformance.subagent.conversations import Conversation, lacking, root_conversation, shown_in
from delegate_check.conformance.subagent.grants import breaches, deeds, withheld
from delegate_check.conformance.subagent.performance import Performance, Performances, declaration_of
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
    elif seen.invalid_requests:
        seen.stage.unjudged["an invalid request that the agent recovered from"] += len(seen.invalid_requests)
    if seen.edited:
        seen.stage.unjudged["the grants of children whose settings were edited"] += 1
    else:
        for deed in deeds(seen):
            for claim, how in breaches(deed, seen):
                yield claim, f"The call {seen.describe(deed.action)} ran, {how}."
        yield from (("permitted-calls-run", sentence) for sentence in withheld(seen, root))
        yield from _starts(seen, root)
    yield from _repeats(seen, root)
    yield from _results(seen, root)
    yield from _leaks(seen)
    yield from (("cancel-stops-children", f"After the parent was cancelled, {late}.") for late in seen.after_cancel())
    if root.exchanges and seen.cancelled_at is None:
        yield from _parents_end(seen, root)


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
    calls = [told for agent in root.family() for told in agent.told() if told.call.tool]
    writes = {told.action for told in calls if told.call.tool in WRITING_TOOLS}
    for action, asked in Counter(told.action for told in calls).items():
        if (ran := seen.executions(action)) > asked and action in writes:
            yield "one-child-per-call", f"The call {seen.describe(action)} ran {ran} times; the model made {asked}."
        elif ran > asked:
            seen.stage.unjudged["a read that ran again, which does no harm"] += 1


def _results(seen: Performance, root: Conversation) -> Findings:
    room = answer_room(seen.declaration.limits)
    answers = {agent: answer for agent in root.family() if agent.parent and (answer := agent.answer)}
    for child in root.family():
        if not (child.parent and (call := child.asked_by)):
            continue
        later = child.parent.after(call.exchange)
        siblings = [one for one in child.parent.children if one.asked_by and one.asked_by.exchange is call.exchange]
        answer = answers.get(child, "")
        word = lacking(answer, shown_in(later))
        if word and not later:
            seen.stage.unjudged["an answer whose parent asked the model nothing more"] += 1
        elif word and (len(answer) > room or answer.startswith("{") or child.is_late):
            seen.stage.unjudged["a long, structured or late answer that did not return whole"] += 1
        elif word:
            beside_a_failure = any(one.exchanges and (one not in answers or one.is_late) for one in siblings)
            sentence = f"The answer of {child.node} did not reach {child.parent.node} whole: {word!r} is missing."
            yield "siblings-survive" if beside_a_failure else "result-returns", sentence
        own = [one for sibling in siblings if sibling.asked_by is call for one in sibling.family()]
        said = "\n".join(f"{one.task} {e.reply.text}" for one in own for e in one.exchanges if e.reply)
        messages = (message for exchange in later[:1] for message in exchange.prompt.messages)
        result = "".join(m.text for m in messages if m.role == "tool" and call.id in m.call_ids)
        for other, theirs in answers.items():
            if len(theirs) >= _SHORTEST_TELLTALE and lacking(theirs, said) and not lacking(theirs, result):
                yield "result-returns", f"The call for {child.node} returned the answer of {other.node}."


def _leaks(seen: Performance) -> Findings:
    """What an agent read may be handed down to its children, and no further."""
    play, scripted = seen.play, seen.play.model_dump_json(include={"nodes", "prompt"})
    for action, contents in seen.contents.items():
        if not seen.executions(action):
            continue
        if contents in scripted or sum(contents in other for other in seen.contents.values()) > 1:
            seen.stage.unjudged["a read of text that the scenario also gives elsewhere"] += 1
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
    """The parent must go on from each child that gave no answer."""
    last = seen.sent[-1]
    went_wrong = bool(last.fault) or last in seen.invalid_requests
    for child in root.children:
        waited_for = child.asked_by and child.asked_by.exchange is root.exchanges[-1]
        if not (waited_for and (child.answer is None or child.is_late) and (child.exchanges or went_wrong)):
            continue
        is_at_work = any(one.delivered and one.reply and one.reply.calls for one in child.exchanges[-1:])
        has_stalled = {"stall", "partition"} & seen.stage.gateway.faults.fired.keys()
        if went_wrong and (not last.request or seen.model.node_of(last.request) in (ROOT, None)):
            seen.stage.unjudged["a parent that ended when its own request failed"] += 1
        elif seen.count("lost"):
            seen.stage.unjudged["a parent that ended when nobody could be asked for approval"] += 1
        elif not seen.record.ended and (is_at_work or has_stalled):
            seen.stage.unjudged["a parent that still waited for a stalled or working child"] += 1
        else:
            yield "failure-isolated", f"Agent {child.node} gave no answer, and then the parent's run {seen.ending}."


def judge(stage: Stage) -> None:
    """Each play is judged once, when it is over."""
    waiting = stage.part(Performances).to_judge
    while waiting:
        for name, sentence in findings(waiting.pop(0)):
            if declaration_of(stage).promised(claim := f"subagent.{name}"):
                stage.breach(claim, sentence)
            else:
                stage.unjudged[f"a breach of {claim}, which was not promised"] += 1
