from delegate_check.engine.common.suites import Suite

from .approvals import ExpectApprovals, Person, RiskyCommand

SUITE = Suite(steps=(Person, RiskyCommand, ExpectApprovals), uses=("executor", "sandbox", "one_call"))
