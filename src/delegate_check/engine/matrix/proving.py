"""`matrix --prove`: runs a row's claims with and without the flaw in its `broken_by`.

The negative case is caught if a claim that passes without the flaw fails with it.
"""

import os
import re
import site
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from delegate_check.harness.locations import is_ours
from delegate_check.scenarios.documents import BadInput, read_bytes
from delegate_check.scenarios.loading import NODE_SUFFIXES, is_path, portable, split_source

from ..gate.evidence import Evidence, Row
from ..gate.request import Callbacks, Request
from ..running import run
from .format import UserMatrix
from .launches import Inspected, Launch, inspect_subject
from .patches import Changes, changes_of
from .results import DecidedRow
from .scratch import Scratch, scratch_copy
from .sources import project_root

Targets = Mapping[Launch, Sequence[str]]
"""The ids of a row's claims, for each subject that has them."""

_NO_SUCH_SUBJECT = re.compile(r": (No such module|There is no subject|`\w+` is not a subject)")


class Prover:
    def __init__(
        self,
        matrix: UserMatrix,
        flags: Request,
        callbacks: Callbacks,
        cleanup: ExitStack,
        inspect_checkout: Callable[[Launch], Inspected],
    ) -> None:
        self._matrix, self._flags, self._callbacks, self._cleanup = matrix, flags, callbacks, cleanup
        self._folder, self._inspect_checkout = matrix.path.resolve().parent, inspect_checkout
        self._patches: dict[int, dict[Launch, Changes]] = {}
        self._flawed: dict[int, str] = {}
        self._copies: dict[Path, Scratch] = {}
        self._imports: dict[Launch, tuple[list[str], Collection[Path]]] = {}
        self.unbroken: dict[tuple[Launch, bool], Evidence] = {}
        """The runs without any flaw, keyed by subject and by whether they ran in the scratch copy."""

    def prove(self, rows: Sequence[DecidedRow], targets: Sequence[Targets]) -> None:
        """Set each row's `negative`. Every `broken_by` is read first, so that a bad one is reported before any run."""
        wanted: dict[tuple[Launch, bool], dict[str, None]] = {}
        for index in (index for index, row in enumerate(rows) if row.broken_by):
            with self._errors_located_at_row(index):
                self._read_flaw(index, rows[index].broken_by, targets[index])
            for launch in self._patches.get(index, targets[index]):
                wanted.setdefault((launch, index in self._patches), {}).update(dict.fromkeys(targets[index][launch]))
        for (launch, in_copy), claim_ids in wanted.items():
            self.unbroken[launch, in_copy] = self._run(launch, claim_ids, in_copy=in_copy)
        for index, row in enumerate(rows):
            if row.broken_by:
                with self._errors_located_at_row(index):
                    self._prove_row(index, row, targets[index])

    @contextmanager
    def _errors_located_at_row(self, index: int) -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            raise self._matrix.error(index, "broken_by", message=str(error)) from None

    def _read_flaw(self, index: int, broken_by: str, targets: Targets) -> None:
        target = split_source(broken_by.replace("\\", "/"))[0]
        file = self._matrix.path.parent / target
        if target.lower().endswith((".py", *NODE_SUFFIXES)):
            read_bytes(file)
            self._flawed[index] = str(file.resolve()) + broken_by[len(target) :]
        elif not (is_path(target) or target.lower().endswith((".patch", ".diff")) or os.path.isfile(file)):
            self._flawed[index] = broken_by
        else:
            read_bytes(file)
            self._patches[index], errors = {}, []
            for launch in targets:
                root = self._root_of(launch)
                near = [self._folder, launch.folder, Path.cwd(), *file.resolve().parents]
                bases = [one for one in (*near, *(launch.file or root).parents) if one.is_relative_to(root)]
                try:
                    self._patches[index][launch] = changes_of(file, list(dict.fromkeys([*bases, root])), root)
                except BadInput as error:
                    errors.append(error)
            # The row's subjects may be in several projects. It is enough that the patch applies to one.
            if errors and not self._patches[index]:
                raise errors[0]

    def _root_of(self, launch: Launch) -> Path:
        start = launch.file.parent if launch.file and not launch.file.is_relative_to(launch.folder) else launch.folder
        root = project_root(start) or start
        if (root / ".git").exists():
            return root
        above = [folder for folder in (root, launch.folder, self._folder) if root.is_relative_to(folder)]
        return min(above, key=lambda folder: len(folder.parts))

    def _prove_row(self, index: int, row: DecidedRow, targets: Targets) -> None:
        if not targets:
            cites_claims = any(citation.kind == "claim" for citation in row.citations)
            row.proof_is_inconclusive = cites_claims
            row.negative_message = (
                "No evidence names a subject that has its claims."
                if cites_claims
                else "delegate-check cannot prove it: the row cites no claims, and your own tests are not run here."
            )
            return
        patches, reasons, has_run = self._patches.get(index), [], False
        for launch in patches or targets:
            before = _rows(self.unbroken[launch, bool(patches)], targets[launch])
            passing = [one.id for one in before if one.status == "passed"]
            has_run |= any(one.status in ("passed", "failed") or one.reason == "blocked" for one in before)
            reasons += [f"Without it, {_describe_result(one)}" for one in before if one.status != "passed"]
            if not passing:
                continue
            try:
                after = self._broken_run(index, launch, passing)
            except _DoesNotRun as error:
                reasons.append(f"With it the subject does not run, so no claim caught it: {error}")
                continue
            if failed := [one for one in after if one.status == "failed"]:
                row.negative = "caught"
                row.negative_message = f"With it, {_describe_result(failed[0])}"
                row.caught_by = [one.id for one in failed]
                return
            reasons += [
                f"With it, {_describe_result(one)} That is no catch." for one in after if one.status != "passed"
            ]
            if still := [f"`{one.id}`" for one in after if one.status == "passed"]:
                reasons.append(f"With it, {', '.join(still)} still {'passes' if len(still) == 1 else 'pass'}.")
            if patches and not self._changes_an_import(launch, patches[launch]):
                reasons.append("The patch changes no module that the subject is known to import.")
        row.negative = "missed" if has_run else "not_run"
        row.negative_message, row.proof_is_inconclusive = " ".join(dict.fromkeys(reasons)), not has_run

    def _broken_run(self, index: int, launch: Launch, claim_ids: Sequence[str]) -> list[Row]:
        with ExitStack() as stack:
            if index in self._patches:
                stack.enter_context(self._copy_for(launch).patched(self._patches[index][launch]))
            try:
                evidence = self._run(launch, claim_ids, in_copy=index in self._patches, flawed=self._flawed.get(index))
            except BadInput as error:
                if index in self._flawed and _NO_SUCH_SUBJECT.search(str(error)):
                    raise BadInput(self._without_folders(str(error), launch)) from None
                raise _DoesNotRun(self._without_folders(str(error), launch)) from None
        if len(evidence.subjects) > 1:
            names = ", ".join(one.subject.rpartition(":")[2] for one in evidence.subjects)
            raise BadInput(f"The file has several subjects. Add `:NAME` to choose one of: {names}.")
        return _rows(evidence, claim_ids)

    def _without_folders(self, text: str, launch: Launch) -> str:
        for folder in (*(scratch.copy for scratch in self._copies.values()), launch.folder, self._folder):
            text = text.replace(f"{folder}{os.sep}", "")
        return text

    def _run(self, launch: Launch, claim_ids: Collection[str], *, in_copy: bool, flawed: str | None = None) -> Evidence:
        allowed, import_path = launch.allowed(self._flags), sys.path
        if in_copy:
            import_path = self._imports_of(launch)[0]
            launch, allowed = self._in_copy(launch, allowed)
        elif flawed:
            launch = replace(launch, subject=flawed, driver=None)
        with _importing_from(import_path), chdir(launch.folder):
            evidence = run(launch.request(allowed, claim_ids), self._callbacks).evidence
        if evidence.interrupted:
            raise KeyboardInterrupt
        return evidence

    def _copy_for(self, launch: Launch) -> Scratch:
        if (root := self._root_of(launch)) not in self._copies:
            self._copies[root] = self._cleanup.enter_context(scratch_copy(root))
        return self._copies[root]

    def _in_copy(self, launch: Launch, allowed: Mapping[str, Any]) -> tuple[Launch, dict[str, Any]]:
        place = self._copy_for(launch).counterpart
        writable = (*allowed["allow_write"], *(str(place(Path(path))) for path in allowed["allow_write"]))
        return launch.moved(place), {**allowed, "allow_write": writable}

    def _imports_of(self, launch: Launch) -> tuple[list[str], Collection[Path]]:
        """Return a `sys.path` on which the subject finds the copy of its modules, and the files it then imports."""
        if launch not in self._imports:
            scratch, allowed = self._copy_for(launch), launch.allowed(self._flags)
            patched = {file for patches in self._patches.values() for file in patches.get(launch, ())}
            files = {} if launch.driver else self._inspect_checkout(launch.for_loading)[1]
            import_path = _import_path(scratch, files, patched)
            with _importing_from(import_path):
                files = inspect_subject(*self._in_copy(launch, allowed), scratch.copy)[1]
            if stray := [file for file in files.values() if file in patched]:
                raise BadInput(
                    f"{portable(str(stray[0]))}: In a copy of the project, the subject still imports this original, "
                    "so no patch can be proved on it. Take the absolute path out of its `sys.path`, or give a flawed "
                    "subject as `broken_by`."
                )
            self._imports[launch] = import_path, set(files.values())
        return self._imports[launch]

    def _changes_an_import(self, launch: Launch, changes: Changes) -> bool:
        return any(self._copy_for(launch).counterpart(file) in self._imports_of(launch)[1] for file in changes)


