"""Fills the marked parts of docs/reference/field.md, and says where the records do not support it."""

import re
from collections import Counter
from collections.abc import Iterable
from statistics import median

from .programs import HERE, Matrix, Program, glue_of

PAGE = HERE.parent / "docs/reference/field.md"
_VERDICTS = {"confirmed": "confirmed", "deliberate": "deliberate", "glue": "the glue's", "false-alarm": "false alarms"}
_RANK = ("false-alarm", "confirmed", "deliberate", "glue")
"""A row with several causes counts under the first of these, so that a true failure hides no false alarm."""


def updated(page: str, programs: list[Program]) -> str:
    tried = [program for program in programs if program.matrices("latest")]
    parts = {"figures": _figures(tried), "programs": _programs(programs), "faults": _faults(tried)}
    parts |= {"summary": _summary(tried), "false alarms": _false_alarms(tried)}
    marked = re.compile(rf"(<!-- ({'|'.join(parts)}) -->\n).*?(<!-- end -->)", re.S)
    return marked.sub(lambda found: f"{found[1]}{parts[found[2]]}\n{found[3]}", page)


def problems_of(program: Program) -> Iterable[str]:
    notes, latest = program.notes, program.matrices("latest")
    matrices = [*program.matrices("first-try"), *latest]
    if matrices and not (notes.signals and notes.contacts):
        yield "program.toml does not say how it signals processes and what it contacts."
    if {path.stem: glue_of(path) for path in program.subjects} != {one.subject: one.glue for one in latest}:
        yield "A subject has changed since it was last run."
    failures = sorted({(one.subject, claim) for one in matrices for claim in one.failed})
    for subject, claim in failures:
        if not _verdict(program, subject, claim):
            yield f"No finding explains {subject}:{claim}."
    for name, finding in notes.findings.items():
        if not any(finding.explains(*failure) for failure in failures):
            yield f"The finding {name} explains no failed row."
        if finding.verdict == "confirmed" and name not in (program.read("reproduced") or {}):
            yield f"The finding {name} is not reproduced."


def _verdict(program: Program, subject: str, claim: str) -> str | None:
    verdicts = {one.verdict for one in program.notes.findings.values() if one.explains(subject, claim)}
    return next((verdict for verdict in _RANK if verdict in verdicts), None)


def _first_verdicts(programs: list[Program]) -> Counter[str | None]:
    return Counter(
        _verdict(program, subject, claim)
        for program in programs
        for subject, claim in {(one.subject, claim) for one in program.matrices("first-try") for claim in one.failed}
    )


def _figures(programs: list[Program]) -> str:
    groups = {f"Batch {number}": [one for one in programs if one.batch == number] for number in _batches(programs)}
    groups |= {"Not seen before": [one for one in programs if not one.seen_before], "All": programs}
    rows = []
    for name, group in groups.items():
        verdicts = _first_verdicts(group)
        false, failed = verdicts["false-alarm"], verdicts.total()
        conclusive = sum(all(matrix.is_conclusive for matrix in one.matrices("latest")) for one in group)
        at_once = sum(all(matrix.is_conclusive for matrix in one.matrices("first-try")) for one in group)
        faults = sum(finding.verdict == "confirmed" for one in group for finding in one.notes.findings.values())
        glue = f"{median(_glue(one) for one in group):g}" if group else ""
        share = f"{false} of {failed} ({false / max(failed, 1):.1%})"
        rows.append((name, len(group), at_once, conclusive, glue, share, faults))
    headers = ("", "Programs", "Conclusive at once", "Conclusive now", "Median glue")
    return _table((*headers, "False alarms among first failures", "Confirmed faults"), rows)


def _batches(programs: list[Program]) -> list[int]:
    return sorted({program.batch for program in programs})


def _glue(program: Program) -> int:
    return max(len(matrix.glue) for matrix in program.matrices("latest"))


def _programs(programs: list[Program]) -> str:
    rows = []
    for program in programs:
        package, version = program.package_and_version
        version = f"{'PyPI' if program.pypi else 'npm'} {version}{'†' if program.seen_before else ''}"
        if not (latest := program.matrices("latest")):
            why = f"Dropped: {program.dropped}" if program.dropped else "Not run yet"
            rows.append((package, version, program.route, "", why))
            continue
        name = f"[{package}](../../field/programs/{program.name})"
        route = program.route + " (whole program)" * any(path.suffix == ".args" for path in program.subjects)
        rows.append((name, version, route, _glue(program), "; ".join(map(_result, latest))))
    return _table(("Program", "Version", "Route", "Glue", "Passed/failed/not run"), rows)


def _result(matrix: Matrix) -> str:
    route = matrix.subject.removeprefix("subject").strip("_").replace("_", "-")
    counts = f"{matrix.passed}/{len(matrix.failed)}/{matrix.not_run + len(matrix.unsupported)}"
    return f"{route} {counts}{'' if matrix.is_conclusive else ' (inconclusive)'}".strip()


def _confirmed(program: Program) -> list[tuple[str, str, str]]:
    """Each fault's name, its sentence, and what it was reproduced against."""
    seen = program.read("reproduced") or {}
    findings = program.notes.findings.items()
    return [
        (name, one.says, seen[name]["against"]) for name, one in findings if one.verdict == "confirmed" and name in seen
    ]


def _summary(programs: list[Program]) -> str:
    faults = [against for program in programs for *_, against in _confirmed(program)]
    real, faulty = sum(against.startswith("real") for against in faults), sum(map(bool, map(_confirmed, programs)))
    verdicts = _first_verdicts(programs)
    labels = ", ".join(f"{verdicts[key]} {words}" for key, words in _VERDICTS.items())
    return (
        f"We confirmed **{len(faults)} faults** in {faulty} of {len(programs)} programs: {real} against a real agent "
        f"or server, and {len(faults) - real} against a stub.\n"
        f"The first tries had {verdicts.total()} failures: {labels}."
    )


def _faults(programs: list[Program]) -> str:
    lines = []
    for program in filter(_confirmed, programs):
        lines.append(f"- **{program.name}**")
        script = f"../../field/programs/{program.name}/reproduce.py"
        lines += [f"  - {says} ([{name}]({script}), {against})" for name, says, against in _confirmed(program)]
    return "\n".join(lines)


def _false_alarms(programs: list[Program]) -> str:
    rows = []
    for program in programs:
        findings = program.notes.findings.values()
        failures = [(one.subject, claim) for one in program.matrices("latest") for claim in one.failed]
        true_findings = [one for one in findings if one.verdict != "false-alarm"]
        unexplained = [row for row in failures if not any(one.explains(*row) for one in true_findings)]
        for finding in (one for one in findings if one.verdict == "false-alarm"):
            remains = any(finding.explains(*row) for row in unexplained)
            rows.append((program.name, finding.says, "Remains" if remains else "Fixed"))
    return _table(("Program", "What we got wrong", "Now"), rows)


def _table(headers: tuple[str, ...], rows: Iterable[tuple[object, ...]]) -> str:
    lines = [" | ".join(str(cell).replace("|", "\\|") for cell in row) for row in (headers, *rows)]
    lines = [f"| {line} |" for line in lines]
    return "\n".join([lines[0], "|---" * len(headers) + "|", *lines[1:]])
