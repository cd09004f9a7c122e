"""The openings in the confinement: what the user allows a subject beyond its own folders."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Openings:
    pass_env: tuple[str, ...] = ()
    """Names of variables."""
    allow_write: tuple[str, ...] = ()
    """Absolute paths of files and folders."""
    allow_connect: tuple[str, ...] = ()
    """Each is HOST:PORT, or the absolute path of a Unix socket."""


NO_OPENINGS = Openings()
