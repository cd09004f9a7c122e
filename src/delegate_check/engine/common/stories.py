"""The stories that every backend can play, and those for which a vendor's class needs one more method."""

from collections.abc import Callable
from typing import Any

from delegate_check.scenarios.backend import BackendKind, Move, Story, Truth, Words

_START = Move("work on {item} starts, with a progress note", lambda fake, item, words: fake.progress(item, words.note))
_FINISH = Move("{item} is finished", lambda fake, item, words: fake.finish(item, words.result), "delivered")
_FAIL = Move("work on {item} fails", lambda fake, item, words: fake.fail(item, words.error), "failed")
_CANCEL = Move("work on {item} is cancelled", lambda fake, item, words: fake.cancel(item), "cancelled")


def stories_of(kind: BackendKind[Any]) -> tuple[Story, ...]:
    plain = Story("a note, then the result", (_START, _FINISH)), Story("a note, then a failure", (_START, _FAIL))
    cancelled = [Story("a note, then cancelled", (_START, _CANCEL))] if kind.can_cancel else []
    return *plain, *cancelled, *kind.stories


def _in_parts(fake: Any, item: str, words: Words) -> Truth:
    fake.tell("finish_in_parts", item, [words.result, words.second])
    return Truth("delivered", (words.result, words.second))


def _with_artifact(fake: Any, item: str, words: Words) -> Truth:
    url = "https://files.example/weekly-report.pdf"
    fake.tell("finish_with_file", item, words.result, url)
    return Truth("delivered", (words.result,), (url,))


def _calling(method: str, said: str = "") -> Callable[[Any, str, Words], object]:
    return lambda fake, item, words: fake.tell(method, item, *([vars(words)[said]] if said else []))


VENDORS_STORIES = {
    "ask": Story("work that needs input", (_START, Move("{item} asks", _calling("ask", "question"), "needs-input"))),
    "reject": Story("rejected work", (Move("{item} is rejected", _calling("reject", "error"), "failed"),)),
    "finish_empty": Story("a silent end", (Move("{item} ends silently", _calling("finish_empty"), "ended-empty"),)),
    "finish_in_parts": Story("a result in parts", (Move("{item} delivers two parts", _in_parts, "delivered"),)),
    "finish_with_file": Story(
        "a result with a file", (Move("{item} delivers a file", _with_artifact, "delivered"),), tests="artifacts"
    ),
}
