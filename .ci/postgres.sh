#!/usr/bin/env bash
# Runs the reference host and the example one against a real PostgreSQL server. Needs delegate-check on PATH.
# The server is the one in DELEGATE_CHECK_POSTGRES, or else one made with a local initdb and passed as --postgres.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ -z "${DELEGATE_CHECK_POSTGRES:-}" ] && ! command -v initdb > /dev/null &&
  ! compgen -G '/usr/lib/postgresql/*/bin/initdb' > /dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends postgresql > /dev/null
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

python - "${1:-$scratch/evidence}" << 'PYTHON'
import os
import subprocess
import sys

from delegate_check.conformance.host import postgres

SUBJECTS = ["delegate_check.conformance.host.subjects", "examples/fastapi_host/subject.py"]

url = os.environ.get("DELEGATE_CHECK_POSTGRES")
with postgres.provide_server(url) if url else postgres.local_server() as server:
    for out, subject in zip((sys.argv[1], f"{sys.argv[1]}-example"), SUBJECTS):
        # Without --require the gate holds when a claim lacks a server, and here that would hide the whole point.
        chosen = ["--require", "host.one-view", "--require", "sync.*"]
        command = ["delegate-check", "run", subject, *chosen, "--jobs", "2", "--out", out, "--postgres", server.url]
        if subprocess.run(command).returncode:
            sys.exit(1)
PYTHON
