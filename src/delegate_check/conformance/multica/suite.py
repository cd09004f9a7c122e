from ..common.suites import Suite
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
    "On Multica, cancelled work has the `status_category` cancelled. A failed run leaves the status as it was, and "
    "shows only in GET /api/issues/{id}/task-runs (newest first) and as an agent comment whose `type` is system."
)
_ADVICE = {
    "executor.retry-creates-no-duplicate": _SEARCH,
    "executor.lost-response-adopted": _SEARCH,
    "executor.same-text-two-operations": (
        "Multica refuses a second active issue with the same title unless the create has `allow_duplicate: true`."
    ),
    "executor.collect-returns-result": (
        "On Multica it is not in the issue: it is the newest entry of GET /api/issues/{id}/comments (oldest first) "
        "whose `author_type` is agent and whose `type` is comment, in its `content`."
    ),
    "executor.collect-refuses-unfinished": (
        "On Multica the work is finished once `status_category` is in_review or done and the agent has commented."
    ),
    "executor.remote-failure-is-not-success": _FAILURE,
    "executor.failure-is-distinguishable": _FAILURE,
}

SUITE = Suite(
    steps=(Update, Comment, Agent, Bury, Quote, AddIssues, Shuffle, AddStatus, RenamePrefix, Upgrade, ExpectOfMultica),
    uses=("executor",),
    advice=_ADVICE,
)
