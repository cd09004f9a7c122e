"""Turns a trace into the timeline of a report, without secrets, local paths or anything that varies between runs."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote_plus

from pydantic import BaseModel

from delegate_check.harness.confinement import inside
from delegate_check.harness.trace import Event, Kind

MAX_MOMENTS = 300
_BODY_CHARACTERS = 1_500
_TEXT_CHARACTERS = 600
_SHORTEST_FRAGMENT = 10
_UNSTABLE = re.compile(r"(?<= at )0x[0-9a-f]{6,}|(?<=Task-)\d+|(?<=Thread-)\d+|(?<=fd=)\d+")
HIDDEN = "[secret]"


class Moment(BaseModel):
    """One line of a timeline."""

    seconds: float
    kind: Kind
    text: str
    worker: str = ""
    backend: str = ""
    status: int | None = None
    """What the backend answered, even if a fault kept that from the subject."""
    answered: bool = False
    """Whether the backend saw the request and answered it."""
    reply_lost: bool = False
    """Whether a fault kept that answer from the subject."""
    summary: str = ""
    fault: str = ""
    mark: str = ""
    notes: list[str] = []
    request_body: str = ""
    response_body: str = ""


@lru_cache(maxsize=4096)
def secret_forms(secret: str) -> list[str]:
    """Return the secret, and its base64 forms at each of the three alignments, as in Basic credentials."""
    encoded = [b64encode(b"x" * shift + secret.encode()).decode()[4:-4] for shift in range(3)]
    return [secret, *(form for form in encoded if len(form) >= _SHORTEST_FRAGMENT)]


@lru_cache(maxsize=4096)
def _forms_in_text(value: str) -> list[str]:
    """Return the value as JSON, a URL, a shell and Python's `repr` would write it."""
    written = [json.dumps(value)[1:-1], quote(value, safe=""), quote_plus(value), repr(value)[1:-1]]
    return list(dict.fromkeys([*secret_forms(value), *written, value.replace("'", "'\"'\"'")]))


class Scrubber:
    def __init__(self, secrets: Iterable[str], state_dir: Path | None = None) -> None:
        """Besides `secrets`, it masks the values that the user passed to the subject or keeps in a .env file."""
        self._forms = [form for secret in secrets for form in secret_forms(secret)]
        self._forms += [form for value in inside.users_secrets() for form in _forms_in_text(value)]
        folders = [(state_dir, "<state_dir>"), *((Path(one), f"<{Path(one).name}>") for one in inside.own_folders())]
        folders.append((Path.cwd(), "."))
        self._folders = [(str(folder), name) for folder, name in folders if folder and len(folder.parts) > 2]

    def __call__(self, text: str, max_characters: int | None = None) -> str:
        if max_characters is not None:
            text = text[: max_characters * 4]
        for form in self._forms:
            text = _masked(text, form)
        for folder, name in self._folders:
            text = text.replace(folder, name)
        text = _UNSTABLE.sub("…", text).encode(errors="backslashreplace").decode()
        return text if max_characters is None or len(text) <= max_characters else f"{text[:max_characters]}…"


def _masked(text: str, secret: str) -> str:
    """Mask the secret and any long piece of it, since a truncated message holds only a piece."""
    text = text.replace(secret, HIDDEN)
    if "://" in secret:  # Pieces of a URL are common words. Its password is masked separately.
        return text
    for start in range(len(secret) - _SHORTEST_FRAGMENT + 1):
        while (found := text.find(secret[start : start + _SHORTEST_FRAGMENT])) >= 0:
            length = _SHORTEST_FRAGMENT
            while start + length < len(secret) and text[found + length : found + length + 1] == secret[start + length]:
                length += 1
            text = text[:found] + HIDDEN + text[found + length :]
    return text


def to_timeline(events: list[Event], scrub: Scrubber) -> list[Moment]:
    if len(events) > MAX_MOMENTS:
        half = MAX_MOMENTS // 2
        gap = Event(events[half].seconds, "note", "", f"{len(events) - MAX_MOMENTS:,} events are left out here")
        events = [*events[:half], gap, *events[-half:]]
    return [_moment(event, scrub) for event in events]


def _moment(event: Event, scrub: Scrubber) -> Moment:
    request, response = event.request, event.response
    moment = Moment(
        seconds=round(event.seconds, 3),
        kind=event.kind,
        text=scrub(unquote_plus(event.text) if request else event.text, _TEXT_CHARACTERS),
        worker=event.worker,
        backend=event.backend,
        status=response.status if response else event.status,
        fault=event.fault,
        mark=event.mark,
    )
    if request:
        moment.request_body = _excerpt(request.body, scrub)
    if response:
        moment.answered, moment.reply_lost = True, event.doomed or bool(event.fault and event.status is None)
        moment.summary = scrub(response.summary, _TEXT_CHARACTERS)
        moment.notes = [scrub(note, _TEXT_CHARACTERS) for note in response.notes]
        body = response.body if response.chunks is None else b"".join(chunk.data for chunk in response.chunks)
        moment.response_body = _excerpt(body, scrub)
    return moment


def _excerpt(body: bytes, scrub: Scrubber) -> str:
    return scrub(body[: _BODY_CHARACTERS * 8].decode(errors="replace"), _BODY_CHARACTERS)
