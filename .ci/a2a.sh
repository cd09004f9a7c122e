#!/usr/bin/env bash
# Holds the fake A2A server against the official JavaScript one, from a scratch install, and runs
# every claim against the official Python one. Needs Node.js 20.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH="$PWD/.tools/drivers/bin:$PATH" NPM_CONFIG_UPDATE_NOTIFIER=false

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

npm install --prefix "$folder" --no-audit --no-fund --ignore-scripts --silent @a2a-js/sdk@1.3.0 express@5
python -c "import a2a"  # Without it the tests would be skipped.
A2A_JS_FOLDER="$folder" python -m pytest -q -p no:cacheprovider tests/fakes/a2a/test_differential.py -k javascript

for subject in reference_on_the_real_server streaming_on_the_real_server; do
  delegate-check run "examples/a2a/subject.py:$subject" --strict --out "$folder/evidence" > "$folder/log" ||
    { cat "$folder/log"; exit 1; }
done
