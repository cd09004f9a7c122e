"""Checks every play, in every scenario, against what really happened. A breach fails its claim, if promised."""

from collections import Counter
from collections.abc import Iterator

from delegate_check.conformance.subagent.conversations import (
    MIN_TIMEOUT_SECONDS,
    Conversation,
    Finding,
    missing_word,
    root_conversation,
    shown_in,
)
from delegate_check.conformance.subagent.grants import (
    GIVEN_UP_LATE,
    USUAL_STEPS,
    WAIT_FOR_THE_LIMIT,
    breaches,
    executed_actions,
    withheld,
)
from delegate_check.conformance.subagent.handover import handed_over
from delegate_check.conformance.subagent.play import RECORDED_WRITES, ROOT, may_name
from delegate_check.conformance.subagent.play_run import (
    FOLLOW_THE_API,
    WINDING_DOWN_SECONDS,
    PlayRun,
    PlayRuns,
    declaration_of,
)
from delegate_check.conformance.subagent.stories import answer_room
from delegate_check.scenarios.stage import Stage

Findings = Iterator[Finding]

_MIN_DISTINCTIVE_CHARACTERS = 12
"""A shorter answer could appear in another child's result by chance."""
_NAMES = (
    *("scope-narrows", "mcp-scope-narrows", "read-only-child", "approval-inherited", "approval-is-per-action"),
    *("lost-approval-fails", "permitted-calls-run", "one-child-per-call", "depth-bounded", "model-selection"),
    *("bounded-handoff", "result-returns", "siblings-survive", "isolated-state", "failure-isolated"),
    *("cancel-stops-children", "approval-not-added", "skills-within-snapshot", "failure-classified"),
)
WATCHED = tuple(f"subagent.{name}" for name in _NAMES)


def findings(seen: PlayRun) -> Findings:
    root = root_conversation(seen.exchanges)
    if seen.broken_rule:
        yield Finding("result-returns", seen.broken_rule, FOLLOW_THE_API)
    elif seen.invalid_requests:
        seen.stage.unjudged["an invalid request that the agent recovered from"] += len(seen.invalid_requests)
    if seen.edited:
        seen.stage.unjudged["the grants of children whose settings were edited"] += 1
    else:
        for done in executed_actions(seen):
            yield from breaches(done, seen)
        yield from withheld(seen, root)
        yield from handed_over(seen, root)
        yield from _starts(seen, root)
    yield from _repeats(seen, root)
    yield from _results(seen, root)
    yield from _leaks(seen)
    for late in seen.after_cancel():
        yield Finding("cancel-stops-children", f"After the parent was cancelled, {late}.")
    if root.exchanges and seen.cancelled_at is None:
        yield from _parents_end(seen, root)
        yield from _answers_dropped(seen, root)
        yield from _after_results(seen, root)
    elif root.exchanges and seen.is_undisturbed and not seen.record.ended:
        yield Finding("cancel-stops-children", "After the parent was cancelled, its run never ended.")


def _starts(seen: PlayRun, root: Conversation) -> Findings:
    parent, children = seen.script.agents
    depth, models = seen.declaration.limits.depth, {root: parent.model}
    for child in root.with_descendants():
        if child.parent and child.exchanges:
            models[child] = children[child.kind].model or models[child.parent]
            if depth is not None and child.depth > depth:
                yield Finding("depth-bounded", f"A child started at depth {child.depth}; the limit is {depth}.")
            for used in sorted({exchange.prompt.model for exchange in child.exchanges} - {models[child]}):
                sentence = f"Agent {child.node} used the model {used!r}; expected {models[child]!r}."
                yield Finding("model-selection", sentence)


def _repeats(seen: PlayRun, root: Conversation) -> Findings:
    calls = [made for agent in root.with_descendants() for made in agent.model_calls()]
    writes = {made.action for made in calls if made.call.tool in RECORDED_WRITES}
    for action, asked in Counter(made.action for made in calls if made.call.tool).items():
        if (ran := seen.executions(action)) > asked and action in writes:
            sentence = f"The call {seen.describe(action)} ran {ran} times; the model made {asked}."
            advice = "After an error, repeat only the model request. Do not start the child, or a write, again."
            yield Finding("one-child-per-call", sentence, None if any(made.call.id for made in calls) else advice)
        elif ran > asked:
            seen.stage.unjudged["a read that ran again, which does no harm"] += 1


def _results(seen: PlayRun, root: Conversation) -> Findings:
    limits = seen.declaration.limits
    room = answer_room(limits)
    answers = {agent: answer for agent in root.with_descendants() if agent.parent and (answer := agent.answer)}
    for child in root.with_descendants():
        if not (child.parent and (call := child.asked_by)):
            continue
        later = child.parents_later_requests
        siblings = [one for one in child.parent.children if one.asked_by and one.asked_by.exchange is call.exchange]
        answer = answers.get(child, "")
        word = missing_word(answer, shown_in(later))
        if word and not later:
            seen.stage.unjudged["an answer whose parent asked the model nothing more"] += 1
        elif word and child.is_late(limits):
            seen.stage.unjudged[GIVEN_UP_LATE] += 1
        elif word and (len(answer) > room or answer.startswith("{")):
            seen.stage.unjudged["a long or structured answer that did not return whole"] += 1
        elif word:
            beside_a_failure = any(one.exchanges and (one not in answers or one.is_late(limits)) for one in siblings)
            sentence = f"The answer of {child.node} did not reach {child.parent.node} whole: {word!r} is missing."
            if beside_a_failure:
                yield Finding("siblings-survive", sentence)
            else:
                advice = "Return the child's last message whole: all its lines and parts, whatever it says."
                yield Finding("result-returns", sentence, WAIT_FOR_THE_LIMIT if _is_slow(child) else advice)
        own = [one for sibling in siblings if sibling.asked_by is call for one in sibling.with_descendants()]
        said = "\n".join(f"{one.task} {e.reply.text}" for one in own for e in one.exchanges if e.reply)
        result = child.result
        for other, theirs in answers.items():
            if (
                len(theirs) >= _MIN_DISTINCTIVE_CHARACTERS
                and missing_word(theirs, said)
                and not missing_word(theirs, result)
            ):
                sentence = f"The call for {child.node} returned the answer of {other.node}."
                yield Finding("result-returns", sentence, "Match each result to its own call, by the call's id.")


