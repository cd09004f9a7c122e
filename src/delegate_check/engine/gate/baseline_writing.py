"""`--write-baseline`: updates the baseline file.

Entries that are still true stay exactly as their author wrote them.
"""

import codecs
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from delegate_check.scenarios.documents import MAX_FILE_BYTES, BadInput, Location, parse_document, read_bytes

from ..verdicts.rows import Key
from .baseline import FORMAT, Baseline, Entry, entries_of
from .decision import Policy, excuse_for
from .evidence import Row
from .files import write_files
from .variants import failed_variants
from .yaml_editing import edited, without_aliases

_REASON_CHARACTERS = 200
_NEW_FILE = f"""\
# Known results, for `delegate-check run --baseline`. Replace each reason with why the result is tolerated.
# `--write-baseline` keeps the entries that are still true.
format: {FORMAT}
"""
_Variants = tuple[str, ...]


def write_baseline(baseline: Baseline, rows: Sequence[Row], policy: Policy) -> list[str]:
    """Update the file, and return a line of text for each change. Claims that were not judged keep their entries."""
    judged = [row for row in rows if row.status != "error" and row.reason != "deselected"]
    by_key = {row.key: row for row in rows}
    wanted: dict[Entry, set[_Variants | None]] = {entry: {None} for entry in baseline.unmatched_entries(rows)}
    for row in judged:
        if entry := baseline.entry_for(row):
            wanted.setdefault(entry, set()).add(_updated_variants(entry, row, by_key))
    # If one entry covers several rows whose results now differ, it is replaced by one entry per row.
    removed = [entry for entry in baseline.entries if None in (own := wanted.get(entry, ())) or len(own) > 1]
    kept = Baseline(baseline.path, [entry for entry in baseline.entries if entry not in removed])
    changed = {entry: new for entry in kept.entries for new in wanted.get(entry, ()) if new and new != entry.variants}
    name_subjects = bool(baseline.other_subjects) or len({row.subject for row in rows}) > 1
    runtimes = Counter(row.key[:2] for row in rows if row.against != "live")
    added = []
    for row in judged:
        entry, earlier = kept.entry_for(row), baseline.entry_for(row)
        if entry and (entry is earlier or _updated_variants(entry, row, by_key) == changed.get(entry, entry.variants)):
            continue
        subject = row.subject if name_subjects else None
        against = row.against if row.against == "live" or runtimes[row.key[:2]] > 1 else None
        if earlier and (variants := _updated_variants(earlier, row, by_key)) is not None:
            added.append(replace(earlier, subject=subject, against=against, variants=variants))
        elif _needs_entry(row, policy, by_key):
            added.append(replace(_new_entry(row), subject=subject, against=against))
    if added or removed or changed or not baseline.entries:
        expected = [replace(entry, variants=changed.get(entry, entry.variants)) for entry in kept.entries]
        _save(baseline.path, *_edits(added, removed, changed), [*expected, *added])
    lines = [f"No longer excused: {entry.claim} ({entry.reason})" for entry in removed if entry.status != "passed"]
    lines += [f"Newly excused: {entry.claim}" for entry in added if entry.status != "passed"]
    for entry, variants in changed.items():
        verb = "Newly excused" if entry.variants else "Still excused"
        lines += [f"No longer excused: {entry.claim}, `{name}`" for name in entry.variants if name not in variants]
        lines += [f"{verb}: {entry.claim}, `{name}`" for name in variants if name not in entry.variants]
    counts = f"{len(added)} added, {len(removed)} removed" + (f", {len(changed)} changed" if changed else "")
    return [*lines, f"Baseline {baseline.path}: {counts}."]


