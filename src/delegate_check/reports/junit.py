"""Renders junit.xml: a test suite for each subject, and a test case for each row.

It contains a failure or an error exactly when the gate does not hold, since CI servers go by those alone.
"""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from delegate_check.engine.gate.decision import Exit, decide
from delegate_check.engine.gate.evidence import Evidence, Objection, Row

from .text import caveats, facts, notes_of, one_line, replay_command, timeline_lines, why_not_run

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render_junit(evidence: Evidence) -> str:
    root = Element("testsuites", name="delegate-check")
    gate = evidence.gate or decide(evidence.claims).to_gate()
    objections, failing = evidence.objections_by_row(), set(gate.failing)
    suites: dict[str, Element] = {}
    for row in evidence.claims:
        if row.subject not in suites:
            suites[row.subject] = SubElement(root, "testsuite", name=one_line(row.subject))
            _add_properties(suites[row.subject], evidence, row.subject)
        name = row.id if row.against == "simulated" else f"{row.id} ({row.against})"
        case = SubElement(suites[row.subject], "testcase", classname=one_line(row.subject), name=one_line(name))
        _add_outcome(case, row, objections.get(row.key, []), row.level == "must" or row.key in failing)
    if unknown := [one for one in gate.objections if one.kind == "unknown"]:
        suite = SubElement(root, "testsuite", name="baseline")
        for objection in unknown:
            name = one_line(f"{objection.claim} (line {objection.line})")
            case = SubElement(suite, "testcase", classname="baseline", name=name)
            _add(case, "failure", objection.kind, objection.sentence)
    if gate.exit_code and root.find(".//failure") is None and root.find(".//error") is None:
        case = SubElement(SubElement(root, "testsuite", name="gate"), "testcase", classname="gate", name="gate")
        is_inconclusive = gate.exit_code == Exit.INCONCLUSIVE
        _add(case, *(("error", "inconclusive") if is_inconclusive else ("failure", "gate")), gate.explanation)
    for group in (root, *root):
        group.set("tests", str(len(group.findall(".//testcase"))))
        for attribute, tag in _COUNTED.items():
            group.set(attribute, str(len(group.findall(f".//{tag}"))))
    del root.attrib["skipped"]  # The schema of Jenkins's xUnit plugin allows it only on a suite.
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_properties(suite: Element, evidence: Evidence, subject: str) -> None:
    properties = SubElement(suite, "properties")
    rows = [row for row in evidence.claims if row.subject == subject]
    values = {"delegate-check": evidence.version, **facts(evidence.provenance(subject), rows)}
    for name, value in [*values.items(), *caveats(rows)]:
        SubElement(properties, "property", name=one_line(name.lower()), value=one_line(value))


def _add_outcome(case: Element, row: Row, objections: Sequence[Objection], gates: bool) -> None:
    if row.status == "error":
        _add(case, "error", "error", row.message, _details(row))
    elif objections:
        _add(case, "failure", objections[0].kind, " ".join(one.sentence for one in objections), _details(row))
    elif row.status == "failed" and row.excused:
        _add(case, "skipped", "excused", f"failed, and excused by the baseline: {row.excused}", _details(row))
    elif row.status == "failed" and gates:
        _add(case, "failure", row.level, row.message, _details(row))
    elif row.status == "failed":
        _add(
            case, "skipped", row.level, f"failed, which fails the gate only with --strict: {row.message}", _details(row)
        )
    elif row.status == "not_run":
        story = _details(row) if row.timeline else []
        _add(case, "skipped", row.reason or "", f"not run ({row.reason}): {why_not_run(row)}", story)


def _add(case: Element, tag: str, kind: str, message: str, details: Sequence[str] = ()) -> None:
    """Jenkins shows the attribute and GitLab the text, so set both. `one_line` escapes all that XML forbids."""
    outcome = SubElement(case, tag, type=kind, message=one_line(message))
    outcome.text = "\n".join(map(one_line, [message, *details])).rstrip()


def _details(row: Row) -> list[str]:
    lines = ["", f"Claim ({row.level}): {row.claim}"]
    lines += [f"Variant: {row.variant}"] if row.variant else []
    lines += [f"Seen: {row.message}"] if row.excused else []
    lines += ["", *timeline_lines(row.timeline), ""]
    lines += [f"Note: {note}" for note in notes_of(row)]
    lines += [f"Fix: {row.advice}"] if row.advice else []
    return lines + ([f"Replay: {replay_command(row)}"] if row.replay else [])
