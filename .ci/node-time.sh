#!/usr/bin/env bash
# Virtual time for Node leans on private bindings, so its tests run on each major version. Also checks the preload's source.
set -euo pipefail
cd "$(dirname "$0")/.."
export NPM_CONFIG_UPDATE_NOTIFIER=false

tools=$(mktemp -d)
trap 'rm -rf "$tools"' EXIT

majors=(20 22 24)
build=node-$(node -p 'process.platform + "-" + process.arch')
builds=()
for major in "${majors[@]}"; do builds+=("node$major@npm:$build@$major"); done

# Copied beside the tools, so that the project needs no package.json.
cp -r src/delegate_check/harness/node "$tools/source"
(
  cd "$tools"
  npm install --silent --no-audit --no-fund --ignore-scripts --no-bin-links --prefix . \
    eslint@9 @eslint/js@9 globals@16 typescript@5 @types/node@22 "${builds[@]}"
  cat > eslint.config.mjs <<'CONFIG'
import js from "@eslint/js";
import globals from "globals";

export default [js.configs.recommended, { languageOptions: { globals: globals.node } }];
CONFIG
  node node_modules/eslint/bin/eslint.js --max-warnings 0 source
  node node_modules/typescript/bin/tsc --allowJs --checkJs --noEmit --strict --skipLibCheck --target es2023 --lib es2023 \
    --module nodenext --types node source/*.cjs source/preload/*.cjs
)

for major in "${majors[@]}"; do
  # The tests of this machine's own Node are part of `make test`.
  [[ $(node --version) == "v$major."* ]] && continue
  (
    export PATH="$tools/node_modules/node$major/bin:$PATH"
    [[ $(node --version) == "v$major."* ]]
    python -m pytest -q tests/harness/test_node_time.py
  )
done
