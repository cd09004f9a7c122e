#!/usr/bin/env bash
# Installs Chromium for the tests of the page, checks the pages' scripts, and runs the tests that need actionlint.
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

# Copied beside the tools, so that the project needs no package.json. Each script is checked alone, as its page loads it.
cp src/delegate_check/reports/page/*.js .ci/eslint.config.mjs "$tools"
(
  cd "$tools"
  npm install --silent --no-audit --no-fund --prefix . eslint@9 @eslint/js@9 globals@16 typescript@5
  node_modules/.bin/eslint --max-warnings 0 ./*.js
  for script in ./*.js; do
    node_modules/.bin/tsc --allowJs --checkJs --noEmit --strict --target es2022 --lib es2022,dom,dom.iterable "$script"
  done
)
wait "$chromium_job"

# These tests skip without their tools, which must not pass for success here.
chromium --version
actionlint --version
python -c 'import playwright.sync_api'
python -m pytest -q -rs tests/reports/test_ci_files.py
