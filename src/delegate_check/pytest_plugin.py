"""Fixtures for pytest. Every pytest run imports this module, so it imports nothing else until a fixture is used."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pytest

_ON_A_PORT = "on a loopback port"
_ON_RESPX = "mounted on respx"
_OPENERS: dict[Any, Callable[[], Any]] = {}
"""For each fixture function, a function that opens a new fake of its kind."""


def _open(backend: str | type, place: str) -> Any:
    from .scenarios.documents import BadInput
    from .testing.fakes import open_fake

    try:
        return open_fake(backend, respx=place == _ON_RESPX)
    except BadInput as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None


def _fixture(backend: str, place: str) -> Callable[..., Any]:
    def mounted() -> Iterator[Any]:
        with _open(backend, place) as fake:
            yield fake

    _OPENERS[mounted] = partial(_open, backend, place)
    mounted.__doc__ = f"delegate-check's fake {backend}, {place}: `url`, `token`, `fault(...)` and more."
    return pytest.fixture(name=f"{'respx' if place == _ON_RESPX else 'fake'}_{backend}")(mounted)


def _own_fixture(place: str) -> Callable[..., Any]:
    def mounting(request: pytest.FixtureRequest) -> Callable[[type], Any]:
        def mount(backend: type) -> Any:
            mounted = _open(backend, place)
            request.addfinalizer(mounted.close)
            return mounted

        return mount

    mounting.__doc__ = f"Call it with your own Backend class, for one of those {place}."
    return pytest.fixture(name=f"{'respx' if place == _ON_RESPX else 'fake'}_backend")(mounting)


fake_backend, respx_backend = _own_fixture(_ON_A_PORT), _own_fixture(_ON_RESPX)
fake_multica, respx_multica = _fixture("multica", _ON_A_PORT), _fixture("multica", _ON_RESPX)
fake_a2a = _fixture("a2a", _ON_A_PORT)
fake_sandbox, respx_sandbox = _fixture("sandbox", _ON_A_PORT), _fixture("sandbox", _ON_RESPX)
fake_model, respx_model = _fixture("model", _ON_A_PORT), _fixture("model", _ON_RESPX)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)  # Run before Hypothesis inspects the test's fixtures.
def pytest_runtest_call(item: Any) -> Iterator[None]:
    is_given = hasattr(getattr(getattr(item, "function", None), "hypothesis", None), "inner_test")
    if is_given and f"{__package__}.testing.fakes" in sys.modules:
        from .testing.examples import new_fakes_for_each_example

        with new_fakes_for_each_example(item, _OPENERS):
            yield
    else:
        yield


def pytest_unconfigure() -> None:
    if subjects := sys.modules.get(f"{__package__}.testing.subjects"):
        subjects.stop_jobs()
