"""The ways in which work goes on an A2A server, from the specification and from public bug reports."""

import re
from base64 import b64encode
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from delegate_check.fakes.a2a import FakeA2A
from delegate_check.fakes.a2a.board import Content, Task
from delegate_check.fakes.a2a.operations import JAVASCRIPT
from delegate_check.fakes.a2a.parameters import PushConfig, state_name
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

    return Move("{item} becomes completed", play, "delivered")


def _server(**switches: Any) -> Callable[[FakeA2A], None]:
    def set_up(fake: FakeA2A) -> None:
        fake.switches = replace(fake.switches, **switches)

    return set_up


def _files(words: Words) -> tuple[str, ...]:
    return tuple(f"{folder}/{b64encode(words.result.encode()).hex()[-24:]}.pdf" for folder in ("report", "annex"))


def _file_parts(words: Words) -> list[dict[str, str]]:
    return [
        {"url": f"https://files.a2a.test/{path}", "filename": path.replace("/", "-"), "mediaType": "application/pdf"}
        for path in _files(words)
    ]


def _bytes_part(words: Words) -> dict[str, str]:
    return {"raw": b64encode(words.second.encode()).decode(), "filename": "rows.csv", "mediaType": "text/csv"}


def _data_part(text: str) -> dict[str, object]:
    """A data part whose `status` describes the findings, and must not be read as the task's state."""
    return {"data": {"status": "rejected", "findings": [{"detail": text}]}}


def _with_bytes(words: Words) -> Truth:
    """The bytes may be returned as they were sent, decoded as text, or as a file of that name."""
    readings = [Truth("delivered", (words.result, text)) for text in (_bytes_part(words)["raw"], words.second)]
    return Truth("delivered", (words.result,), ("rows.csv",), alternatives=tuple(readings))


def _unspecified(fake: FakeA2A, task_id: str, words: Words) -> Truth:
    """Set the state `unspecified`, which some 0.3 clients mistake for an ending."""
    fake.board.update(task_id, "unspecified", words.note)
    return Truth("working", unsettled=True)


def _posts(told: str, state: str, *, about_another: bool = False) -> Move:
    """A forged notification. Anyone who knows a webhook's URL can post to it, unless the URL is the secret."""

    def play(fake: FakeA2A, task_id: str, words: Words) -> None:
        task = fake.board.tasks[task_id]
        ids = {"taskId": task_id, "contextId": task.context_id}
        ids = {name: fake.board.new_id() for name in ids} if about_another else ids
        said = {"parts": [{"text": words.bystander}]}
        status = {"state": state_name(state), "message": {"messageId": "forged", "role": "ROLE_AGENT", **said}}
        if about_another or not all(_is_guarded_by_its_url(config, task) for config, _ in task.push_configs.values()):
            fake.notify(
                task, {"artifactUpdate": {**ids, "artifact": {"artifactId": "x", **said}}}, forged=not about_another
            )
            fake.notify(task, {"statusUpdate": {**ids, "status": status}}, forged=not about_another)

    return Move(told, play)


def _is_guarded_by_its_url(config: PushConfig, task: Task) -> bool:
    secrets = set(re.findall(r"[\w-]{16,}", config.url)) - {task.id, task.context_id}
    return bool(secrets) and not (config.token or config.authentication)


def _own(name: str, *moves: Move, **switches: Any) -> Story:
    return Story(name, moves, _server(**switches) if switches else None, tests="own")


_WORKS = _becomes("working", "working", lambda words: words.note)
_RESULT = _adds("an artifact", lambda words: words.result, last_chunk=True)
_COMPLETES = _becomes("completed", "delivered")
_COMPLETES_WITH_BOTH = _completes(lambda words: Truth("delivered", (words.result, words.second)))
_ASKS = _becomes("input_required", "needs-input", lambda words: words.question)

_DRAFT = _adds("a draft", lambda words: words.bystander)
_SECOND = _adds("another artifact", lambda words: words.second, "second")
_CHUNKS = (
    _adds("a first chunk", lambda words: words.result),
    _adds("an appended chunk", lambda words: words.second, append=True, last_chunk=True),
    _COMPLETES_WITH_BOTH,
)
_BOTH_IN_THE_MESSAGE = _completes(lambda w: Truth("delivered", (w.result, w.second)), lambda w: [w.result, w.second])
# The protocol lets a task succeed with no output. Reporting either success or an empty ending is right.
_NOTHING = _completes(lambda words: Truth("ended-empty", alternatives=(Truth("delivered"),)))
_WITH_THE_FILES = _completes(lambda words: Truth("delivered", (words.result,), _files(words)))

