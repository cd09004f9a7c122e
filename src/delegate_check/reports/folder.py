"""Reads and writes the evidence folder.

Earlier evidence stays intact until the new is complete, and files that we did not write are never touched.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from delegate_check.engine.gate.evidence import (
    EVIDENCE_FILE,
    MAX_EVIDENCE_BYTES,
    Evidence,
    Row,
    earlier_evidence,
    read_evidence,
)
from delegate_check.engine.gate.files import write_files
from delegate_check.engine.gate.merging import Part
from delegate_check.engine.gate.sharding import SHARD_FILE, Shard
from delegate_check.scenarios.documents import BadInput, read_bytes

from .badge import render_badge
from .html import render_html
from .junit import render_junit
from .markdown import render_markdown
from .origin import ORIGIN_FILE, Origin

REPORTS: Mapping[str, Callable[[Evidence], str]] = {
    "evidence.md": render_markdown,
    "evidence.html": render_html,
    "junit.xml": render_junit,
    "badge.json": render_badge,
    EVIDENCE_FILE: Evidence.to_json,
}
_STAMP = "# Written by delegate-check, which removes this file once it is stale, unless you edit or move it. "
_SIGNATURE = "<!-- Written by delegate-check, and replaced by its next run. -->"
_OWN_FILE_PATTERNS = {
    # The second alternative matches the reports of older releases, which had no signature.
    "evidence.md": rf"{_SIGNATURE}\s*\Z|\A# Evidence\s+\d+ passed, \d+ failed, \d+ not run.*\. Seed \d",
    "evidence.html": rf"{_SIGNATURE}\s*\Z|<title>Evidence: \d+ passed, \d+ failed, \d+ not run",
    "junit.xml": r'\A(<\?xml[^>]*>)?\s*<testsuites name="delegate-check"',
    "badge.json": r'"label":\s*"delegate-check"',
    EVIDENCE_FILE: r'(?s)\A(?=\s*\{)(?=.*"format":\s*\d)(?=.*"seed":\s*\d)(?=.*"claims":\s*\[)',
    SHARD_FILE: r'(?s)\A(?=\s*\{)(?=.*"selected":\s*\[)(?=.*"judged":\s*\[)',
    ORIGIN_FILE: r'(?s)\A(?=\s*\{)(?=.*"folders":\s*\[)(?=.*"outside":\s*\{)',
}
"""For each of our files, a pattern that tells it from another tool's file of the same name."""


def require_writable(out: Path, is_shard: bool = False) -> None:
    """Check the folder before the run, so that nobody waits for results that cannot be saved."""
    with explaining_write_errors(out):
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    if blocked := [name for name in REPORTS if (out / name).is_dir()]:
        raise BadInput(f"Cannot write the evidence to {out}: it already has a folder named {blocked[0]}.")
    if (out / "replays").is_file():
        raise BadInput(f"Cannot write the evidence to {out}: it already has a file named `replays`.")
    _require_ours(out, [*REPORTS, ORIGIN_FILE, *([SHARD_FILE] if is_shard else [])])


def _require_ours(out: Path, names: Iterable[str]) -> None:
    if foreign := [str(out / name) for name in names if os.path.lexists(out / name) and not _is_our_report(out / name)]:
        raise BadInput(
            f"The evidence would replace {', '.join(foreign)}, which delegate-check did not write. "
            "Give --out a folder of its own."
        )


def _is_our_report(path: Path) -> bool:
    with suppress(BadInput):
        content = read_bytes(path, MAX_EVIDENCE_BYTES) if os.path.isfile(path) else b""
        return bool(re.search(_OWN_FILE_PATTERNS[path.name], content.decode("utf-8-sig", "replace")))
    return False


def open_evidence(path: Path) -> tuple[Evidence, Path]:
    """Read an evidence folder or its evidence.json. Return the evidence and the path of that file."""
    file = path / EVIDENCE_FILE if path.is_dir() else path
    evidence = read_evidence(file)
    if not evidence.claims and not evidence.explorations:
        raise BadInput(f"{file}: This is not an evidence file: it has no claims.")
    return evidence, file


def read_parts(paths: Collection[Path]) -> list[Part]:
    """Read the evidence to merge. If a glob such as `shards/*` matched one folder's files, they are one part."""
    folders = {path.parent for path in paths if path.name == EVIDENCE_FILE}
    beside = {folder / name for folder in folders for name in (*REPORTS, SHARD_FILE, ORIGIN_FILE, "replays")}
    return [read_part(path) for path in paths if path.name == EVIDENCE_FILE or path not in beside]


