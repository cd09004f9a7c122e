#!/usr/bin/env bash
# Fails if a slip in a reference, from a small seeded sample, passes its claims and has no label.
set -euo pipefail
cd "$(dirname "$0")/.."

python -m benchmarks.mutation subagents --sample 5 --trust-labels
