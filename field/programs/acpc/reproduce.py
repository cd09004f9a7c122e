import os
import tempfile
from pathlib import Path

from field.kit import on_cli

PAUSES_ITS_CALLER = """
while read -r line; do
  printf '%s\\n' "$line"
  case $line in *session/prompt*) kill -STOP $PPID; sleep 15; kill -CONT $PPID;; esac
done | codex-acp
"""


def _npx_runs(script):
    """It starts each agent with npx, which has no network here."""
    npx = Path(tempfile.mkdtemp(dir="."), "npx").absolute()
    npx.write_text(f"#!/bin/sh\n{script}\n")
    npx.chmod(0o700)
    os.environ["PATH"] = f"{npx.parent}{os.pathsep}{os.environ['PATH']}"


def death_unnoticed():
    _npx_runs("exec opencode acp")
    assert on_cli("opencode", [], then="kill the agent", patience_seconds=130).waited_seconds


def end_overtakes_text():
    """The pause stands for a busy host. An idle one got its whole answer in eight runs of eight."""
    _npx_runs(PAUSES_ITS_CALLER)
    answer = on_cli("codex", ["ANSWER"]).answer
    assert answer is not None and "ANSWER" not in answer
