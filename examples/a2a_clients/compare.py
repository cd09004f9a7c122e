"""Runs each client under the claims and against the real server, and writes both tables into the docs.

`.ci/a2a-clients.sh` makes the environments. With --check, it runs the quick clients and only compares.
"""

import argparse
import difflib
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent.parent / "docs" / "reference" / "a2a-clients.md"
BEGIN, END = "<!-- begin: examples/a2a_clients/compare.py -->\n", "<!-- end -->\n"
CLIENTS = {"a2a-sdk": "1", "agent-framework": "1", "google-adk": "1", "crewai": "0.3", "strands": "0.3"}
"""With the version of the protocol whose SDK each needs."""
QUICK = ("a2a-sdk", "agent-framework")
CLAIMS = {
    "executor.collect-returns-result": ("answer", "note, then answer", "two artifacts"),
    "executor.collect-refuses-unfinished": ("question",),
    "executor.remote-failure-is-not-success": ("failed", "rejected", "canceled", "nothing", "note, then nothing"),
    "a2a.ended-badly-is-no-success": ("failed", "rejected", "draft, then failed", "draft, then canceled"),
    "a2a.only-completed-is-finished": (
        "needs authorization",
        "draft, then needs authorization",
        "draft, then question",
    ),
    "a2a.status-message-result": ("status message", "answer, then remark", "note, then nothing"),
    "a2a.chunks-are-assembled": ("chunks", "draft, then replaced"),
    "a2a.data-parts-are-kept": ("data",),
    "a2a.file-parts-are-kept": ("file",),
    "a2a.immediate-answer": ("message",),
    "a2a.dropped-stream": ("stream ends early", "stream breaks", "stream breaks at once"),
}
"""The claims about how a client reads a task, each with the real server's stories that can confirm a failure."""


def run(python: Path, *arguments: object, home: Path) -> subprocess.Popen[str]:
    """The frameworks get a home of their own, and none of this machine's variables."""
    env = {"HOME": str(home), "PATH": os.defpath, "DELEGATE_CHECK_WATCHDOG_SECONDS": "120"}
    env |= dict.fromkeys(("OTEL_SDK_DISABLED", "CREWAI_DISABLE_TELEMETRY", "CREWAI_DISABLE_TRACKING"), "true")
    return subprocess.Popen([python, *map(str, arguments)], cwd=home, env=env, stdout=subprocess.PIPE, text=True)


def column_of(client: str, venvs: Path, url: str) -> dict[str, str]:
    python, module = venvs / CLIENTS[client] / "bin/python", f"with_{client.replace('-', '_')}"
    with TemporaryDirectory() as folder:
        home, claims = Path(folder), [f"--claim={claim}" for claim in CLAIMS]
        run(python, "-m", "delegate_check", "run", HERE / f"{module}.py", "--out=.", *claims, home=home).communicate()
        run(python, HERE / "reproduce.py", module, url, "real.json", home=home).communicate()
        rows = json.loads((home / "evidence.json").read_bytes())["claims"]
        wrong = json.loads((home / "real.json").read_bytes())
    verdicts = {row["id"]: row["reason"] or row["status"] for row in rows if row["id"] in CLAIMS}
    for claim, verdict in verdicts.items():
        if verdict == "failed" and not any(wrong[story] for story in CLAIMS[claim]):
            sys.exit(f"{client} fails {claim}, and no story of the real server confirms it.")
    cells = {f"`{claim}`": verdicts[claim].replace("failed", "**failed**").replace("_", " ") for claim in CLAIMS}
    return cells | {story: f"**`{given}`**" if given else "right" for story, given in wrong.items()}


def published(page: str) -> dict[str, dict[str, str]]:
    rows = [line.strip("| ").split(" | ") for line in re.findall(r"^\|.*", page[page.index(BEGIN) :], re.MULTILINE)]
    return {client: {row[0]: row[place] for row in rows if row[place:]} for place, client in enumerate(CLIENTS, 1)}


def tables(columns: dict[str, dict[str, str]]) -> str:
    pins = " ".join(path.read_text() for path in sorted(HERE.glob("requirements-*.in"), reverse=True)).split()
    lines = ["Versions: " + ", ".join(re.sub(r"(\[.*\])?==", " ", pin) for pin in pins) + "."]
    names = list(columns[QUICK[0]])
    for title, rows in (("In the simulation", names[: len(CLAIMS)]), ("On the real server", names[len(CLAIMS) :])):
        table = [[title, *CLIENTS], ["---"] * (len(CLIENTS) + 1)]
        table += [[name, *(columns[client].get(name, "?") for client in CLIENTS)] for name in rows]
        lines += ["", *(f"| {' | '.join(cells)} |" for cells in table)]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("venvs", type=Path, help="A folder with the environments `1` and `0.3`.")
    parser.add_argument("--check", action="store_true")
    options = parser.parse_args()
    page = PAGE.read_text(encoding="utf-8")
    with run(options.venvs / "1/bin/python", HERE / "real_server.py", home=options.venvs) as server:
        try:
            url = server.stdout.readline().strip()
            columns = {one: column_of(one, options.venvs, url) for one in (QUICK if options.check else CLIENTS)}
        finally:
            server.terminate()
    fresh = page[: page.index(BEGIN)] + BEGIN + tables(published(page) | columns) + page[page.index(END) :]
    if not options.check:
        PAGE.write_text(fresh, encoding="utf-8")
    elif fresh != page:
        print(*difflib.unified_diff(page.splitlines(), fresh.splitlines(), "the page", "now", lineterm=""), sep="\n")
        sys.exit(f"{PAGE.name} is out of date. Run .ci/a2a-clients.sh --write, and revise the text to match.")


if __name__ == "__main__":
    main()