class _DoesNotRun(Exception):
    pass


def _import_path(scratch: Scratch, files: Mapping[str, Path], patched: Collection[Path]) -> list[str]:
    """Build a `sys.path` that leads to the scratch copy, however the subject is installed.

    An editable install is a folder on `sys.path`, or an import hook that is asked after it. Any other install is a copy
    already, and has to be shadowed by the patched source.
    """
    roots = []
    for name, file in files.items():
        if scratch.counterpart(file) == file:  # An installed file, whose source the patch may change.
            file = next((one for one in patched if one.as_posix().endswith(f"/{name}")), file)
        if scratch.counterpart(file) != file and not is_ours(str(file)):
            roots.append(str(scratch.counterpart(file.parents[name.count("/")])))
    # delegate-check itself may be installed from inside the project, and must not be imported from two places.
    ours = str(Path(__file__).parents[3])
    moved = [entry if entry == ours else str(scratch.counterpart(Path(entry).absolute())) for entry in sys.path]
    libraries = {*site.getsitepackages(), site.getusersitepackages()}
    at = next((at for at, entry in enumerate(moved) if entry in libraries), len(moved))
    return list(dict.fromkeys([*moved[:at], *roots, *moved[at:]]))


@contextmanager
def _importing_from(import_path: Sequence[str]) -> Iterator[None]:
    """Replace `sys.path` for a while. Jobs and their workers inherit it."""
    before = list(sys.path)
    sys.path[:] = import_path
    try:
        yield
    finally:
        sys.path[:] = before


def _rows(evidence: Evidence, claim_ids: Collection[str]) -> list[Row]:
    return [row for row in evidence.claims if row.id in claim_ids and row.against != "live"]


def _describe_result(row: Row) -> str:
    result = {"failed": "fails", "error": "meets a bug in delegate-check"}.get(row.status, f"is not run ({row.reason})")
    return f"`{row.id}` {result}: {row.message}"
