from functools import partial

from delegate_check.engine.common.suites import Suite, Wording

from ..executor.operations import PLAIN_COLLECT
from .abilities import WatchesCalls
from .starts import BLIND_RETRY, SECOND_START
from .steps import Blemish, Cancel, ExpectApart, FollowUp, Last, Require
from .style import LEAVES_NOTHING, NOTICES_THE_END, STARTS_WORK

_of_the_call = partial(Wording, owner="call")
_WORDING = {
    "executor.calls-end": _of_the_call(
        "Against a backend that never answers, the call ends within its deadline (default: an hour).",
        "Give the whole call a time limit, from the start on, and declare it as `deadline_seconds`.",
    ),
    "executor.collect-refuses-unfinished": _of_the_call(
        "The call returns no answer while the work is unfinished, or waits for input.",
        "Wait for the message that ends the work. A progress note or a question is no answer.",
    ),
    "executor.collect-returns-result": _of_the_call(
        "Once the work is finished, the call returns all that the worker delivered, and nobody else's words.",
        "Return the worker's final answer, whole.",
    ),
    "executor.concurrent-operations": _of_the_call(
        "Calls that run together never swap answers.", "Keep what belongs to one call in its local variables."
    ),
    "executor.missing-remote": _of_the_call(
        "For work that has vanished, the call gives no answer.",
        "Raise if the work is not found, or its stream ends without a final state. An earlier note is no answer.",
    ),
    "executor.reason-reaches-the-caller": _of_the_call(
        "The reason for which the work failed is in what the call raises or returns.",
        "Put the worker's own words into the exception's message.",
    ),
    "executor.remote-failure-is-not-success": _of_the_call(
        "For work that failed, was cancelled or ended without a word, the call gives no answer.",
        "Check how the work ended before you read its text, and raise unless it succeeded.",
    ),
    "executor.task-arrives-intact": _of_the_call(
        "The task reaches the backend whole: CJK, emoji, quotes, many lines, 150 KB.",
        "Send the whole task, without cutting or escaping it.",
    ),
}

SUITE = Suite(
    steps=(Require, Cancel, Last, Blemish, FollowUp, ExpectApart),
    invariants=(WatchesCalls(),),
    watched=(SECOND_START, BLIND_RETRY, NOTICES_THE_END, LEAVES_NOTHING),
    uses=("executor",),
    needs=("deadline", "function"),
    foundation=STARTS_WORK,
    generates_all=True,
    wording=_WORDING,
    explains={
        STARTS_WORK: "sandbox.stdin-is-closed",
        "one_call.limit-is-declared": "one_call.waits-for-slow-work",
        "sandbox.recovered-stream-succeeds": PLAIN_COLLECT,
        "multica.result-at-review": PLAIN_COLLECT,
    },
)
