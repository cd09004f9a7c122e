"""A whole program as a subject, as `--program` and the key `program` give it."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from delegate_check.harness.confinement.variables import names_a_secret
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.stage import PLACEHOLDER

MARK = "--program"
TASK = "{task}"
_TASK_ARGUMENT = re.compile(r"(--?[\w-]+=)?\{task\}")
_VARIABLE = re.compile(r"[A-Za-z_]\w*=[^\0]*")
_HIDDEN = "hidden"


@dataclass(frozen=True)
class Program:
    words: tuple[str, ...]
    backend: str
    env: tuple[str, ...] = ()
    """Each is NAME=TEXT."""
    deadline_seconds: float | None = None

    @classmethod
    def parse(cls, line: str, backend: str | None, env: Sequence[str], deadline_seconds: float | None) -> "Program":
        try:
            words = shlex.split(line)
        except ValueError as error:
            raise BadInput(f"The program `{line}`: {error}.") from None
        if not words:
            raise BadInput("The program is empty.")
        if not backend:
            raise BadInput("A program needs its backend, as in --backend cli.")
        if inside := next((word for word in words if TASK in word and not _TASK_ARGUMENT.fullmatch(word)), None):
            raise BadInput(
                f"{TASK} must be a whole argument, and it is inside `{inside}`, where a shell could run the task's "
                f"""text. Pass it on as an argument: sh -c 'tool ask "$1"' sh {TASK}"""
            )
        if malformed := next((entry for entry in env if not _VARIABLE.fullmatch(entry)), None):
            raise BadInput(f"--env takes NAME=TEXT, not `{malformed[:20]}`.")
        return cls(tuple(words), backend, tuple(env), deadline_seconds)

    @property
    def variables(self) -> dict[str, str]:
        return {name: text for name, _, text in (entry.partition("=") for entry in self.env)}

    @property
    def secrets(self) -> dict[str, str]:
        """The variables whose values must reach no report."""
        named = self.variables.items()
        return {name: text for name, text in named if text and names_a_secret(name) and not PLACEHOLDER.fullmatch(text)}

    def without_secrets(self) -> "Program":
        shown = self.variables | dict.fromkeys(self.secrets, _HIDDEN)
        return replace(self, env=tuple(map("=".join, shown.items())))

    def as_command(self) -> list[str]:
        """In the place of a driver's command, so that replays and reports find its files in the same way."""
        return [MARK, *self._options(), "--", *self.words]

    def as_arguments(self) -> list[str]:
        """As `run` takes it."""
        return [MARK, shlex.join(self.words).replace(shlex.quote(TASK), TASK), *self._options()]

    @classmethod
    def of(cls, words: Sequence[str]) -> "Program | None":
        """The reverse of `as_command`, and of `as_arguments`. None for other words."""
        if len(words) < 2 or words[0] != MARK:
            return None
        is_command = words[1] == "--backend" and "--" in words
        end = words.index("--") if is_command else len(words)
        options = list(pairwise(words[:end]))
        last = dict(options)
        try:
            seconds = float(last["--deadline"]) if "--deadline" in last else None
        except ValueError:
            raise BadInput(f"--deadline is a number of seconds, and it is `{last['--deadline'][:20]}`.") from None
        line = shlex.join(words[end + 1 :]) if is_command else words[1]
        return cls.parse(line, last.get("--backend"), [value for name, value in options if name == "--env"], seconds)

    def _options(self) -> list[str]:
        deadline = [] if self.deadline_seconds is None else ["--deadline", f"{self.deadline_seconds:g}"]
        return ["--backend", self.backend, *deadline, *(word for entry in self.env for word in ("--env", entry))]
