"""Searches everything that a subject emits for a backend's token, which may only go to that backend in a header."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote

from delegate_check.harness.confinement.inside import own_folders
from delegate_check.harness.confinement.places import files_below
from delegate_check.harness.trace import Event
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.timeline import secret_forms

_SEARCHED_BYTES = 16 * 2**20
_Place = tuple[str, str, Event | None]


class SecretSearch:
    """Reads each request, reply and line only once, so that searching after every step takes linear time."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self._tokens = {name: fake.settings().get("token") for name, fake in stage.backends.items()}
        self._requests = self._calls = self._lines = 0

    def in_requests(self) -> str | None:
        new, self._requests = self.stage.trace.requests[self._requests :], len(self.stage.trace.requests)
        for event in new:
            if (request := event.request) and (token := self._tokens.get(event.backend)):
                parts = {"URL": unquote(request.target), "body": request.body.decode("latin-1")}
                places = [(f"the {part} of {request.method} {request.path}", parts[part], event) for part in parts]
                if found := self.among(places, [token]):
                    return found
        return None

    def in_answers_and_output(self) -> str | None:
        return self.among(self._answers_and_output(), self.stage.secrets)

    def in_files(self) -> str | None:
        """Search the start of each file in the subject's own folders."""
        forms = [form.encode() for secret in self.stage.secrets for form in secret_forms(secret)]
        for file in (file for folder in (str(self.stage.state_dir), *own_folders()) for file in files_below(folder)):
            with suppress(OSError), file.open("rb") as opened:
                content = opened.read(_SEARCHED_BYTES)
                if any(form in content for form in forms):
                    self.stage.trace.add("note", f"it wrote {file}").mark = "holds the token"
                    return f"The token is in the file {file}."
        return None

    def among(self, places: Iterable[_Place], secrets: list[str]) -> str | None:
        """Search the places. Each is a description, its text, and its event in the timeline if it has one."""
        for place, text, event in places:
            if any(form in text for secret in secrets for form in secret_forms(secret)):
                line = next((line for line in text.splitlines() if any(one in line for one in secrets)), "")
                (event or self.stage.trace.add("note", f"it wrote: {line}")).mark = "holds the token"
                return f"The token is in {place}."
        return None

    def _answers_and_output(self) -> Iterator[_Place]:
        stage = self.stage
        calls, self._calls = stage.calls[self._calls :], len(stage.calls)
        for call in calls:
            if failure := call.reply.failure:
                text = f"{failure.message} {failure.printed} {failure.error_code}"
                yield f"the exception that {call.label} raised, or in its cause", text, call.ending
            else:
                yield f"the value that {call.label} returned", json.dumps(call.reply.value, default=repr), call.ending
        output, self._lines = stage.trace.output[self._lines :], len(stage.trace.output)
        for channel, place in (("log", "a log record"), ("output", "what the subject printed")):
            if pieces := [one.text for one in output if one.channel == channel]:
                yield place, ("\n" if channel == "log" else "").join(pieces), None
