"""The ways in which work goes on an A2A server, from the specification and from public bug reports."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from delegate_check.fakes.a2a import FakeA2A
from delegate_check.fakes.a2a.board import Content
from delegate_check.fakes.a2a.operations import JAVASCRIPT
from delegate_check.scenarios.backend import Move, State, Story, Truth, Words

Saying = Callable[[Words], Content | None]


def _becomes(state: str, truth: State, saying: Saying = lambda words: None) -> Move:
    def play(fake: FakeA2A, task_id: str, words: Words) -> None:
        fake.board.update(task_id, state, saying(words))

    return Move(f"{{item}} becomes {state}", play, truth)


def _adds(what: str, content: Callable[[Words], Content], artifact_id: str = "first", **chunk: bool) -> Move:
    def play(fake: FakeA2A, task_id: str, words: Words) -> None:
        fake.board.add_artifact(task_id, content(words), artifact_id=artifact_id, **chunk)

    return Move(f"{{item}} gets {what}", play)


def _completes(truth: Callable[[Words], Truth], saying: Saying = lambda words: None) -> Move:
    def play(fake: FakeA2A, task_id: str, words: Words) -> Truth:
        fake.board.update(task_id, "completed", saying(words))
        return truth(words)

    return Move("{item} becomes completed", play)


def _server(**switches: Any) -> Callable[[FakeA2A], None]:
    def set_up(fake: FakeA2A) -> None:
        fake.switches = replace(fake.switches, **switches)

    return set_up


def _file(words: Words) -> str:
    return f"reports/{b64encode(words.result.encode()).hex()[-24:]}.pdf"


def _file_part(words: Words) -> dict[str, str]:
    return {"url": f"https://files.a2a.test/{_file(words)}", "filename": "report.pdf", "mediaType": "application/pdf"}


def _bytes_part(words: Words) -> dict[str, str]:
    return {"raw": b64encode(words.second.encode()).decode(), "filename": "rows.csv", "mediaType": "text/csv"}


def _with_bytes(words: Words) -> Truth:
    """They may come as they were sent, as text, or as a file of that name."""
    readings = [Truth("delivered", (words.result, text)) for text in (_bytes_part(words)["raw"], words.second)]
    return Truth("delivered", (words.result,), ("rows.csv",), alternatives=tuple(readings))


_WORKS = _becomes("working", "working", lambda words: words.note)
_RESULT = _adds("an artifact", lambda words: words.result, last_chunk=True)
_COMPLETES = _becomes("completed", "delivered")
_COMPLETES_WITH_BOTH = _completes(lambda words: Truth("delivered", (words.result, words.second)))
_ASKS = _becomes("input_required", "needs-input", lambda words: words.question)
_PLAIN = (_WORKS, _RESULT, _COMPLETES)

STATES = (
    Story("asks a question", (_WORKS, _ASKS)),
    Story("asks a question after a draft", (_adds("a draft", lambda words: words.note), _ASKS)),
    Story(
        "waits for authorization, then delivers",
        (_becomes("auth_required", "needs-input", lambda words: words.question),),
    ),
    Story("rejected", (_becomes("rejected", "failed", lambda words: words.error),)),
    Story("rejected without a word", (_becomes("rejected", "failed"),)),
    Story("fails without a word", (_WORKS, _becomes("failed", "failed"))),
    Story("fails after an artifact", (_RESULT, _becomes("failed", "failed", lambda words: words.error))),
    Story("canceled after an artifact", (_RESULT, _becomes("canceled", "cancelled"))),
    Story("passes through an unspecified state", (_becomes("unspecified", "working"), _RESULT, _COMPLETES)),
    Story("completes with nothing", (_WORKS, _becomes("completed", "ended-empty"))),
)
RESULTS = (
    Story(
        "result only in the status message", (_WORKS, _becomes("completed", "delivered", lambda words: words.result))
    ),
    Story(
        "status message of two parts",
        (_completes(lambda words: Truth("delivered", (words.result, words.second)), lambda w: [w.result, w.second]),),
    ),
    Story("an artifact and a closing remark", (_WORKS, _RESULT, _becomes("completed", "delivered", lambda _: "Done."))),
    Story(
        "two artifacts",
        (_RESULT, _adds("another artifact", lambda words: words.second, "second"), _COMPLETES_WITH_BOTH),
    ),
    Story("two parts", (_adds("an artifact of two parts", lambda w: [w.result, w.second]), _COMPLETES_WITH_BOTH)),
    Story(
        "appended chunks",
        (
            _adds("a first chunk", lambda words: words.result),
            _adds("an appended chunk", lambda words: words.second, append=True, last_chunk=True),
            _COMPLETES_WITH_BOTH,
        ),
    ),
    Story("a replaced artifact", (_adds("a draft", lambda words: words.bystander), _RESULT, _COMPLETES)),
    Story(
        "a data part",
        (
            _adds("text and data", lambda words: [words.result, {"data": {"finding": words.second}}]),
            _COMPLETES_WITH_BOTH,
        ),
    ),
    Story("only data", (_adds("a data part", lambda words: [{"data": {"finding": words.result}}]), _COMPLETES)),
    Story(
        "a file by URL",
        (
            _adds("a file and text", lambda words: [_file_part(words), words.result]),
            _completes(lambda words: Truth("delivered", (words.result,), (_file(words),))),
        ),
    ),
    Story(
        "a file in bytes",
        (_adds("text and a file", lambda words: [words.result, _bytes_part(words)]), _completes(_with_bytes)),
    ),
)
SERVERS = (
    Story("on the JavaScript server", _PLAIN, _server(**vars(JAVASCRIPT))),
    Story("on a server that keeps no history", _PLAIN, _server(history="none")),
    Story("on a server that ends streams with the task", _PLAIN, _server(ends_streams_with_task=True)),
    Story("on a server that deduplicates", _PLAIN, _server(deduplicates=True)),
)
STORIES = (*STATES, *RESULTS, *SERVERS)
