import json
import shutil
from pathlib import Path

import pytest

# The leak shows only in the scenarios of other claims, and the broken collect blocks claims in every shard.
ENTANGLED = """
    async def dispatch(self, request):
        if request.operation_id == "op-10":
            print(self._token)
        return await super().dispatch(request)

    def delivery(self, comments):
        return {"content": "something else"}
"""
ONE, OTHER = "executor.handle-binds-operation", "executor.collect-returns-result"
TWO = ["--claim", ONE, "--claim", OTHER]


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_merged_shards_are_the_bytes_of_a_whole_run(cli, adapter):
    run = [
        "run",
        adapter("entangled.py", ENTANGLED),
        "--claim",
        "*secret*",
        "--claim",
        "*coll*",
        "--claim",
        "multica.[cm]*",
    ]
    whole = cli(*run, "--out", "whole")
    assert whole.rows("whole")["executor.no-secret-leak"]["status"] == "failed"
    assert whole.rows("whole")["multica.custom-status"]["reason"] == "blocked"
    parts = [cli(*run, "--shard", f"{number}/4", "--out", f"s{number}").rows(f"s{number}") for number in range(1, 5)]
    assert sorted(part["executor.no-secret-leak"]["status"] for part in parts) == [*["not_run"] * 3, "passed"]
    assert cli("merge", "s3", "s1/evidence.json", "s4", "s2", "--out", "merged").code == whole.code == 1
    assert files("merged") == files("whole")
    gated = ["merge", "s1", "s2", "s3", "s4", "--baseline", "known.yaml"]
    assert cli(*gated, "--write-baseline").code == cli(*gated).code == 0


@pytest.mark.slow
def test_merge_refuses_what_is_not_one_whole_run(cli, adapter):
    run = ["run", adapter("sound.py"), *TWO]
    for number in (1, 2, 3):
        assert cli(*run, "--shard", f"{number}/3", "--out", f"s{number}").code == 0
    cli(*run, "--shard", "3/3", "--seed", "1", "--out", "seeded")
    cli(*run[:-2], "--shard", "3/3", "--out", "narrow")
    shutil.copy("s3/evidence.json", "alone.json")
    Path("empty.json").write_text("{}")
    assert cli("merge", "s1", "s2", "s3").code == 0
    for last, message in {
        "s2": "Shard 2/3 is given more than once",
        "narrow": "Shard 3/3 of the run in s1 is missing",
        "seeded": "has the seed 1",
        "alone.json": "shard.json is not beside it",
        "empty.json": "not an evidence file",
    }.items():
        outcome = cli("merge", "s1", "s2", last)
        assert outcome.code == 2 and message in outcome.output
    cli(*run, "--out", "s1")
    assert not Path("s1/shard.json").exists()


def test_separate_runs_merge_with_their_replays_and_the_worse_result_stands(cli, adapter):
    Path("old").mkdir()
    cli("run", adapter("old/same.py", ENTANGLED), "--claim", OTHER, "--out", "a")
    cli("run", adapter("same.py"), *TWO, "--out", "b")
    for order in ("ab", "ba"):
        merged = cli("merge", *order)
        assert (merged.code, merged.rows()[ONE]["status"], merged.rows()[OTHER]["status"]) == (1, "passed", "failed")
        assert files("evidence/replays") == files("a/replays") != {}
        assert "different code" in merged.output and "Digest" not in merged.output


def test_merge_copies_no_file_from_outside_the_replays(cli):
    Path("private.txt").write_text("not for the report")
    row = {"id": "::error::x", "subject": "s", "level": "must", "status": "failed", "replay": "../private.txt"}
    Path("part").mkdir()
    Path("part/evidence.json").write_text(json.dumps({"format": 1, "claims": [row]}))
    outcome = cli("merge", "part")
    assert outcome.code == 1 and not any(line.lstrip().startswith("::") for line in outcome.output.splitlines())
    assert not any(b"not for the report" in content for content in files("evidence").values())


@pytest.mark.parametrize("shard", ["0/2", "3/2", "1", "a/b", "1/1001"])
def test_a_bad_shard_is_explained(cli, shard):
    outcome = cli("run", "any.py", "--shard", shard)
    assert outcome.code == 2 and "counts from 1" in outcome.output