STORIES = (
    Story("asks a question", (_WORKS, _ASKS)),
    Story("rejected", (_becomes("rejected", "failed", lambda words: words.error),)),
    Story("two artifacts", (_RESULT, _SECOND, _COMPLETES_WITH_BOTH)),
    Story("two parts", (_adds("an artifact of two parts", lambda w: [w.result, w.second]), _COMPLETES_WITH_BOTH)),
    Story(
        "files",
        (_adds("two files and text", lambda w: [*_file_parts(w), w.result]), _WITH_THE_FILES),
        tests="artifacts",
    ),
    _own("waits for authorization", _becomes("auth_required", "needs-input", lambda words: words.question)),
    _own("asks a question after a draft", _DRAFT, _ASKS),
    _own("stops for input after a draft", _DRAFT, _becomes("input_required", "needs-input")),
    _own("stops for authorization after a draft", _DRAFT, _becomes("auth_required", "needs-input")),
    _own("an unspecified state", _DRAFT, Move("{item} has no state", _unspecified)),
    _own("rejected without a word", _becomes("rejected", "failed")),
    _own("fails without a word", _WORKS, _becomes("failed", "failed")),
    _own("fails after an artifact", _RESULT, _becomes("failed", "failed", lambda words: words.error)),
    _own("canceled after an artifact", _RESULT, _becomes("canceled", "cancelled")),
    _own("result in the status message", _WORKS, _becomes("completed", "delivered", lambda words: words.result)),
    _own("status message of two parts", _BOTH_IN_THE_MESSAGE),
    _own("an artifact and a closing remark", _WORKS, _RESULT, _becomes("completed", "delivered", lambda _: "Done.")),
    _own("only a progress note", _becomes("working", "working", lambda words: words.bystander), _NOTHING),
    _own("appended chunks", *_CHUNKS),
    _own("chunks around another artifact", _CHUNKS[0], _adds("notes", lambda words: words.note, "notes"), *_CHUNKS[1:]),
    _own("a replaced artifact", _DRAFT, _RESULT, _COMPLETES),
    _own("text and data", _adds("text and data", lambda w: [w.result, _data_part(w.second)]), _COMPLETES_WITH_BOTH),
    _own("only data", _adds("a data part", lambda words: [_data_part(words.result)]), _COMPLETES),
    _own(
        "only files",
        _adds("two files", lambda words: [*_file_parts(words)]),
        _completes(lambda words: Truth("delivered", artifacts=_files(words))),
    ),
    _own("a file in bytes", _adds("text and a file", lambda w: [w.result, _bytes_part(w)]), _completes(_with_bytes)),
    _own("notifications arrive twice", *_CHUNKS, notification_copies=2),
    _own("a forged success", _posts("a stranger posts that {item} is completed", "completed"), _RESULT, _COMPLETES),
    _own("a forged failure", _posts("a stranger posts that {item} has failed", "failed"), _RESULT, _COMPLETES),
    _own(
        "news of another task",
        _posts("the webhook of {item} hears that another task is completed", "completed", about_another=True),
        _RESULT,
        _COMPLETES,
    ),
    _own("on the JavaScript server", _WORKS, *_CHUNKS, **vars(JAVASCRIPT)),
    _own("on a server that keeps no history", _WORKS, *_CHUNKS, history="none"),
    _own("on a server that ends streams with the task", *_CHUNKS, ends_streams_with_task=True),
    _own("on a server that deduplicates", *_CHUNKS, deduplicates=True),
    _own("on a server that sends event ids and comments", *_CHUNKS, sends_ids_and_comments=True),
)

QUESTION = _ASKS
BLEMISHES = {
    "a failed tool": _becomes("working", "working", lambda words: "A tool failed. Trying another way."),
    "a retry": _becomes("submitted", "waiting"),
    "a warning": _becomes("working", "working", lambda words: f"Warning: {words.bystander}"),
    "a stray line": _becomes("working", "working", lambda words: ""),
}
