"""Builds the fake behind a fixture."""

from functools import partial
from importlib.util import find_spec
from random import Random
from typing import Any

import pytest

from delegate_check.engine.catalog.serving import build_served
from delegate_check.engine.catalog.suites import find_backend
from delegate_check.fakes.mounts.mount import Mount, UsersClock
from delegate_check.fakes.mounts.port import PortMount


def mount_fake(backend: Any, *, on_respx: bool) -> Mount:
    """`backend` is a name, or a vendor's class."""
    if on_respx and find_spec("respx") is None:
        pytest.fail("This fixture needs `respx`: pip install 'delegate-check[pytest]'.", pytrace=False)
    if not isinstance(backend, str):
        name, fake = find_backend(backend).name, backend(UsersClock(), Random(0))
    elif (kind := find_backend(backend)).missing:
        pytest.fail(f"The fake {backend} is not installed. {kind.missing}", pytrace=False)
    else:  # In a test, work that can wait to be told does.
        name, fake = (
            kind.name,
            (kind.build if kind.immediate else partial(build_served, kind, None))(UsersClock(), Random(0)),
        )
    if on_respx:
        from delegate_check.fakes.mounts.router import RouterMount

        return RouterMount(name, fake)
    return PortMount(name, fake)