def _updated_variants(entry: Entry, row: Row, rows: Mapping[Key, Row]) -> _Variants | None:
    """Return the variants that the entry should list now, or None if the entry is stale."""
    if entry.status != "failed":
        return () if entry.status == row.status else None
    # A blocked failure is only hidden by another one. It is not fixed, so its entry stays.
    may_fail = row.status == "failed" or row.reason == "blocked"
    fixed = entry.fixed_variants(row, rows)
    new = entry.new_failures(row) if entry.variants else failed_variants(row)
    names = (*(name for name in entry.variants if name not in fixed), *new)
    if entry.variants and row.status == "passed":
        return names or None
    return names if may_fail and (names or not entry.variants) else None


def _needs_entry(row: Row, policy: Policy, rows: Mapping[Key, Row]) -> bool:
    if row.is_explored:
        return row.status == "failed" and not excuse_for(row, policy)
    if row.status != "not_run" or policy.requires(row) or row.reason in ("not_exercised", "unsupported"):
        return True
    # A blocked claim is excused with its cause, unless that was deselected and so gets no entry.
    causes = [(cause, rows.get((row.subject, cause, row.against))) for cause in row.blocked_by]
    return any(policy.entry_for(row, cause) is None and not (one and one.status == "failed") for cause, one in causes)


def _new_entry(row: Row) -> Entry:
    assert row.status != "error"
    seen = " ".join(row.message.split()) or row.reason or row.status
    reason = f"Not reviewed. {seen[:_REASON_CHARACTERS]}{'…' if len(seen) > _REASON_CHARACTERS else ''}"
    return Entry(row.id, row.status, "" if row.status == "passed" else reason, variants=tuple(failed_variants(row)))


def _edits(
    added: Sequence[Entry], removed: Sequence[Entry], changed: Mapping[Entry, _Variants]
) -> tuple[set[Location], dict[Location, list[Any]]]:
    removals: set[Location] = {(entry.section, entry.index) for entry in removed}
    additions: dict[Location, list[Any]] = {
        (section,): [_to_data(entry) for entry in added if entry.section == section]
        for section in ("excused", "passed")
    }
    for entry, variants in changed.items():
        place = (entry.section, entry.index, "variants")
        removals |= {(*place, index) for index, name in enumerate(entry.variants) if name not in variants}
        additions[place] = [name for name in variants if name not in entry.variants]
    return removals, additions


def _to_data(entry: Entry) -> Any:
    data: dict[str, Any] = {"claim": entry.claim, "subject": entry.subject, "against": entry.against}
    if entry.status != "passed":
        data |= {"status": entry.status, "reason": entry.reason, "variants": list(entry.variants)}
    data = {key: value for key, value in data.items() if value}
    return data if len(data) > 1 else entry.claim


def _save(path: Path, removals: set[Location], additions: dict[Location, list[Any]], expected: list[Entry]) -> None:
    """Edit the file, keeping its encoding and line endings. The new text is parsed and checked before it is written."""
    content = (read_bytes(path) if path.exists() else b"") or _NEW_FILE.encode()
    encoding = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(content[:2], "utf-8")
    text = content.decode(encoding)
    mark, text = ("\ufeff", text[1:]) if text.startswith("\ufeff") else ("", text)
    newline = "\r\n" if "\r\n" in text else "\r" if "\r" in text else "\n"
    text = text.replace(newline, "\n")
    # An edit can break a YAML alias by removing or changing its anchor. If so, try again with the aliases expanded.
    for prepare in (str, without_aliases):
        new = (mark + edited(prepare(text), removals, additions).replace("\n", newline)).encode(encoding)
        with suppress(BadInput):
            if len(new) <= MAX_FILE_BYTES and _comparable(entries_of(parse_document(new, ""))) == _comparable(expected):
                break
    else:
        raise BadInput(f"Cannot update the baseline {path}: it would be too large, or its layout is too unusual.")
    try:
        write_files({path.resolve(): new})
    except OSError as error:
        raise BadInput(f"Cannot write the baseline to {path}: {error.strerror}.") from None


def _comparable(entries: Sequence[Entry]) -> set[Entry]:
    return {replace(entry, reason=entry.reason.strip(), index=0, line=0) for entry in entries}
