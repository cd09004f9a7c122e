#!/usr/bin/env bash
# Installs the pinned codex, opencode and Claude Code into a scratch folder, and runs sandbox.real-round and its mutant
# with them. Then compares their command lines with the fakes', and checks the adapter on claude-agent-sdk. Needs npm,
# uv, pytest and delegate-check on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Two packages have a script that puts their native program in place. The script of no other package runs.
npm install --prefix "$scratch" --no-audit --no-fund --no-package-lock --ignore-scripts --loglevel error \
  @openai/codex@0.177.3 opencode-ai@1.19.5 @anthropic-ai/claude-code@2.1.358
(cd "$scratch/node_modules/opencode-ai" && node postinstall.mjs)
(cd "$scratch/node_modules/@anthropic-ai/claude-code" && node install.cjs)
export PATH="$scratch/node_modules/.bin:$PATH"

# A claim that is not run leaves the gate inconclusive, so exit 0 means that all rounds passed.
delegate-check run delegate_check.conformance.sandbox.subjects \
  --claim sandbox.real-round --real-clis --out "${1:-$scratch/evidence}"
delegate-check selfcheck --claim sandbox.real-round --real-clis
REAL_CLIS=compare pytest -q tests/fakes/sandbox/test_command_lines.py

uv pip install --quiet --python "$(command -v python3)" --target "$scratch/sdk" claude-agent-sdk==0.2.205
export PYTHONPATH="$scratch/sdk"
delegate-check run examples/claude_agent_sdk/subject.py --out "$scratch/sdk-evidence"
delegate-check run examples/claude_agent_sdk/subject.py --claim sandbox.real-round --real-clis --out "$scratch/sdk-real"
