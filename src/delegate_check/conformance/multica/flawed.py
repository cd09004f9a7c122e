"""The flawed adapter of `demo`."""

import os

from delegate_check.references.multica import MulticaExecutor
from delegate_check.scenarios.world import World

from ..executor.declaration import executor
from .mutants import AssignsNobody, SearchesOnlyOpenIssues
from .subjects import ENV

EXPECTED_FAILURES = {"multica.retry-after-close", "multica.dispatch-starts-work"}


class Hasty(SearchesOnlyOpenIssues, AssignsNobody):
    pass


@executor(backend="multica", env=ENV)
def adapter(world: World) -> MulticaExecutor | None:
    return Hasty.from_environment(os.environ)
