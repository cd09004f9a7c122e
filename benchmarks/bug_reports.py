"""`python -m benchmarks.bug_reports [--only NAME]`: what `delegate-check run` says of faults from public bug reports.

Each is a subclass of a reference in benchmarks/reports/, written without sight of the claims.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from delegate_check import executor
from delegate_check.conformance.a2a import subjects as a2a
from delegate_check.conformance.host.reference_port import flawed_host
from delegate_check.conformance.multica import subjects as multica
from delegate_check.conformance.sandbox import subjects as sandbox
from delegate_check.conformance.subagent.subjects import subject_of
from delegate_check.references.a2a import A2AExecutor
from delegate_check.references.child_agent import ChildAgentExecutor
from delegate_check.references.multica import MulticaExecutor
from delegate_check.references.sandbox.executor import SandboxExecutor
from delegate_check.references.subagents import ChatClient, Runtime

from .reports import blind_executors, blind_services

FLAWS = {
    name: flaw
    for module in (blind_executors, blind_services)
    for name, flaw in vars(module).items()
    if isinstance(flaw, type) and flaw.__module__ == module.__name__ and not name.startswith("_")
}
SUBJECT_FILE = """\
import sys

sys.path.insert(0, {root!r})

from benchmarks.bug_reports import FLAWS, planted

subject = planted(FLAWS[{name!r}])
"""


def child_agent(flaw):
    @executor(backend="model", worker=flaw.work, forget=flaw.forget)
    def subject(world):
        client = ChatClient(f"{world.model.url}/v1", world.model.token)
        return flaw(client, model="child-model", state_dir=world.state_dir)

    return subject


def planted(flaw):
    if issubclass(flaw, MulticaExecutor):
        return multica.declare(lambda world: flaw.from_environment())
    if issubclass(flaw, A2AExecutor):
        return a2a.declare(lambda world: flaw.from_environment())
    if issubclass(flaw, SandboxExecutor):
        return sandbox.declare(partial(sandbox.build, flaw))
    if issubclass(flaw, ChildAgentExecutor):
        return child_agent(flaw)
    return subject_of(flaw) if issubclass(flaw, Runtime) else flawed_host(flaw)


def check(name):
    """Runs the command as a user would, with the default gate. Gives its exit code, and a line for each failure."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "plant.py").write_text(SUBJECT_FILE.format(root=str(Path(__file__).parents[1]), name=name))
        command = [sys.executable, "-m", "delegate_check", "run", "plant.py:subject", "--jobs", "1"]
        ended = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        evidence = Path(folder, "evidence/evidence.json")
        if not evidence.exists():
            return ended.returncode, ["No evidence was written.", *ended.stderr.splitlines()]
        failed = [row for row in json.loads(evidence.read_bytes())["claims"] if row["status"] == "failed"]
    return ended.returncode, [f"{row['id']} ({row['level']}): {row.get('message')}" for row in failed]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bug_reports", description=__doc__)
    parser.add_argument("--only", metavar="NAME", choices=FLAWS, help="run this one fault")
    only = parser.parse_args().only
    exit_codes = Counter()
    for name in [only] if only else FLAWS:
        exit_code, lines = check(name)
        exit_codes[exit_code] += 1
        fault = " ".join(FLAWS[name].__doc__.split())
        print(f"{name}: exit code {exit_code}", f"Planted: {fault}", *lines or ["No claim failed."], sep="\n  ")
        print(flush=True)
    print(", ".join(f"{count} with exit code {code}" for code, count in sorted(exit_codes.items())) + ".")


if __name__ == "__main__":
    main()
