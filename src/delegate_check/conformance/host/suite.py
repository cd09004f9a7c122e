from ..common.suites import Suite
from .access import ExpectChannelUnavailable, ExpectRoutes, ExpectToolsGuarded
from .calls import AddIssue, Collect, Converge, Dispatch, Read, Remote, StartWorker, Sync, Unconfigure
from .expectations import Expect, ExpectIdle, ExpectOneView, ExpectRuns, ExpectSeparate, ExpectUnchanged, Remember
from .invariants import NO_SECRET, ExpectNoSecret, one_work_item, secrets_stay_secret
from .migration import ExpectTablesKept, Migrate, PlantTables
from .recovery import (
    AbandonSync,
    ExpectConverged,
    PausePastLease,
    Settle,
    StartProcesses,
    TakeLease,
    TakeOver,
    WaitOutLease,
)
from .service import PLAIN_ROUND
from .workdir import ExpectConfined, ExpectFile, PlantLink

SUITE = Suite(
    steps=(
        *(Dispatch, Read, Collect, Converge, Sync, StartProcesses, StartWorker, Migrate, Remote, AddIssue, Unconfigure),
        *(PausePastLease, WaitOutLease, TakeLease, TakeOver, AbandonSync, Settle, PlantLink, PlantTables, Remember),
        *(Expect, ExpectIdle, ExpectOneView, ExpectRuns, ExpectSeparate, ExpectUnchanged, ExpectConverged),
        *(ExpectFile, ExpectConfined, ExpectRoutes, ExpectChannelUnavailable, ExpectToolsGuarded),
        *(ExpectTablesKept, ExpectNoSecret),
    ),
    invariants=(one_work_item, secrets_stay_secret),
    watched=(NO_SECRET,),
    foundation=PLAIN_ROUND,
)
