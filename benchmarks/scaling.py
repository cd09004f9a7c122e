"""What each command and interface costs on a usual input, and on one ten times its size."""

import json
import shutil
import tempfile
from pathlib import Path

from .timing import REFERENCE, command, python

USUAL, LARGE = 20, 200
_SUBJECT = f"import application\nfrom {REFERENCE} import reference\n"
_SERVE = """
import http.client, json, subprocess, sys
with subprocess.Popen([sys.executable, "-m", "delegate_check", "serve", "multica"], stdout=subprocess.PIPE) as server:
    fake = json.loads(server.stdout.readline())
    client = http.client.HTTPConnection(fake["url"].removeprefix("http://"))
    headers = {"Authorization": f"Bearer {fake['token']}", "X-Workspace-ID": fake["workspace_id"]}
    for number in range(int(sys.argv[1])):
        client.request("POST", "/api/issues", json.dumps({"title": f"Issue {number}"}), headers)
        assert json.load(client.getresponse())["number"] == number + 1
    server.terminate()
"""
_CLAIM_TESTS = 'from delegate_check import claim_tests\ntest_claims = claim_tests("subject.py", scenarios="many")\n'
_PROPERTY_TEST = """
from hypothesis import given, settings
from delegate_check import run_scenario, scenarios

@settings(deadline=None, derandomize=True, database=None, max_examples={examples})
@given(scenarios("subject.py"))
def test_generated(scenario):
    run_scenario("subject.py", scenario)
"""


def write_project(folder, size):
    """It has `size` modules, scenarios, matrix rows, and operations in one long scenario. One scenario in 4 fails."""
    files = {"subject.py": _SUBJECT, "test_claims.py": _CLAIM_TESTS}
    files["test_property.py"] = _PROPERTY_TEST.format(examples=size)
    files["application/__init__.py"] = "".join(f"from . import module_{number}\n" for number in range(size))
    for number in range(size):
        files[f"application/module_{number}.py"] = "".join(f"def f{one}(x):\n    return x\n" for one in range(30))
        expect = {"expect": {"operation": "a", "work_items": 1 if number % 4 else 2}}
        steps = [{"dispatch": {"operation": "a"}}, expect]
        files[f"many/{number}.yaml"] = json.dumps({"format": 1, "id": f"own.case-{number}", "steps": steps})
    steps = [{step: {"operation": f"o{one}"}} for one in range(size) for step in ("dispatch", "finish", "collect")]
    files["long.yaml"] = json.dumps({"format": 1, "id": "long", "subject": "subject.py", "steps": steps})
    tests = (f'<testcase classname="test_{one % size}" name="test_{one}"/>' for one in range(50 * size))
    files["tests.xml"] = f"<testsuite>{''.join(tests)}</testsuite>"
    rows = [{"claim": f"Row {n}", "claims": [f"own.case-{n}"], "tests": [f"test_{n}.py::*"]} for n in range(size)]
    files["matrix.yaml"] = json.dumps({"format": 1, "rows": rows})
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def costs(size):
    """The CPU seconds of each. Those that exit with 1 have met the failing scenarios."""
    with tempfile.TemporaryDirectory() as name:
        write_project(folder := Path(name), size)

        def ours(line, exit_code=0):
            return command(*line.split(), cwd=folder, exit_code=exit_code).cpu_seconds

        def pytest(line, exit_code=0):
            return python("-m", "pytest", *line.split(), cwd=folder, exit_code=exit_code).cpu_seconds

        seconds = {"`run`": ours("run subject.py --scenario many --claim own.* --jobs 1", 1)}
        shutil.copytree(folder / "evidence", folder / "earlier")
        return seconds | {
            "`merge`": ours("merge evidence --out merged", 1),
            "`diff`": ours("diff earlier evidence"),
            "`matrix`": ours("matrix matrix.yaml --junit tests.xml --jobs 1", 1),
            "`explore`": ours(f"explore subject.py --runs {size} --jobs 1 --out explored"),
            "`replay`": ours("replay long.yaml"),
            "`serve`": python("-c", _SERVE, str(50 * size)).cpu_seconds,
            "`claim_tests`": pytest("test_claims.py -k own.case", 1),
            "`run_scenario`": pytest("test_property.py"),
            "`claims`": ours("claims"),
            "`init`": ours("init --backend multica"),
            "`--help`": ours("--help"),
        }
