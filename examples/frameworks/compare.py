"""Runs each subject and writes their results into docs/reference/frameworks.md. --check only compares."""

import argparse
import difflib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent.parent / "docs" / "reference" / "frameworks.md"
BEGIN, END = "<!-- begin: examples/frameworks/compare.py -->\n", "<!-- end -->\n"
FRAMEWORKS = ("deepagents", "openai-agents", "pydantic-ai")
COLUMNS = [(framework, wiring) for framework in FRAMEWORKS for wiring in ("documented", "hardened")]
COLUMNS.append(("deepagents-js", "documented"))
NODE_PACKAGES = json.loads((HERE / "package.json").read_bytes())["dependencies"]
PACKAGES = ("deepagents", "langchain", "langchain-openai", "langgraph", "openai-agents", "pydantic-ai-slim", "openai")
HARDENED_MUST_PASS = ("scope-narrows", "*approval*", "failure-isolated", "depth-bounded", "steps-bounded")
MAX_SUBJECT_LINES = 60
NOT_PROMISED = "–"


def verdicts_of(framework: str, wiring: str) -> dict[str, str]:
    suffix = ".mjs" if framework.endswith("-js") else ".py"
    subject = HERE / f"{framework.replace('-', '_')}_{wiring}{suffix}"
    if len(subject.read_text(encoding="utf-8").splitlines()) > MAX_SUBJECT_LINES:
        sys.exit(f"{subject.name} is longer than the {MAX_SUBJECT_LINES} lines that the page promises.")
    hardened = wiring == "hardened"
    required = [f"--require=subagent.{claim}" for claim in HARDENED_MUST_PASS if hardened]
    with TemporaryDirectory() as out:
        subject = bundled(subject, Path(out)) if suffix == ".mjs" else subject
        command = [sys.executable, "-m", "delegate_check", "run", str(subject), "--out", out, *required]
        run = subprocess.run(command, capture_output=True, text=True, cwd=out)
        evidence = Path(out, "evidence.json")
        if run.returncode not in ((0,) if hardened else (0, 1)) or not evidence.exists():
            sys.exit(f"{run.stdout}{run.stderr}{subject.name} ended with exit code {run.returncode}.")
        rows = json.loads(evidence.read_bytes())["claims"]
    return {row["id"].removeprefix("subagent."): cell(row) for row in rows}


def bundled(subject: Path, folder: Path) -> Path:
    """Each scenario starts Node anew, and one file loads three times as fast as a thousand."""
    require = 'import { createRequire as _require } from "node:module"; const require = _require(import.meta.url);'
    options = ["--bundle", "--platform=node", "--format=esm", "--external:delegate-check", f"--banner:js={require}"]
    esbuild = HERE / "node_modules/.bin/esbuild"
    subprocess.run([esbuild, subject, *options, "--log-level=error", f"--outfile={folder / subject.name}"], check=True)
    return folder / subject.name


def cell(row: dict[str, str]) -> str:
    if row["status"] == "not_run":
        return NOT_PROMISED if row["reason"] == "not_promised" else f"not run ({row['reason']})"
    return "**failed**" if row["status"] == "failed" else row["status"]


def comparison(columns: list[dict[str, str]]) -> str:
    claims = {f"`{claim}`": [column[claim] for column in columns] for claim in sorted(columns[0])}
    unpromised = [claim for claim, cells in claims.items() if set(cells) == {NOT_PROMISED}]
    table = [
        ["Claim", *(f"{framework}, {wiring}" for framework, wiring in COLUMNS)],
        ["---"] * (len(COLUMNS) + 1),
        *([claim, *cells] for claim, cells in claims.items() if claim not in unpromised),
    ]
    lines = [
        f"Versions: {', '.join(f'{package} {version(package)}' for package in PACKAGES)}.",
        f"For JavaScript: {', '.join(f'{package} {pinned}' for package, pinned in NODE_PACKAGES.items())}.",
        "",
        *(f"| {' | '.join(cells)} |" for cells in table),
        "",
        f"A dash is a claim that the wiring does not promise, so it is not run. None promises {', '.join(unpromised)}.",
    ]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--jobs", type=int, default=1, help="how many subjects to run at once")
    arguments = parser.parse_args()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        columns = list(pool.map(lambda column: verdicts_of(*column), COLUMNS))
    page = PAGE.read_text(encoding="utf-8")
    before, after = page[: page.index(BEGIN)], page[page.index(END) :]
    fresh = before + BEGIN + comparison(columns) + after
    if not arguments.check:
        PAGE.write_text(fresh, encoding="utf-8")
    elif fresh != page:
        print(*difflib.unified_diff(page.splitlines(), fresh.splitlines(), "the page", "now", lineterm=""), sep="\n")
        sys.exit("docs/reference/frameworks.md is out of date. Run .ci/frameworks.sh --write, and revise its text.")


if __name__ == "__main__":
    main()
