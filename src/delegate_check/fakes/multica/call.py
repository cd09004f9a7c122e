"""One request to an endpoint: its input, parsed as Multica parses it, and the notes that explain the reply."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from delegate_check.harness.service import Request

from .records import Issue
from .render import Renderer
from .site import Site
from .wire import KIND_NAMES, Refusal, Shape, decode_object, fits, parse_integer, parse_uuid
from .workspace import Workspace

WORKSPACE_PARAMETERS = ("workspace_id", "workspace_slug")
MAX_NAMES_NOTED = 10


@dataclass
class EndpointCall:
    request: Request
    site: Site
    workspaces: dict[str, Workspace]
    workspace: Workspace
    path: Mapping[str, str]
    """The variable parts of the route."""
    query: Mapping[str, str]
    notes: list[str] = field(default_factory=list)
    query_checked: bool = False

    @property
    def render(self) -> Renderer:
        return Renderer(self.workspace, self.request.headers)

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def reads(self, known: Collection[str], advice: Mapping[str, str] | None = None) -> None:
        """Declare the endpoint's query parameters, and add a note for each other one that was sent."""
        self.query_checked = True
        ignored = [name for name in self.query if name not in known and name not in WORKSPACE_PARAMETERS]
        self._note_ignored(ignored, "is not a parameter of this endpoint, so Multica ignored it.", advice or {})

    def _note_ignored(self, names: list[str], verdict: str, advice: Mapping[str, str]) -> None:
        for name in names[:MAX_NAMES_NOTED]:
            self.note(f"`{name[:80]}` {verdict} {advice.get(name, '')}".rstrip())

    def text(self, name: str) -> str:
        return self.query.get(name, "")

    def items(self, name: str) -> list[str]:
        return [item.strip() for item in self.text(name).split(",") if item.strip()]

    def flag(self, name: str) -> bool:
        value = self.text(name)
        if value.lower() not in ("", "false", "0") and value != "true":
            self.note(f"`{name}={value[:20]}` counts as false: Multica accepts only the exact text `true`.")
        return value == "true"

    def page(self, default_limit: int, max_limit: int) -> tuple[int, int]:
        """Return the offset and the limit."""
        offset, limit = parse_integer(self.text("offset")), parse_integer(self.text("limit"))
        if offset is None or offset < 0:
            if self.text("offset"):
                self.note("`offset` is not a whole number from 0 up, so Multica used 0.")
            offset = 0
        if limit is None or limit < 1:
            if self.text("limit"):
                self.note(f"`limit` is not a positive whole number, so Multica used {default_limit}.")
            limit = default_limit
        if limit > max_limit:
            self.note(
                f"Multica silently caps `limit` at {max_limit} here, so a page shorter than the {limit} "
                "that you asked for need not be the last one."
            )
        return offset, min(limit, max_limit)

    def note_next_page(self, offset: int, shown: int, total: int) -> None:
        if offset + shown < total:
            self.note("More pages exist than one reply holds. Raise `offset` until a page is empty to see them all.")

    def body(
        self, shape: Shape, advice: Mapping[str, str] | None = None, *, trailing_data: bool = True
    ) -> dict[str, Any]:
        """Return the body's values for the keys of `shape`, matched in any letter case. A null is kept."""
        text = self.request.body.decode(errors="replace")
        sent = decode_object(text, "invalid request body", trailing_data=trailing_data)
        fields = {name.lower(): value for name, value in sent.items() if name.lower() in shape}
        for name, value in fields.items():
            if not fits(value, shape[name]):
                raise Refusal(400, "invalid request body", f"`{name}` must be {KIND_NAMES[shape[name]]} in JSON.")
        ignored = [name for name in sent if name.lower() not in shape]
        self._note_ignored(ignored, "is not a key of this request's body, so Multica ignored it.", advice or {})
        return fields

    def issue(self) -> Issue:
        """Return the issue that the path names, by UUID or by identifier."""
        workspace, reference = self.workspace, self.path["issue"]
        issue_id = parse_uuid(reference)
        prefix, _, digits = reference.upper().rpartition("-")
        number = parse_integer(digits)
        issue = workspace.table.by_id.get(issue_id or "")
        if not issue and prefix == workspace.prefix:
            issue = workspace.table.by_number.get(number or 0)
        if issue:
            return issue
        note = None
        if issue_id in workspace.issues and workspace.issues[issue_id].deleted:
            note = "That issue has been deleted. Multica keeps no trace of a deleted issue."
        elif prefix in workspace.former_prefixes and prefix != workspace.prefix:
            note = (
                f"The workspace's prefix has changed from {prefix} to {workspace.prefix}, and identifiers with the "
                "old prefix no longer resolve. Keep the issue's `id`, a UUID that never changes, not its `identifier`."
            )
        elif not issue_id and prefix != workspace.prefix:
            note = f"An issue is addressed by its `id`, a UUID, or by an identifier such as {workspace.prefix}-1."
        raise Refusal(404, "issue not found", note)
