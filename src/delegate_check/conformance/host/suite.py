from delegate_check.engine.common.suites import Suite

from .access import ExpectChannelUnavailable, ExpectRoutes, ExpectToolsGuarded
from .attribution import ExpectArtifactsKept, ExpectStatusFollows, TryExecutor
from .calls import (
    AddIssue,
    Collect,
    Converge,
    Dispatch,
    Doom,
    Read,
    Remote,
    RepeatDispatch,
    ReuseId,
    StartWorker,
    Sync,
    Unconfigure,
)
from .expectations import Expect, ExpectIdle, ExpectOneView, ExpectRuns, ExpectSeparate, ExpectUnchanged, Remember
from .invariants import NO_SECRET, ExpectNoSecret, note_commits_left_out, secrets_stay_secret, work_starts_once
from .migration import ExpectTablesKept, Migrate, PlantTables
from .recovery import (
    AbandonSync,
    DelayPastLease,
    ExpectConverged,
    PausePastLease,
    Settle,
    StartProcesses,
    TakeLease,
    TakeOver,
    WaitOutLease,
)
from .service import EXECUTOR, PLAIN_ROUND
from .workdir import ExpectConfined, ExpectFile, PlantLink

_BUILT_ON_THE_EXECUTOR = (
    *("one-view", "state-is-separate", "artifact-in-workdir", "collect-once", "crash-converges", "converges-on-start"),
    *("failed-dispatch-retried", "single-writer", "stale-owner-fenced", "worker-outlives-errors"),
)

SUITE = Suite(
    steps=(
        *(Dispatch, Read, Collect, Converge, Sync, StartProcesses, StartWorker, Migrate, Remote, AddIssue, Unconfigure),
        *(PausePastLease, WaitOutLease, TakeLease, TakeOver, AbandonSync, Settle, PlantLink, PlantTables, Remember),
        *(Expect, ExpectIdle, ExpectOneView, ExpectRuns, ExpectSeparate, ExpectUnchanged, ExpectConverged),
        *(ExpectFile, ExpectConfined, ExpectRoutes, ExpectChannelUnavailable, ExpectToolsGuarded),
        *(ExpectTablesKept, ExpectNoSecret, ExpectArtifactsKept, ExpectStatusFollows),
        *(TryExecutor, RepeatDispatch, ReuseId, Doom, DelayPastLease),
    ),
    invariants=(note_commits_left_out, work_starts_once, secrets_stay_secret),
    watched=(NO_SECRET,),
    explains={f"host.{name}": EXECUTOR for name in _BUILT_ON_THE_EXECUTOR},
    notes={"An issue has no result field": (EXECUTOR,)},
    foundation=PLAIN_ROUND,
)
