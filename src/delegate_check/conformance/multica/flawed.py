"""The flawed adapter that `demo` checks."""

import os

from delegate_check.references.multica import MulticaExecutor
from delegate_check.scenarios.world import World

from .mutants import AssignsNobody, SearchesOnlyOpenIssues
from .subjects import declare

EXPECTED_FAILURES = {"multica.retry-after-close", "executor.retry-creates-no-duplicate", "multica.dispatch-starts-work"}


class Hasty(SearchesOnlyOpenIssues, AssignsNobody):
    pass


@declare
def adapter(world: World) -> MulticaExecutor | None:
    return Hasty.from_environment(os.environ)
