"""Fixtures for pytest. Every pytest run imports this module, so it imports nothing else until a fixture is used."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import pytest

_ON_A_PORT = "on a loopback port"
_ON_RESPX = "mounted on respx"


def _fixture(backend: str, place: str) -> Callable[..., Any]:
    def mounted() -> Iterator[Any]:
        from .testing.fakes import mount_fake

        mount = mount_fake(backend, on_respx=place == _ON_RESPX)
        yield mount
        mount.close()

    mounted.__doc__ = f"delegate-check's fake {backend}, {place}: `url`, `token`, `fault(...)` and more."
    return pytest.fixture(name=f"{'respx' if place == _ON_RESPX else 'fake'}_{backend}")(mounted)


def _own_fixture(place: str) -> Callable[..., Any]:
    def mounting(request: pytest.FixtureRequest) -> Callable[[type], Any]:
        from .testing.fakes import mount_fake

        def mount(backend: type) -> Any:
            mounted = mount_fake(backend, on_respx=place == _ON_RESPX)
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


def pytest_unconfigure() -> None:
    if claims := sys.modules.get(f"{__package__}.testing.claims"):
        claims.stop_judge()
