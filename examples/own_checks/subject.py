"""delegate-check run examples/own_checks/subject.py --scenario examples/own_checks/scenarios"""

import json

from delegate_check import DelegationRequest, Violation, World, executor, invariant, step
from delegate_check.references.multica import MulticaExecutor


class BudgetedExecutor(MulticaExecutor):
    def new_issue(self, request: DelegationRequest) -> dict:
        issue = super().new_issue(request)
        return issue | {"description": f"{issue['description']}\n\nBudget: {json.dumps(request.budget)}"}


@step("acme.posts")
def posts(scene, *, count: int):
    """The subject has sent this many POSTs."""
    if (seen := sum(request.method == "POST" for request in scene.requests)) != count:
        raise Violation(f"{seen} POSTs")


@step("acme.failed-with")
def failed_with(scene, *, error_code: str):
    """The last call ended with this code."""
    if (last := scene.calls[-1]).error_code != error_code:
        raise Violation(f"{last.method} gave the code {last.error_code!r}, not {error_code!r}.")


@step("acme.block")
def block(scene, *, operation: str):
    """The agent gives up, and marks the issue as blocked."""
    issue_id = scene.work_item(operation).id
    scene.backend.board.complete_run(issue_id, "")
    scene.backend.board.update(issue_id, status="blocked")


@invariant("acme.budget-is-sent")
def budget_is_sent(scene):
    """Every issue tells the agent its budget."""
    for request in scene.requests:
        if request.method == "POST" and b"Budget: " not in request.body:
            raise Violation(f"POST {request.path} has no budget.")


@executor(backend="multica", checks=[posts, failed_with, block, budget_is_sent])
def subject(world: World) -> BudgetedExecutor:
    m = world.multica
    return BudgetedExecutor(base_url=m.url, token=m.token, workspace_id=m.workspace_id, agent_id=m.agent_id)
