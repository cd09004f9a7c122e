"""Looks up, in the evidence, the claims that a row of the user's matrix cites."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import filter as matching_glob
from functools import cache

from delegate_check.scenarios.documents import BadInput, did_you_mean

from ..catalog.suites import claims_of, suite_names
from ..gate.evidence import Row
from .launches import Launch, with_options_of
from .results import Citation, Finding
from .sources import SubjectEvidence

_NOT_APPLICABLE = "not_applicable"


@dataclass(frozen=True)
class _Occurrence:
    finding: Finding
    row: Row
    checked: SubjectEvidence

    @property
    def precedence(self) -> tuple[int, bool, bool]:
        """Among equal results, prefer evidence of the present code, and then simulated evidence."""
        return self.finding.weight, self.checked.source.code == "present", self.finding.against == "simulated"


class CitedClaims:
    def __init__(self, checked: Iterable[SubjectEvidence], own_ids: Collection[str]) -> None:
        """`own_ids` are the ids of the scenarios in the settings, which may not be in the evidence yet."""
        self._own_ids = {claim_id.lower(): claim_id for claim_id in own_ids}
        self._seen: dict[str, dict[object, list[_Occurrence]]] = defaultdict(lambda: defaultdict(list))
        self._ids = cache(self._ids_matching)
        for one in checked:
            self.add(one)

    def add(self, checked: SubjectEvidence) -> None:
        for row in checked.rows:
            self._seen[row.id.lower()][checked.identity].append(_Occurrence(_finding(row, checked), row, checked))
        self._ids.cache_clear()

    def cite(self, name: str, against: Sequence[str]) -> Citation:
        """Collect every claim that `name` matches, for every subject it applies to. Raises BadInput if none does."""
        findings, not_applicable = [], []
        for claim_id in self._ids(name.lower()):
            subjects = list(self._seen.get(claim_id, {}).values())
            if not subjects:
                absent = {"kind": "claim", "name": claim_id, "status": "not_run", "message": "It is in no evidence."}
                findings += [Finding.model_validate(absent | {"against": runtime}) for runtime in against or [""]]
            elif applicable := list(filter(_applies, subjects)):
                findings += [finding for seen in applicable for finding in _deciding_findings(seen, against)]
            else:
                not_applicable.append(subjects)
        if findings:
            left_out = [subjects[0][0].finding.name for subjects in not_applicable]
            return Citation(kind="claim", name=name, findings=findings, not_applicable=left_out)
        findings = [
            one for subjects in not_applicable for seen in subjects for one in _deciding_findings(seen, against)
        ]
        return Citation(kind="claim", name=name, findings=findings)

    def launches(self, names: Iterable[str]) -> dict[Launch, list[str]]:
        """Return the subjects that these claims apply to, each with the ids of the claims to run on it."""
        found = defaultdict(list)
        for claim_id in dict.fromkeys(claim_id for name in names for claim_id in self._ids(name.lower())):
            for seen in filter(_applies, self._seen.get(claim_id, {}).values()):
                best = max(seen, key=lambda one: (one.row.against != "live", one.precedence))
                if best.checked.launch and not best.row.is_explored:
                    found[with_options_of(best.checked.launch, best.row)].append(best.row.id)
        return found

    def _ids_matching(self, glob: str) -> list[str]:
        if glob in self._seen:
            return [glob]
        if found := matching_glob(dict.fromkeys([*self._seen, *self._own_ids]), glob):
            return found
        built_in = [claim.id for suite in suite_names() for claim in claims_of(suite)]
        if found := matching_glob(built_in, glob):
            return found
        known = [*self._seen, *self._own_ids, *built_in]
        without_suite = [claim_id for claim_id in known if claim_id.partition(".")[2] == glob]
        suites = {f"{claim_id.partition('.')[0]}.*" for claim_id in known}
        hint = did_you_mean(without_suite[0] if without_suite else glob, [*known, *suites])
        raise BadInput(f"`{glob}` matches no claim.{hint or ' `delegate-check claims` lists ours.'}")


def _applies(seen: Sequence[_Occurrence]) -> bool:
    """A claim that cannot be run live may still apply, so live rows count only if there are no other rows."""
    reasons = {one.finding.reason for one in seen if one.finding.against != "live"} - {"deselected"}
    has_failed = any(one.finding.status == "failed" for one in seen)
    return has_failed or (reasons or {one.finding.reason for one in seen} - {"deselected"}) != {_NOT_APPLICABLE}


def _deciding_findings(seen: Sequence[_Occurrence], against: Sequence[str]) -> list[Finding]:
    """Pick the findings that decide one claim on one subject. A failure in any runtime counts, despite `against`."""
    if not against:
        return [max(seen, key=lambda one: one.precedence).finding]
    findings = []
    for runtime in dict.fromkeys([*against, *(one.finding.against for one in seen if one.finding.is_broken)]):
        if there := [one for one in seen if one.finding.against == runtime]:
            findings.append(max(there, key=lambda one: one.precedence).finding)
        else:
            name, subject, message = seen[0].finding.name, seen[0].finding.subject, f"There is no {runtime} evidence."
            findings.append(
                Finding(kind="claim", name=name, status="not_run", message=message, subject=subject, against=runtime)
            )
    return findings


def _finding(row: Row, checked: SubjectEvidence) -> Finding:
    finding = Finding(
        kind="claim",
        name=row.id,
        status="failed" if row.status == "error" else row.status,
        reason="error" if row.status == "error" else row.reason or "",
        message=f"delegate-check itself failed. {row.message}" if row.status == "error" else row.message,
        subject=row.subject,
        against=row.against,
        live=row.live,
        source=checked.source.label,
    )
    if row.status == "failed" and row.excused:
        finding.notes.append(f"A baseline excuses it, which makes it no pass: {row.excused}")
    if row.status == "passed":
        if why := checked.why_incomplete(row):
            finding.status, finding.reason, finding.message = "not_run", "incomplete", why
        unplayed = [*row.left_out, *(one.name for one in row.variants if one.status == "not_run" and one.name)]
        finding.notes += [f"Left out: {'; '.join(dict.fromkeys(unplayed))}"] if unplayed else []
        finding.notes += [f"Not judged ({count}): {reason}" for reason, count in row.unjudged.items()]
        finding.notes += [f"Limit of the backend: {limit}" for limit in row.limits]
    finding.notes += row.refusals
    return finding
