"""Finds the source files that a subject is made of, for its digest and its coverage.

Imports are found by reading the source, so the answer does not depend on which claims ran or in what order.
"""

import os
import re
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from delegate_check.harness.locations import is_library
from delegate_check.scenarios.loading import NODE_SUFFIXES, is_path, split_source
from delegate_check.scenarios.subject import Subject

_IMPORT = re.compile(rb"(?:^|[;:])[ \t]*(?:from[ \t]+(\w+)[\w.]*[ \t]+import\b|import[ \t]+([\w., \t]+))", re.MULTILINE)
_RELATIVE_IMPORT = re.compile(r"""\b(?:from|import|require)[ (]*["'](\.\.?/[^"'\n]*)["']""")
_REFERENCE = re.compile(rb"delegate_check\.references\.(\w+)")
_OURS = Path(__file__).resolve().parents[2]
_CODE = (".py", ".so")
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb")


def own_files(subject: Subject) -> dict[str, Path]:
    """Return the files by machine-independent name. The subject's main file, or its driver's, comes first."""
    if subject.is_node:
        return _node_files(Path(split_source(subject.source)[0]).resolve())
    if subject.command:
        words = subject.worker_module[1:] or subject.command
        program, *arguments = words
        # An absolute program followed by arguments is an interpreter. It differs between machines, so skip it.
        is_interpreter = arguments and os.path.isabs(program)
        named = [Path(word) for word in (arguments if is_interpreter else words) if os.path.isfile(word)]
        beside = [file for one in named if one.suffix in _SCRIPTS for file in sorted(one.parent.glob(f"*{one.suffix}"))]
        return {file.name: file.resolve() for file in (*named, *beside)}
    target = split_source(subject.source)[0]
    first = Path(target if is_path(target) else str(sys.modules[target].__file__)).resolve()
    root = next(folder for folder in first.parents if not (folder / "__init__.py").is_file())
    files = {first.relative_to(root).as_posix(): first}
    if first.is_relative_to(_OURS):
        for name in sorted(set(_REFERENCE.findall(first.read_bytes() + b"".join(_imported_siblings(first))))):
            files |= _files_of(f"delegate_check.references.{name.decode()}")
        return files
    if root != first.parent:
        files |= _files_in(root / first.relative_to(root).parts[0], root)
    unread, seen = list(files.values()), {"delegate_check", *sys.stdlib_module_names}
    for file in unread:
        for name in sorted(imported_names(file) - seen):
            seen.add(name)
            found = {key: path for key, path in _files_of(name).items() if key not in files}
            files |= found
            unread += found.values()
    return files


def _node_files(first: Path) -> dict[str, Path]:
    """Those that it reaches by relative imports. TypeScript may name a file by `.js`, or by no suffix."""
    files = [first]
    for file in files:
        for specifier in _RELATIVE_IMPORT.findall(file.read_text(encoding="utf-8", errors="replace")):
            stem = re.sub(r"\.[cm]?js$", "", specifier)
            names = [specifier, *(stem + middle + suffix for middle in ("", "/index") for suffix in NODE_SUFFIXES)]
            found = next((file.parent / name for name in names if os.path.isfile(file.parent / name)), None)
            if found and found.resolve() not in files:
                files.append(found.resolve())
    return {Path(os.path.relpath(file, first.parent)).as_posix(): file for file in files}


def imported_names(file: Path) -> set[str]:
    """Return the top-level names of the modules that are imported anywhere in the file."""
    found = _IMPORT.findall(file.read_bytes().removeprefix(b"\xef\xbb\xbf")) if file.suffix == ".py" else []
    listed = [part.strip() for package, modules in found for part in (package or modules).split(b",")]
    return {re.split(rb"\W", part)[0].decode() for part in listed} - {""}


def _imported_siblings(file: Path) -> Iterator[bytes]:
    for name in re.findall(r"^from \.(\w+) import", file.read_text(encoding="utf-8"), re.MULTILINE):
        yield file.with_name(f"{name}.py").read_bytes()


def _files_of(name: str) -> dict[str, Path]:
    """Return all files of the package, since it may import modules by a computed name. A library gives no files."""
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):
        return {}
    if spec is None:
        return {}
    places = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
    own = [Path(place).resolve() for place in places if "." in name or not is_library(place)]
    return {key: file for place in own for key, file in _files_in(place, place.parents[name.count(".")]).items()}


def _files_in(place: Path, root: Path) -> dict[str, Path]:
    files = [place] if place.is_file() else []
    for folder, folders, names in os.walk(place):
        folders[:] = [name for name in folders if name.isidentifier() and name != "node_modules"]
        files += [Path(folder, name) for name in names if name.endswith(_CODE)]
    return {file.relative_to(root).as_posix(): file for file in sorted(files) if file.is_file()}
