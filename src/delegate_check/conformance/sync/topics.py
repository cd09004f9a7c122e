"""Finds the issue that a topic stands for, whichever of the issue's names the host chose to keep."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from delegate_check.fakes.multica.records import Issue

Topic = Mapping[str, Any]

_UUID = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_NUMBER = re.compile(r"\b\d{1,9}\b")
_TITLE = re.compile(r"\bIdea (\d{1,9})\b")


def title_of(number: int) -> str:
    return f"Idea {number}"


class IssueIndex:
    def __init__(self, issues: Iterable[Issue]) -> None:
        self._by_number = {issue.number: issue for issue in issues}
        self._by_id = {issue.id.replace("-", ""): issue for issue in self._by_number.values()}

    def named_by(self, name: object) -> Issue | None:
        """Look for a UUID in the text, or else an identifier with any prefix, or else a number."""
        text = str(name or "")
        for found in _UUID.findall(text):
            if issue := self._by_id.get(found.lower().replace("-", "")):
                return issue
        numbers = _NUMBER.findall(_UUID.sub(" ", text))
        return self._by_number.get(int(numbers[-1])) if numbers else None

    def linked_by(self, url: object) -> Issue | None:
        try:
            parts = urlsplit(str(url))
        except ValueError:
            return None
        names = (self.named_by(unquote(part)) for part in (parts.path, parts.query, parts.fragment))
        return next(filter(None, names), None)

    def titled(self, title: object) -> Issue | None:
        found = _TITLE.search(str(title or ""))
        return self._by_number.get(int(found[1])) if found else None

    def source_of(self, topic: Topic) -> Issue | None:
        """Try the title first, so that a wrong external id fails only the claim about external ids."""
        return self.titled(topic.get("title")) or self.named_by(topic.get("external_id"))

    def by_issue(self, topics: Iterable[Topic]) -> dict[Issue, list[Topic]]:
        found: dict[Issue, list[Topic]] = defaultdict(list)
        for topic in topics:
            if issue := self.source_of(topic):
                found[issue].append(topic)
        return dict(found)
