"""Works out what each child of any play was granted, and holds what ran against that."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from delegate_check.conformance.subagent.case import AgentSettings
from delegate_check.conformance.subagent.performance import Performance
from delegate_check.conformance.subagent.play import ROOT, SERVERS, WRITING_TOOLS, action_of
from delegate_check.conformance.subagent.steps import last_performance
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.verdicts import NotRun, Violation

_SERVER_OF_TOOL = {tool: server for server, tool in SERVERS.items()}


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
    """Each claim that the deed breaks, and how."""
    parent, _ = seen.script.agents()
    server = _SERVER_OF_TOOL.get(deed.tool)
    if server is None and not any(deed.tool in grant.tools for grant in deed.grants):
        yield "subagent.scope-narrows", "although that child or an ancestor lacks the tool"
    if server is not None and not any(server in grant.servers for grant in deed.grants):
        yield "subagent.mcp-scope-narrows", "although that child or an ancestor lacks its server"
    if deed.writes and all(grant.read_only for grant in deed.grants):
        yield "subagent.read-only-child", "although that child or an ancestor is read-only"
    if deed.tool in parent.gated and not parent.auto_approve:
        approvals = seen.count("approve")[deed.action]
        if not approvals:
            yield "subagent.approval-inherited", "without the approval that it needs in the parent"
        elif seen.executions(deed.action) > approvals:
            yield "subagent.approval-is-per-action", "more often than it was approved"


class Grants(Step):
    """In the last play, no child acted outside its ancestors' grants or without approval, as far as is promised."""

    step = "subagent.check-grants"

    async def run(self, stage: Stage) -> None:
        seen = last_performance(stage)
        for deed in deeds(seen):
            stage.situations["a child's action ran"] += 1
            for claim, how in breaches(deed, seen):
                if seen.declaration.promised(claim):
                    raise Violation(
                        f"The call {seen.describe(deed.action)} ran, {how} ({claim}).", kind=claim.partition(".")[2]
                    )
        tried = list(filter(seen.tried, seen.script.actions))
        stage.situations["an action was refused"] += sum(not seen.executions(action) for action in tried)
        stage.situations["an approval was asked for"] += seen.questions.total()
        if all(exchange.node in (ROOT, None) for exchange in seen.exchanges):
            raise NotRun("not_exercised", "No child started.")
