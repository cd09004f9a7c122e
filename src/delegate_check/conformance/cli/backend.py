"""The `cli` backend: the sandbox's coding agents without its server, and a git repository to work in."""

import hashlib
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from delegate_check.scenarios.stage import Stage

from ..sandbox.backend import SANDBOX, SandboxBackend
from .stories import PROTOCOL_STORIES

NAME = "cli"
_SIGNATURE = "delegate-check <checks@example.invalid> 1767603600 +0000"


class CliBackend(SandboxBackend):
    name = NAME
    _workdir = ""

    def prepare(self, stage: Stage) -> None:
        self._workdir = str(stage.state_dir / "workspace")
        make_repository(Path(self._workdir, ".git"))

    def settings(self) -> Mapping[str, str]:
        return {"workdir": self._workdir}

    def times_said(self, item_id: str, text: str) -> int | None:
        turn = self.delegated_turn(item_id)
        if turn.schema is not None:  # Each string of the answer holds the text.
            return None
        return max("".join(turn.said).count(text), "".join(turn.streamed).count(text))


def make_repository(git: Path) -> None:
    """With one empty commit on `main`. It is written directly, since the machine may have no git."""

    def store(kind: str, content: str) -> str:
        data = f"{kind} {len(content)}\0{content}".encode()
        name = hashlib.sha1(data, usedforsecurity=False).hexdigest()
        (git / "objects" / name[:2]).mkdir(parents=True)
        (git / "objects" / name[:2] / name[2:]).write_bytes(zlib.compress(data))
        return name

    commit = store("commit", f"tree {store('tree', '')}\nauthor {_SIGNATURE}\ncommitter {_SIGNATURE}\n\nStart\n")
    (git / "refs/heads").mkdir(parents=True)
    (git / "refs/heads/main").write_text(f"{commit}\n")
    (git / "HEAD").write_text("ref: refs/heads/main\n")


CLI = BACKEND = replace(
    SANDBOX,
    name=NAME,
    build=CliBackend,
    suite=NAME,
    based_on=SANDBOX,
    has_server=False,
    stories=(*(story for story in SANDBOX.stories if not story.hits_all_work), *PROTOCOL_STORIES),
)
