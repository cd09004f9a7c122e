"""The agent, and its runs on an issue."""

from delegate_check.harness.service import Response

from ..call import EndpointCall
from ..records import AgentRun, Issue
from ..wire import Refusal, count, parse_uuid, reply, require_uuid


def list_runs(call: EndpointCall) -> Response:
    issue = call.issue()
    runs = issue.runs[::-1]
    if not runs and issue.assignee_type != "agent":
        call.note("The issue has no runs, as no agent is assigned to it: Multica works only on assigned issues.")
    elif not runs and call.workspace.agent and call.workspace.agent.obstacle:
        call.note("The issue has no runs, as its agent takes no work. None will start until a person steps in.")
    summary = count(len(runs), "run") + (f", newest {runs[0].status}" if runs else "")
    return reply(200, [call.render.run(issue, run) for run in runs], summary)


def active_runs(call: EndpointCall) -> Response:
    issue = call.issue()
    tasks = [call.render.run(issue, run) for run in reversed(issue.runs) if run.status in ("queued", "running")]
    return reply(200, call.render.record(tasks=tasks), count(len(tasks), "active run"))


def rerun(call: EndpointCall) -> Response:
    issue, agent = call.issue(), call.workspace.agent
    source = None
    if call.request.body.strip() and (task_id := call.body({"task_id": str}).get("task_id")):
        source = _source_run(call, issue, require_uuid(task_id, "task_id"))
    if not agent:
        raise Refusal(400, "issue is not assigned to an agent or squad")
    try:
        run = agent.rerun(issue, source)
    except ValueError as error:
        raise Refusal(400, str(error)) from None
    return reply(202, call.render.run(issue, run), f"run queued on {call.workspace.identifier(issue)}")


def _source_run(call: EndpointCall, issue: Issue, run_id: str) -> AgentRun:
    if source := next((run for run in issue.runs if run.id == run_id), None):
        return source
    if any(run.id == run_id for other in call.workspace.table.by_id.values() for run in other.runs):
        raise Refusal(400, "source task does not belong to this issue")
    raise Refusal(400, "load source task: no rows in result set")


def cancel(call: EndpointCall) -> Response:
    issue, agent, run_id = call.issue(), call.workspace.agent, parse_uuid(call.path["run"])
    run = next((run for run in issue.runs if run.id == run_id), None)
    if not run or not agent:
        raise Refusal(404, "task not found", "GET /api/issues/{id}/task-runs lists the issue's runs and their ids.")
    agent.cancel(issue, run)
    return reply(200, call.render.run(issue, run), f"run on {call.workspace.identifier(issue)} {run.status}")


def list_agents(call: EndpointCall) -> Response:
    call.reads(("include_archived",))
    agent = call.workspace.agent
    agents = (
        [call.render.agent(agent)] if agent and (agent.obstacle != "archived" or call.flag("include_archived")) else []
    )
    return reply(200, agents, count(len(agents), "agent"))


def fetch_agent(call: EndpointCall) -> Response:
    agent = call.workspace.agent
    if not agent or agent.id != parse_uuid(call.path["agent"]):
        raise Refusal(404, "agent not found")
    return reply(200, call.render.agent(agent), "the agent")
