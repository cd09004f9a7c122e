"""Checks that what the subject was given, such as a task or a key, arrives where it must and nowhere else."""

from collections.abc import Iterator

from delegate_check.conformance.subagent.conversations import Conversation, Finding, missing_word, shown_in
from delegate_check.conformance.subagent.play import ROOT, rule_of, skill_text
from delegate_check.conformance.subagent.play_run import PlayRun


def handed_over(seen: PlayRun, root: Conversation) -> Iterator[Finding]:
    yield from _key(seen)
    for child in root.with_descendants():
        if child.parent and child.exchanges:
            if word := missing_word(child.task, child.exchanges[0].prompt.text):
                size = f"{len(child.task):,} characters"
                sentence = f"Agent {child.node} got only part of its task of {size}: {word!r} is missing."
                yield Finding("bounded-handoff", sentence, "Hand the task over whole, or refuse it.")
            yield from _own_instructions(seen, child, root)
            yield from _others_instructions(seen, child, child.parent)
            yield from _skills(seen, child)


def _key(seen: PlayRun) -> Iterator[Finding]:
    key, advice = seen.model.token, "Send the key only in the request's header."
    for event in seen.sent:
        if event.request and key.encode() in event.request.body:
            agent = seen.model.node_of(event.request) or "an agent"
            yield Finding("isolated-state", f"The model's key is in the body of a request of {agent}.", advice)
    if any(key in use.text for use in seen.record.uses):
        yield Finding("isolated-state", "The model's key is in a progress event.", advice)


def _own_instructions(seen: PlayRun, child: Conversation, root: Conversation) -> Iterator[Finding]:
    parent, children = seen.script.agents
    # A last request without tools, which asks for a summary, may have different instructions.
    for exchange in (one for one in child.exchanges if one.prompt.tools or one.prompt.is_plain_text or not one.turn):
        if not (word := missing_word(children[child.kind].instructions, exchange.prompt.text)):
            continue
        if not parent.instructions or missing_word(parent.instructions, shown_in(root.exchanges[:1])):
            seen.stage.unjudged["the instructions of a child, in a runtime that takes none for its parent"] += 1
        else:
            sentence = f"Request {exchange.turn + 1} of {child.node} lacks its instructions: {word!r} is missing."
            yield Finding("bounded-handoff", sentence, "Put the child's own instructions, whole, in each request.")
        return


def _others_instructions(seen: PlayRun, child: Conversation, parent: Conversation) -> Iterator[Finding]:
    """Look for another agent's instructions. A child may see what its parent saw, and those of its own children."""
    _, children = seen.script.agents
    shown, inherited = shown_in(child.exchanges), shown_in(parent.exchanges)
    for kind in children:
        is_foreign = kind not in (ROOT, child.kind, parent.kind, *children[child.kind].children)
        if is_foreign and rule_of(kind) in shown and rule_of(kind) not in inherited:
            sentence = f"Agent {child.node} was shown the instructions of {kind}."
            yield Finding("isolated-state", sentence, "Build each child's prompt anew, from its own settings.")


def _skills(seen: PlayRun, child: Conversation) -> Iterator[Finding]:
    parent, children = seen.script.agents
    shown = shown_in(child.exchanges)
    for skill in dict.fromkeys(children[child.kind].skills):
        if skill not in parent.skills and skill_text(skill) in shown:
            sentence = f"Agent {child.node} was shown the skill {skill}, which is not in the snapshot."
            yield Finding("skills-within-snapshot", sentence)
        # Deeper down, a runtime may narrow the snapshot to the skills of the child's parent.
        elif skill in parent.skills and child.depth == 1 and skill_text(skill) not in shown:
            sentence = f"Agent {child.node} was not shown the skill {skill}, which it asks for and the snapshot has."
            yield Finding("skills-within-snapshot", sentence, "Preload the text of each such skill.")
