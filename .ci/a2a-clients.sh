#!/usr/bin/env bash
# Installs the pinned A2A clients into scratch venvs, and fails if the quick ones no longer give what
# docs/reference/a2a-clients.md says. With --write, it runs them all and updates the page. Needs uv.
set -euo pipefail
cd "$(dirname "$0")/.."

case "${1:-}" in
  "") mode=--check versions=1 ;;
  --write) mode= versions="1 0.3" ;;
  *) echo "Usage: $0 [--write]" >&2; exit 2 ;;
esac

venvs=$(mktemp -d)
trap 'rm -rf "$venvs"' EXIT

for version in $versions; do
  uv venv --quiet --python "$(command -v python3)" "$venvs/$version"
  uv pip install --quiet --python "$venvs/$version" --requirement "examples/a2a_clients/requirements-$version.txt" --editable .
done
python3 examples/a2a_clients/compare.py "$venvs" ${mode:+"$mode"}
