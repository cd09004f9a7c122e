"""Gives each example of a Hypothesis test fresh fakes, where pytest would share one fixture among them all."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any

import pytest
from hypothesis import HealthCheck, settings

from delegate_check.fakes.mounts.mount import Mount

_SETTINGS = "_hypothesis_internal_use_settings"
"""Hypothesis has no public way to change a test's settings. If this name goes, its health check just stays on."""


@contextmanager
def new_fakes_for_each_example(item: pytest.Function, openers: Mapping[Any, Callable[[], Mount]]) -> Iterator[None]:
    """`openers` maps each of our fixture functions to a function that opens another fake of its kind."""
    test, definitions = item.function, item._fixtureinfo.name2fixturedefs
    inner = test.hypothesis.inner_test
    fixtures = {name: definitions[name][-1] for name in inspect.signature(test).parameters if name in definitions}
    # Do not renew a fake that another fixture depends on: that fixture would keep the old one.
    built_on = {name for overridden in definitions.values() for fixture in overridden for name in fixture.argnames}
    renewed = {
        name: openers[one.func] for name, one in fixtures.items() if one.func in openers and name not in built_on
    }

    @wraps(inner)
    def with_new_fakes(*arguments: Any, **named: Any) -> Any:
        with ExitStack() as stack:
            return inner(*arguments, **named | {name: stack.enter_context(new()) for name, new in renewed.items()})

    with pytest.MonkeyPatch.context() as patch:
        if renewed and not inspect.iscoroutinefunction(inspect.unwrap(inner)):
            patch.setattr(test.hypothesis, "inner_test", with_new_fakes)
            is_all_new = all(name in renewed or one.scope != "function" for name, one in fixtures.items())
            if is_all_new and (given := getattr(test, _SETTINGS, None)):
                suppressed = [*given.suppress_health_check, HealthCheck.function_scoped_fixture]
                patch.setattr(test, _SETTINGS, settings(given, suppress_health_check=suppressed))
        yield
