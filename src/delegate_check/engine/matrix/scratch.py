"""A scratch copy of the project, in which patches are applied so that the user's tree is never written to."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from delegate_check.scenarios.documents import BadInput

from .patches import Changes

MAX_COPIED_FILES = 200_000
_MAX_COPIED_BYTES = 1024 * 1024
_LEFT_OUT = (".git", "__pycache__")
_TOOL_FOLDER_MARKERS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")


class Scratch:
    """A copy of the project. Environments, caches and large data files are linked instead of copied."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.root, self.copy = root, folder / (root.name or "project")
        self._count = 0
        self._copy_folder(root, self.copy)

    def counterpart(self, path: Path) -> Path:
        """Return the same path in the copy, or the path unchanged if it was not copied."""
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self.root):
            return path
        copied = self.copy / real.relative_to(self.root)
        return copied if Path(os.path.realpath(copied)).is_relative_to(self.copy) else path

    @contextmanager
    def patched(self, changes: Changes) -> Iterator[None]:
        places = {original: self.copy / original.relative_to(self.root) for original in changes}
        for original, place in places.items():
            if not Path(os.path.realpath(place.parent)).is_relative_to(self.copy):
                raise BadInput(f"The patch changes {original.relative_to(self.root)}, which is installed or cached.")
        try:
            for original, place in places.items():
                _replace(place, changes[original], original)
            yield
        finally:
            for original, place in places.items():
                _replace(place, original.read_bytes() if original.is_file() else None, original)

    def _copy_folder(self, folder: Path, destination: Path) -> None:
        destination.mkdir()
        for entry in list(os.scandir(folder)):
            source, target = Path(entry.path), destination / entry.name
            self._count += 1
            if self._count > MAX_COPIED_FILES:
                raise BadInput(
                    f"{self.root} is too large to copy for --prove: the limit is {MAX_COPIED_FILES:,} files."
                )
            if entry.name in _LEFT_OUT or source == self.copy.parent:
                continue
            if entry.is_symlink():
                real = Path(os.path.realpath(source))
                target.symlink_to(self.copy / real.relative_to(self.root) if real.is_relative_to(self.root) else real)
            elif not os.access(source, os.R_OK):
                target.symlink_to(source)
            elif entry.is_dir() and not _belongs_to_a_tool(source):
                self._copy_folder(source, target)
            elif entry.is_file() and (source.suffix == ".py" or entry.stat().st_size <= _MAX_COPIED_BYTES):
                shutil.copy(source, target)
            else:
                target.symlink_to(source)


@contextmanager
def scratch_copy(root: Path) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="delegate-check-prove-") as folder:
        try:
            scratch = Scratch(root, Path(folder).resolve())
        except OSError as error:
            raise BadInput(f"Cannot copy {error.filename or root} for --prove: {error.strerror}.") from None
        yield scratch


def _belongs_to_a_tool(folder: Path) -> bool:
    return folder.name == "node_modules" or any(os.path.exists(folder / sign) for sign in _TOOL_FOLDER_MARKERS)


def _replace(place: Path, content: bytes | None, original: Path) -> None:
    """Unlink the old file first, since it may be a link to the user's own. Also drop the stale bytecode."""
    try:
        place.unlink(missing_ok=True)
        shutil.rmtree(place.parent / "__pycache__", ignore_errors=True)
        if content is not None:
            place.parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(content)
            if original.is_file():
                shutil.copymode(original, place)
    except OSError as error:
        raise BadInput(f"The patch does not apply to {place.name}: {error.strerror}.") from None
