"""Reports to GitHub Actions: annotations on standard output, and the step summary."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from delegate_check.engine.gate.decision import Exit, Policy
from delegate_check.engine.gate.evidence import Evidence, Row

from .markdown import render_markdown
from .text import one_line, replay_command, result_word, tally

MAX_SUMMARY_BYTES = 1024 * 1024
MAX_ANNOTATIONS = 10
MAX_ANNOTATION_CHARACTERS = 4096
_TITLE_CHARACTERS = 200
_CUT = "\nThe rest is left out here. It is in evidence.md.\n"
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})

_Annotation = tuple[dict[str, str], list[str]]


def report_to_github(evidence: Evidence, policy: Policy, out: Path) -> None:
    """Does nothing outside GitHub Actions."""
    if os.environ.get("GITHUB_ACTIONS") == "true":
        for line in annotations(evidence, policy, out):
            print(line, flush=True)
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            _append_summary(evidence, path)
        except OSError as error:
            # Only warn: a missing summary must not change the exit code.
            print(one_line(f"Cannot write the step summary to {path}: {error.strerror}."), file=sys.stderr)


def _append_summary(evidence: Evidence, path: str) -> None:
    """Append the whole summary or nothing. Other steps write to the file too, so it cannot be replaced."""
    size = os.path.getsize(path) if os.path.exists(path) else 0
    try:
        with open(path, "ab") as file:
            file.write(summary(evidence, MAX_SUMMARY_BYTES - size).encode())
    except OSError:
        with suppress(OSError):
            os.truncate(path, size)
        raise


def summary(evidence: Evidence, max_bytes: int) -> str:
    """GitHub drops an oversized summary, so cut the details of failures first, and then the end of the table."""
    for stories in (True, False):
        text = f"\n{render_markdown(evidence, stories=stories)}{'' if stories else _CUT}"
        if len(text.encode()) <= max_bytes:
            return text
    whole_lines = text.encode()[: max(max_bytes - len(_CUT) - 1, 0)].rpartition(b"\n")[0]
    return f"{whole_lines.decode()}\n{_CUT}" if whole_lines else ""


def annotations(evidence: Evidence, policy: Policy, out: Path) -> Iterator[str]:
    """Yield an error for each thing that fails the gate, and a warning for each failure that does not."""
    errors: list[_Annotation] = []
    warnings: list[_Annotation] = []
    for row in evidence.claims:
        if row.status in ("failed", "error") and not row.excused:
            (errors if row.status == "error" or policy.gates(row) else warnings).append(_annotation_for(row, out))
    reported = {row.key for row in evidence.claims if row.status == "failed" and policy.gates(row)}
    for objection in evidence.gate.objections if evidence.gate else ():
        if objection.kind == "regressed" and objection.key in reported:
            continue
        place = {"file": _in_workspace(objection.file), "line": str(objection.line)} if objection.file else {}
        errors.append(({"title": f"{objection.claim}: {objection.kind}", **place}, [objection.sentence]))
    if evidence.gate and evidence.gate.exit_code == Exit.INCONCLUSIVE:
        errors.append(({"title": "delegate-check"}, [evidence.gate.explanation, tally(evidence.claims)]))
    for severity, found in (("error", errors), ("warning", warnings)):
        if len(found) > MAX_ANNOTATIONS:
            rest = [properties["title"] for properties, _ in found[MAX_ANNOTATIONS - 1 :]]
            found[MAX_ANNOTATIONS - 1 :] = [({"title": f"And {len(rest)} more"}, rest)]
        for properties, lines in found:
            yield _command(severity, properties, lines)


def _annotation_for(row: Row, out: Path) -> _Annotation:
    lines = [f"Seen: {row.message}", f"Subject: {row.subject}, against {row.against}"]
    lines += [f"Replay: {replay_command(row, out)}"] if row.replay else []
    lines += [f"Fix: {row.advice}"] if row.advice else []
    return {"title": f"{row.id} {result_word(row)} ({row.level})"}, lines


def _in_workspace(file: str) -> str:
    return os.path.relpath(file, os.environ.get("GITHUB_WORKSPACE") or ".")


def _command(severity: str, properties: dict[str, str], lines: list[str]) -> str:
    pairs = [
        f"{key}={one_line(value)[:_TITLE_CHARACTERS].translate(_PROPERTY_ESCAPES)}" for key, value in properties.items()
    ]
    command = f"::{severity} {','.join(pairs)}::" + "\n".join(map(one_line, lines)).translate(_MESSAGE_ESCAPES)
    if len(command) <= MAX_ANNOTATION_CHARACTERS:
        return command
    cut = command[: MAX_ANNOTATION_CHARACTERS - 3]
    return f"{cut[:-2]}{cut[-2:].partition('%')[0]}..."  # Do not cut an escape in half.