def read_part(path: Path) -> Part:
    """Read one evidence folder, with its replays and shard data, so that it can be written again elsewhere."""
    evidence, file = open_evidence(path)
    folder = file.parent
    for row in evidence.claims:
        replay, row.replay, row.excused = row.replay, None, ""
        if replay and _is_replay(folder, replay):
            text = read_bytes(folder / replay).decode(errors="replace")
            row.replay_text = text.partition("\n")[2] if text.startswith(_STAMP) else text
    if evidence.shard is None:
        return Part(path, evidence)
    if not (folder / SHARD_FILE).is_file():
        raise BadInput(f"{file}: This is a shard, and {SHARD_FILE} is not beside it. Keep each shard's whole folder.")
    with suppress(ValidationError):
        shard = Shard.model_validate_json(read_bytes(folder / SHARD_FILE, MAX_EVIDENCE_BYTES))
        if str(shard) == evidence.shard:
            return Part(path, evidence, shard)
    raise BadInput(f"{folder / SHARD_FILE}: This is not the file that shard {evidence.shard} wrote.")


def write_evidence(
    evidence: Evidence,
    out: Path,
    origin: Origin | None = None,
    shard: Shard | None = None,
    inputs: Collection[Path] = (),
) -> None:
    """Write all reports and set each row's `replay`. `inputs`, this run's scenario files, are never removed."""
    files = _replay_files(evidence, out)
    if shard:
        evidence.shard, files[SHARD_FILE] = str(shard), shard.model_dump_json()
    if where := origin and origin.to_json(out):
        files[ORIGIN_FILE] = where
    files |= {name: render(evidence) for name, render in REPORTS.items()}
    for name in ("evidence.md", "evidence.html"):
        files[name] += f"\n{_SIGNATURE}\n"
    earlier = earlier_evidence(out) or Evidence()
    stale = _stale_replays(earlier, evidence) - {os.path.relpath(path.resolve(), out.resolve()) for path in inputs}
    remove = [out / name for name in stale if _is_replay(out, name) and _is_unedited_replay(out / name)]
    remove += [out / name for name in (ORIGIN_FILE, SHARD_FILE) if name not in files and _is_our_report(out / name)]
    _require_ours(out, [name for name in _OWN_FILE_PATTERNS if name in files])
    with explaining_write_errors(out):
        write_files({out / name: text.encode() for name, text in files.items()}, remove)


def _stale_replays(earlier: Evidence, evidence: Evidence) -> set[str]:
    """Return the replays to delete. Keep those of deselected claims and of `explore`, which may still fail."""
    left_out = {row.key for row in evidence.claims if row.reason == "deselected"}
    named = [(row, row.replay) for row in earlier.claims if row.replay]
    named += [(row, f"{stem}.yaml") for row, stem in _with_stems(evidence)]
    stale = {name for row, name in named if row.key not in left_out and not row.is_explored}
    return stale - {row.replay for row in evidence.claims}


def _with_stems(evidence: Evidence) -> Iterator[tuple[Row, str]]:
    several_subjects = len({row.subject for row in evidence.claims}) > 1
    for row in evidence.claims:
        folder = f"replays/{_file_name(row.subject)}" if several_subjects else "replays"
        yield row, f"{folder}/{_file_name(row.id)}" + (f".{row.against}" if row.against != "simulated" else "")


def _is_replay(out: Path, name: str) -> bool:
    """An evidence file could name any path, so follow only those inside its own replays/ folder."""
    return os.path.isfile(out / name) and (out / name).resolve().is_relative_to(out.resolve() / "replays")


def _replay_files(evidence: Evidence, out: Path) -> dict[str, str]:
    taken = {row.replay.lower() for row in evidence.claims if row.replay and row.replay_text is None}
    files = {}
    for row, stem in _with_stems(evidence):
        if row.replay_text is None:
            continue
        name, copies = f"{stem}.yaml", 1
        while name.lower() in taken or (os.path.lexists(out / name) and not _is_unedited_replay(out / name)):
            copies += 1
            name = f"{stem}.{copies}.yaml"
        taken.add(name.lower())
        row.replay, files[name] = name, _stamped(row.replay_text)
    return files


def _file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip(".-")[:150] or "subject"


def _stamped(text: str) -> str:
    return f"{_STAMP}{hashlib.sha256(text.encode()).hexdigest()[:12]}\n{text}"


def _is_unedited_replay(path: Path) -> bool:
    try:
        content = path.read_text(encoding="utf-8")
    except (OSError, ValueError):
        return False
    return content == _stamped(content.partition("\n")[2])


@contextmanager
def explaining_write_errors(out: Path, what: str = "the evidence") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = "It is a file, not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise BadInput(f"Cannot write {what} to {out}: {cause}.") from None
