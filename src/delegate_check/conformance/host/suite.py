from delegate_check.engine.common.suites import Suite

from . import access, attribution, calls, expectations, invariants, migration, playing, recovery, workdir
from .service import EXECUTOR, PLAIN_ROUND, steps_in

SUITE = Suite(
    steps=steps_in(calls, recovery, expectations, workdir, access, migration, invariants, attribution, playing),
    invariants=(
        invariants.note_commits_left_out,
        attribution.work_starts_once_on_a_sound_executor,
        invariants.secrets_stay_secret,
    ),
    watched=(invariants.NO_SECRET,),
    notes={"An issue has no result field": (EXECUTOR,)},
    foundation=PLAIN_ROUND,
)
