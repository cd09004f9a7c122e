"""examples/fastapi_host: an application with a module-level engine, checked as it is."""

import json
import shutil
from pathlib import Path

import pytest

pytest.importorskip("fastapi")

EXAMPLE = Path(__file__).parents[3] / "examples/fastapi_host"


def test_the_glue_is_short():
    assert len((EXAMPLE / "subject.py").read_text().splitlines()) <= 60


def test_a_planted_lease_race_is_found_and_its_line_named(server, new_process, tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    leases = tmp_path / "desk/leases.py"
    lines = leases.read_text().splitlines()
    [at] = [at for at, line in enumerate(lines) if "where(is_free, *conditions).with_for_update()" in line]
    lines[at] = lines[at].replace(".with_for_update()", "")
    leases.write_text("\n".join(lines))

    process = new_process("run", "subject.py", "--claim", "host.single-writer", "--postgres", server.url)
    printed = process.communicate()[0]

    assert process.returncode == 1, printed
    rows = json.loads((tmp_path / "evidence/evidence.json").read_text())["claims"]
    assert [row["id"] for row in rows if row["status"] == "failed"] == ["host.single-writer"]
    assert "both dispatched" in printed
    # The transaction that reads the lease without a lock opens on the line above.
    assert f"take (leases.py:{at})" in " ".join(printed.split()), printed
