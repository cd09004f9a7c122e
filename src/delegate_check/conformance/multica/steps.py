"""Steps for what people, the agent and administrators do on Multica, and checks that only Multica can make."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, model_validator

from delegate_check.engine.common.ledger import label_of
from delegate_check.fakes.multica.board import Board
from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.steps import KnownStep
from delegate_check.scenarios.verdicts import NotRun, Violation

from ..executor.operation import default_result
from ..executor.operations import Operations
from ..executor.remote import Text
from .backend import MULTICA

Category = Literal["backlog", "todo", "in_progress", "in_review", "done", "blocked", "cancelled"]
NEW_PREFIX = "a new prefix"


class BoardStep(KnownStep):
    needs: ClassVar[tuple[str, ...]] = ("multica",)

    async def run(self, stage: Stage) -> None:
        try:
            stage.remote(self.act(stage.backend(MULTICA).board, stage))
            stage.situations["people changed the board"] += 1
        except ValueError as refusal:
            raise NotRun("not_exercised", f"Multica would refuse the step `{self.step}`: {refusal}") from None

    def act(self, board: Board, stage: Stage) -> str:
        """Change the board, and return the line for the timeline."""
        raise NotImplementedError


class _IssueStep(BoardStep):
    needs = ("multica", "executor")
    operation: Name = Field(description="The operation's name in this scenario.")
    optional: bool = Field(default=False, description="Skip it unless the operation has a handle and one issue.")

    async def run(self, stage: Stage) -> None:
        if not self.optional or stage.part(Operations).has_one_work_item(self.operation):
            await super().run(stage)

    def act(self, board: Board, stage: Stage) -> str:
        item = stage.part(Operations).item(self.operation)
        return self.change(board, item.id, stage).format(issue=label_of(item))

    def change(self, board: Board, issue_id: str, stage: Stage) -> str:
        raise NotImplementedError


class Update(_IssueStep):
    """A person edits the operation's issue."""

    step = "multica.update"
    status: Name | None = Field(default=None, description="The key of its new status.")
    title: Text | None = Field(default=None, description="Its new title.")

    def leaves_work_alone(self) -> bool:
        return self.status is None

    def change(self, board: Board, issue_id: str, stage: Stage) -> str:
        status = self.status and self.status.lower()
        fields: dict[str, Any] = {"status": status, "title": self.title}
        board.update(issue_id, **{key: value for key, value in fields.items() if value})
        changes = [f"set to {status}"] * bool(status) + ["given another title"] * bool(self.title)
        return "{issue} " + (" and ".join(changes) or "saved unchanged")


class Comment(_IssueStep):
    """Someone comments on the operation's issue. A person's comment wakes the agent unless it starts with `/note`."""

    step = "multica.comment"
    text: Text = Field(description="What it says.")
    author: Literal["person", "agent", "system"] = Field(default="person", description="Who writes it.")
    type: Literal["comment", "progress_update", "status_change", "system"] = Field(
        default="comment", description="Multica's type of comment."
    )

    def leaves_work_alone(self) -> bool:
        return self.author == "system" or (self.author == "person" and self.text.startswith("/note "))

    def change(self, board: Board, issue_id: str, stage: Stage) -> str:
        board.comment(issue_id, self.text, author=self.author, type=self.type)
        who = {"person": "a person", "agent": "the agent", "system": "the server"}[self.author]
        return f"{who} comments on {{issue}}" + (f" (type {self.type})" if self.type != "comment" else "")


class Agent(_IssueStep):
    """One move of the agent: its run starts, it posts its result, or its run completes. No status changes."""

    step = "multica.agent"
    does: Literal["start", "post-result", "complete"] = Field(description="The move.")

    def leaves_work_alone(self) -> bool:
        return False

    def change(self, board: Board, issue_id: str, stage: Stage) -> str:
        operation = stage.part(Operations).named(self.operation)
        board.start_run(issue_id)
        if self.does == "start":
            return "the agent starts on {issue}"
        operation.result = operation.result or default_result(operation.name)
        if self.does == "post-result":
            board.comment(issue_id, operation.result, author="agent")
            return "the agent posts its result on {issue}"
        board.complete_run(issue_id, operation.result)
        return "the agent's run on {issue} completes"


