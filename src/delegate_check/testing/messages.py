"""What `claim_tests` asks of its judging process, and what it hears back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Wish:
    source: str
    scenarios: tuple[Path, ...]
    seed: int
    strict: bool
    baseline: Path | None


@dataclass(frozen=True)
class Outcome:
    kind: Literal["passed", "failed", "skipped", "xfailed"]
    message: str = ""
