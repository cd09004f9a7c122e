"""What a subject's factory is told about its surroundings."""

from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any


class _Settings(SimpleNamespace):
    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"There is no setting `{name}`, only {', '.join(vars(self))}.")


class World:
    """`world.BACKEND` has `url`, `token` and what else that backend needs.

    `state_dir` is the one thing that outlives a restart.
    """

    def __init__(self, state_dir: Path, parts: Mapping[str, Any]) -> None:
        self.state_dir = state_dir
        self._parts = {name: _Settings(**part) if isinstance(part, Mapping) else part for name, part in parts.items()}

    @classmethod
    def _from_json(cls, data: Mapping[str, Any]) -> "World":
        return cls(Path(data["state_dir"]), {name: part for name, part in data.items() if name != "state_dir"})

    def __getattr__(self, name: str) -> Any:
        parts = self.__dict__.get("_parts", {})
        if name not in parts:
            known = ", ".join(["state_dir", *parts])
            raise AttributeError(f"This world has no `{name}`, only {known}. Does the subject declare that backend?")
        return parts[name]
