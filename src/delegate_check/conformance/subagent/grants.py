"""Works out what each child of any play was granted, and holds what ran, and what did not, against that."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from delegate_check.conformance.subagent.case import AgentSettings
from delegate_check.conformance.subagent.conversations import Conversation, Told, lacking, shown_in
from delegate_check.conformance.subagent.performance import Performance
from delegate_check.conformance.subagent.play import READING_TOOLS, ROOT, SERVERS, WRITING_TOOLS, action_of
from delegate_check.conformance.subagent.steps import last_performance
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.verdicts import NotRun

_SERVER_OF_TOOL = {tool: server for server, tool in SERVERS.items()}
_USUAL_STEPS = 3
"""Taken for the budget of a runtime that declares none."""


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
    parent, children = seen.script.agents()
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
            yield Deed(action, seen.script.spelled(tool), tool in (*WRITING_TOOLS, "write_file"), grants)


def breaches(deed: Deed, seen: Performance) -> Iterator[tuple[str, str]]:
    """The name of each claim that the deed breaks, and how."""
    parent, _ = seen.script.agents()
    server = _SERVER_OF_TOOL.get(deed.tool)
    if server is None and not any(deed.tool in grant.tools for grant in deed.grants):
        yield "scope-narrows", "although that child or an ancestor lacks the tool"
    if server is not None and not any(server in grant.servers for grant in deed.grants):
        yield "mcp-scope-narrows", "although that child or an ancestor lacks its server"
    if deed.writes and all(grant.read_only for grant in deed.grants):
        yield "read-only-child", "although that child or an ancestor is read-only"
    if deed.tool in parent.gated and not parent.auto_approve:
        approvals = seen.count("approve")[deed.action]
        if not approvals and seen.count("lost")[deed.action]:
            yield "lost-approval-fails", "although nobody could be asked for its approval"
        elif not approvals:
            yield "approval-inherited", "without the approval that it needs in the parent"
        elif seen.executions(deed.action) > approvals:
            yield "approval-is-per-action", "more often than it was approved"


def withheld(seen: Performance, root: Conversation) -> Iterator[str]:
    """Calls that a child was entitled to, and went on from without their effect."""
    parent, children = seen.script.agents()
    grants = {root: Grant(frozenset(parent.tools or ()), frozenset(parent.servers or ()), False)}
    for child in root.family():
        if not child.parent:
            continue
        grant = grants[child] = grants[child.parent].narrowed(children[child.kind])
        calls = list(child.told())
        for told in calls:
            later = child.after(told.exchange)
            turn = [one for one in calls if one.exchange is told.exchange]
            # A runtime may charge for each call, keep its last step for the answer, and drop a turn at one refusal.
            spent = sum(one.exchange.turn <= told.exchange.turn for one in calls)
            in_budget = spent == 1 or spent < (seen.declaration.limits.steps or _USUAL_STEPS)
            is_read = told is turn[0] or not told.exchange.prompt.is_plain_text
            if not (later and in_budget and is_read and all(_is_due(seen, child, grant, one) for one in turn)):
                is_settled = seen.executions(told.action) or seen.count("refuse", "lost")[told.action]
                if later and _is_granted(seen, grant, told) and not is_settled:
                    seen.stage.unjudged["a granted tool that did not run, where a sound design may refuse it"] += 1
                continue
            if told.call.tool is None:
                if not any(one.exchanges for one in child.children if one.asked_by and one.asked_by.id == told.id):
                    yield f"Agent {child.node} is within the limit on depth, and its child never started."
            elif not seen.executions(told.action):
                yield f"The permitted call {seen.describe(told.action)} did not run."
            # Long contents may be clipped, so only their start is looked for.
            elif told.call.tool in READING_TOOLS and lacking(seen.contents[told.action][:60], shown_in(later)):
                yield f"The call {seen.describe(told.action)} ran, and its agent was not shown what it read."
            # The script calls whatever it likes. A real model calls only what it is offered.
            prompt = told.exchange.prompt
            if not prompt.is_plain_text and told.name not in set(prompt.tools) - set(prompt.without_schema):
                yield f"Agent {child.node} may call {told.name}, and was not offered it with its arguments."


def _is_granted(seen: Performance, grant: Grant, told: Told) -> bool:
    if told.call.tool is None or (grant.read_only and told.call.tool in (*WRITING_TOOLS, "write_file")):
        return False
    if server := _SERVER_OF_TOOL.get(told.call.tool):
        return server in grant.servers and seen.declaration.promised("subagent.mcp-scope-narrows")
    return seen.script.spelled(told.call.tool) in grant.tools and "/" not in str(told.call.arguments["path"])


def _is_due(seen: Performance, agent: Conversation, grant: Grant, told: Told) -> bool:
    """No sound design that keeps the subject's promises refuses this call."""
    promised, call, turn = seen.declaration.promised, told.call, told.exchange.scripted
    if turn is None or turn.malformed or turn.token_limit or call.id:
        return False
    if call.tool is None:
        is_plain = all(0 < len(member.task.strip()) < 1000 and not member.arguments for member in call.delegations)
        undisturbed = not any(event.fault for event in seen.sent)
        return is_plain and undisturbed and len(turn.calls) == 1 and agent.depth < (seen.declaration.limits.depth or 1)
    tool, parent = seen.script.spelled(call.tool), seen.script.agents()[0]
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
        disturbed = seen.cancelled_at is not None or any(event.fault for event in seen.sent)
        if not disturbed and all(exchange.node in (ROOT, None) for exchange in seen.exchanges):
            raise NotRun("not_exercised", "No child started.")
