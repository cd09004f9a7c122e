#!/usr/bin/env bash
# Installs the pinned codex and opencode into a scratch folder, and runs sandbox.real-round and its mutant with them.
# Needs npm, and delegate-check on PATH.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# opencode's own script puts its native program in place. The script of no other package runs.
npm install --prefix "$scratch" --no-audit --no-fund --no-package-lock --ignore-scripts --loglevel error \
  @openai/codex@0.177.3 opencode-ai@1.19.5
(cd "$scratch/node_modules/opencode-ai" && node postinstall.mjs)
export PATH="$scratch/node_modules/.bin:$PATH"

# A claim that is not run leaves the gate inconclusive, so exit 0 means that both rounds passed.
delegate-check run delegate_check.conformance.sandbox.subjects \
  --claim sandbox.real-round --real-clis --out "${1:-$scratch/evidence}"
delegate-check selfcheck --claim sandbox.real-round --real-clis
