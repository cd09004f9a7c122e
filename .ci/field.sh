#!/usr/bin/env bash
# Fails if docs/reference/field.md differs from the records in field/, or if two quick public programs no longer give
# what is recorded of them. Needs the dev extra's python on PATH. `make field` runs them all.
set -euo pipefail
cd "$(dirname "$0")/.."

FIELD_SCRATCH=$(mktemp -d)
export FIELD_SCRATCH
trap 'rm -rf "$FIELD_SCRATCH"' EXIT

python -m field page --check
python -m field run --check harness-cli codex-sdk-py
