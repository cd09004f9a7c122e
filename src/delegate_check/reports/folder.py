"""Writes the evidence folder. Earlier evidence stays whole until the new is complete, and other files are left alone."""

import hashlib
import os
import re
import signal
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from delegate_check.conformance.evidence import Evidence, read_evidence
from delegate_check.scenarios.documents import BadInput

from .markdown import render_markdown

EVIDENCE_FILE = "evidence.json"
REPORTS: Mapping[str, Callable[[Evidence], str]] = {"evidence.md": render_markdown, EVIDENCE_FILE: Evidence.to_json}
_STAMP = "# Written by delegate-check, which removes this file once it is stale, unless you edit or move it. "


def require_writable(out: Path) -> None:
    """Before the run, so that nobody waits for results that cannot be saved."""
    with _explained(out):
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    if blocked := [name for name in REPORTS if (out / name).is_dir()]:
        raise BadInput(f"Cannot write the evidence to {out}: {blocked[0]} is a folder there.")
    if (out / "replays").is_file():
        raise BadInput(f"Cannot write the evidence to {out}: `replays` is a file there.")


def earlier_evidence(out: Path) -> Evidence | None:
    with suppress(BadInput):
        return read_evidence(out / EVIDENCE_FILE)
    return None


def write_evidence(evidence: Evidence, out: Path) -> None:
    """Also sets each row's `replay`."""
    files = _replay_files(evidence, out)
    files |= {name: render(evidence) for name, render in REPORTS.items()}
    earlier = earlier_evidence(out) or Evidence()
    stale = {row.replay for row in earlier.claims if row.replay} - {row.replay for row in evidence.claims}
    with _explained(out), tempfile.TemporaryDirectory(dir=out, prefix=".new-") as staging:
        for number, (name, text) in enumerate(files.items()):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            Path(staging, str(number)).write_text(text, encoding="utf-8", newline="")
        with _uninterrupted():
            for number, name in enumerate(files):
                os.replace(Path(staging, str(number)), out / name)
            for name in stale:
                if (out / name).resolve().is_relative_to((out / "replays").resolve()) and _is_ours(out / name):
                    (out / name).unlink()


def _replay_files(evidence: Evidence, out: Path) -> dict[str, str]:
    several_subjects = len({row.subject for row in evidence.claims}) > 1
    taken = {row.replay.lower() for row in evidence.claims if row.replay and row.replay_text is None}
    files = {}
    for row in evidence.claims:
        if row.replay_text is None:
            continue
        folder = f"replays/{_file_name(row.subject)}" if several_subjects else "replays"
        stem = f"{folder}/{_file_name(row.id)}" + (f".{row.against}" if row.against != "simulated" else "")
        name, copies = f"{stem}.yaml", 1
        while name.lower() in taken or ((out / name).exists() and not _is_ours(out / name)):
            copies += 1
            name = f"{stem}.{copies}.yaml"
        taken.add(name.lower())
        row.replay, files[name] = name, _stamped(row.replay_text)
    return files


def _file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip(".-")[:150] or "subject"


def _stamped(text: str) -> str:
    return f"{_STAMP}{hashlib.sha256(text.encode()).hexdigest()[:12]}\n{text}"


def _is_ours(path: Path) -> bool:
    try:
        content = path.read_text(encoding="utf-8")
    except (OSError, ValueError):
        return False
    return content == _stamped(content.partition("\n")[2])


@contextmanager
def _explained(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = "It is a file, not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise BadInput(f"Cannot write the evidence to {out}: {cause}.") from None


@contextmanager
def _uninterrupted() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
