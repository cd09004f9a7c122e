"""The agent, and its runs on an issue."""

from delegate_check.harness.service import Response

from ..call import Call
from ..wire import Refusal, count, parse_uuid, reply


def list_runs(call: Call) -> Response:
    issue = call.issue()
    runs = issue.runs[::-1]
    if not runs and issue.assignee_type != "agent":
        call.note("The issue has no runs, as no agent is assigned to it: Multica works only on assigned issues.")
    summary = count(len(runs), "run") + (f", newest {runs[0].status}" if runs else "")
    return reply(200, [call.render.run(issue, run) for run in runs], summary)


def active_runs(call: Call) -> Response:
    issue = call.issue()
    tasks = [call.render.run(issue, run) for run in reversed(issue.runs) if run.active]
    return reply(200, call.render.record(tasks=tasks), count(len(tasks), "active run"))


def rerun(call: Call) -> Response:
    issue, agent = call.issue(), call.workspace.agent
    if not agent or issue.assignee_type != "agent":
        raise Refusal(400, "issue is not assigned to an agent or squad")
    if waiting := issue.run_in("queued"):
        agent.cancel(issue, waiting)
    return reply(202, call.render.run(issue, agent.queue(issue)), f"run queued on {call.workspace.identifier(issue)}")


def cancel(call: Call) -> Response:
    issue, agent, run_id = call.issue(), call.workspace.agent, parse_uuid(call.path["run"])
    run = next((run for run in issue.runs if run.id == run_id), None)
    if not run or not agent:
        raise Refusal(404, "task not found", "GET /api/issues/{id}/task-runs lists the issue's runs and their ids.")
    agent.cancel(issue, run)
    return reply(200, call.render.run(issue, run), f"run on {call.workspace.identifier(issue)} {run.status}")


def list_agents(call: Call) -> Response:
    call.reads(("include_archived",))
    agents = [call.render.agent(call.workspace.agent)] if call.workspace.agent else []
    return reply(200, agents, count(len(agents), "agent"))


def fetch_agent(call: Call) -> Response:
    agent = call.workspace.agent
    if not agent or agent.id != parse_uuid(call.path["agent"]):
        raise Refusal(404, "agent not found")
    return reply(200, call.render.agent(agent), "the agent")
