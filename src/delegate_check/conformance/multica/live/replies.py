"""Filters a real Multica's replies before the subject sees them."""

import json
import re
from collections.abc import Mapping
from typing import Any

from delegate_check.engine.common.live.gateway import json_of

from .rules import Rules

_MACHINE_WORD = re.compile(r"[\w:.+/=?&%-]*", re.ASCII)
"""Matches ids, times, statuses, cursors and URLs. These are kept, since an adapter acts on them."""
_NAMES = ("title", "name")
_TEXTS = re.compile(r"description|content|output|error|instructions|filename|metadata|.*(?:snippet|summary)")
_ABOUT_AN_ISSUE = re.compile(r"/api/(?:v\d+/)?issues(?:/([^/]*).*)?")
_MAX_DEPTH = 50


class Placeholders:
    """Replaces other people's text with placeholders, so that the subject cannot return, log or raise it."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._numbers: dict[int, int] = {}
        """Keyed by the hash of a text, so that the same text always gets the same placeholder."""

    def hide(self, path: str, body: bytes) -> bytes:
        """Replace the text in a reply. Projects, labels and agents keep their names, which an adapter may look up."""
        about_issues, value = _ABOUT_AN_ISSUE.fullmatch(path), json_of(body)
        if value is None or (about_issues and self._rules.own(about_issues[1])):
            return body
        hidden = self._hidden(value, () if about_issues else _NAMES, is_text=False, depth=0)
        return body if hidden == value else json.dumps(hidden).encode()

    def _hidden(self, value: Any, kept: tuple[str, ...], *, is_text: bool, depth: int) -> Any:
        def within(item: Any, key: str = "") -> Any:
            holds_text = is_text or key in _NAMES or bool(_TEXTS.fullmatch(key))
            return item if key in kept else self._hidden(item, kept, is_text=holds_text, depth=depth + 1)

        if depth > _MAX_DEPTH:
            return None
        if isinstance(value, list):
            return list(map(within, value))
        if isinstance(value, dict) and not self._rules.own(value.get("issue_id") or value.get("id")):
            return {key: within(item, key) for key, item in value.items()}
        if isinstance(value, str) and value.strip() and (is_text or not _MACHINE_WORD.fullmatch(value)):
            return f"[text {self._numbers.setdefault(hash(value), len(self._numbers) + 1)}]"
        return value


def show_as_stored(body: bytes, fields_by_issue: Mapping[str, Mapping[str, Any]]) -> bytes:
    """Add to the reply the fields that the subject sent and we withheld from the server."""
    if not any(fields_by_issue.values()) or not isinstance(value := json_of(body), dict):
        return body
    listed = value["issues"] if isinstance(value.get("issues"), list) else []
    rows = [row for row in (value, value.get("issue"), *listed) if isinstance(row, dict)]
    rows = [row for row in rows if fields_by_issue.get(str(row.get("id")))]
    for row in rows:
        row.update(fields_by_issue[row["id"]])
    return json.dumps(value).encode() if rows else body
