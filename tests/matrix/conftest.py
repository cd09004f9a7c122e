import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from delegate_check.engine.gate.evidence import Evidence, Row


@dataclass
class Decided:
    code: int
    output: str
    folder: Path

    def read(self, extension):
        return (self.folder / f"matrix.{extension}").read_text(encoding="utf-8")

    @property
    def rows(self):
        return json.loads(self.read("json"))["rows"]

    @property
    def statuses(self):
        return [row["status"] for row in self.rows]


@pytest.fixture
def matrix(command_line, tmp_path, monkeypatch):
    """Runs `matrix` on these rows, each of which gets a `claim` unless it has one."""
    monkeypatch.setenv("COLUMNS", "140")

    def decide(rows, *arguments, **top):
        rows = [{"claim": f"Claim {number}.", **row} for number, row in enumerate(rows, 1)]
        (tmp_path / "matrix.yaml").write_text(json.dumps({"format": 1, **top, "rows": rows}, indent=1))
        return Decided(*command_line("matrix", tmp_path / "matrix.yaml", "--out", "out", *arguments), Path("out"))

    return decide


@pytest.fixture
def evidence(tmp_path):
    """Writes a folder of evidence, and gives its option. A row is `ID STATUS [REASON]`, or that and more fields."""

    def write(*rows, folder="evidence", **fields):
        claims = []
        for row in rows:
            text, more = (row, {}) if isinstance(row, str) else row
            claim_id, status, reason = [*text.split(), None][:3]
            claims.append(Row(**{"subject": "s:one", **more}, id=claim_id, level="must", status=status, reason=reason))
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "evidence.json").write_text(Evidence(claims=claims, **fields).to_json())
        return f"--evidence={folder}"

    return write


@pytest.fixture
def junit(tmp_path):
    """Writes a JUnit file, and gives its option. A case is a class name, a name, and perhaps the XML inside it."""

    def write(*cases, file="tests.xml"):
        body = "".join(f'<testcase classname="{a}" name="{b}">{"".join(inside)}</testcase>' for a, b, *inside in cases)
        (tmp_path / file).write_text(f"<testsuites><testsuite>{body}</testsuite></testsuites>", encoding="utf-8")
        return f"--junit={file}"

    return write
