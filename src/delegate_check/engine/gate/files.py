"""Writes files atomically: each one is either complete or unchanged."""

import errno
import os
import secrets
import shutil
import signal
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path


def write_files(contents: Mapping[Path, bytes], remove: Iterable[Path] = ()) -> None:
    """Nothing is replaced or removed until every new file is written. Raises an OSError that names the file."""
    with ExitStack() as cleanup:
        staged = {}
        for path, content in contents.items():
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                staged[path] = path.with_name(f".new-{secrets.token_hex(8)}")
                cleanup.callback(staged[path].unlink, missing_ok=True)
                staged[path].write_bytes(content)
                if path.exists():
                    if not os.access(path, os.W_OK):
                        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
                    shutil.copymode(path, staged[path])
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(path)) from None
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        cleanup.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        for path, new in staged.items():
            os.replace(new, path)
        for path in remove:
            path.unlink(missing_ok=True)
