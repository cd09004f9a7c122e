"""Names the place in a subject's code that something happened at, without a path that differs between machines."""

import sysconfig
from collections.abc import Iterable
from pathlib import Path
from traceback import walk_stack, walk_tb
from types import FrameType
from typing import Any

_PACKAGE = Path(__file__).parent.parent
_LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")})
_REFERENCES = str(_PACKAGE / "references")
_FRAMEWORK = tuple(str(_PACKAGE / part) for part in ("harness", "scenarios", "conformance"))


def is_library(filename: str) -> bool:
    return filename.startswith((*_LIBRARY_FOLDERS, "<")) or "site-packages" in filename


def is_subjects(filename: str) -> bool:
    return filename.startswith(_REFERENCES) or not (is_library(filename) or filename.startswith(_FRAMEWORK))


def is_importing(frame: FrameType) -> bool:
    return any(outer.f_code.co_filename.startswith("<frozen importlib") for outer, _ in walk_stack(frame))


def describe_frame(frame: FrameType, *, with_line: bool = True) -> str:
    return _describe(walk_stack(frame), with_line) or "its code"


def describe_raise(error: BaseException) -> str:
    return _describe(reversed(list(walk_tb(error.__traceback__))), True)


def describe_wait(coroutine: Any) -> str:
    frames = []
    while frame := getattr(coroutine, "cr_frame", None):
        frames.append((frame, frame.f_lineno))
        coroutine = coroutine.cr_await
    return _describe(reversed(frames), True)


def _describe(innermost_first: Iterable[tuple[FrameType, int]], with_line: bool) -> str:
    for frame, line in innermost_first:
        code = frame.f_code
        if is_subjects(code.co_filename):
            return f"{code.co_name} ({Path(code.co_filename).name}{f':{line}' if with_line else ''})"
    return ""
