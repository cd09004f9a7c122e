"""Tells the subject's code from libraries and from ours, and names places in it without machine-specific paths."""

import asyncio
import json
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future
from concurrent.futures.thread import _WorkItem
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from traceback import walk_stack, walk_tb
from types import FrameType
from typing import Any

_PACKAGE = Path(__file__).parent.parent
_LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")})
_REFERENCES = str(_PACKAGE / "references")
_FRAMEWORK = tuple(str(_PACKAGE / part) for part in ("harness", "scenarios", "engine", "conformance"))
_CALLER_FRAMES = 3
_adopted: set[str] = set()


def adopt_package(place: str) -> None:
    """Treat this folder or file as the subject's, although it is installed among the libraries."""
    _adopted.add(place)
    is_library.cache_clear()


@cache
def is_library(filename: str) -> bool:
    """A package that was installed from a local source folder, as by `pip install .`, is not a library."""
    if filename.startswith("<"):
        return True
    if any(filename == place or filename.startswith(place + os.sep) for place in _adopted):
        return False
    is_installed = filename.startswith(_LIBRARY_FOLDERS) or "site-packages" in filename or "dist-packages" in filename
    folder = max((entry for entry in sys.path if filename.startswith(f"{entry}{os.sep}")), key=len, default=None)
    if folder is None or is_ours(filename):
        return is_installed
    top = filename[len(folder) + 1 :].partition(os.sep)[0]
    return top not in _installed_in(folder, True) if is_installed else top in _installed_in(folder, False)


@cache
def _installed_in(folder: str, from_source: bool) -> set[str]:
    """Return the packages installed in a `sys.path` folder: those built from local source, or else the others."""
    names: set[str] = set()
    for record in Path(folder).glob("*.dist-info"):
        with suppress(OSError, ValueError):
            origin = record / "direct_url.json"
            is_local = origin.is_file() and "dir_info" in json.loads(origin.read_bytes())
            # conda's packages were all built from a local folder, but on somebody else's machine.
            if (is_local and (record / "INSTALLER").read_bytes().strip() != b"conda") == from_source:
                lines = (record / "RECORD").read_text("utf-8").splitlines()
                names.update(line.partition(",")[0].partition("/")[0] for line in lines)
    return names


def is_ours(filename: str) -> bool:
    return filename.startswith(str(_PACKAGE))


def is_subjects(filename: str) -> bool:
    return filename.startswith(_REFERENCES) or not (is_library(filename) or filename.startswith(_FRAMEWORK))


def importing_module() -> Mapping[str, Any] | None:
    """Return the globals of the innermost module that is being imported on the caller's stack."""
    frame: FrameType | None = sys._getframe()
    while frame and not (frame.f_code.co_name == "<module>" and "__file__" in frame.f_globals):
        frame = frame.f_back
    return frame.f_globals if frame and frame.f_globals.get("__name__", "__main__") != "__main__" else None


def describe_lines(innermost_first: Iterable[tuple[str, int, str]]) -> str:
    """Describe the innermost of these (file, line, function) frames that is in the subject's code."""
    return next(_places(innermost_first), "")


def describe_thread(ident: int) -> str:
    return _describe(_stack(sys._current_frames().get(ident)))


def describe_here() -> str:
    return _describe(_stack(sys._getframe(1)))


def describe_caller() -> str:
    """Describe where the subject called from, even through a database driver's greenlet, thread or task.

    It names a few frames, because the innermost is often a helper that every transaction goes through.
    """
    frames = list(_stack(sys._getframe(1)))
    greenlet = sys.modules["greenlet"].getcurrent() if "greenlet" in sys.modules else None
    while greenlet is not None and (greenlet := greenlet.parent) is not None:
        frames += _stack(greenlet.gr_frame)
    if asyncio.events._get_running_loop():
        futures = list(_waiting_for(asyncio.current_task()))
    else:
        held = [value for frame, _ in frames for value in frame.f_locals.values()]
        futures = [value.future if type(value) is _WorkItem else value for value in held]
        futures = list(filter(_is_future, futures))
    for future in futures:
        frames += _waiting_frames(future.get_coro()) if isinstance(future, asyncio.Task) else ()
        futures += [other for other in _waiting_for(future) if other not in futures]
    return " < ".join(islice(_places(_lines(frames)), _CALLER_FRAMES))


def _waiting_for(future: Any) -> Iterator[Any]:
    """Yield the tasks that await the future, and the futures that `shield`, `gather` and the like wrap it in."""
    callbacks = [callback for callback, _ in getattr(future, "_callbacks", None) or ()]
    for callback in callbacks or getattr(future, "_done_callbacks", []):
        with suppress(ValueError):
            cells = [cell.cell_contents for cell in getattr(callback, "__closure__", None) or ()]
            yield from filter(_is_future, [getattr(callback, "__self__", None), *getattr(callback, "args", ()), *cells])


def _is_future(value: Any) -> bool:
    return issubclass(type(value), asyncio.Future | Future)


def _stack(frame: FrameType | None) -> Iterable[tuple[FrameType, int]]:
    return walk_stack(frame) if frame else ()


def describe_raise(error: BaseException) -> str:
    return _describe(reversed(list(walk_tb(error.__traceback__))))


def describe_wait(coroutine: Any) -> str:
    return _describe(_waiting_frames(coroutine))


def _waiting_frames(coroutine: Any) -> list[tuple[FrameType, int]]:
    frames = []
    while frame := getattr(coroutine, "cr_frame", None):
        frames.append((frame, frame.f_lineno))
        coroutine = coroutine.cr_await
    return frames[::-1]


def _describe(innermost_first: Iterable[tuple[FrameType, int]]) -> str:
    return describe_lines(_lines(innermost_first))


def _lines(frames: Iterable[tuple[FrameType, int]]) -> Iterator[tuple[str, int, str]]:
    return ((frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in frames)


def _places(lines: Iterable[tuple[str, int, str]]) -> Iterator[str]:
    return (f"{function} ({Path(file).name}:{line})" for file, line, function in lines if is_subjects(file))
