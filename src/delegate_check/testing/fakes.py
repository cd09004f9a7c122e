"""`open_fake`, which also builds the fake behind each fixture."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from random import Random
from typing import Any

from delegate_check.engine.catalog.serving import build_served
from delegate_check.engine.catalog.suites import find_backend
from delegate_check.fakes.mounts.mount import Mount, UsersClock
from delegate_check.fakes.mounts.port import PortMount
from delegate_check.scenarios.documents import BadInput


def open_fake(backend: str | type, *, respx: bool = False) -> Mount:
    """A new fake on a loopback port, or with `respx` for httpx alone. Use it in a `with` block, or call `close()`.

    backend: a name such as "multica", or your own Backend class. "cli" gives commands in a folder instead.
    """
    if respx and find_spec("respx") is None:
        raise BadInput("This fake needs `respx`: pip install 'delegate-check[pytest]'.")
    kind = find_backend(backend)
    # Prefer the variant whose work waits until the test advances it, if the backend has one.
    ours = kind.build if kind.immediate else partial(build_served, kind, None)
    fake: Any = (ours if isinstance(backend, str) else backend)(UsersClock(), Random(0))
    if not kind.has_server:
        from delegate_check.conformance.cli.backend import make_repository
        from delegate_check.fakes.mounts.commands import CommandMount

        commands = CommandMount(kind.name, fake)
        make_repository(Path(commands.workdir, ".git"))
        return commands
    if respx:
        from delegate_check.fakes.mounts.router import RouterMount

        return RouterMount(kind.name, fake)
    return PortMount(kind.name, fake)
