"""Write, edit and delete comments."""

from typing import Any

from delegate_check.harness.service import Response

from ..call import EndpointCall
from ..records import Comment
from ..wire import Refusal, Shape, reply, require_uuid
from .issues import check_uuids

_EDIT: Shape = {"content": str, "attachment_ids": list, "suppress_agent_ids": list}
_CREATE: Shape = {**_EDIT, "type": str, "parent_id": str}
_ADVICE = dict.fromkeys(("body", "text", "comment", "message"), "A comment's text is its `content`.")


def _content(body: dict[str, Any]) -> str:
    content: str = (body.get("content") or "").replace("\0", "")
    if not content:
        raise Refusal(400, "content is required")
    return content


def create(call: EndpointCall) -> Response:
    workspace, issue = call.workspace, call.issue()
    if "idempotency-key" in call.request.headers:
        call.note("The Idempotency-Key header was ignored: a comment that is sent twice is posted twice.")
    body = call.body(_CREATE, _ADVICE)
    content, comment_type = _content(body), body.get("type") or "comment"
    if comment_type not in ("comment", "progress_update"):
        raise Refusal(400, "invalid comment type", "A client's comment has the type comment or progress_update.")
    parent = None
    if body.get("parent_id") is not None:
        parent = workspace.comments.get(require_uuid(body["parent_id"], "parent_id"))
        if not parent or parent.issue_id != issue.id:
            raise Refusal(400, "invalid parent comment")
    check_uuids(body, "attachment_ids")
    suppressed = check_uuids(body, "suppress_agent_ids")
    comment = workspace.add_comment(issue, "member", content, comment_type, parent=parent)
    runs_before, rendered = len(issue.runs), call.render.comment(comment, written=True)
    if (
        workspace.agent
        and workspace.agent.id not in suppressed
        and (outcomes := workspace.agent.react_to_comment(issue, comment))
    ):
        rendered["trigger_outcomes"] = outcomes
    if len(issue.runs) > runs_before:
        call.note("This comment woke the agent for another run. A comment that starts with `/note` does not.")
    return reply(201, rendered, f"comment on {workspace.identifier(issue)}")


def _comment(call: EndpointCall) -> Comment:
    comment = call.workspace.comments.get(require_uuid(call.path["comment"], "comment id"))
    if not comment:
        raise Refusal(404, "comment not found")
    return comment


def edit(call: EndpointCall) -> Response:
    comment = _comment(call)
    issue = call.workspace.issues[comment.issue_id]
    content = _content(call.body(_EDIT, _ADVICE))
    if content != comment.content:
        comment.content, comment.updated_micros = content, call.workspace.touch(issue, updated=False)
        comment.revision += 1
    summary = f"comment on {call.workspace.identifier(issue)} edited"
    return reply(200, call.render.comment(comment, written=True), summary)


def delete(call: EndpointCall) -> Response:
    comment = _comment(call)
    call.workspace.delete_comment(comment)
    return Response(
        204, summary=f"comment on {call.workspace.identifier(call.workspace.issues[comment.issue_id])} deleted"
    )
