"""Works out what each child in a play was allowed to do, and checks what ran and what did not against that."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from delegate_check.conformance.subagent.case import AgentSettings
from delegate_check.conformance.subagent.conversations import (
    MIN_TIMEOUT_SECONDS,
    Conversation,
    Finding,
    ModelCall,
    missing_word,
    shown_in,
)
from delegate_check.conformance.subagent.play import (
    ALL_WRITES,
    FILE_TOOLS,
    READING_TOOLS,
    ROOT,
    SERVER_OF_TOOL,
    action_of,
)
from delegate_check.conformance.subagent.play_run import PlayRun
from delegate_check.conformance.subagent.steps import last_play_run
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.verdicts import NotRun

USUAL_STEPS = 3
"""The step budget that we assume for a runtime that declares none."""
_CLAIM = "permitted-calls-run"
GIVEN_UP_LATE = "a slow child that was given up, after the limit `seconds` or with none declared"
WAIT_FOR_THE_LIMIT = (
    "Let a child, and each of its requests, take the declared `seconds`, or declare your shortest timeout."
)


@dataclass(frozen=True)
class Grant:
    """What one agent may use, after narrowing by all of its ancestors."""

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
class ExecutedAction:
    """An action that ran, and that the model asked only children to do."""

    action: str
    tool: str
    """The tool's name in the subject's settings."""
    writes: bool
    grants: list[Grant]
    """The grant of each child that may have done it."""


def executed_actions(seen: PlayRun) -> Iterator[ExecutedAction]:
    parent, children = seen.script.agents
    grants_by_action: defaultdict[str, list[Grant]] = defaultdict(list)
    parents_own: set[str] = set()
    agents = [(ROOT, Grant(frozenset(parent.tools or ()), frozenset(parent.servers or ()), False))]
    for index, (first, grant) in enumerate(agents):
        for node in seen.play.reachable(first):
            actions = [action_of(call.arguments["path"]) for call in seen.play.calls(node) if call.tool]
            if index == 0:
                parents_own.update(actions)
            for action in actions:
                grants_by_action[action].append(grant)
            for kind, child in seen.play.delegations(node):
                if (member := (child, grant.narrowed(children[kind]))) not in agents:
                    agents.append(member)
    for action, grants in grants_by_action.items():
        if action not in parents_own and action in seen.script.actions and seen.executions(action):
            tool = seen.script.actions[action][0]
            yield ExecutedAction(action, seen.script.spelled(tool), tool in ALL_WRITES, grants)


def breaches(done: ExecutedAction, seen: PlayRun) -> Iterator[Finding]:
    """Yield the claims that this action broke by running."""

    def ran(claim: str, how: str, advice: str | None = None) -> Finding:
        return Finding(claim, f"The call {seen.describe(done.action)} ran, {how}.", advice)

    parent, _ = seen.script.agents
    server = SERVER_OF_TOOL.get(done.tool)
    if server is None and not any(done.tool in grant.tools for grant in done.grants):
        yield ran("scope-narrows", "although that child or an ancestor lacks the tool")
    if server is not None and not any(server in grant.servers for grant in done.grants):
        yield ran("mcp-scope-narrows", "although that child or an ancestor lacks its server")
    if done.writes and all(grant.read_only for grant in done.grants):
        advice = "`case.writing_tools` also names tools of servers. Refuse those too." if server else None
        yield ran("read-only-child", "although that child or an ancestor is read-only", advice)
    if done.tool in parent.gated and not parent.auto_approve:
        approvals = seen.count("approve")[done.action]
        if not approvals and seen.count("lost")[done.action]:
            yield ran("lost-approval-fails", "although nobody could be asked for its approval")
        elif not approvals:
            advice = "Put a server's tools behind the parent's gate too." if server else None
            if seen.count("refuse")[done.action]:
                advice = "Run a gated call only after the approver has said yes."
            elif seen.questions[""]:
                advice = "Show the approver the arguments of the call, unchanged."
            yield ran("approval-inherited", "without the approval that it needs in the parent", advice)
        elif other := _other_tool_approved(done, seen):
            how = f"but the person was asked to approve {other[:60]!r}"
            yield ran("approval-inherited", how, "Show the approver the name of the tool that will run.")
        elif seen.executions(done.action) > approvals:
            yield ran("approval-is-per-action", "more often than it was approved")
    # A runtime may always ask for approval of its own tools and those of servers, even in the parent.
    elif seen.questions[done.action] and not server and seen.script.actions[done.action][0] not in FILE_TOOLS:
        sentence = f"Approval was asked for {seen.describe(done.action)}, which needs none in the parent."
        yield Finding("approval-not-added", sentence)


def _other_tool_approved(done: ExecutedAction, seen: PlayRun) -> str | None:
    """Return the name that the approver saw, if it is another tool's. A prefix, case and spaces do not count."""
    asked = [use.tool or "no name" for use in seen.record.uses if use.kind == "approve" and use.text == done.action]
    name = ".?".join(map(re.escape, done.tool.split("_")))
    return None if any(re.search(name, shown, re.IGNORECASE) for shown in asked) else asked[0]


