"""evidence.md"""

import re
from collections.abc import Iterator
from itertools import groupby

from delegate_check.engine.gate.evidence import Evidence, Exploration, Row

from .coverage import coverage_summary, unreached
from .text import (
    caveats,
    facts,
    has_story,
    notes_of,
    one_line,
    replay_command,
    result_word,
    tally,
    timeline_lines,
    why_not_run,
)

_MARKUP = re.compile(r"[\\`*_\[\]|~!#$@]|(?<=\w):(?=//)|(?<=www)\.")
_COLUMNS = ("Claim", "Failure surface", "Owner", "Direct evidence", "Negative case", "Result")


def escaped(text: str) -> str:
    entities = one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _MARKUP.sub(r"\\\g<0>", entities)


def code(text: str) -> str:
    """For one line of a table or a paragraph. Text that could end the span is shown escaped instead."""
    return escaped(text) if re.search(r"[`|<>\\]", text) else f"`{one_line(text)}`"


def prose(text: str) -> str:
    """Keeps the code spans of a sentence, and nothing else of its markup."""
    pieces = text.split("`")
    if len(pieces) % 2 == 0:
        return escaped(text)
    return "".join(code(piece) if index % 2 and piece else escaped(piece) for index, piece in enumerate(pieces))


def render_markdown(evidence: Evidence, *, stories: bool = True) -> str:
    shard = f" Shard {escaped(evidence.shard)}." if evidence.shard else ""
    lines = ["# Evidence", "", f"{tally(evidence.claims)}. Seed {evidence.seed}.{shard}", ""]
    if gate := evidence.gate:
        lines += [f"**{escaped(gate.explanation)}**", ""]
        lines += [f"- {code(one.claim)}: {prose(one.sentence)}\n" for one in gate.objections]
    for subject, group in groupby(evidence.claims, key=lambda row: row.subject):
        rows = list(group)
        lines += [f"## {escaped(subject)}", ""]
        lines += [f"- {label}: {code(text)}" for label, text in facts(evidence.provenance(subject)).items()]
        lines += ["", table_row(_COLUMNS), "|---" * len(_COLUMNS) + "|"]
        lines += [*map(_claim_row, rows), ""]
        lines += [f"{escaped(heading)}: {prose(text)}\n" for heading, text in caveats(rows)]
        lines += [line for row in rows if stories and has_story(row) for line in _story(row)]
    if evidence.coverage is not None:
        lines += ["## Coverage", "", coverage_summary(evidence.coverage), ""]
        lines += [f"- {code(one.place)} {one.what}: {code(one.source)}" for one in unreached(evidence.coverage)] + [""]
    lines += [line for exploration in evidence.explorations for line in _exploration(exploration)]
    return "\n".join(lines)


def table_row(cells: tuple[str, ...]) -> str:
    return f"| {' | '.join(cells)} |"


def _claim_row(row: Row) -> str:
    result = f"**{result_word(row)}**" if row.status in ("failed", "error") else escaped(result_word(row))
    why = f". {prose(why_not_run(row))}" if row.status == "not_run" else ""
    why += f"{' ' if why else '. '}Excused: {prose(row.excused)}" if row.excused else ""
    return table_row(
        (
            f"{code(row.id)} ({row.level}) {prose(row.claim)}",
            prose(row.failure),
            escaped(row.owner),
            " ".join(filter(None, [row.evidence and f"{escaped(row.evidence)}.", row.command and code(row.command)])),
            prose(row.negative_case),
            f"{result}, {row.against}{why}",
        )
    )


def _story(row: Row) -> Iterator[str]:
    variant = f": {escaped(row.variant)}" if row.variant else ""
    yield from (
        f"### {escaped(result_word(row).capitalize())}: {code(row.id)}{variant}",
        "",
        f"Seen: {prose(row.message)}",
        "",
    )
    if row.timeline:
        # Each line starts with its time, so none can close the fence.
        yield from ("```text", *timeline_lines(row.timeline), "```", "")
    for note in notes_of(row):
        yield from (f"Note: {prose(note)}", "")
    if row.advice:
        yield from (f"Fix: {prose(row.advice)}", "")
    if row.replay:
        yield from (f"Replay, from this folder: {code(replay_command(row))}", "")


def _exploration(exploration: Exploration) -> Iterator[str]:
    yield from (f"## Exploration of {escaped(exploration.subject)}", "")
    lost = f" {exploration.lost_runs:,} more were lost with their worker." if exploration.lost_runs else ""
    yield from (f"{exploration.runs:,} runs with seed {exploration.seed}.{lost}", "")
    if exploration.inconclusive_runs:
        yield from (f"{exploration.inconclusive_runs:,} of them gave no verdict.", "")
        yield from (*(f"- {count:,}: {prose(why)}" for why, count in exploration.why_inconclusive.items()), "")
    yield from ("| Fault fired or situation reached | Runs |", "|---|---:|")
    for name, count in (*exploration.faults.items(), *exploration.situations.items()):
        yield f"| {escaped(name)} | {count:,} |"
    yield ""
