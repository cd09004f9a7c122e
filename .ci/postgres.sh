#!/usr/bin/env bash
# Runs the host and sync claims on the reference host against a real PostgreSQL server. Needs delegate-check on PATH.
# The server is the one in DELEGATE_CHECK_POSTGRES, or else one made with a local initdb and passed as --postgres.
set -euo pipefail

if [ -z "${DELEGATE_CHECK_POSTGRES:-}" ] && ! command -v initdb > /dev/null &&
  ! compgen -G '/usr/lib/postgresql/*/bin/initdb' > /dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends postgresql > /dev/null
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

python - "${1:-$scratch/evidence}" << 'PYTHON'
import json
import os
import subprocess
import sys
from pathlib import Path

from delegate_check.conformance.host import postgres

url, out = os.environ.get("DELEGATE_CHECK_POSTGRES"), Path(sys.argv[1])
with postgres.provide_server(url) if url else postgres.local_server() as server:
    command = ["delegate-check", "run", "delegate_check.conformance.host.subjects", "--strict", "--jobs", "2"]
    if subprocess.run([*command, "--out", str(out), "--postgres", server.url]).returncode:
        sys.exit(1)

# The gate holds when a claim lacks a server, and here that would hide the whole point.
rows = json.loads((out / "evidence.json").read_text())["claims"]
if missing := [row["id"] for row in rows if row["status"] != "passed"]:
    sys.exit(f"Not passed on PostgreSQL: {', '.join(missing)}")
PYTHON