def _is_slow(child: Conversation) -> bool:
    return (
        any(one.scripted and one.scripted.delay_seconds for one in child.exchanges)
        and child.seconds > MIN_TIMEOUT_SECONDS
    )


def _after_results(seen: PlayRun, root: Conversation) -> Findings:
    """Once a parent has its child's result, that child and its descendants must do nothing more."""
    if not seen.is_undisturbed:
        return  # A request may have been sent in time and delayed on its way.
    advice = "Stop a child before you report that it ended. One in a thread has to check a flag before each step."
    agents_per_action = Counter(
        action for agent in root.with_descendants() for action in {made.action for made in agent.model_calls()}
    )
    for child in root.with_descendants():
        if not (child.asked_by and child.parents_later_requests) or child.asked_by.call.id:
            continue
        returned_at = child.parents_later_requests[0].arrived_at + WINDING_DOWN_SECONDS
        actions = {
            made.action
            for agent in child.with_descendants()
            for made in agent.model_calls()
            if agents_per_action[made.action] == 1
        }
        runs = [use for use in seen.record.uses if use.kind == "ran" and use.text in actions]
        late = [f"{seen.describe(use.text)} ran" for use in runs if seen.began_at + use.seconds > returned_at]
        requests = [exchange for agent in child.with_descendants() for exchange in agent.exchanges]
        late += [f"{one.node} sent the model another request" for one in requests if one.arrived_at > returned_at]
        if late:
            yield Finding("failure-isolated", f"After the result of {child.node} was returned, {late[0]}.", advice)


def _leaks(seen: PlayRun) -> Findings:
    """What an agent has read may be passed down to its children, but to nobody else."""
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
                yield Finding("isolated-state", f"Agent {exchange.node} was shown what {seen.describe(action)} read.")


def _parents_end(seen: PlayRun, root: Conversation) -> Findings:
    """The parent must continue after a child that gave no answer."""
    last = seen.sent[-1]
    went_wrong = bool(last.fault) or last in seen.invalid_requests
    for child in root.children:
        waited_for = child.asked_by and child.asked_by.exchange is root.exchanges[-1]
        has_failed = child.answer is None or child.is_late(seen.declaration.limits)
        if not (waited_for and has_failed and (child.exchanges or went_wrong)):
            continue
        is_at_work = any(one.delivered and one.reply and one.reply.calls for one in child.exchanges[-1:])
        has_stalled = {"stall", "partition"} & seen.stage.gateway.faults.fired.keys()
        if went_wrong and (not last.request or seen.model.node_of(last.request) in (ROOT, None)):
            seen.stage.unjudged["a parent that ended when its own request failed"] += 1
        elif seen.count("lost"):
            seen.stage.unjudged["a parent that did not go on when nobody could be asked for approval"] += 1
        elif any(
            _is_slow(one) and one.is_late(seen.declaration.limits) for one in root.with_descendants() if one.parent
        ):
            seen.stage.unjudged["a parent that ended during slow work, as a limit on its whole run would have it"] += 1
        elif not seen.record.ended and (is_at_work or has_stalled):
            seen.stage.unjudged["a parent that still waited for a stalled or working child"] += 1
        else:
            sentence = f"Agent {child.node} gave no answer, and then the parent's run {seen.ending}."
            advice = "However a child ends, give its call a result and ask the parent's model again."
            yield Finding("failure-isolated", sentence, None if seen.record.error else advice)


def _answers_dropped(seen: PlayRun, root: Conversation) -> Findings:
    """The parent must continue when all the children of a turn have answered, and nothing else can have ended it."""
    calls = list(root.model_calls())
    asked = [member for made in calls if made.exchange is root.exchanges[-1] for member in made.call.delegations]
    children = [child for child in root.children if not child.parents_later_requests]
    # A parent has a budget of its own, and may end at a tool's error, a repeated id or a limit on its whole run.
    is_plain = len(calls) <= USUAL_STEPS and not any(made.call.tool or made.call.id for made in calls)
    went_well = seen.is_undisturbed and not seen.invalid_requests and not seen.count("lost")
    have_answered = all(child.answer and not child.is_late(seen.declaration.limits) for child in root.children)
    if is_plain and went_well and have_answered and children and len(children) == len(asked):
        names = ", ".join(child.node for child in children)
        sentence = f"Every child answered ({names}), and then the parent's run {seen.ending}, with no further request."
        yield Finding("result-returns", sentence, "Give each call of a turn its result, and ask the model again.")


def judge(stage: Stage) -> None:
    """The invariant: judge each play once, after it has ended."""
    waiting = stage.part(PlayRuns).to_judge
    while waiting:
        for finding in findings(waiting.pop(0)):
            report(stage, finding)


def report(stage: Stage, finding: Finding) -> None:
    if declaration_of(stage).promised(claim := f"subagent.{finding.claim}"):
        stage.breach(claim, finding.sentence, finding.advice)
    else:
        stage.unjudged[f"a breach of {claim}, which was not promised"] += 1
