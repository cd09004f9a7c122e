from delegate_check.engine.common.suites import Suite

from .expectations import Expect, ExpectReviewKept, Settle
from .importer import PLAIN_IMPORT
from .leases import ExpectExpiryFences, ExpectLeaseFreed, ExpectSecondRefused, ExpectSuccessorKept, Race, TakeOver
from .passes import (
    CatchUp,
    ExpectCursorMoves,
    ExpectCursorRefused,
    ExpectErrorStored,
    ExpectIncrement,
    ExpectLegacyCursor,
    ExpectReported,
    ImportHistory,
    RunSync,
    SyncOtherProject,
)
from .people import Change, CommitLate, Configure, File, FileOdd, SetTimeZone, SplitSecond

SUITE = Suite(
    steps=(
        *(Configure, File, FileOdd, ImportHistory, Change, CommitLate, SplitSecond, SetTimeZone),
        *(RunSync, CatchUp, Settle, Race, TakeOver, SyncOtherProject),
        *(Expect, ExpectIncrement, ExpectCursorMoves, ExpectLegacyCursor, ExpectCursorRefused, ExpectReported),
        *(ExpectErrorStored, ExpectReviewKept),
        *(ExpectSecondRefused, ExpectSuccessorKept, ExpectLeaseFreed, ExpectExpiryFences),
    ),
    uses=("host", "multica"),
    notes={"Raise `offset`": (PLAIN_IMPORT, "sync.pages-past-limit", "sync.limit-above-cap")},
    foundation=PLAIN_IMPORT,
)