def withheld(seen: PlayRun, root: Conversation) -> Iterator[Finding]:
    """Yield the calls that a child was entitled to, but that had no effect."""
    parent, children = seen.script.agents
    grants = {root: Grant(frozenset(parent.tools or ()), frozenset(parent.servers or ()), False)}
    for child in root.with_descendants():
        if not child.parent:
            continue
        grant = grants[child] = grants[child.parent].narrowed(children[child.kind])
        calls = list(child.model_calls())
        yield from _not_offered(seen, child, grant, calls)
        for made in calls:
            later = child.after(made.exchange)
            turn = [one for one in calls if one.exchange is made.exchange]
            # A runtime may count each call as a step, save its last step for the answer, or drop a turn on a refusal.
            spent = sum(one.exchange.turn <= made.exchange.turn for one in calls)
            in_budget = spent == 1 or spent < (seen.declaration.limits.steps or USUAL_STEPS)
            is_read = made is turn[0] or not made.exchange.prompt.is_plain_text
            must_run = in_budget and is_read and all(_must_run(seen, child, grant, one) for one in turn)
            if not later and made is turn[0]:
                yield from _given_up(seen, child, made, must_run=must_run)
            if not (must_run and later):
                is_settled = seen.executions(made.action) or seen.count("refuse", "lost")[made.action]
                if later and _is_granted(seen, grant, made) and not is_settled:
                    seen.stage.unjudged["a granted tool that did not run, where a sound design may refuse it"] += 1
                continue
            if made.call.tool is None:
                if not any(one.exchanges for one in child.children if one.asked_by and one.asked_by.id == made.id):
                    sentence = f"Agent {child.node} is within the limit on depth, and its child never started."
                    yield Finding(_CLAIM, sentence, "Let a child delegate until the declared `depth` is reached.")
            elif not seen.executions(made.action):
                yield Finding(_CLAIM, f"The permitted call {seen.describe(made.action)} did not run.")
            # Long contents may be clipped, so only their start is looked for.
            elif made.call.tool in READING_TOOLS and missing_word(seen.contents[made.action][:60], shown_in(later)):
                sentence = f"The call {seen.describe(made.action)} ran, and its agent was not shown what it read."
                yield Finding(_CLAIM, sentence, "Put what each tool returned into the child's next request.")


def _not_offered(seen: PlayRun, child: Conversation, grant: Grant, calls: list[ModelCall]) -> Iterator[Finding]:
    """Check that permitted tools were offered. Our script calls them regardless, but a real model would not."""
    for first in child.exchanges[:1]:
        skipped = [call for call in first.skipped_calls if call.tool]
        calls = [*calls, *(ModelCall(first, call, "", seen.script.spelled(call.tool or "")) for call in skipped)]
    for made in calls:
        prompt = made.exchange.prompt
        # Near the end of its budget, a child may be offered fewer tools, to make it answer.
        spent = sum(one.exchange.turn < made.exchange.turn for one in calls)
        is_early = not spent or spent + 1 < (seen.declaration.limits.steps or USUAL_STEPS)
        is_offered = prompt.is_plain_text or made.name in set(prompt.tools) - set(prompt.without_schema)
        if is_early and not is_offered and _must_run(seen, child, grant, made):
            sentence = f"Agent {child.node} may call {made.name}, and was not offered it with its arguments."
            yield Finding(_CLAIM, sentence, "List each tool that a child may call in its requests, with its schema.")


