from delegate_check.engine.common.suites import Suite

from ..host.service import PLAIN_IMPORT, steps_in
from . import expectations, leases, passes, people, playing
from .peoples_issues import NEVER_WRITES, OTHERS_ALONE, PeoplesIssuesUntouched

SUITE = Suite(
    steps=steps_in(people, passes, expectations, leases, playing),
    invariants=(PeoplesIssuesUntouched(),),
    watched=(NEVER_WRITES, OTHERS_ALONE),
    uses=("host", "multica"),
    notes={"Raise `offset`": (PLAIN_IMPORT, "sync.pages-past-limit", "sync.limit-above-cap")},
    foundation=PLAIN_IMPORT,
)
