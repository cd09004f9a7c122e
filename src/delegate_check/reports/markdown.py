"""Renders evidence.md."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from delegate_check.engine.gate.evidence import Evidence, Exploration, Provenance, Row
from delegate_check.engine.matrix.format import HEADERS

from .coverage import coverage_left_out, coverage_summary, unreached
from .hooks import example_for
from .refusals import number_refusals
from .text import (
    WARNING_FACTS,
    caveats,
    facts,
    fold_deselected,
    has_story,
    next_step,
    not_run_summary,
    notes_of,
    one_line,
    ran_against,
    refusal_lead,
    replay_command,
    result_word,
    source_of,
    tally,
    timeline_lines,
    unjudged_count,
    why_not_run,
)
from .variants import faults_by_place, has_variants, name_of, other_unpassed_variants, variants_summary

_MARKUP = re.compile(r"[\\`*_\[\]|~!#$@]|(?<=\w):(?=//)|(?<=www)\.")


def escaped(text: str) -> str:
    entities = one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _MARKUP.sub(r"\\\g<0>", entities)


def code(text: str) -> str:
    """Format text as a code span on one line. Text that could end the span is escaped instead."""
    return escaped(text) if re.search(r"[`|<>\\]", text) else f"`{one_line(text)}`"


def prose(text: str) -> str:
    """Escape all Markdown in a sentence, except its code spans."""
    pieces = text.split("`")
    if len(pieces) % 2 == 0:
        return escaped(text)
    return "".join(code(piece) if index % 2 and piece else escaped(piece) for index, piece in enumerate(pieces))


def render_markdown(evidence: Evidence, *, stories: bool = True) -> str:
    evidence, refusals = number_refusals(evidence)
    shard = f" Shard {escaped(evidence.shard)}." if evidence.shard else ""
    lines = ["# Evidence", "", f"{tally(evidence.claims)}. Seed {evidence.seed}.{shard}", ""]
    if gate := evidence.gate:
        lines += [f"**{escaped(gate.explanation)}**", ""]
        lines += [f"- {code(one.claim)}: {prose(one.sentence)}\n" for one in gate.objections]
    if reasons := not_run_summary(evidence.claims):
        lines += [f"Of those not run, {reasons}. None of these counts as passed.", ""]
    if excused := [code(row.id) for row in evidence.claims if row.excused and row.status == "failed"]:
        lines += [f"Failed, and excused by the baseline: {', '.join(dict.fromkeys(excused))}.", ""]
    lines += [f"**{one.name.capitalize()}:** {prose(one.text)} {one.reach}\n" for one in refusals]
    for subject, group in groupby(evidence.claims, key=lambda row: row.subject):
        lines += _subject(evidence, subject, list(group), stories)
    if evidence.coverage is not None:
        lines += [
            "## Coverage",
            "",
            prose(" ".join([coverage_summary(evidence.coverage), *coverage_left_out(evidence)])),
            "",
        ]
        lines += [f"- {code(one.place)} {one.what}: {code(one.source)}" for one in unreached(evidence.coverage)] + [""]
    lines += [line for exploration in evidence.explorations for line in _exploration(exploration)]
    return "\n".join(lines)


def table_row(cells: tuple[str, ...]) -> str:
    return f"| {' | '.join(cells)} |"


def _subject(evidence: Evidence, subject: str, rows: Sequence[Row], stories: bool) -> Iterator[str]:
    provenance = evidence.provenance(subject)
    shown, folded = fold_deselected(rows, evidence.objections_by_row())
    yield from (f"## {escaped(subject)}", "")
    if source := source_of(rows):
        yield f"- Source: {code(source)}"
    for label, text in facts(provenance, rows).items():
        yield f"- **{label}:** {prose(text)}" if label in WARNING_FACTS else f"- {label}: {code(text)}"
    yield ""
    if shown:
        yield from (table_row(HEADERS), "|---" * len(HEADERS) + "|")
        yield from (*(_claim_row(row, provenance) for row in shown), "")
    yield from (f"{len(alike)} {result}. {prose(next_step(alike[0]))}\n" for result, alike in folded.items())
    yield from (f"{escaped(heading)}: {prose(text)}\n" for heading, text in caveats(rows))
    if stories:
        yield from (line for row in rows if has_story(row) for line in _story(row))
        if tried := [line for row in rows if has_variants(row) for line in _variants(row)]:
            yield from ("### What each claim tried", "", *tried, "")


def _claim_row(row: Row, provenance: Provenance | None) -> str:
    result = f"**{result_word(row)}**" if row.status in ("failed", "error") else escaped(result_word(row))
    remarks = [prose(why_not_run(row))] if row.status == "not_run" else []
    if example := example_for(row, provenance):
        remarks.append(f"{prose(example.where)}: {code(example.code)}")
    if row.refusals and row.reason != "unsupported":
        remarks.append(f"{refusal_lead(row).capitalize()} {', '.join(row.refusals)}.")
    if row.excused:
        remarks.append(f"Excused: {prose(row.excused)}")
    evidence = [f"{escaped(row.evidence)}."] if row.evidence else []
    if row.unjudged:
        reasons = "; ".join(f"{prose(why.rstrip('.'))} ({count:,})" for why, count in row.unjudged.items())
        evidence.append(f"{unjudged_count(row)}: {reasons}.")
    if row.command:
        evidence.append(code(row.command))
    outcome = f"{result}, {escaped(ran_against(row))}"
    return table_row(
        (
            f"{code(row.id)} ({row.level}) {prose(row.claim)}",
            prose(row.failure),
            escaped(row.owner),
            " ".join(evidence),
            prose(row.negative_case),
            f"{outcome}. {' '.join(remarks)}" if remarks else outcome,
        )
    )


def _variants(row: Row) -> Iterator[str]:
    yield f"- {code(row.id)}, {row.against}: {variants_summary(row)}"
    for variant in row.variants:
        runs = f" in {variant.runs:,} runs" if variant.runs > 1 else ""
        # The result comes first, since a name such as `1. x` would start a list of its own.
        line = f"  - {escaped(result_word(variant).capitalize())}{runs}: {prose(name_of(variant))}"
        yield f"{line}. {prose(variant.message)}" if variant.message else line
        for faults, places in faults_by_place(variant):
            yield f"    - At {', '.join(map(code, places))}: {prose('; '.join(faults))}"


def _story(row: Row) -> Iterator[str]:
    variant = f": {escaped(row.variant)}" if row.variant else ""
    yield from (
        f"### {escaped(result_word(row).capitalize())}: {code(row.id)}{variant}",
        "",
        f"Seen: {prose(row.message)}",
        "",
    )
    if row.timeline:
        # Each line starts with its time, so none can close the code fence.
        yield from ("```text", *timeline_lines(row.timeline), "```", "")
    for group in other_unpassed_variants(row):
        names = prose("; ".join(map(name_of, group)))
        yield from (f"Also {escaped(result_word(group[0]))}: {names}. {prose(group[0].message)}", "")
    for note in notes_of(row):
        yield from (f"Note: {prose(note)}", "")
    if row.advice:
        yield from (f"Fix: {prose(row.advice)}", "")
    if row.replay:
        yield from (f"Replay, from this folder: {code(replay_command(row))}", "")


def _exploration(exploration: Exploration) -> Iterator[str]:
    yield from (f"## Exploration of {escaped(exploration.subject)}", "")
    lost = f" {exploration.lost_runs:,} more were lost with their worker." if exploration.lost_runs else ""
    ending = ", and interrupted" if exploration.interrupted else ""
    yield from (f"{exploration.runs:,} runs with seed {exploration.seed}{ending}.{lost}", "")
    if exploration.inconclusive_runs:
        yield from (f"{exploration.inconclusive_runs:,} of them gave no verdict.", "")
        yield from (*(f"- {count:,}: {prose(why)}" for why, count in exploration.why_inconclusive.items()), "")
    yield from ("| Fault fired or situation reached | Runs |", "|---|---:|")
    for name, count in (*exploration.faults.items(), *exploration.situations.items()):
        yield f"| {escaped(name)} | {count:,} |"
    yield ""
