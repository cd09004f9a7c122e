#!/usr/bin/env bash
# Installs the pinned frameworks into a scratch venv, and runs one claim on each. With EXHAUSTIVE, it runs all of
# examples/frameworks/ and fails if docs/reference/frameworks.md differs. With --write, it updates the page. Needs uv.
set -euo pipefail
cd "$(dirname "$0")/.."

case "${1:-}" in
  "") [ -n "${EXHAUSTIVE:-}" ] && mode=--check || mode=--quick ;;
  --write) mode= ;;
  *) echo "Usage: $0 [--write]" >&2; exit 2 ;;
esac

venv=$(mktemp -d)
trap 'rm -rf "$venv"' EXIT

uv venv --quiet --python "$(command -v python3)" "$venv"
uv pip install --quiet --python "$venv" --requirement examples/frameworks/requirements.txt --editable .
if [ "$mode" = --quick ]; then
  for subject in examples/frameworks/*_hardened.py; do
    "$venv/bin/delegate-check" run "$subject" --claim subagent.scope-narrows --strict --jobs 1 --out "$venv/evidence"
  done
else
  "$venv/bin/python" examples/frameworks/compare.py --jobs 2 ${mode:+"$mode"}
fi
