"""Lets the pytest processes of one run divide work among themselves, through a folder that they all see."""

import fcntl
import hashlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path


def each_once(folder: Path, names: Iterable[str], work: Callable[[str], str]) -> Iterator[str]:
    """Yield the result of `work` for each name, in any order, whichever process computed it.

    A process first does the work that nobody has locked, and then waits for the rest. If a process dies, the operating
    system releases its lock, and the next process to get it does that work.
    """
    folder.mkdir(exist_ok=True)
    taken_by_others = []
    for name in names:
        try:
            yield _result(folder, name, work, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            taken_by_others.append(name)
    for name in taken_by_others:
        yield _result(folder, name, work, fcntl.LOCK_EX)


def file_name(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def _result(folder: Path, name: str, work: Callable[[str], str], lock_mode: int) -> str:
    file = folder / file_name(name)
    with file.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, lock_mode)
        if not file.exists():
            file.with_suffix(".part").write_text(work(name), encoding="utf-8")
            file.with_suffix(".part").replace(file)
    return file.read_text(encoding="utf-8")
