"""Writes result text inside the workdir, whole or not at all.

An agent may own the workdir and plant links in it at any moment. So each folder is opened relative to the one above
and never through a link; checking a resolved path first would leave a gap between the check and the write.
"""

import os
from contextlib import ExitStack, suppress
from pathlib import Path

FOLDER = ".delegations"
NAME = "result.md"
PARTIAL_NAME = "result.md.partial"


class ResultFiles:
    def __init__(self, workdir: Path) -> None:
        self.workdir = workdir

    def write(self, operation_id: str, text: str) -> str:
        """Returns the path relative to the workdir. The caller holds the record's lock, and has checked the id."""
        self.workdir.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            folder = os.open(self.workdir, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, folder)
            for name in (FOLDER, operation_id):
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
                    os.fsync(folder)
                folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                stack.callback(os.close, folder)
            with suppress(FileNotFoundError):
                os.unlink(PARTIAL_NAME, dir_fd=folder)
            with open(os.open(PARTIAL_NAME, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder), "wb") as file:
                file.write(text.encode())
                file.flush()
                os.fsync(file.fileno())
            os.replace(PARTIAL_NAME, NAME, src_dir_fd=folder, dst_dir_fd=folder)
            os.fsync(folder)
        return f"{FOLDER}/{operation_id}/{NAME}"
