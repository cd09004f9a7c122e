"""Applies a unified diff in memory, as written by `git diff` or `diff -u`, and returns the resulting files.

It writes nothing and needs no git. Line endings are ignored. A hunk may have moved, but must match exactly.
"""

import codecs
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from delegate_check.scenarios.documents import BadInput, read_bytes

Changes = dict[Path, bytes | None]
"""The new content of each file, or None if it is deleted."""

_HUNK = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_UNSUPPORTED = (b"GIT binary patch", b"Binary files ", b"rename from ", b"copy from ", b"new file mode 120000")
_MAX_SOURCE_BYTES = 16 * 1024 * 1024


@dataclass
class _Hunk:
    line: int
    """The line number of its header in the patch."""
    start: int
    """The index of its first line in the old file."""
    old: list[bytes] = field(default_factory=list)
    new: list[bytes] = field(default_factory=list)


@dataclass
class _FilePatch:
    line: int
    names: list[str]
    """The old name and the new one. The first of them that exists is patched."""
    creates: bool
    deletes: bool
    hunks: list[_Hunk] = field(default_factory=list)


def changes_of(patch: Path, bases: Sequence[Path], root: Path) -> Changes:
    """Apply the patch from the first of `bases` where it fits. Raises BadInput if any path leaves `root`."""
    files = _parse(patch)
    for file in files:
        # In `diff -u subject.py /tmp/broken.py`, only the name inside the project matters.
        inside = [name for name in file.names if not os.path.isabs(name) or Path(name).is_relative_to(root)]
        if not inside or any(".." in name.split("/") for name in file.names):
            raise BadInput(f"{patch}:{file.line}: The patch leaves the project: {', '.join(file.names)}.")
        file.names = inside
    # Strip the first folder of each name, as `patch -p1` does. Unless git wrote the patch, also try without.
    is_from_git = all(name.startswith(("a/", "b/")) for file in files for name in file.names)
    strips = (1,) if is_from_git else (1, 0)
    readings = [[_target_path(file, base, strip) for file in files] for strip in strips for base in bases]
    errors = []
    for paths in sorted(readings, key=lambda paths: paths.count(None)):
        try:
            return _changes(patch, files, paths, root)
        except BadInput as error:
            errors.append(error)
    raise errors[0]


def _target_path(file: _FilePatch, base: Path, strip: int) -> Path | None:
    paths = [base / (name if os.path.isabs(name) else "/".join(name.split("/")[strip:])) for name in file.names]
    return next((path for path in paths if file.creates or os.path.isfile(path)), None)


def _changes(patch: Path, files: Sequence[_FilePatch], paths: Sequence[Path | None], root: Path) -> Changes:
    changes: Changes = {}
    before: Changes = {}
    for file, path in zip(files, paths, strict=True):
        name = file.names[0]
        if path is None:
            raise BadInput(f"{patch}:{file.line}: The patch does not apply: there is no file {name} in the project.")
        if not (target := Path(os.path.realpath(path))).is_relative_to(root):
            raise BadInput(f"{patch}:{file.line}: The patch leaves the project, since {name} leads through a link.")
        if target not in changes:
            before[target] = changes[target] = read_bytes(target, _MAX_SOURCE_BYTES) if os.path.isfile(target) else None
        if file.creates and (changes[target] is not None or os.path.isdir(target)):
            raise BadInput(f"{patch}:{file.line}: The patch does not apply: {name} already exists.")
        content = _patched(patch, file, changes[target] or b"")
        changes[target] = None if file.deletes else content
    changes = {target: content for target, content in changes.items() if content != before[target]}
    if not changes:
        raise BadInput(f"{patch}:{files[0].line}: The patch changes nothing.")
    return changes


def _lines(content: bytes) -> list[bytes]:
    return content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").removesuffix(b"\n").split(b"\n")


def _parse(patch: Path) -> list[_FilePatch]:
    content = read_bytes(patch)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # PowerShell saves `git diff > FILE` as UTF-16.
        content = content.decode("utf-16", "replace").encode()
    lines, at = _lines(content), 0
    files: list[_FilePatch] = []
    while at < len(lines):
        line, at = lines[at], at + 1
        if line.startswith(_UNSUPPORTED):
            raise BadInput(f"{patch}:{at}: A patch may edit, add and delete text files, and do nothing else.")
        if line.startswith(b"--- ") and b"".join(lines[at : at + 1]).startswith(b"+++ "):
            old, new = _name(line), _name(lines[at])
            is_backup = old and new and old.startswith(new)  # For example `subject.py.orig`.
            files.append(_FilePatch(at, list(filter(None, [new] if is_backup else [old, new])), not old, not new))
            at += 1
        elif files and (header := _HUNK.match(line)):
            at = _read_hunk(patch, lines, at, header, files[-1])
        elif files and line.startswith((b"+", b"-", b"@@")) and line.rstrip() != b"--":
            raise BadInput(f"{patch}:{at}: This line is outside any hunk. Check the counts in the `@@` line above it.")
    if not any(file.hunks for file in files):
        raise BadInput(f"{patch}:1: The patch changes nothing. Write it with `git diff` or `diff -u`.")
    return files


def _read_hunk(patch: Path, lines: Sequence[bytes], at: int, header: re.Match[bytes], file: _FilePatch) -> int:
    """Append the hunk to `file`, and return the index of the line after it."""
    old_count, new_count = int(header[2] or 1), int(header[3] or 1)
    file.hunks.append(hunk := _Hunk(at, int(header[1]) - bool(old_count)))
    while (len(hunk.old), len(hunk.new)) != (old_count, new_count):
        # Editors strip the leading space from an empty context line.
        mark = (lines[at][:1] or b" ") if at < len(lines) else b""
        if mark not in (b" ", b"-", b"+", b"\\") or len(hunk.old) > old_count or len(hunk.new) > new_count:
            raise BadInput(f"{patch}:{hunk.line}: The hunk does not have as many lines as its `@@` line says.")
        hunk.old += [lines[at][1:]] if mark in b" -" else []
        hunk.new += [lines[at][1:]] if mark in b" +" else []
        at += 1
    return at


def _name(header: bytes) -> str | None:
    name = header[4:].partition(b"\t")[0].strip()
    if name.startswith(b'"'):  # git quotes a name that is not ASCII, with C's escapes.
        name = name[1:-1].decode("unicode_escape", "replace").encode("latin-1", "replace")
    return None if name == b"/dev/null" else os.fsdecode(name).replace("\\", "/").replace("\0", "")


def _patched(patch: Path, file: _FilePatch, content: bytes) -> bytes:
    old, done, shift = _lines(content) if content else [], 0, 0
    new: list[bytes] = []
    for hunk in file.hunks:
        places = sorted(range(done, len(old) - len(hunk.old) + 1), key=lambda at: abs(at - hunk.start - shift))
        fitting = (at for at in places if all(old[at + offset] == line for offset, line in enumerate(hunk.old)))
        if (start := next(fitting, None)) is None:
            raise BadInput(
                f"{patch}:{hunk.line}: The patch does not apply: {file.names[0]} no longer has the "
                "lines of this hunk. Make it again from the current code."
            )
        new += [*old[done:start], *hunk.new]
        done, shift = start + len(hunk.old), start - hunk.start
    new += old[done:]
    if new == old:
        return content
    ending = b"\r\n" if b"\r\n" in content else b"\n"
    return codecs.BOM_UTF8 * content.startswith(codecs.BOM_UTF8) + b"".join(line + ending for line in new)
