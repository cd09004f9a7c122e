"""Every claim on each example. .ci/drivers.sh installs what they need."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples"
FLAWED = ("executor.same-text-two-operations", "executor.collect-refuses-unfinished", "executor.missing-remote")
SIDE_BY_SIDE = 6
"""More jobs than cores, since a claim on loopback mostly waits."""


def require(is_there, what):
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing.")


@pytest.fixture(scope="module")
def typescript():
    require(shutil.which("node"), "Node.js")
    require((EXAMPLES / "typescript/node_modules/tsx").exists(), "tsx (npm install, in examples/typescript)")
    return EXAMPLES / "typescript"


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    require(shutil.which("go"), "Go")
    driver = str(tmp_path_factory.mktemp("go") / "driver")
    # On a new machine the standard library is compiled too, which takes far longer with optimisations or cgo.
    build = ["go", "build", "-buildvcs=false", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-w", "-o", driver]
    subprocess.run(build, cwd=EXAMPLES / "go", env=os.environ | {"CGO_ENABLED": "0"}, check=True)
    return driver


@pytest.mark.slow
def test_the_go_example_passes_and_every_line_follows_the_schema(check, go, tmp_path):
    recorded = ["sh", "-c", 'tee "$0/$$.calls" | "$@" | tee "$0/$$.answers"', str(tmp_path), go]
    rows = check(recorded, "*", jobs=SIDE_BY_SIDE)
    others = {row.id: row.message for row in rows.values() if row.status != "passed" and "hook" not in row.owner}
    slow = {"executor.calls-end": "It can wait 120 s of real time. Pass --slow to run it."}
    assert others == slow

    definitions, seen = json.loads((ROOT / "schemas/driver.json").read_text())["$defs"], set()
    schemas = {name: Draft202012Validator({"$defs": definitions, "$ref": f"#/$defs/{name}"}) for name in definitions}
    for path in tmp_path.glob("*.calls"):
        calls = {call["id"]: call for call in map(json.loads, path.read_bytes().splitlines())}
        for answer in map(json.loads, path.with_suffix(".answers").read_bytes().splitlines()):
            if call := calls.get(answer["id"]):  # The kill can come before tee has written the last line.
                schemas["Call"].validate(call)
                schemas["Answer"].validate(answer)
                if "error" not in answer:
                    schemas[f"{call['method']}.result"].validate(answer["result"])
                seen.add(call["method"])
    assert seen >= {"start", "describe", "dispatch", "status", "collect"}


@pytest.mark.slow
def test_the_typescript_example_passes(check, typescript):
    rows = check(typescript / "subject.ts", "*", runtime="simulated", jobs=2)
    others = {row.id: row.message for row in rows.values() if row.status != "passed" and "hook" not in row.owner}
    assert rows and not others


@pytest.mark.slow
def test_flawed_typescript_fails_the_same_claims_as_its_python_twin(check, typescript):
    twin = check(Path(__file__).with_name("flawed_twin.py"), "*", runtime="simulated")
    # Claims that pass take longest, and the test above already shows that none fails a correct subject in Node.
    claims = [claim for claim, row in twin.items() if row.status == "failed" or claim in FLAWED]
    flawed = check(typescript / "flawed.ts", *claims, runtime="simulated", jobs=2)
    assert {claim: flawed[claim].status for claim in claims} == {claim: twin[claim].status for claim in claims}
    assert [flawed[claim].status for claim in FLAWED] == ["failed", "failed", "passed"]
