from ..common.suites import Suite
from .convergence import Converge
from .declaration import HOOKS
from .dispatching import Dispatch
from .expectations import Expect, ExpectShape, StartWithout
from .invariants import WATCHED, metadata_stays_local, one_work_item, reads_do_not_write, secrets_stay_secret
from .operations import PLAIN_DISPATCH
from .reading import Collect, Status
from .remote import Delete, Fail, Finish, Progress

SUITE = Suite(
    steps=(Dispatch, Status, Collect, Progress, Finish, Fail, Delete, Expect, ExpectShape, StartWithout, Converge),
    invariants=(one_work_item, metadata_stays_local, reads_do_not_write, secrets_stay_secret),
    watched=WATCHED,
    needs=("backend", "env", *HOOKS),
    foundation=PLAIN_DISPATCH,
    structural=("executor.shape",),
)
