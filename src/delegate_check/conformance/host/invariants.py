"""The invariants that are checked in every scenario of a host."""

import json

from delegate_check.engine.common.secrets import SecretSearch
from delegate_check.harness.faults import COMMIT, PROCESS_FAULTS
from delegate_check.scenarios.basics import Armed
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.verdicts import Violation

from .judge import UNKNOWN_TRUTH
from .operation import Operation
from .operations import Operations
from .service import PROJECT, HostStep, Service
from .tables import columns

SINGLE_WRITER, NO_SECRET = "host.single-writer", "host.no-secret-stored"
_TWO_WRITERS = " Two workers were dispatching it at once: the first took no lease, or its call outlasted it."


def work_starts_once(stage: Stage) -> None:
    operations = stage.part(Operations)
    for operation in operations.by_name.values():
        if len(operations.items(operation)) <= 1 and not operations.restarts(operation):
            continue
        if operations.repeats_expected:
            operations.waive(operation, operations.repeats_expected)
        elif problem := _started_twice(operations, operation):
            with operations.relying_on("dispatch", operation):
                raise Violation(problem, causes=[SINGLE_WRITER], kind=SINGLE_WRITER)


def _started_twice(operations: Operations, operation: Operation) -> str | None:
    for _, message in operations.duplicates([operation]):
        return message + (_TWO_WRITERS if operation.had_two_writers else "")
    if not operations.restarts(operation):
        return None
    if not operations.stage.truth_is_known:
        operations.waive(operation, UNKNOWN_TRUTH)
        return None
    return f"The work item of operation {operation.name} was started twice."


def note_commits_left_out(stage: Stage) -> None:
    """Only the simulation sees transactions, so in other runtimes record that faults at commits were left out."""
    for fault in () if stage.runtime.can.crash_points else stage.part(Armed).by_step.values():
        at_commits = fault.kind in PROCESS_FAULTS and fault.when in ("any", COMMIT) and not fault.backend
        what = "a database write that fails" if fault.kind == "database-error" else f"a {fault.kind} at each commit"
        if at_commits or fault.kind == "database-error":
            stage.left_out.append(f"{what} (needs simulated)")


class _FileSearch:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.was_found_in_a_table = False
        """An SQLite database is also a file, and one leak should be reported only once."""
        stage.at_end.append(self._search)

    def _search(self) -> None:
        is_known = self.was_found_in_a_table or NO_SECRET in self.stage.breaches
        if not is_known and (found := self.stage.part(SecretSearch).in_files()):
            self.stage.breach(NO_SECRET, found)


def secrets_stay_secret(stage: Stage) -> None:
    stage.part(_FileSearch)
    if NO_SECRET not in stage.breaches and (found := stage.part(SecretSearch).in_answers_and_output()):
        stage.breach(NO_SECRET, found)


class ExpectNoSecret(HostStep):
    """No backend's token is in a table or in what the port shows. Replies, logs and files are always watched."""

    step = "host.expect-no-secret"

    async def run(self, stage: Stage) -> None:
        service = stage.part(Service)
        hooks = [hook for hook in ("list", "cursor", "topics") if await service.offers(hook)]
        stored = {f"what `{hook}` shows": json.dumps(await service.observe(hook, PROJECT)) for hook in hooks}
        stored |= {f"the column {name}": text for name, text in (columns(service) or {}).items()}
        if found := stage.part(SecretSearch).among(((*place, None) for place in stored.items()), stage.secrets):
            stage.part(_FileSearch).was_found_in_a_table = True
            raise Violation(found, kind=NO_SECRET)
