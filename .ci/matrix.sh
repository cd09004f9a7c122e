#!/usr/bin/env bash
# Decides the matrix of the example host, and proves its negative cases. Needs delegate-check on PATH, and PostgreSQL.
set -euo pipefail
cd "$(dirname "$0")/../examples/fastapi_host"

if [ -z "${DELEGATE_CHECK_POSTGRES:-}" ] && ! command -v initdb > /dev/null &&
  ! compgen -G '/usr/lib/postgresql/*/bin/initdb' > /dev/null; then
  apt-get -o DPkg::Lock::Timeout=600 update -qq
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -qq -y --no-install-recommends postgresql > /dev/null
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
out=${1:-$scratch/evidence}

claims=()
for claim in host.intent-first host.id-names-one-task 'host.http-*' host.subagent-cannot-delegate \
  host.state-is-separate sync.only-proposed sync.legacy-cursor; do
  claims+=(--claim "$claim")
done

python -m pytest -q -p no:cacheprovider tests --junitxml "$scratch/tests.xml"
delegate-check run subject.py "${claims[@]}" --jobs 1 --out "$out"
delegate-check matrix matrix.yaml --evidence "$out" --junit "$scratch/tests.xml" --prove --jobs 1 --out "$out"

# The gate would also hold if a row with a reason had not run at all.
python - "$out/matrix.json" << 'PYTHON'
import json
import sys

rows = json.load(open(sys.argv[1], encoding="utf-8"))["rows"]
assert [row["status"] for row in rows] == ["passed"] * 7 + ["not_run"]
assert [result["status"] for result in rows[-1]["results"]] == ["passed", "not_run"]
assert [row["negative"] for row in rows].count("caught") == 3
PYTHON
