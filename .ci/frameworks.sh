#!/usr/bin/env bash
# Installs the pinned frameworks into a scratch venv, runs all of examples/frameworks/, and fails if
# docs/reference/frameworks.md differs. With --write, it updates the page. Needs uv and Node.js.
set -euo pipefail
cd "$(dirname "$0")/.."

case "${1:-}" in
  "") mode=--check ;;
  --write) mode= ;;
  *) echo "Usage: $0 [--write]" >&2; exit 2 ;;
esac

venv=$(mktemp -d)
trap 'rm -rf "$venv"' EXIT

uv venv --quiet --python "$(command -v python3)" "$venv"
uv pip install --quiet --python "$venv" --requirement examples/frameworks/requirements.txt --editable .
npm install --silent --no-audit --no-fund --ignore-scripts --prefix examples/frameworks
"$venv/bin/python" examples/frameworks/compare.py --jobs 2 ${mode:+"$mode"}
