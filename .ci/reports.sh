#!/usr/bin/env bash
# Installs Chromium for the tests of the page, and runs those that need actionlint.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$(mktemp -d)
trap 'rm -rf "$tools"' EXIT

install_chromium() {
  command -v chromium > /dev/null && return
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core > /dev/null
}

install_chromium &
chromium_job=$!
uv pip install --quiet --python "$(command -v python)" playwright
if ! command -v actionlint > /dev/null; then
  micromamba create --quiet --yes --prefix "$tools/conda" --channel conda-forge actionlint shellcheck
  PATH="$PATH:$tools/conda/bin"
fi
wait "$chromium_job"

# These tests skip without their tools, which must not pass for success here.
chromium --version
actionlint --version
python -c 'import playwright.sync_api'
python -m pytest -q -rs tests/reports/test_ci_files.py
