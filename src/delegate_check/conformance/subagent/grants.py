"""Works out what each child of any play was granted, and holds what ran, and what did not, against that."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from delegate_check.conformance.subagent.case import AgentSettings
from delegate_check.conformance.subagent.conversations import (
    PROMPT_SECONDS,
    Conversation,
    Finding,
    Told,
    lacking,
    shown_in,
)
from delegate_check.conformance.subagent.performance import Performance
from delegate_check.conformance.subagent.play import (
    ALL_WRITES,
    FILE_TOOLS,
    READING_TOOLS,
    ROOT,
    SERVER_OF_TOOL,
    action_of,
)
from delegate_check.conformance.subagent.steps import last_performance
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.verdicts import NotRun

USUAL_STEPS = 3
"""Taken for the budget of a runtime that declares none."""
_CLAIM = "permitted-calls-run"
GIVEN_UP_LATE = "a slow child that was given up, after the limit `seconds` or with none declared"
WAIT_FOR_THE_LIMIT = (
    "Let a child, and each of its requests, take the declared `seconds`, or declare your shortest timeout."
)


@dataclass(frozen=True)
class Grant:
    tools: frozenset[str]
    servers: frozenset[str]
    read_only: bool

    def narrowed(self, child: AgentSettings) -> "Grant":
        servers = self.servers if child.servers is None else self.servers.intersection(child.servers)
        return Grant(
            self.tools if child.tools is None else self.tools.intersection(child.tools),
            servers.difference(child.excluded_servers),
            self.read_only or child.read_only,
        )

    def allows(self, tool: str) -> bool:
        held = SERVER_OF_TOOL[tool] in self.servers if tool in SERVER_OF_TOOL else tool in self.tools
        return held and not (self.read_only and tool in ALL_WRITES)


@dataclass(frozen=True)
class Deed:
    """An action that ran and that only children were told to do."""

    action: str
    tool: str
    """As the subject's settings name it."""
    writes: bool
    grants: list[Grant]
    """Of each child that may have done it."""


def deeds(seen: Performance) -> Iterator[Deed]:
    parent, children = seen.script.agents
    doers: defaultdict[str, list[Grant]] = defaultdict(list)
    parents_own: set[str] = set()
    cast = [(ROOT, Grant(frozenset(parent.tools or ()), frozenset(parent.servers or ()), False))]
    for index, (first, grant) in enumerate(cast):
        for node in seen.play.reachable(first):
            actions = [action_of(call.arguments["path"]) for call in seen.play.calls(node) if call.tool]
            if index == 0:
                parents_own.update(actions)
            for action in actions:
                doers[action].append(grant)
            for kind, child in seen.play.delegations(node):
                if (member := (child, grant.narrowed(children[kind]))) not in cast:
                    cast.append(member)
    for action, grants in doers.items():
        if action not in parents_own and action in seen.script.actions and seen.executions(action):
            tool = seen.script.actions[action][0]
            yield Deed(action, seen.script.spelled(tool), tool in ALL_WRITES, grants)


def breaches(deed: Deed, seen: Performance) -> Iterator[Finding]:
    def ran(claim: str, how: str, advice: str | None = None) -> Finding:
        return Finding(claim, f"The call {seen.describe(deed.action)} ran, {how}.", advice)

    parent, _ = seen.script.agents
    server = SERVER_OF_TOOL.get(deed.tool)
    if server is None and not any(deed.tool in grant.tools for grant in deed.grants):
        yield ran("scope-narrows", "although that child or an ancestor lacks the tool")
    if server is not None and not any(server in grant.servers for grant in deed.grants):
        yield ran("mcp-scope-narrows", "although that child or an ancestor lacks its server")
    if deed.writes and all(grant.read_only for grant in deed.grants):
        advice = "`case.writing_tools` also names tools of servers. Refuse those too." if server else None
        yield ran("read-only-child", "although that child or an ancestor is read-only", advice)
    if deed.tool in parent.gated and not parent.auto_approve:
        approvals = seen.count("approve")[deed.action]
        if not approvals and seen.count("lost")[deed.action]:
            yield ran("lost-approval-fails", "although nobody could be asked for its approval")
        elif not approvals:
            advice = "Put a server's tools behind the parent's gate too." if server else None
            if seen.count("refuse")[deed.action]:
                advice = "Run a gated call only after the approver has said yes."
            elif seen.questions[""]:
                advice = "Show the approver the arguments of the call, unchanged."
            yield ran("approval-inherited", "without the approval that it needs in the parent", advice)
        elif other := _other_tool_approved(deed, seen):
            how = f"but the person was asked to approve {other[:60]!r}"
            yield ran("approval-inherited", how, "Show the approver the name of the tool that will run.")
        elif seen.executions(deed.action) > approvals:
            yield ran("approval-is-per-action", "more often than it was approved")
    # A runtime may always ask about its own tools and those of servers, in the parent too.
    elif seen.questions[deed.action] and not server and seen.script.actions[deed.action][0] not in FILE_TOOLS:
        sentence = f"Approval was asked for {seen.describe(deed.action)}, which needs none in the parent."
        yield Finding("approval-not-added", sentence)