class Bury(_IssueStep):
    """People reorder the whole board, and the operation's issue ends up in the middle."""

    step = "multica.bury"

    def change(self, board: Board, issue_id: str, stage: Stage) -> str:
        others = [issue for issue in board.issues() if issue.id != issue_id]
        stage.choices.shuffle(others)
        order = [issue.id for issue in others]
        order.insert(len(order) // 2, issue_id)
        for place, moved in enumerate(order):
            board.update(moved, position=place + 0.5)
        return f"the board is reordered, and {{issue}} is row {len(others) // 2 + 1} of {len(order)}"


class Quote(_IssueStep):
    """On a new issue, a person pastes the operation's description into a comment, with another operation id in it."""

    step = "multica.quote"
    with_id: Text = Field(description="The other operation id.")

    def change(self, board: Board, issue_id: str, stage: Stage) -> str:
        operation = stage.part(Operations).named(self.operation)
        other_id = stage.backend(MULTICA).operation_prefix + self.with_id
        quotation = (board.issue(issue_id).description or "").replace(operation.id, other_id)
        discussion = board.add_issue("Why did this delegation stall?", "See the comment.")
        board.comment(discussion.id, f"{quotation}\n\nIs {other_id} stuck?")
        return f"a comment on {board.identifier(discussion)} quotes the marker of another operation"


class AddIssues(BoardStep):
    """People file issues that have nothing to do with any operation."""

    step = "multica.add-issues"
    count: Annotated[int, Field(ge=1, le=100_000)] = Field(default=1, description="How many.")
    title: Text = Field(default="Routine chore", description="Their title, numbered if there are several.")
    description: str = Field(default="Filed by a person.", description="Their description.")
    status: Name = Field(default="todo", description="The key of their status.")

    def act(self, board: Board, stage: Stage) -> str:
        first = len(board.issues()) + 1
        for number in range(first, first + self.count):
            title = self.title if self.count == 1 else f"{self.title} {number}"
            issue = board.add_issue(title, self.description, status=self.status.lower())
        return f"a person files {board.identifier(issue)}" if self.count == 1 else f"people file {self.count} issues"


class Shuffle(BoardStep):
    """People drag the cards into a random order."""

    step = "multica.shuffle"

    def act(self, board: Board, stage: Stage) -> str:
        board.shuffle_positions()
        return "the board is reordered"


class AddStatus(BoardStep):
    """An administrator adds a custom status."""

    step = "multica.add-status"
    key: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_]{0,31}$")] = Field(description="Its key.")
    category: Category = Field(description="The category that it belongs to.")

    def act(self, board: Board, stage: Stage) -> str:
        board.add_status(self.key, self.category)
        return f"the custom status {self.key} is added, in the category {self.category}"


class RenamePrefix(BoardStep):
    """An administrator changes the prefix, so that every identifier changes."""

    step = "multica.rename-prefix"
    prefix: Annotated[str, Field(pattern=r"^[A-Za-z0-9]{1,10}$")] = Field(description="The new prefix.")

    def leaves_work_alone(self) -> bool:
        return False  # An adapter that stores the identifier loses its issue, and only a `should` claim forbids that.

    def act(self, board: Board, stage: Stage) -> str:
        board.rename_prefix(self.prefix)
        stage.situations[NEW_PREFIX] += 1
        return f"the workspace's prefix is changed to {self.prefix.upper()}"


class Upgrade(BoardStep):
    """The server becomes a later release: every record has an unknown field, and search has no `total`."""

    step = "multica.upgrade"

    def act(self, board: Board, stage: Stage) -> str:
        stage.backend(MULTICA).later_release = True
        return "Multica is upgraded: replies gain unknown fields, and search loses `total`"


class ExpectOfMultica(KnownStep):
    """Look at what only Multica knows."""

    step = "multica.expect"
    needs = ("multica",)
    workspace_named: Literal["reads", "writes"] | None = Field(
        default=None, description="None of these requests was refused for its workspace."
    )
    started: Name | None = Field(default=None, description="A run was queued for this operation's issue.")

    @model_validator(mode="after")
    def _has_something_to_check(self) -> "ExpectOfMultica":
        if not (self.workspace_named or self.started):
            raise ValueError("there is nothing to check")
        return self

    async def run(self, stage: Stage) -> None:
        refusals = stage.backend(MULTICA).workspace_refusals
        reads = self.workspace_named == "reads"
        if self.workspace_named and any((label == "read") == reads for label in refusals):
            raise Violation(f"Multica refused a {'read' if reads else 'write'} for a missing or invalid workspace.")
        if self.started and not (item := stage.part(Operations).item(self.started)).starts:
            raise Violation(f"No run was queued for {label_of(item)}, so nobody will ever work on it.")
