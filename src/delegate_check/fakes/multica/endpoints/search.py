"""Search: what it matches, hides and ranks first."""

from typing import Any

from delegate_check.harness.service import Response

from ..call import EndpointCall
from ..records import Issue
from ..wire import Refusal, count, reply
from .listing import queried_number

DEFAULT_LIMIT, MAX_LIMIT = 20, 50
_STATUS_RANKS = {
    key: rank
    for rank, key in enumerate(("in_progress", "in_review", "todo", "blocked", "backlog", "done", "cancelled"))
}
_SNIPPET_BEFORE, _SNIPPET_AFTER = 40, 80
_ADVICE = {
    **dict.fromkeys(("query", "search", "text"), "The text to search for goes in `q`."),
    **dict.fromkeys(
        ("project_id", "status", "assignee_id"), "Search covers the whole workspace, so filter its rows yourself."
    ),
    **dict.fromkeys(("page", "per_page", "cursor"), f"Page with `limit` (at most {MAX_LIMIT}) and `offset`."),
    **dict.fromkeys(("sort", "direction"), "Search always orders by relevance."),
}


def _lower(text: str) -> str:
    """Lower the case without changing the length, as Go and PostgreSQL do, so that offsets stay valid."""
    return text.replace("İ", "i").replace("Σ", "σ").lower()


class _Query:
    def __init__(self, text: str) -> None:
        self.phrase = _lower(text)
        words = self.phrase.split()
        self.words = list(dict.fromkeys(words)) if len(words) > 1 else []
        self.number = queried_number(text)

    def _has_words(self, lowered: str) -> bool:
        return bool(self.words) and all(word in lowered for word in self.words)

    def found_in(self, text: str) -> bool:
        lowered = _lower(text)
        return self.phrase in lowered or self._has_words(lowered)

    def tier(self, issue: Issue) -> int | None:
        """Rank the match, from 0 for the best to 9 for the worst. None means no match."""
        if issue.number == self.number:
            return 0
        phrase, title, description = self.phrase, _lower(issue.title), _lower(issue.description or "")
        comments = [_lower(comment.content) for comment in issue.comments]
        # Join with spaces, so that no word can match across two texts.
        if not self._has_words(" ".join((title, description, *comments))) and not any(
            phrase in text for text in (title, description, *comments)
        ):
            return None
        conditions = (
            # Multica compares the title with the phrase as escaped for LIKE.
            title == phrase and not any(character in phrase for character in "_%\\"),
            title.startswith(phrase),
            phrase in title,
            self._has_words(title),
            phrase in description,
            self._has_words(description),
            any(phrase in comment for comment in comments),
            any(map(self._has_words, comments)),
            True,
        )
        return 1 + conditions.index(True)

    def snippet(self, text: str) -> str:
        lowered = _lower(text)
        needle = self.phrase if self.phrase in lowered else min(self.words, key=lowered.index)
        index = lowered.index(needle)
        start, end = max(0, index - _SNIPPET_BEFORE), index + len(needle) + _SNIPPET_AFTER
        return ("..." if start else "") + text[start:end] + ("..." if end < len(text) else "")

    def evidence(self, issue: Issue) -> dict[str, Any]:
        description = issue.description or ""
        in_description = self.found_in(description)
        source = "title" if self.found_in(issue.title) else "description" if in_description else "comment"
        comment = next((each.content for each in reversed(issue.comments) if self.found_in(each.content)), None)
        fields = {"match_source": source}
        if comment and source == "comment":
            fields["matched_snippet"] = self.snippet(comment)
        if in_description:
            fields["matched_description_snippet"] = self.snippet(description)
        if comment:
            fields["matched_comment_snippet"] = self.snippet(comment)
        return fields


def _rank(match: tuple[int, Issue]) -> tuple[int, ...]:
    tier, issue = match
    status_rank = _STATUS_RANKS.get(issue.status, len(_STATUS_RANKS))
    return issue.status == "cancelled" and tier > 1, tier, status_rank, -issue.updated_micros


def search(call: EndpointCall) -> Response:
    workspace, render = call.workspace, call.render
    call.reads(("q", "limit", "offset", "include_closed"), _ADVICE)
    if not call.text("q"):
        raise Refusal(400, "q parameter is required")
    if "\0" in call.text("q"):
        raise Refusal(500, "failed to search issues", "Multica's database refuses the character U+0000.")
    query = _Query(call.text("q"))
    offset, limit = call.page(DEFAULT_LIMIT, MAX_LIMIT)
    found = [(tier, issue) for issue in workspace.table.by_id.values() if (tier := query.tier(issue)) is not None]
    matches = found if call.flag("include_closed") else [each for each in found if not workspace.is_closed(each[1])]
    page = [issue for _, issue in sorted(matches, key=_rank)[offset : offset + limit]]

    summary = count(len(matches), "issue")
    if len(page) < len(matches):
        summary = f"{len(page)} of {summary}"
    if hidden := len(found) - len(matches):
        summary += f" ({count(hidden, 'closed match', 'closed matches')} hidden)"
        call.note("Multica's search hides closed issues (done or cancelled) unless include_closed=true.")
    call.note_next_page(offset, len(page), len(matches))
    for issue in page:
        _note_loose_match(call, query, issue)

    rows = [render.issue(issue, stage=None, metadata={}, **query.evidence(issue)) for issue in page]
    if call.site.later_release:
        call.note("This release of Multica sends no `total` with a search. Page until a page is empty.")
        return reply(200, render.record(issues=rows), summary)
    total = len(matches) if page else 0
    response = reply(200, {"issues": rows, "total": total}, summary)
    response.headers.append(("X-Total-Count", str(total)))
    return response


def _note_loose_match(call: EndpointCall, query: _Query, issue: Issue) -> None:
    """Add a note on each hit that an adapter searching for its own marker would not expect."""
    check = "Check each hit's description for your exact marker."
    text = _lower(f"{issue.title}\n{issue.description or ''}")
    if query.phrase in text:
        followers = (rest[:1] for rest in text.split(query.phrase)[1:])
        if query.phrase[-1].isalnum() and all(follower.isalnum() for follower in followers):
            call.note(f"Search matches substrings, so `op-1` also finds `op-10`. {check}")
    elif issue.number == query.number:
        call.note(f"Search reads a text such as `op-7` as an issue number too, whatever the letters are. {check}")
    elif any(query.phrase in _lower(comment.content) for comment in issue.comments):
        call.note(f"Search also finds an issue that only quotes the text in a comment. {check}")
    else:
        call.note(f"Search also finds an issue that has the words of the text in separate places. {check}")
    if issue.metadata:
        call.note("Rows from search always have empty `metadata`. Fetch the issue to read it.")
