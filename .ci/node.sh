#!/usr/bin/env bash
# Checks the types and style of the guest for Node, and runs a few claims on each SDK of examples/node.
set -euo pipefail
cd "$(dirname "$0")/.."
export NPM_CONFIG_UPDATE_NOTIFIER=false

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
install() { npm install --silent --no-audit --no-fund --ignore-scripts --prefix . "$@"; }

mkdir "$scratch/lint"
cp src/delegate_check/node/*.*js src/delegate_check/cli/templates/typescript/*.ts "$scratch/lint"
cp src/delegate_check/node/index.d.ts "$scratch/lint/delegate-check.d.ts"
cp examples/typescript/*.ts "$scratch/lint"
(
  cd "$scratch/lint"
  files=(./*)
  echo '{"type": "module"}' > package.json
  install eslint@9 @eslint/js@9 globals@16 typescript@5 @types/node@22
  echo 'import js from "@eslint/js"; import globals from "globals";
    export default [js.configs.recommended, { languageOptions: { globals: globals.node } }];' > eslint.config.js
  node_modules/.bin/eslint --max-warnings 0 ./*.mjs ./*.cjs
  node_modules/.bin/tsc --allowJs --checkJs --noEmit --strict --erasableSyntaxOnly --allowImportingTsExtensions \
    --skipLibCheck --target es2023 --module nodenext --types node "${files[@]}"
)

mkdir "$scratch/sdks"
cp examples/node/*.mjs examples/node/package.json "$scratch/sdks"
cd "$scratch/sdks"
install
for subject in ./*.mjs; do
  glue_lines=$(grep -cv '^import \|^$' "$subject")
  [ "$glue_lines" -le 10 ] || { echo "$subject has $glue_lines lines of glue, and the manual promises ten." >&2; exit 1; }
  delegate-check run "$subject" --jobs 2 --require one_call.starts-the-work --claim one_call.starts-the-work \
    --claim one_call.no-second-start --claim executor.task-arrives-intact | tail -n 2
done
# On loopback it is the guest that puts the fake in place of the bundled binary.
for subject in codex.mjs claude.mjs; do
  delegate-check run "$subject" --runtime loopback --claim one_call.starts-the-work | tail -n 2
done
