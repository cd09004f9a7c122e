"""Keeps a developer's .env file from setting the variables that we set or removed for a process.

Otherwise it could restore a variable that a claim has removed, or point the subject at a real server.
"""

import builtins
import io
import os
import re
from collections.abc import Collection
from typing import Any

from ..confinement.variables import DOTENV_FILE
from ..kernel import SimulatedThread
from .registry import simulates

NAMES_VARIABLE = "DELEGATE_CHECK_GIVEN_VARIABLES"
"""The environment variable that tells a real process the names of those variables."""
_ASSIGNMENT = re.compile(r"[\ufeff\s]*(?:export\s+)?'?(\w+)'?\s*=")
_real_open = builtins.open


def open_without(names: Collection[str], file: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
    opened = _real_open(file, mode, *args, **options)
    if not names or mode not in ("r", "rt") or isinstance(file, int) or not DOTENV_FILE.search(os.fsdecode(file)):
        return opened
    hidden = {name.lower() for name in names}  # Settings libraries ignore letter case.
    with opened:
        lines = [line for line in opened if not ((found := _ASSIGNMENT.match(line)) and found[1].lower() in hidden)]
    return io.StringIO("".join(lines))


@simulates(builtins, "open")
@simulates(io, "open")
def _open(thread: SimulatedThread, *args: Any, **options: Any) -> Any:
    return open_without(thread.process.given_variables, *args, **options)
