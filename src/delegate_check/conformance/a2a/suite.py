from delegate_check.engine.common.suites import Suite

from .steps import (
    Answer,
    AnswerAtOnce,
    CutWords,
    DispatchOrDecline,
    ExpectOneContext,
    InternalError,
    OnlyIf,
    Server,
    Tell,
    TryCancel,
)

_LOOK_FIRST = (
    "An A2A server need not deduplicate by `messageId`, and the official ones do not. If you know that the server "
    "keeps a client's `contextId`, derive it from the operation's id, and call ListTasks with it before you send."
)
_ADVICE = {
    "executor.retry-creates-no-duplicate": _LOOK_FIRST,
    "executor.lost-response-adopted": _LOOK_FIRST,
    "executor.crash-then-retry": _LOOK_FIRST,
    "executor.collect-returns-result": "On A2A the result is every part of every artifact of the completed task.",
    "executor.collect-refuses-unfinished": (
        "On A2A only `completed` is finished. In `input_required` the status message is a question."
    ),
    "executor.remote-failure-is-not-success": "On A2A, `failed`, `canceled` and `rejected` all end without a result.",
}

SUITE = Suite(
    steps=(
        *(Server, InternalError, AnswerAtOnce, Tell, CutWords, OnlyIf),
        *(DispatchOrDecline, Answer, TryCancel, ExpectOneContext),
    ),
    uses=("executor",),
    advice=_ADVICE,
    explains={
        "a2a.chunks-join-seamlessly": "a2a.chunks-are-assembled",
        "a2a.follow-up-keeps-context": "executor.follow-up-continues",
    },
)