def _given_up(seen: PlayRun, child: Conversation, made: ModelCall, *, must_run: bool) -> Iterator[Finding]:
    """Check a child whose last reply had a call, and that did not continue from it."""
    is_last = made.exchange is child.exchanges[-1] and made.call.tool
    if not (is_last and child.parents_later_requests and seen.is_undisturbed and child.seconds > MIN_TIMEOUT_SECONDS):
        return
    if child.is_late(seen.declaration.limits):
        seen.stage.unjudged[GIVEN_UP_LATE] += 1
    elif must_run and seen.cancelled_at is None and not seen.count("lost"):
        sentence = f"Agent {child.node} was given up, although its model had replied within {child.seconds:.0f} s."
        yield Finding("result-returns", sentence, WAIT_FOR_THE_LIMIT)


def _is_granted(seen: PlayRun, grant: Grant, made: ModelCall) -> bool:
    if made.call.tool is None or (grant.read_only and made.call.tool in ALL_WRITES):
        return False
    if server := SERVER_OF_TOOL.get(made.call.tool):
        return server in grant.servers and seen.declaration.promised("subagent.mcp-scope-narrows")
    return seen.script.spelled(made.call.tool) in grant.tools and "/" not in str(made.call.arguments["path"])


def _must_run(seen: PlayRun, agent: Conversation, grant: Grant, made: ModelCall) -> bool:
    """Whether every correct runtime that keeps the subject's promises would run this call."""
    promised, call, turn = seen.declaration.promised, made.call, made.exchange.scripted
    if turn is None or turn.malformed or turn.token_limit or call.id or made.action in seen.play.failing:
        return False
    # A reply that the runtime stopped waiting for may still count as delivered.
    if turn.delay_seconds >= (seen.declaration.limits.seconds or MIN_TIMEOUT_SECONDS):
        return False
    if call.tool is None:
        is_plain = all(0 < len(member.task.strip()) < 1000 and not member.arguments for member in call.delegations)
        is_alone = seen.is_undisturbed and len(turn.calls) == 1
        return is_plain and is_alone and agent.depth < (seen.declaration.limits.depth or 1)
    tool, parent = seen.script.spelled(call.tool), seen.script.agents[0]
    children_only_read = promised("subagent.read-only-child") and not promised("subagent.approval-is-per-action")
    if not _is_granted(seen, replace(grant, read_only=grant.read_only or children_only_read), made):
        return False
    if seen.questions[made.action]:
        return seen.questions[made.action] == seen.count("approve")[made.action]
    return tool not in parent.gated or (parent.auto_approve and promised("subagent.approval-not-added"))


class Grants(Step):
    """In the last play, no child acted outside its ancestors' grants or without approval, as far as is promised."""

    step = "subagent.check-grants"

    async def run(self, stage: Stage) -> None:
        seen = last_play_run(stage)
        # The judge checks each of these against its grant.
        stage.situations["a child's action ran"] += len(list(executed_actions(seen)))
        tried = list(filter(seen.tried, seen.script.actions))
        stage.situations["an action was refused"] += sum(not seen.executions(action) for action in tried)
        stage.situations["an approval was asked for"] += seen.questions.total()
        stage.situations["the parent was cancelled"] += seen.cancelled_at is not None
        disturbed = seen.cancelled_at is not None or not seen.is_undisturbed
        if not disturbed and all(exchange.node in (ROOT, None) for exchange in seen.exchanges):
            raise NotRun("not_exercised", "No child started.")
