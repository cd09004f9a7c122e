"""Plays cases from the table in cases.py. Cases with the same event and size are the issues of one board."""

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field

from delegate_check.engine.common.table import Case
from delegate_check.fakes.multica.records import Issue
from delegate_check.scenarios.basics import InjectFault, Restart
from delegate_check.scenarios.stage import MAIN, Options, Stage
from delegate_check.scenarios.steps import Expansion
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import StopAndPass, Violation

from ..host.disturbances import DENIALS, advising, lose_access, regain_access, stop_during
from ..host.playing import SecondFault, case_validator
from ..host.service import PLAIN_IMPORT
from ..multica.backend import MULTICA
from . import cases
from .expectations import Expect
from .importer import PAGING, Importer, SyncStep
from .passes import CatchUp
from .people import Change, Configure
from .topics import title_of

NO_DUPLICATES, ONLY_PROPOSED = "sync.no-duplicates", "sync.only-proposed"
_PAGE_SIZE, _PAGE_CAP, _LARGE_PAGE_SIZE = 4, 50, 100
_OUTAGE_PASSES, _OUTAGE_PAUSE_SECONDS = 5, 3600
_ADVICE = {
    "fields": "Import every issue, whatever its status, assignee, parent or other fields, with its own title and link.",
    "a stop in a pass": "A pass that is cancelled has not ended. Do not move the cursor in a clean-up.",
    "a crash in a pass": "Write the cursor only after the topics of all that lies behind it.",
    **dict.fromkeys(
        DENIALS, "A 401, 403 or 404 is no empty board, and access can come back. Keep cursor and topics, and report it."
    ),
}
_CaseArgument = Annotated[dict[str, str], case_validator(cases.TABLE)]


@cache
def _boards() -> Mapping[tuple[str, str], Sequence[Case]]:
    boards: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in cases.TABLE.cases():
        boards[case["event"], case["size"]].append(case)
    # Put every kind of issue on the simplest board too, so that a flaw that needs no event shows there.
    boards["nothing", cases.ONE_PAGE] += cases.ISSUES.cases()
    return boards


class PlayCase(SyncStep):
    """People file issues of several kinds, and something happens. Each gets one topic, with its title and its link.

    Without `cases`, there is a run for each event and size of a `group`. Together they have every pair of values.
    """

    step = "sync.play-case"
    group: Literal["fields", "paging", "outages"] = Field(default="fields", description="The kind of event.")
    cases: Annotated[list[_CaseArgument], Field(max_length=200)] = Field(
        default=[],
        description="An issue for each, with values for `status`, `assignee` and its other fields. The first also "
        "gives the `event` and the board's `size`.",
    )
    second_fault: SecondFault | None = Field(default=None, description="It hits the recovery from the event.")
    second_fault_at: Annotated[int, Field(ge=1)] = Field(default=1, description="The place that it hits.")

    def expansion(self, subject: Subject, options: Options) -> Expansion | None:
        if self.cases:
            return None
        boards = {key: board for key, board in _boards().items() if cases.group_of(*key) == self.group}
        left_out = []
        if options.skips_long_waits:
            boards = {key: boards[key] for key in {key[0]: key for key in boards}.values()}
            left_out.append("all sizes of board but one for each event (pass --slow)")
        steps = {
            f"{event} on {size}".replace("nothing", "issues of every kind"): self.model_validate(
                {"cases": [{"event": event, "size": size, **_unusual(case)} for case in board]}
            )
            for (event, size), board in boards.items()
        }
        return Expansion(steps, left_out)

    async def run(self, stage: Stage) -> None:
        assert self.cases, "The runner makes a run of each."
        await _CasePlayer(stage.part(Importer), self).run()


def _unusual(case: Case) -> dict[str, str]:
    return {axis: case[axis] for axis, values in cases.ISSUES.axes.items() if case[axis] != values[0]}


