#!/usr/bin/env bash
# Installs the wheel outside the checkout and uses it: with the newest Python and dependencies, and with the oldest
# that pyproject.toml allows. The tests of the kernel run on every Python version.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

uv build --quiet --wheel --out-dir "$scratch/dist"
wheel=$(echo "$scratch"/dist/*.whl)
kernel_tests=(tests/harness/test_{clients,own_modules,simulation}.py)

# environment NAME PYTHON-VERSION PIP-ARGUMENT...
environment() {
  local interpreter
  interpreter=$(compgen -G "$HOME/.pyenv/versions/$2.*/bin/python" | head -n 1 || true)
  if [ -z "$interpreter" ]; then
    interpreter="$scratch/conda$2/bin/python"
    [ -x "$interpreter" ] || micromamba create --quiet --yes --prefix "$scratch/conda$2" --channel conda-forge "python=$2"
  fi
  uv venv --quiet --python "$interpreter" "$scratch/$1"
  uv pip install --quiet --python "$scratch/$1" "${@:3}"
}

# in_scratch NAME ARGUMENT...: that environment's delegate-check, away from the checkout.
in_scratch() {
  (cd "$scratch/$1" && bin/delegate-check "${@:2}" | tail -n 2)
}

test_kernel() {
  uv pip install --quiet --python "$scratch/$1" aiohttp httpx2 pytest requests "${@:2}"
  "$scratch/$1/bin/pytest" -q -p no:cacheprovider --basetemp "$scratch/$1/tmp" "${kernel_tests[@]}"
}

newest() {
  environment newest 3.14 "$wheel"
  "$scratch/newest/bin/python" -c 'from delegate_check import *'
  in_scratch newest demo --jobs 2
  test_kernel newest aiodns aiosqlite loguru 'sqlalchemy[asyncio]'
}

oldest() {
  environment oldest 3.11 --resolution lowest-direct --requirements pyproject.toml --extra host --extra pytest
  uv pip install --quiet --python "$scratch/oldest" --no-deps --reinstall "$wheel"
  in_scratch oldest run delegate_check.conformance.sandbox.subjects:codex --claim executor.collect-returns-result --jobs 1
  in_scratch oldest run delegate_check.conformance.host.subjects --claim host.http-needs-login --jobs 1
  in_scratch oldest explore delegate_check.conformance.multica.subjects --runs 20 --jobs 1
  test_kernel oldest aiosqlite
}

between() {
  environment "$1" "$1" "$wheel"
  test_kernel "$1"
}

{ newest; between 3.13; } &
first=$!
{ oldest; between 3.12; } &
second=$!
status=0
wait "$first" || status=$?
wait "$second" || status=$?
exit "$status"
