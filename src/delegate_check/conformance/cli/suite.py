from delegate_check.engine.common.suites import Suite

from .agents import CallsInARow, ExitAtEnd, KillAgents, LateReplies, RequireProtocol, StartSubAgent
from .approvals import ExpectApprovals, ExpectFileShown, ExpectNoCancel, Person
from .requests import ExpectAsked, RiskyCommand, UnknownRequests

SUITE = Suite(
    steps=(
        *(RiskyCommand, UnknownRequests, ExpectAsked),
        *(Person, ExpectApprovals, ExpectFileShown, ExpectNoCancel),
        *(RequireProtocol, LateReplies, StartSubAgent, ExitAtEnd, KillAgents, CallsInARow),
    ),
    uses=("executor", "sandbox", "one_call"),
)