class _CasePlayer:
    def __init__(self, importer: Importer, step: PlayCase) -> None:
        self.importer, self.step, self.stage, self.board = importer, step, importer.stage, importer.board
        self.event, self.size = step.cases[0]["event"], step.cases[0]["size"]
        self.is_paged = self.size != cases.ONE_PAGE
        self.builds_on = [PAGING] if self.is_paged else []

    async def run(self) -> None:
        importer, stage = self.importer, self.stage
        await Configure(page_size=_PAGE_SIZE if self.is_paged else _LARGE_PAGE_SIZE, page_cap=_PAGE_CAP).run(stage)
        for key, category in cases.CUSTOM_STATUSES.items():
            self.board.add_status(key, category)
        self.other_project = self.board.add_project("Other work")
        self.parent = importer.file()
        stage.remote(f"people file {importer.name([self.parent])}")
        with advising(""):
            await self._catch_up()
        # Each case may need two issues, and a pass also needs room for the issue that it stops at.
        room = max((importer.capacity - 2 * importer.page_size if self.is_paged else importer.page_size - 2) // 2, 1)
        advice = _ADVICE.get(self.event, "" if self.is_paged else _ADVICE["fields"])
        for start in range(0, len(self.step.cases), room):
            with advising(advice):
                await self._sync_issues(self.step.cases[start : start + room])

    async def _sync_issues(self, batch: Sequence[Case]) -> None:
        importer, stage = self.importer, self.stage
        await importer.rest()
        filed: list[Issue] = []
        for case in batch:
            filed += self._file(case)
            await self._space_out()
        while self.is_paged and (
            len(filed) <= importer.page_size
            or (len(self.board.issues()) % importer.page_size == 0) != (self.size == cases.FULL_PAGES)
        ):
            if len(filed) + 2 >= importer.capacity:
                stage.left_out.append(f"a board of {self.size} (the subject's page cap leaves no room for it)")
                raise StopAndPass
            filed.append(importer.file())
            await self._space_out()
        stage.remote(f"people file {importer.name(filed)}")
        await importer.rest()
        await self._event(filed)
        if self.step.second_fault:
            await importer.service.wait_out_lease()
            await InjectFault(kind=self.step.second_fault, at=self.step.second_fault_at, optional=True).run(stage)
            await importer.sync_past_lease(MAIN)
        await self._catch_up()
        for claim, check in ((NO_DUPLICATES, "once"), (ONLY_PROPOSED, "proposed")):
            try:
                await Expect.model_validate({"that": [check]}).run(stage)
            except Violation as violation:
                stage.breach(claim, str(violation))
        await Expect(that=["source"], builds_on=[PLAIN_IMPORT]).run(stage)

    async def _space_out(self) -> None:
        """Let time pass between issues, or a host that reads a little behind its cursor would recover a lost page."""
        if self.is_paged and self.stage.runtime.can.virtual_time:
            await self.importer.rest()

    def _file(self, case: Case) -> list[Issue]:
        """A host may sync only one project, so an issue outside it is optional and gets a twin inside."""
        fields: dict[str, Any] = {}
        for axis, values in cases.FIELDS.items():
            fields |= values[case[axis]]
        if case["assignee"] == "assigned to the agent":
            fields["assignee_id"] = self.importer.multica.agent_id
        if case["creator"] == "filed by the agent":
            fields["creator_agent_id"] = self.importer.multica.agent_id
        if case["parent"] != "no parent":
            fields["parent_issue_id"] = self.parent.id
        projects = [{}, {"project_id": None if case["project"] == cases.NO_PROJECT else self.other_project}]
        filed = []
        for project in projects[: 1 + (case["project"] != cases.OWN_PROJECT)]:
            ending = cases.TITLE_ENDINGS[case["title"]]
            filed.append(issue := self.importer.file(ending, is_plain=True, **copy.deepcopy(fields), **project))
            self.importer.kinds[issue] = cases.ISSUES.name({axis: case[axis] for axis in cases.ISSUES.axes})
        self.importer.excused.update(filed[1:])
        return filed

    async def _event(self, filed: Sequence[Issue]) -> None:
        importer, stage = self.importer, self.stage
        request = 2 if self.is_paged else 1
        match self.event:
            case "a restart":
                await importer.sync()
                await Restart().run(stage)
            case "edits between passes":
                await self._catch_up()
                await self._edit(filed)
            case "edits during a pass":
                await Change(does="edit", which="middle", after_page=1, optional=True).run(stage)
                await Change(does="close", which="just-read", after_page=1, optional=True).run(stage)
            case "a stop in a pass":
                await stop_during(stage, importer.sync(), at=request)
            case "a crash in a pass":
                await InjectFault(kind="crash", backend=MULTICA.name, at=request, optional=True).run(stage)
                await importer.sync()
            case denial if denial in DENIALS:
                await self._outage(request)

    async def _edit(self, issues: Sequence[Issue]) -> None:
        """Give each issue the fields of the next, which a host may mistake for a new issue or for a review."""
        names = "status", "priority", "assignee_type", "assignee_id", "parent_issue_id", "due_date", "description"
        shapes = [{name: getattr(issue, name) for name in names} for issue in issues]
        await self.importer.rest()
        for issue, shape in zip(issues, [*shapes[1:], shapes[0]], strict=True):
            self.board.update(issue.id, title=f"{title_of(issue.number)}, reworded", **shape)
        self.stage.remote(f"people edit {self.importer.name(issues)}")
        await self.importer.rest()

    async def _outage(self, request: int) -> None:
        importer = self.importer
        before = await importer.topics()
        lose_access(self.stage, self.event, at=request)
        for _ in range(_OUTAGE_PASSES if self.stage.runtime.can.virtual_time else 1):
            await importer.sync()
            await importer.rest(_OUTAGE_PAUSE_SECONDS)
        after = await importer.topics()
        if lost := [issue for issue in before if issue not in after]:
            message = f"While access was lost, the topic of {importer.name(lost)} was removed."
            raise Violation(message, kind="topic-removed")
        regain_access(self.stage)

    async def _catch_up(self) -> None:
        await CatchUp(builds_on=self.builds_on).run(self.stage)
