"""`python -m benchmarks.caller_reports [NAME...]`: the gate on reported faults in callers of coding agents."""

import sys
import tempfile
from pathlib import Path

from delegate_check.engine.verdicts.checking import Check
from delegate_check.engine.verdicts.claims import claims_for
from delegate_check.references import acp, app_server
from delegate_check.scenarios.loading import load_subjects
from delegate_check.scenarios.stage import Options

from .reports.callers import REPORTS

_POOLED = Path(__file__).parents[1] / "tests/conformance/cli/pooled.py"
_GLUE = """
from delegate_check import one_call

@one_call(backend="cli", deadline_seconds=7210)
async def subject(world, task, session, approve):
    return await {}task, cwd=world.cli.workdir, session=session, approve=approve)
"""
CALLERS = {
    "opencode": (acp.__file__, _GLUE.format("ask_agent(OPENCODE, "), "subject"),
    "claude": (acp.__file__, _GLUE.format("ask_agent(CLAUDE, "), "subject"),
    "app-server": (app_server.__file__, _GLUE.format("ask_codex("), "subject"),
    "pooled": (_POOLED, "", "app_server"),
    "pooled-acp": (_POOLED, "", "acp"),
}
"""The file, what makes a subject of it, and that subject's name."""


def planted(name, folder):
    """Writes the flawed caller, and gives the source by which to load it. A caller's own name gives it unchanged."""
    caller, edits = (name, {}) if name in CALLERS else (REPORTS[name].caller, REPORTS[name].edits)
    original, glue, subject = CALLERS[caller]
    text = Path(original).read_text(encoding="utf-8")
    for old, new in edits.items():
        if text.count(old) != 1:
            raise ValueError(f"{name}: {original} no longer has {old!r} just once.")
        text = text.replace(old, new)
    path = Path(folder, f"{name.replace('-', '_')}_caller.py")
    path.write_text(text + glue, encoding="utf-8")
    return f"{path}:{subject}"


def main():
    names, caught = sys.argv[1:] or REPORTS, []
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            [subject] = load_subjects(planted(name, folder))
            check = Check(subject, claims_for(subject), Options())
            failed = [row for row in check.run(set(check.claims)) if row.status in ("failed", "error")]
        caught += [name] * any((row.status, row.level) == ("failed", "must") for row in failed)
        print(name, *[f"{row.id} ({row.level}): {row.message}" for row in failed] or ["No claim failed."], sep="\n  ")
    print(f"{len(caught)} of {len(names)} failed the gate.")


if __name__ == "__main__":
    main()