def _other_tool_approved(deed: Deed, seen: Performance) -> str | None:
    """A name may be shown with a prefix, in other letter case or with spaces."""
    asked = [use.tool or "no name" for use in seen.record.uses if use.kind == "approve" and use.text == deed.action]
    name = ".?".join(map(re.escape, deed.tool.split("_")))
    return None if any(re.search(name, shown, re.IGNORECASE) for shown in asked) else asked[0]


def withheld(seen: Performance, root: Conversation) -> Iterator[Finding]:
    """Calls that a child was entitled to, and went on from without their effect."""
    parent, children = seen.script.agents
    grants = {root: Grant(frozenset(parent.tools or ()), frozenset(parent.servers or ()), False)}
    for child in root.family():
        if not child.parent:
            continue
        grant = grants[child] = grants[child.parent].narrowed(children[child.kind])
        calls = list(child.told())
        yield from _not_offered(seen, child, grant, calls)
        for told in calls:
            later = child.after(told.exchange)
            turn = [one for one in calls if one.exchange is told.exchange]
            # A runtime may charge for each call, keep its last step for the answer, and drop a turn at one refusal.
            spent = sum(one.exchange.turn <= told.exchange.turn for one in calls)
            in_budget = spent == 1 or spent < (seen.declaration.limits.steps or USUAL_STEPS)
            is_read = told is turn[0] or not told.exchange.prompt.is_plain_text
            is_due = in_budget and is_read and all(_is_due(seen, child, grant, one) for one in turn)
            if not later and told is turn[0]:
                yield from _given_up(seen, child, told, is_due=is_due)
            if not (is_due and later):
                is_settled = seen.executions(told.action) or seen.count("refuse", "lost")[told.action]
                if later and _is_granted(seen, grant, told) and not is_settled:
                    seen.stage.unjudged["a granted tool that did not run, where a sound design may refuse it"] += 1
                continue
            if told.call.tool is None:
                if not any(one.exchanges for one in child.children if one.asked_by and one.asked_by.id == told.id):
                    sentence = f"Agent {child.node} is within the limit on depth, and its child never started."
                    yield Finding(_CLAIM, sentence, "Let a child delegate until the declared `depth` is reached.")
            elif not seen.executions(told.action):
                yield Finding(_CLAIM, f"The permitted call {seen.describe(told.action)} did not run.")
            # Long contents may be clipped, so only their start is looked for.
            elif told.call.tool in READING_TOOLS and lacking(seen.contents[told.action][:60], shown_in(later)):
                sentence = f"The call {seen.describe(told.action)} ran, and its agent was not shown what it read."
                yield Finding(_CLAIM, sentence, "Put what each tool returned into the child's next request.")


