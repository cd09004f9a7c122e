"""What a one-call subject says about itself."""

from collections.abc import Sequence
from dataclasses import dataclass

from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import NotRun

from ..executor.declaration import HOOKS, ExecutorDeclaration
from .style import OneCall


@dataclass(frozen=True)
class OneCallDeclaration(ExecutorDeclaration):
    style = OneCall
    has_own_deadline: bool = False
    is_program: bool = False

    def leaves_out(self, needs: Sequence[str]) -> bool:
        if "contract" in needs or ("function" in needs and self.is_program):
            return True
        return super().leaves_out([need for need in needs if need != "one_call"])

    def lacks(self, need: str, subject: Subject) -> NotRun | None:
        if need == "deadline" and not self.has_own_deadline:
            return NotRun("needs", "It needs the call's time limit: `deadline_seconds`, or --deadline for a program.")
        if need == "function" and self.is_program:
            return NotRun("not_applicable", "A program takes no `session` and no `approve`.")
        if need == "forget":  # It keeps no record of the work.
            return None
        if need in ("contract", "env", *HOOKS):
            return NotRun("not_applicable", "It is for adapters with dispatch, status and collect.")
        return super().lacks(need, subject)
