"""Writes released/NAME, and released/surface.json.

Run it with the Python of a checkout of the release: `python record.py THAT_CHECKOUT NAME`.
"""

import asyncio
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import time_machine
from surface import documented, surface

from delegate_check import DelegationError, DelegationHandle, DelegationRequest, DelegationResult
from delegate_check.references.host import ReferenceHost, Run

RELEASED = Path(__file__).resolve().parent / "released"
STORED = RELEASED / sys.argv[2]
CLAIMS = [
    "executor.retry-creates-no-duplicate",
    "executor.handle-survives-restart",
    "multica.retry-after-close",
    "acme.*",
]
FAILURES = {
    "adapter.py": ["executor.crash-then-retry"],
    "turns.py": ["executor.collect-returns-result"],
    "service.py": ["host.unknown-executor", "sync.keeps-source"],
    "agents.py": ["subagent.result-returns"],
}


def delegate_check(*arguments, claims=()):
    command = [sys.executable, "-m", "delegate_check", *arguments, *(f"--claim={claim}" for claim in claims)]
    assert subprocess.run([*command, "--jobs=1"], check=False).returncode in (0, 1)


def keep(folder, *patterns, to=None):
    for path in (path for pattern in patterns for path in Path(folder).glob(pattern)):
        target = STORED / (to or folder) / path.relative_to(folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)


def record_files():
    for number, (subject, claims) in enumerate(FAILURES.items()):
        delegate_check("run", subject, f"--out={number}", claims=claims)
        keep(str(number), "replays/*", to=".")
    delegate_check("explore", "adapter.py", "--runs=20", "--out=explored")
    keep("explored", "replays/*", to=".")
    keep("explored", "evidence.json")
    run = ["run", "adapter.py", "--scenario=scenarios"]
    for number in (1, 2):
        delegate_check(*run, f"--shard={number}/2", f"--out=shard-{number}", claims=CLAIMS)
        keep(f"shard-{number}", "evidence.json", "shard.json", "replays/*")
    delegate_check(*run, "--out=whole", "--baseline=baseline.yaml", "--write-baseline", claims=CLAIMS)
    keep("whole", "evidence.*", "junit.xml", "badge.json", "replays/*")
    keep(".", "baseline.yaml")


class Remote:
    key = "remote"

    def capabilities(self):
        return {"multi_turn": False, "remote_artifacts": True}

    async def dispatch(self, request):
        if request.operation_id == "unsent":
            raise DelegationError("No route.", "remote_unreachable")
        return DelegationHandle(request.operation_id, self.key, external_ref=f"R-{request.operation_id}")

    async def status(self, handle):
        return "in_progress"

    async def collect(self, handle):
        return DelegationResult(text="the answer", remote_status="done")


async def record_database():
    async with ReferenceHost(database_url="sqlite:///host.db", workdir="work", executors=[Remote()]) as host:
        await host.directory.add_run(Run("run-1", "p"))
        await host.directory.add_member("p", "member")
        for operation in ("collected", "working", "unsent"):
            request = DelegationRequest(operation, "p", f"Task {operation}", "run-1", metadata={"kept": "here"})
            await asyncio.gather(host.delegations.dispatch("remote", request), return_exceptions=True)
        await host.delegations.collect("p", "collected")
        topic = {"project_id": "p", "channel": "multica", "external_id": "i-1", "title": "Été", "body": "Text"}
        topic |= {"url": "http://localhost/i-1", "review_state": "proposed"}
        await host.sync.store.save(await host.sync.store.claim("p"), {"value": "2025-01-02T03:04:05Z"}, [topic])
        views = {"delegations": await host.delegations.list("p"), "topics": await host.sync.store.topics("p")}
    (STORED / "host.sql").write_text("\n".join(sqlite3.connect("host.db").iterdump()) + "\n", encoding="utf-8")
    (STORED / "host.json").write_text(json.dumps(views, indent=1) + "\n")


if __name__ == "__main__":
    checkout = Path(sys.argv[1]).resolve()
    entries = documented(surface(checkout), checkout)
    shutil.rmtree(STORED, ignore_errors=True)
    STORED.mkdir()
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(words)}" for name, words in entries.items())
    (RELEASED / "surface.json").write_text(f"{{\n{lines}\n}}\n")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(shutil.copytree(RELEASED / "project", scratch, dirs_exist_ok=True))
        with time_machine.travel("2025-01-02T03:04:05Z"):
            asyncio.run(record_database())
        record_files()
