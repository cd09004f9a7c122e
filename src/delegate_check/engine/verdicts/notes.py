"""Picks the notes of the fakes that explain a failure. The other notes stay with their requests in the timeline."""

from collections.abc import Iterable, Mapping, Sequence, Set

from delegate_check.scenarios.timeline import Moment


def explaining_notes(
    timeline: Sequence[Moment], claims: Set[str] = frozenset(), tables: Iterable[Mapping[str, Sequence[str]]] = ()
) -> list[str]:
    """Return the notes from the calls that decided the verdict.

    `claims` are the claims that failed. `tables` holds each suite's `notes`, which reserve a note for certain claims.
    """
    calls: list[list[Moment]] = [[]]
    for moment in timeline:
        if moment.kind == "call":
            calls.append([])
        calls[-1].append(moment)
    # Use the last call that sent a request, since a host's state is read back by calls that send none.
    last = [call for call in calls if any(moment.kind == "request" for moment in call)][-1:]
    deciding = [call for call in calls if any(moment.mark and moment.kind == "request" for moment in call)] or last
    notes = dict.fromkeys(note for call in deciding for moment in call for note in moment.notes)
    reserved = [pair for table in tables for pair in table.items()]
    owners = {note: {one for words, theirs in reserved if words in note for one in theirs} for note in notes}
    return [note for note in notes if not owners[note] or owners[note] & claims]
