"""Runs one claim on the releases before and after each public fix, and writes the tables of README.md."""

import json
import re
import tomllib
from pathlib import Path
from typing import Literal

from ..environments import SCRATCH
from ..programs import Notes, Program, Record
from ..running import run_subject

HERE = Path(__file__).parent
_RESULTS = HERE / "results.json"


class Release(Program):
    """One version of a program. All versions share a folder, with the subjects and the notes."""

    @property
    def folder(self) -> Path:
        return HERE / self.package_and_version[0]

    @property
    def notes(self) -> Notes:
        notes, version = super().notes, self.package_and_version[1]
        return notes.model_copy(update={"also_install": [pin.format(version=version) for pin in notes.also_install]})


class Verdict(Record):
    """What one release got for the claim. `failed` has a message for each variant that failed."""

    status: str
    failed: dict[str, str] = {}

    @property
    def summary(self) -> str:
        return f"{len(self.failed)} failed" if self.failed else self.status


class Result(Record):
    before: Verdict
    after: Verdict

    @property
    def is_caught(self) -> bool:
        return (self.before.status, self.after.status) == ("failed", "passed")


class Fix(Record):
    package: str
    registry: Literal["pypi", "npm"] = "pypi"
    url: str
    bug: str
    before: str
    after: str
    subject: str = "subject"
    claim: str
    missed: str = ""

    def release(self, version: str) -> Release:
        pin = f"{self.package}{'@' if self.registry == 'npm' else '=='}{version}"
        return Release(name=f"fixes/{self.package}-{version}", batch=0, route="", **{self.registry: pin})

    def run(self) -> Result:
        return Result(before=self._verdict_of(self.before), after=self._verdict_of(self.after))

    def _verdict_of(self, version: str) -> Verdict:
        release = self.release(version)
        subject = next(path for path in release.subjects if path.stem == self.subject)
        if error := run_subject(release, subject, "--claim", self.claim).error:
            return Verdict(status=f"error: {error}")
        evidence = json.loads((SCRATCH / release.name / "evidence" / self.subject / "evidence.json").read_bytes())
        row = next(row for row in evidence["claims"] if row["id"] == self.claim)
        failed = {one["name"]: one["message"] for one in row["variants"] if one["status"] == "failed"}
        return Verdict(status=row["reason"] or row["status"], failed=failed)


def listed_fixes() -> list[Fix]:
    return [Fix(**entry) for entry in tomllib.loads((HERE / "list.toml").read_text(encoding="utf-8"))["fix"]]


def recorded_results() -> dict[str, Result]:
    """By the fix's URL."""
    return {url: Result(**result) for url, result in json.loads(_RESULTS.read_bytes()).items()}


def record(fix: Fix, result: Result) -> None:
    results = recorded_results() | {fix.url: result}
    kept = {one.url: results[one.url].model_dump(exclude_defaults=True) for one in listed_fixes() if one.url in results}
    _RESULTS.write_text(json.dumps(kept, indent=1) + "\n", encoding="utf-8")
    page = HERE / "README.md"
    page.write_text(updated(page.read_text(encoding="utf-8")), encoding="utf-8")


def updated(page: str) -> str:
    results = recorded_results()
    caught = ["| Program | Bug | Fails, passes | Claim | First variant that fails |", "|---|---|---|---|---|"]
    missed = ["| Program | Bug | Releases | Claim: variants before, after | Why |", "|---|---|---|---|---|"]
    for fix in (one for one in listed_fixes() if one.url in results):
        result = results[fix.url]
        start = f"| {fix.package} | [{fix.bug}]({fix.url}) | {fix.before}, {fix.after} | `{fix.claim}`"
        if result.is_caught:
            caught.append(f"{start} | {next(iter(result.before.failed))} |")
        else:
            missed.append(f"{start}: {result.before.summary}, {result.after.summary} | {fix.missed} |")
    tables = "\n".join([f"## Caught: {len(caught) - 2}", "", *caught, "", f"## Missed: {len(missed) - 2}", "", *missed])
    return re.sub(r"(?s)(?<=<!-- tables -->\n).*(?=<!-- end -->)", lambda _: tables + "\n", page)
