"""What we write is whole or absent, and ours alone."""

import resource
import subprocess
import sys
from pathlib import Path

import pytest

from tests.gate.test_baseline import HIDES_CLOSED

ONE = ("--claim", "multica.retry-after-close", "--jobs", "1")


def with_full_disk(*arguments):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    command = [sys.executable, "-B", "-m", "delegate_check", *arguments]
    return subprocess.run(command, preexec_fn=limit, capture_output=True, text=True, timeout=120)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("junit.xml", '<testsuites name="pytest tests"><testcase name="delegate-check"/></testsuites>'),
        ("badge.json", '{"schemaVersion": 1, "label": "coverage"}'),
        ("evidence.md", "# Evidence\n\nWe ran delegate-check."),
        ("evidence.html", "<title>Evidence</title>"),
        ("evidence.json", '{"claims": []}'),
        ("shard.json", '{"number": 1}'),
        (".origin.json", "{}"),
    ],
)
def test_the_file_of_another_tool_stops_the_run(cli, adapter, name, content):
    Path("reports").mkdir()
    Path("reports", name).write_text(content)
    refused = cli("run", adapter("sound.py"), *ONE, "--shard", "1/1", "--out", "reports")
    assert refused.code == 2 and f"reports/{name}" in refused.output and "passed" not in refused.output
    assert [path.read_text() for path in Path("reports").iterdir()] == [content]


def test_init_on_a_full_disk_changes_nothing():
    Path("pyproject.toml").write_text("#" * 4080 + "\n")
    before = files()
    assert with_full_disk("init").returncode == 2
    assert files() == before


@pytest.mark.slow
def test_results_that_cannot_be_written_are_printed(cli, adapter):
    subject = adapter("flawed.py", HIDES_CLOSED)
    cli("run", subject, *ONE)
    before = files()
    for command in (["run", subject, *ONE], ["merge", "evidence"], ["explore", subject, "--runs=100", "--jobs=1"]):
        done = with_full_disk(*command)
        assert done.returncode == 2 and "Cannot write the evidence" in done.stderr
        assert "has 2 work items" in done.stdout and "Replay:" not in done.stdout
    assert files() == before


def test_merge_takes_the_files_of_a_lone_artifact(cli, adapter):
    cli("run", adapter("flawed.py", HIDES_CLOSED), *ONE, "--shard", "1/1", "--out", "shards")
    assert cli("merge", *map(str, sorted(Path("shards").glob("[!.]*")))).code == 1


@pytest.mark.parametrize(
    "value", ["0x" + "f" * 4000, "9" * 5000, "!!int x", '"\\UFFFFFFFF"', "!!float ''", "!!binary eA=="], ids=range(6)
)
@pytest.mark.parametrize(
    ("flag", "text"),
    [("--scenario", "id: a.b\nsteps: [restart]\nformat: 1\nseed: "), ("--baseline", "\n\npassed: []\nformat: ")],
    ids=["scenario", "baseline"],
)
def test_an_odd_value_is_named_with_its_line(cli, adapter, flag, text, value):
    Path("odd.yaml").write_text(text + value)
    refused = cli("run", adapter("sound.py"), *ONE, flag, "odd.yaml")
    assert refused.code == 2 and "odd.yaml:4: " in refused.output and len(refused.output) < 400
