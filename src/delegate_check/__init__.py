"""Deterministic simulation and conformance checks for agent delegation."""

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .conformance.executor.decorator import executor as executor
    from .conformance.host.decorator import host as host
    from .conformance.subagent.decorator import subagents as subagents
    from .contract import DelegatedExecutor as DelegatedExecutor
    from .contract import DelegationError as DelegationError
    from .contract import DelegationHandle as DelegationHandle
    from .contract import DelegationRequest as DelegationRequest
    from .contract import DelegationResult as DelegationResult
    from .engine.common.own_checks import invariant as invariant
    from .engine.common.own_checks import step as step
    from .harness.own_modules import load_once as load_once
    from .harness.service import Request as Request
    from .harness.service import Response as Response
    from .scenarios.backend import Backend as Backend
    from .scenarios.backend import WorkItem as WorkItem
    from .scenarios.verdicts import Violation as Violation
    from .scenarios.world import World as World
    from .testing.claims import claim_tests as claim_tests

# Loaded on first use, so that `--help` and the pytest plugin cost next to nothing.
_HOMES = {
    "Backend": "scenarios.backend",
    "DelegatedExecutor": "contract",
    "DelegationError": "contract",
    "DelegationHandle": "contract",
    "DelegationRequest": "contract",
    "DelegationResult": "contract",
    "Request": "harness.service",
    "Response": "harness.service",
    "Violation": "scenarios.verdicts",
    "WorkItem": "scenarios.backend",
    "World": "scenarios.world",
    "claim_tests": "testing.claims",
    "executor": "conformance.executor.decorator",
    "host": "conformance.host.decorator",
    "load_once": "harness.own_modules",
    "invariant": "engine.common.own_checks",
    "step": "engine.common.own_checks",
    "subagents": "conformance.subagent.decorator",
}
# `import *` must work without pytest, which `claim_tests` needs.
__all__ = [name for name in _HOMES if name != "claim_tests"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
