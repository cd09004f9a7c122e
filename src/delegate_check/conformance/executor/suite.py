from delegate_check.engine.common.suites import Suite

from .convergence import Converge
from .declaration import HOOKS
from .dispatching import Dispatch
from .expectations import Expect, ExpectShape, StartWithout
from .hooks import Cancel, FollowUp
from .invariants import (
    WATCHED,
    leaves_others_alone,
    metadata_stays_local,
    one_work_item,
    reads_do_not_write,
    secrets_stay_secret,
)
from .judge import RULES
from .learning import LearnsHabits
from .life import Life
from .operations import PLAIN_DISPATCH
from .reading import Collect, Status
from .remote import Crowd, Delete, Fail, Finish, Progress
from .story_steps import ExpectReason, TellStory

SUITE = Suite(
    steps=(
        *(Dispatch, Status, Collect, Cancel, FollowUp, TellStory, Progress, Finish, Fail, Delete, Crowd),
        *(Expect, ExpectShape, ExpectReason, StartWithout, Converge, Life),
    ),
    invariants=(
        LearnsHabits(),
        one_work_item,
        metadata_stays_local,
        reads_do_not_write,
        leaves_others_alone,
        secrets_stay_secret,
    ),
    watched=(*WATCHED, *RULES),
    needs=("backend", "server", "token", "contract", "env", *HOOKS),
    explains={"executor.no-echoed-secret": "executor.no-secret-leak"},
    foundation=PLAIN_DISPATCH,
    structural=("executor.shape",),
)
