#!/bin/sh
# Installs what the tests of the TypeScript and Go examples need, which skip without it.
set -eu
cd "$(dirname "$0")/.."
export GOTOOLCHAIN=local NPM_CONFIG_UPDATE_NOTIFIER=false

missing=
node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' 2>/dev/null && command -v npm >/dev/null ||
  missing="nodejs=22"
command -v go >/dev/null || missing="$missing go-nocgo"
if [ -n "$missing" ]; then
  tools="$PWD/.tools/drivers"
  if [ ! -d "$tools" ]; then
    command -v micromamba >/dev/null || { echo "Install Node.js 20 and Go 1.19 or later, or micromamba." >&2; exit 1; }
    # shellcheck disable=SC2086
    micromamba create --yes --quiet --prefix "$tools" --override-channels --channel conda-forge $missing
  fi
  export PATH="$tools/bin:$PATH"
fi

(cd examples/typescript && npm install --no-audit --no-fund --silent)
unformatted=$(gofmt -l examples/go)
[ -z "$unformatted" ] || { echo "Run gofmt on: $unformatted" >&2; exit 1; }
