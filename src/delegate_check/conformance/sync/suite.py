from functools import partial

from ..suites import Suite
from .expectations import LIMITS, Expect, ExpectReviewKept, KnownLimit, Settle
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
    Run,
)
from .people import Change, CommitLate, Configure, File, SetTimeZone, SplitSecond

SUITE = Suite(
    steps=(
        *(Configure, File, ImportHistory, Change, CommitLate, SplitSecond, SetTimeZone),
        *(Run, CatchUp, Settle, Race, TakeOver),
        *(Expect, ExpectIncrement, ExpectCursorMoves, ExpectLegacyCursor, ExpectCursorRefused, ExpectReported),
        *(ExpectReviewKept, ExpectSecondRefused, ExpectSuccessorKept, ExpectLeaseFreed),
    ),
    invariants=[partial(KnownLimit, claim) for claim in LIMITS],
    uses=("host", "multica"),
    foundation=PLAIN_IMPORT,
)
