#!/usr/bin/env bash
# Installs the wheel outside the checkout and runs the demo, then tests the kernel on the other Python versions.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

uv build --quiet --wheel --out-dir "$scratch/dist"
wheel=$(echo "$scratch"/dist/*.whl)
uv venv --quiet --python "$(command -v python)" "$scratch/core"
uv pip install --quiet --python "$scratch/core" "$wheel"
"$scratch/core/bin/python" -c 'from delegate_check import *'
(cd "$scratch" && core/bin/delegate-check demo --jobs 2 | tail -n 2)

for version in 3.11 3.12 3.13; do
  python -c "import sys; sys.exit(sys.version.startswith('$version.'))" || continue
  interpreter=$(compgen -G "$HOME/.pyenv/versions/$version.*/bin/python" | head -n 1 || true)
  if [ -z "$interpreter" ]; then
    micromamba create --quiet --yes --prefix "$scratch/conda$version" --channel conda-forge "python=$version"
    interpreter="$scratch/conda$version/bin/python"
  fi
  uv venv --quiet --python "$interpreter" "$scratch/$version"
  uv pip install --quiet --python "$scratch/$version" "$wheel" aiohttp httpx2 pytest pytest-xdist requests
  "$scratch/$version/bin/pytest" -q -n 2 -p no:cacheprovider tests/harness/test_clients.py tests/harness/test_simulation.py
done