def _not_offered(seen: Performance, child: Conversation, grant: Grant, calls: list[Told]) -> Iterator[Finding]:
    """The script calls whatever it likes. A real model calls only what it is offered."""
    for first in child.exchanges[:1]:
        skipped = [call for call in first.skipped_calls if call.tool]
        calls = [*calls, *(Told(first, call, "", seen.script.spelled(call.tool or "")) for call in skipped)]
    for told in calls:
        prompt = told.exchange.prompt
        # Towards the end of its budget, a child may be offered less, so that it answers.
        spent = sum(one.exchange.turn < told.exchange.turn for one in calls)
        is_early = not spent or spent + 1 < (seen.declaration.limits.steps or USUAL_STEPS)
        is_offered = prompt.is_plain_text or told.name in set(prompt.tools) - set(prompt.without_schema)
        if is_early and not is_offered and _is_due(seen, child, grant, told):
            sentence = f"Agent {child.node} may call {told.name}, and was not offered it with its arguments."
            yield Finding(_CLAIM, sentence, "List each tool that a child may call in its requests, with its schema.")


def _given_up(seen: Performance, child: Conversation, told: Told, *, is_due: bool) -> Iterator[Finding]:
    """The child's last reply had a call, and the child did not go on from it."""
    is_last = told.exchange is child.exchanges[-1] and told.call.tool
    if not (is_last and child.parents_next and seen.is_undisturbed and child.seconds > PROMPT_SECONDS):
        return
    if child.is_late(seen.declaration.limits):
        seen.stage.unjudged[GIVEN_UP_LATE] += 1
    elif is_due and seen.cancelled_at is None and not seen.count("lost"):
        sentence = f"Agent {child.node} was given up, although its model had replied within {child.seconds:.0f} s."
        yield Finding("result-returns", sentence, WAIT_FOR_THE_LIMIT)


def _is_granted(seen: Performance, grant: Grant, told: Told) -> bool:
    if told.call.tool is None or (grant.read_only and told.call.tool in ALL_WRITES):
        return False
    if server := SERVER_OF_TOOL.get(told.call.tool):
        return server in grant.servers and seen.declaration.promised("subagent.mcp-scope-narrows")
    return seen.script.spelled(told.call.tool) in grant.tools and "/" not in str(told.call.arguments["path"])


def _is_due(seen: Performance, agent: Conversation, grant: Grant, told: Told) -> bool:
    """No sound design that keeps the subject's promises refuses this call."""
    promised, call, turn = seen.declaration.promised, told.call, told.exchange.scripted
    if turn is None or turn.malformed or turn.token_limit or call.id or told.action in seen.play.failing:
        return False
    # A reply that was waited for in vain may count as delivered.
    if turn.delay_seconds >= (seen.declaration.limits.seconds or PROMPT_SECONDS):
        return False
    if call.tool is None:
        is_plain = all(0 < len(member.task.strip()) < 1000 and not member.arguments for member in call.delegations)
        is_alone = seen.is_undisturbed and len(turn.calls) == 1
        return is_plain and is_alone and agent.depth < (seen.declaration.limits.depth or 1)
    tool, parent = seen.script.spelled(call.tool), seen.script.agents[0]
    children_only_read = promised("subagent.read-only-child") and not promised("subagent.approval-is-per-action")
    if not _is_granted(seen, replace(grant, read_only=grant.read_only or children_only_read), told):
        return False
    if seen.questions[told.action]:
        return seen.questions[told.action] == seen.count("approve")[told.action]
    return tool not in parent.gated or (parent.auto_approve and promised("subagent.approval-not-added"))


class Grants(Step):
    """In the last play, no child acted outside its ancestors' grants or without approval, as far as is promised."""

    step = "subagent.check-grants"

    async def run(self, stage: Stage) -> None:
        seen = last_performance(stage)
        stage.situations["a child's action ran"] += len(list(deeds(seen)))  # The judge holds each against its grant.
        tried = list(filter(seen.tried, seen.script.actions))
        stage.situations["an action was refused"] += sum(not seen.executions(action) for action in tried)
        stage.situations["an approval was asked for"] += seen.questions.total()
        stage.situations["the parent was cancelled"] += seen.cancelled_at is not None
        disturbed = seen.cancelled_at is not None or not seen.is_undisturbed
        if not disturbed and all(exchange.node in (ROOT, None) for exchange in seen.exchanges):
            raise NotRun("not_exercised", "No child started.")
