from delegate_check.engine.common.suites import Suite

from .steps import (
    AddIssues,
    AddStatus,
    Agent,
    Bury,
    Comment,
    ExpectOfMultica,
    Quote,
    RenamePrefix,
    Shuffle,
    Update,
    Upgrade,
)

_SEARCH = "On Multica, write it into the description, and use GET /api/issues/search?q=MARKER&include_closed=true."
_FAILURE = (
    "On Multica, read GET /api/issues/{id}/task-runs (newest first), since a run that fails leaves the status as it "
    "was. The work is over if the `status_category` is cancelled or blocked, if there is no run at all, or if every "
    "run is completed, failed or cancelled. It has a result only if a completed run said something."
)
_ADVICE = {
    "executor.retry-creates-no-duplicate": _SEARCH,
    "executor.lost-response-adopted": _SEARCH,
    "executor.same-text-two-operations": (
        "Multica refuses a second active issue with the same title unless the create has `allow_duplicate: true`."
    ),
    "executor.collect-returns-result": (
        "On Multica it is the newest entry of GET /api/issues/{id}/comments (oldest first) whose `author_type` is "
        "agent, whose `type` is comment and whose `source_task_id` is a completed run. If there is none, or if "
        "that run's `result.output` is over 8,000 characters, take the `result.output` of the newest completed run. "
        "In `artifacts`, give `{'kind': 'url', 'url': markdown_url}` for each of the comment's `attachments`."
    ),
    "executor.collect-refuses-unfinished": (
        "On Multica the work goes on while any run in GET /api/issues/{id}/task-runs is not completed, failed or "
        "cancelled, whatever the status says. On a blocked issue, the agent's comment is a question."
    ),
    "executor.capabilities-are-true": (
        "On Multica, return the `markdown_url` of each of the comment's `attachments`. `url` is a private storage "
        "path, and `download_url` expires."
    ),
    "executor.remote-failure-is-not-success": _FAILURE,
    "executor.failure-is-distinguishable": _FAILURE,
}
_STARTS = ("multica.dispatch-starts-work", "executor.crash-then-retry")
_NOTES = {
    "No run was queued": _STARTS,
    "The issue has no runs": _STARTS,
    "An issue has no result field": ("executor.collect-returns-result",),
    "Agents deliver by setting": ("multica.result-at-review", "executor.collect-returns-result"),
    "`query` is not a parameter": (
        "executor.retry-creates-no-duplicate",
        "executor.lost-response-adopted",
        "multica.retry-on-busy-board",
        "multica.retry-after-close",
        "multica.marker-is-exact",
    ),
}

SUITE = Suite(
    steps=(Update, Comment, Agent, Bury, Quote, AddIssues, Shuffle, AddStatus, RenamePrefix, Upgrade, ExpectOfMultica),
    uses=("executor",),
    watched=("multica.result-at-review",),
    advice=_ADVICE,
    explains={"executor.failure-is-distinguishable": "multica.dispatch-starts-work"},
    notes=_NOTES,
)
