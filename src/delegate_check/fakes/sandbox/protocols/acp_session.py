"""One session of a fake ACP agent, and the table in which the three real agents differ."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from delegate_check.fakes.sandbox.protocols.peer import Json, Peer, RpcError
from delegate_check.fakes.sandbox.threads import Failure, Thread

RESOURCE_NOT_FOUND = -32002
_CATEGORIES = {"effort": "thought_level", "fast": "speed", "ultracode": "model_config"}


@dataclass(frozen=True)
class Quirks:
    introduction: Json
    """Its reply to `initialize`."""
    options: Mapping[str, tuple[str, ...]]
    """The values of each of a session's config options, the default first. `model` also takes any other."""
    not_open: Callable[[str], RpcError]
    """For a call about a session that this process has not opened."""
    not_saved: Callable[[str], RpcError]
    """For loading a session that does not exist."""
    commands: str
    """A pattern for the prompts that it takes for a command of its own."""
    hidden_failures: frozenset[Failure] = frozenset()
    is_strict: bool = True
    """It insists on `initialize` and an absolute `cwd`, reports a line that is not JSON, obeys `$/cancel_request`,
    lists `modes`, tells how it is logged in, and also speaks version 2."""
    needs_existing_cwd: bool = False
    saves_empty_sessions: bool = False
    restores_mode: bool = False
    """A loaded session has the mode of its last turn, and not that of a new one."""
    traps_signals: bool = False
    """On SIGINT or SIGTERM it cancels its turns, and exits 0."""


@dataclass(eq=False)
class Session:
    peer: Peer
    quirks: Quirks
    thread: Thread
    cwd: str
    settings: dict[str, str]
    """The value of each config option."""
    history: list[Json]
    """The updates that `session/load` sends again."""
    always_allowed: set[str] = field(default_factory=set)

    def update(self, kind: str, **fields: Any) -> None:
        self.send({"sessionUpdate": kind, **fields})

    def send(self, update: Json) -> None:
        self.peer.notify("session/update", {"sessionId": self.thread.id, "update": update})

    def config_options(self) -> list[Json]:
        return [
            {
                "id": name,
                "name": name.capitalize(),
                "category": _CATEGORIES.get(name, name),
                "type": "select",
                "currentValue": self.settings[name],
                "options": [{"value": value, "name": value} for value in dict.fromkeys([*values, self.settings[name]])],
            }
            for name, values in self.quirks.options.items()
        ]

    def announce_options(self) -> None:
        self.update("config_option_update", configOptions=self.config_options())

    def description(self) -> Json:
        """The part that the replies to `session/new`, `session/load` and `session/resume` share."""
        modes = [{"id": mode, "name": mode} for mode in self.quirks.options["mode"]]
        listed = {"modes": {"currentModeId": self.settings["mode"], "availableModes": modes}}
        return {**(listed if self.quirks.is_strict else {}), "configOptions": self.config_options()}


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def tool_output(text: str) -> list[Json]:
    return [{"type": "content", "content": text_block(text)}]


def features(names: str) -> Json:
    """ACP says that something is supported by an empty object."""
    return {name: {} for name in names.split()}
