"""Splits the given evidence by subject, and finds out whether each part tested the present checkout."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.loading import portable

from ..gate.evidence import Evidence, Provenance, Row
from ..gate.merging import Part, merge
from .launches import Launch, SearchPaths, launch_of
from .results import Source


@dataclass(frozen=True)
class GivenEvidence:
    part: Part
    folders: Sequence[Path]
    """The folders in which its run may have started."""
    outside: Mapping[str, Path]
    """The full paths of files outside the project, which it names without their folder."""


@dataclass
class SubjectEvidence:
    """The evidence for one subject in one evidence folder."""

    source: Source
    rows: Sequence[Row]
    launch: Launch | None
    evidence: Evidence

    @cached_property
    def identity(self) -> object:
        """The subject's name and file, since two files in different folders can give their subjects the same name."""
        file = self.launch and self.launch.file
        return self.source.subject, file if file and file.is_file() else None

    def why_incomplete(self, row: Row) -> str:
        """Any scenario can show any claim to be broken, so a pass counts only if the whole run finished."""
        if self.evidence.shard:
            return f"It passed in shard {self.evidence.shard}, but the other shards of that run were not given."
        explorations = self.evidence.explorations if row.is_explored else []
        if self.evidence.interrupted or any(one.interrupted for one in explorations if one.subject == row.subject):
            return "It had passed so far, but the run was interrupted."
        return ""


def project_root(folder: Path) -> Path | None:
    """Return the root of the git repository that holds the folder, or else of its Python project."""
    above = [folder, *folder.parents]
    return next((one for sign in (".git", "pyproject.toml") for one in above if (one / sign).exists()), None)


def by_subject(given: Sequence[GivenEvidence], folders: Sequence[Path]) -> list[SubjectEvidence]:
    """`folders` are the folders of the present checkout, starting with the current one."""
    root = project_root(folders[0]) or folders[0]
    found: list[SubjectEvidence] = []
    for one in _with_shards_joined(given):
        # Prefer this checkout's files, even if the evidence was made in another.
        origins = [folder for folder in one.folders if folder.is_dir()]
        within = [folder for folder in origins if folder.is_relative_to(root)]
        places, evidence = SearchPaths([*within, *folders, *origins], one.outside), one.part.evidence
        subjects: dict[str, list[Row]] = {}
        for row in evidence.claims:
            subjects.setdefault(row.subject, []).append(row)
        for name, rows in subjects.items():
            label, path, provenance = f"E{len(found) + 1}", report_path(one.part.path), evidence.provenance(name)
            source = Source(label=label, kind="evidence", path=path, subject=name, provenance=provenance)
            found.append(SubjectEvidence(source, rows, launch_of(rows, places), evidence))
    return found


def report_path(path: Path) -> str:
    """Return the path as reports show it, without this machine's folders."""
    return portable(path.as_posix())


def compare(source: Source, present: Provenance) -> None:
    """Set `source.code`. The digest decides: a commit may change only docs, and a dirty tree may change anything."""
    tested = source.provenance
    assert tested is not None
    commit = f"commit {present.commit[:10]}{' (dirty)' * bool(present.dirty)}"
    if tested.digest and present.digest:
        source.code = "present" if tested.digest == present.digest else "other"
    elif tested.commit and present.commit and not (tested.dirty or present.dirty):
        source.code = "present" if tested.commit == present.commit else "other"
    else:
        source.code_note = "It has neither a digest nor a clean commit to compare."
    if source.code == "other":
        now = [present.commit and commit, present.digest and f"digest {present.digest[:19]}"]
        source.code_note = f"The checkout has {' and '.join(filter(None, now))}."
    elif source.code == "present" and tested.commit and present.commit not in ("", tested.commit):
        source.code_note = f"The checkout is at {commit}, where the subject's files are the same."


def _with_shards_joined(given: Sequence[GivenEvidence]) -> Iterator[GivenEvidence]:
    runs: dict[object, list[GivenEvidence]] = {}
    for number, one in enumerate(given):
        shard = one.part.shard
        runs.setdefault((shard.count, one.part.evidence.seed, *shard.selected) if shard else number, []).append(one)
    for run in runs.values():
        try:
            whole = merge([one.part for one in run]) if run[0].part.shard else run[0].part.evidence
        except BadInput:
            yield from run
        else:
            yield replace(run[0], part=Part(run[0].part.path, whole))
