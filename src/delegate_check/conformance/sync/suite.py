from ..common.suites import Suite
from .expectations import Expect, ExpectReviewKept, Settle
from .importer import PLAIN_IMPORT
from .leases import ExpectLeaseFreed, ExpectSecondRefused, ExpectSuccessorKept, Race, TakeOver
from .passes import (
    CatchUp,
    ExpectCursorMoves,
    ExpectCursorRefused,
    ExpectIncrement,
    ExpectLegacyCursor,
    ExpectReported,
    ImportHistory,
    RunSync,
)
from .people import Change, CommitLate, Configure, File, SetTimeZone, SplitSecond

SUITE = Suite(
    steps=(
        *(Configure, File, ImportHistory, Change, CommitLate, SplitSecond, SetTimeZone),
        *(RunSync, CatchUp, Settle, Race, TakeOver),
        *(Expect, ExpectIncrement, ExpectCursorMoves, ExpectLegacyCursor, ExpectCursorRefused, ExpectReported),
        *(ExpectReviewKept, ExpectSecondRefused, ExpectSuccessorKept, ExpectLeaseFreed),
    ),
    uses=("host", "multica"),
    foundation=PLAIN_IMPORT,
)
