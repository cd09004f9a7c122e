"""Read an issue's comments: flat, by thread, or since a time."""

from dataclasses import dataclass

from delegate_check.harness.service import Response

from ..call import EndpointCall
from ..records import Comment
from ..wire import Refusal, count, format_time, parse_integer, parse_uuid, reply, require_time

MAX_COMMENTS = 2000
_SUMMARY_CHARACTERS = 200
_PARAMETERS = ("since", "roots_only", "summary", "fold", "thread", "tail", "recent", "before", "before_id")
_ADVICE = dict.fromkeys(
    ("limit", "offset", "page", "per_page", "sort", "order", "direction"),
    "All comments come in one array, oldest first.",
)

Place = tuple[int, str]
Headers = list[tuple[str, str]]


@dataclass(frozen=True)
class _Options:
    since_micros: int | None
    roots_only: bool
    summary: bool
    thread_id: str | None
    tail: int | None
    recent: int | None
    before: Place | None

    def is_new(self, comment: Comment) -> bool:
        return self.since_micros is None or comment.created_micros > self.since_micros

    def is_past_cursor(self, place: Place) -> bool:
        return self.before is None or place < self.before


def _place(comment: Comment) -> Place:
    return comment.created_micros, comment.id


def _boolean(call: EndpointCall, name: str) -> bool:
    if call.text(name) not in ("", "true", "false"):
        raise Refusal(400, f"invalid {name} parameter; expected boolean", "Write `true` or `false`, in lower case.")
    return call.text(name) == "true"


def _time(call: EndpointCall, name: str) -> int | None:
    error = f"invalid {name} parameter; expected RFC3339 format"
    return require_time(call.text(name), error) if call.text(name) else None


def _uuid(call: EndpointCall, name: str) -> str | None:
    value = parse_uuid(call.text(name))
    if call.text(name) and not value:
        raise Refusal(400, f"invalid {name} parameter; expected UUID")
    return value


def _size(call: EndpointCall, name: str, least: int) -> int | None:
    if not call.text(name):
        return None
    value = parse_integer(call.text(name))
    if value is None or value < least:
        raise Refusal(400, f"invalid {name} parameter; expected {'positive' if least else 'non-negative'} integer")
    return min(value, MAX_COMMENTS)


def _options(call: EndpointCall) -> _Options:
    since_micros = _time(call, "since")
    roots_only, summary, fold = (_boolean(call, name) for name in ("roots_only", "summary", "fold"))
    since, thread, tail, recent, before, before_id = (
        bool(call.text(name)) for name in ("since", "thread", "tail", "recent", "before", "before_id")
    )
    whole = "are mutually exclusive: folding needs whole threads"
    for broken, error in (
        (fold and since, f"fold and since {whole}"),
        (fold and tail, f"fold and tail {whole}"),
        (fold and roots_only, f"fold and roots_only {whole}"),
        (roots_only and thread, "roots_only and thread are mutually exclusive"),
        (roots_only and recent, "roots_only and recent are mutually exclusive"),
        (roots_only and tail, "roots_only and tail are mutually exclusive"),
        (roots_only and (before or before_id), "roots_only does not support before / before_id"),
        (thread and recent, "thread and recent are mutually exclusive"),
        (tail and not thread, "tail requires thread (it is a thread-scoped limit)"),
        (before != before_id, "before and before_id must be set together (composite cursor)"),
        (
            before and not (recent or tail),
            "before / before_id require recent (thread cursor) or thread + tail (reply cursor)",
        ),
    ):
        if broken:
            raise Refusal(400, error)
    before_micros, cursor_id = _time(call, "before"), _uuid(call, "before_id")
    cursor = (before_micros, cursor_id) if before_micros is not None and cursor_id else None
    recent_count, tail_count = _size(call, "recent", 1), _size(call, "tail", 0)
    return _Options(since_micros, roots_only, summary, _uuid(call, "thread"), tail_count, recent_count, cursor)


def _cursor(place: Place) -> Headers:
    return [("X-Multica-Next-Before", format_time(place[0], 0, fraction=True)), ("X-Multica-Next-Before-Id", place[1])]


def _one_thread(thread: list[Comment], options: _Options) -> tuple[list[Comment], Headers]:
    if options.tail is None:
        return list(filter(options.is_new, thread)), []
    replies = [comment for comment in thread if comment.parent_id and options.is_past_cursor(_place(comment))]
    kept = replies[-options.tail :] if options.tail else []
    headers = _cursor(_place(kept[0])) if kept and len(kept) < len(replies) else []
    return [comment for comment in thread if not comment.parent_id] + list(filter(options.is_new, kept)), headers


def _recent_threads(threads: dict[str, list[Comment]], size: int, options: _Options) -> tuple[list[Comment], Headers]:
    places = sorted((thread[-1].created_micros, root_id) for root_id, thread in threads.items())
    kept = list(filter(options.is_past_cursor, places))[-size:]
    comments = [comment for _, root_id in kept for comment in threads[root_id] if options.is_new(comment)]
    return comments, _cursor(kept[0]) if len(kept) == size else []


def _flat(comments: list[Comment], options: _Options) -> tuple[list[Comment], Headers]:
    matches = [each for each in comments if options.is_new(each) and not (options.roots_only and each.parent_id)]
    if len(matches) <= MAX_COMMENTS:
        return matches, []
    truncated = [("X-Comments-Truncated", "true")]
    if options.since_micros is not None:
        return matches[:MAX_COMMENTS], truncated
    roots = {comment.root_id for comment in matches[-MAX_COMMENTS:]}
    return [comment for comment in matches if comment.root_id in roots], truncated


def list_comments(call: EndpointCall) -> Response:
    call.reads(_PARAMETERS, _ADVICE)
    issue, options, render = call.issue(), _options(call), call.render
    comments = sorted(issue.comments, key=_place)
    threads: dict[str, list[Comment]] = {}
    for comment in comments:
        threads.setdefault(comment.root_id, []).append(comment)
    if options.thread_id:
        anchor = call.workspace.comments.get(options.thread_id)
        if not anchor or anchor.issue_id != issue.id:
            raise Refusal(404, "thread anchor not found in this issue")
        shown, headers = _one_thread(threads[anchor.root_id], options)
    elif options.recent:
        shown, headers = _recent_threads(threads, options.recent, options)
    else:
        shown, headers = _flat(comments, options)
        if headers:
            call.note(f"Multica returns about {MAX_COMMENTS} comments at most, and left the others out.")
    rows = [render.comment(comment) for comment in shown]
    for comment, row in zip(shown, rows, strict=True):
        if options.roots_only:
            thread = threads[comment.id]
            row["reply_count"] = len(thread) - 1
            row["last_activity_at"] = format_time(thread[-1].created_micros, call.site.utc_offset_minutes)
        if options.summary:
            row["content_truncated"] = len(comment.content) > _SUMMARY_CHARACTERS
            if row["content_truncated"]:
                row["content"] = comment.content[:_SUMMARY_CHARACTERS] + "…"
                call.note(f"`summary=true` cut a comment to {_SUMMARY_CHARACTERS} characters.")
    if shown and (shown[-1].author_type, shown[-1].type) != ("agent", "comment") and issue.runs:
        call.note(
            "The last comment here is not the agent's answer. An answer has `author_type` agent and `type` comment; "
            "people, the server and failed runs (`type` system) write comments too."
        )
    response = reply(200, rows, count(len(rows), "comment"))
    response.headers += headers
    return response
