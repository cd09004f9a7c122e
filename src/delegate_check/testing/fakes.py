"""Builds the fake behind a fixture."""

from importlib.util import find_spec
from random import Random
from typing import Any

import pytest

from delegate_check.fakes.mounts.mount import Mount, UsersClock


def mount_fake(backend: str, *, on_respx: bool) -> Mount:
    if not on_respx:
        from delegate_check.fakes.mounts.port import PortMount

        return PortMount(backend, _build(backend))
    if find_spec("respx") is None:
        pytest.fail("This fixture needs `respx`: pip install 'delegate-check[pytest]'.", pytrace=False)
    from delegate_check.fakes.mounts.router import RouterMount

    return RouterMount(backend, _build(backend))


def _build(backend: str) -> Any:
    if backend == "multica":  # Not as `serve` builds it: in a test, the agent waits to be told.
        from delegate_check.conformance.multica.backend import MulticaBackend

        return MulticaBackend(UsersClock(), Random(0))
    from delegate_check.conformance.suites import MissingExtra, part_of

    try:
        serving: Any = part_of(backend, "serving")
    except MissingExtra as missing:
        pytest.fail(f"The fake {backend} is not installed. {missing}", pytrace=False)
    return serving.serve(UsersClock(), Random(0), None)
