"""Deterministic simulation and conformance checks for agent delegation."""

import sys
from importlib import import_module
from types import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .conformance.executor.decorator import executor as executor
    from .conformance.host.decorator import host as host
    from .conformance.one_call.decorator import one_call as one_call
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
    from .testing.fakes import open_fake as open_fake
    from .testing.properties import run_scenario as run_scenario
    from .testing.properties import scenarios as scenarios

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
    "one_call": "conformance.one_call.decorator",
    "open_fake": "testing.fakes",
    "run_scenario": "testing.properties",
    "scenarios": "scenarios",
    "step": "engine.common.own_checks",
    "subagents": "conformance.subagent.decorator",
}
# `import *` must work without pytest, which `claim_tests` needs.
__all__ = [name for name in _HOMES if name != "claim_tests"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = import_module(f".{_HOMES[name]}", __name__)
        return home if name == "scenarios" else getattr(home, name)

    class _CallableScenarios(ModuleType):
        """`scenarios` is both a subpackage and a strategy. So the subpackage stays what it is, and can be called."""

        def __call__(self, subject: object, **options: object) -> object:
            return import_module(".testing.properties", __name__).scenarios(subject, **options)

    class _Package(ModuleType):
        def __setattr__(self, name: str, value: object) -> None:
            """Python calls this once it has imported a subpackage, whoever asked for it."""
            if name == "scenarios" and type(value) is ModuleType:
                value.__class__ = _CallableScenarios
            super().__setattr__(name, value)

    sys.modules[__name__].__class__ = _Package
