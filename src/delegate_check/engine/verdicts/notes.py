"""Which of the fakes' notes explain a failure. The others stay with their requests in the timeline."""

from collections.abc import Iterable, Mapping, Sequence, Set

from delegate_check.scenarios.story import Moment


def explaining_notes(
    timeline: Sequence[Moment], claims: Set[str] = frozenset(), tables: Iterable[Mapping[str, Sequence[str]]] = ()
) -> list[str]:
    """Those of the calls that decided it. `claims` are what failed, and `tables` each suite's `notes`."""
    calls: list[list[Moment]] = [[]]
    for moment in timeline:
        calls += [[]] * (moment.kind == "call")
        calls[-1].append(moment)
    # What a host stores is read back by calls that send nothing.
    last = [call for call in calls if any(moment.kind == "request" for moment in call)][-1:]
    deciding = [call for call in calls if any(moment.mark and moment.kind == "request" for moment in call)] or last
    notes = dict.fromkeys(note for call in deciding for moment in call for note in moment.notes)
    reserved = [pair for table in tables for pair in table.items()]
    owners = {note: {one for words, theirs in reserved if words in note for one in theirs} for note in notes}
    return [note for note in notes if not owners[note] or owners[note] & claims]
