"""What a `@subagents` subject says about itself: its promises, its limits, and how its calls are spelled."""

import inspect
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from delegate_check.conformance.subagent.case import Case, Limits
from delegate_check.fakes.model import FakeModel
from delegate_check.fakes.model.graph import Arguments, Dialect, Spelling
from delegate_check.scenarios import subject
from delegate_check.scenarios.backend import BackendKind
from delegate_check.scenarios.verdicts import NotRun

DEFAULTS = Dialect()
HOOKS = ("batch", "steps_argument", "read_file", "write_file", "failure_code", "transcripts")
PROMISES = sorted(path.stem for path in (Path(__file__).parent / "claims").glob("*.yaml"))
MODEL = BackendKind("model", FakeModel)


class Options(BaseModel):
    """Those that are data, which a driver gives too."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    promises: tuple[str, ...]
    limits: Limits = Limits()
    delegate: Spelling = DEFAULTS.delegate
    batch: Spelling | None = None
    batch_item: Arguments = DEFAULTS.batch_item
    steps_argument: str | None = None
    read_file: Spelling | None = None
    write_file: Spelling | None = None
    final_answer: Spelling | None = None
    fixed_tools: bool = False
    text_call: str = DEFAULTS.text_call
    text_offer: str = "- {name}("
    request_heading: str = DEFAULTS.request_heading

    @field_validator("promises", mode="before")
    @classmethod
    def _as_claim_ids(cls, promises: Any) -> list[str]:
        names = promises if isinstance(promises, Iterable) and not isinstance(promises, str) else [promises]
        return [f"subagent.{str(name).removeprefix('subagent.')}" for name in names]

    @model_validator(mode="after")
    def _can_be_driven(self) -> Self:
        if "{task}" not in str(self.delegate.arguments):
            raise ValueError("one of the `arguments` of `delegate` must hold {task}")
        if self.batch and not ("{tasks}" in str(self.batch.arguments) and "{task}" in str(self.batch_item)):
            raise ValueError("one of the `arguments` of `batch` must be {tasks}, and `batch_item` must hold {task}")
        if self.final_answer and "{text}" not in str(self.final_answer.arguments):
            raise ValueError("one of the `arguments` of `final_answer` must hold {text}")
        for name, spelling in {"read_file": self.read_file, "write_file": self.write_file}.items():
            if spelling and not any(path in str(spelling.arguments) for path in ("{path}", "{absolute_path}")):
                raise ValueError(f"one of the `arguments` of `{name}` must hold {{path}} or {{absolute_path}}")
        if self.fixed_tools and not (self.read_file and self.write_file):
            raise ValueError("`fixed_tools` needs `read_file` and `write_file`, since it is judged by its files")
        return self


class Declaration(Options, subject.Declaration):
    failure_code: Callable[[str], Any] | None = None
    transcripts: Callable[[Case], Any] | None = None

    def promised(self, claim_id: str) -> bool:
        return any(fnmatchcase(claim_id, pattern) for pattern in self.promises)

    def lacks(self, need: str, subject: subject.Subject) -> NotRun | None:
        if need.startswith("promise:") and not self.promised(f"subagent.{need.removeprefix('promise:')}"):
            return NotRun("not_promised", "It is not among the subject's `promises`.")
        if need == "instrumented_tools" and self.fixed_tools:
            return NotRun("needs", "A runtime with `fixed_tools` takes no other tools.")
        if need == "async_subject" and not inspect.iscoroutinefunction(subject.factory):
            if subject.command:
                how = "a second parameter, `{ signal }`" if subject.is_node else '`"can_cancel": true`'
                return NotRun("not_applicable", f"The subject cannot be cancelled without {how}.")
            return NotRun("not_applicable", "The subject is a plain function, and only a coroutine can be cancelled.")
        if need in HOOKS and not dict(self)[need]:
            return NotRun("needs", f"It needs @subagents({need}=...).")
        return None
