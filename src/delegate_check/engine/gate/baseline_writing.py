"""`--write-baseline`: brings the file up to date, and keeps what is still true as its author wrote it."""

import io
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from delegate_check.scenarios.documents import BadInput

from .baseline import FORMAT, Baseline, Entry
from .decision import Policy, excuse_for
from .evidence import Row

_REASON_CHARACTERS = 200
_NEW_FILE = f"""\
# Known results, for `delegate-check run --baseline`. Replace each reason with why the result is tolerated.
# `--write-baseline` keeps the entries that are still true.
format: {FORMAT}
"""


def write_baseline(baseline: Baseline, rows: Sequence[Row], policy: Policy) -> list[str]:
    """Gives the entries that were added and those that were removed. Claims that were not judged keep theirs."""
    judged = [row for row in rows if row.status != "error" and row.reason != "deselected"]
    stale = {entry for row in judged if (entry := baseline.entry_for(row)) and not _still_true(entry, row)}
    stale |= set(baseline.unknown(rows))
    kept = Baseline(baseline.path, [entry for entry in baseline.entries if entry not in stale])
    name_subjects = bool(baseline.other_subjects) or len({row.subject for row in rows}) > 1
    failed = {row.key for row in rows if row.status == "failed"}
    runtimes = Counter(row.key[:2] for row in rows if row.against != "live")
    added = []
    for row in judged:
        entry = kept.entry_for(row)
        if (entry is None or not _still_true(entry, row)) and _needs_entry(row, policy, failed):
            name_runtime = row.against == "live" or runtimes[row.key[:2]] > 1
            added.append(_entry(row, baseline.entry_for(row), name_subjects, name_runtime))
    removed = [entry for entry in baseline.entries if entry in stale]
    if added or removed or not baseline.entries:
        _save(baseline.path, _edited(baseline.path, added, removed))
    lines = [f"No longer excused: {entry.claim} ({entry.reason})" for entry in removed if entry.status != "passed"]
    lines += [f"Newly excused: {entry.claim}" for entry in added if entry.status != "passed"]
    return [*lines, f"Baseline {baseline.path}: {len(added)} added, {len(removed)} removed."]


def _still_true(entry: Entry, row: Row) -> bool:
    # A failure that another one hides has not been fixed, and its reason will be wanted again.
    return entry.status == row.status or (entry.status == "failed" and row.reason == "blocked")


def _needs_entry(row: Row, policy: Policy, failed: set[tuple[str, str, str]]) -> bool:
    if row.is_explored:
        return row.status == "failed" and not excuse_for(row, policy)
    if row.status != "not_run" or policy.requires(row) or row.reason in ("not_exercised", "unsupported"):
        return True
    # A blocked claim is excused with its cause, unless that was deselected and so gets no entry.
    causes = [cause for cause in row.blocked_by if (row.subject, cause, row.against) not in failed]
    return any(policy.entry_for(row, cause) is None for cause in causes)


def _entry(row: Row, earlier: Entry | None, name_subject: bool, name_runtime: bool) -> Entry:
    assert row.status != "error"
    seen = " ".join(row.message.split()) or row.reason or row.status
    reason = f"Not reviewed. {seen[:_REASON_CHARACTERS]}{'…' * (len(seen) > _REASON_CHARACTERS)}"
    return Entry(
        row.id,
        row.status,
        earlier.reason if earlier and earlier.status == row.status else reason,
        row.subject if name_subject else None,
        row.against if name_runtime else None,
    )


def _edited(path: Path, added: Sequence[Entry], removed: Sequence[Entry]) -> str:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    data = yaml.load((path.read_bytes() if path.exists() else b"") or _NEW_FILE)
    for section in ("excused", "passed"):
        key = next((key for key in data if key.lower() == section), section)
        if not data.get(key):
            data[key] = []
        for entry in reversed(removed):
            if entry.section == section:
                del data[key][entry.index]
        data[key].extend(_to_data(entry) for entry in added if entry.section == section)
    text = io.StringIO()
    yaml.dump(data, text)
    return text.getvalue()


def _to_data(entry: Entry) -> Any:
    data = {"claim": entry.claim, "subject": entry.subject, "against": entry.against}
    if entry.status != "passed":
        data |= {"status": entry.status, "reason": DoubleQuotedScalarString(entry.reason)}
    data = {key: value for key, value in data.items() if value is not None}
    return data if len(data) > 1 else entry.claim


def _save(path: Path, text: str) -> None:
    """The old file stays whole until the new one is."""
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".new-") as staging:
            new = Path(staging, target.name)
            new.write_text(text, encoding="utf-8")
            if target.exists():
                shutil.copymode(target, new)
            os.replace(new, target)
    except OSError as error:
        raise BadInput(f"Cannot write the baseline to {path}: {error.strerror}.") from None
