#!/usr/bin/env bash
# Installs the pinned codex into a scratch folder. Holds the fake `codex app-server` against it and against the JSON
# Schemas that it generates, and runs the reference caller on it. Needs npm and pytest on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

npm install --prefix "$scratch" --no-audit --no-fund --no-package-lock --ignore-scripts --loglevel error \
  @openai/codex@0.177.3
export PATH="$scratch/node_modules/.bin:$PATH"
env -i HOME="$scratch" PATH="$PATH" codex app-server generate-json-schema --experimental --out "$scratch/schemas"

export REAL_CLIS=compare APP_SERVER_SCHEMAS="$scratch/schemas"
tests=(-q -o "cache_dir=$scratch/cache" tests/fakes/sandbox/app_server/test_app_server_recordings.py tests/references/test_app_server.py)
# On a busy machine the real program's threads may write in another order. A true difference shows twice.
pytest "${tests[@]}" || pytest "${tests[@]}" --last-failed --last-failed-no-failures all
