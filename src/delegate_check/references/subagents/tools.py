"""Tools as an agent holds them, and file tools that stay inside one folder."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""
    function: Callable[..., Any]
    writes: bool = True
    server: str | None = None
    """The tool server that provides it, if any."""

    @classmethod
    def of(cls, function: Callable[..., Any], *, writes: bool, server: str | None = None) -> Self:
        """Describe a function whose parameters are all strings."""
        properties = {name: {"type": "string"} for name in inspect.signature(function).parameters}
        return cls(
            function.__name__, inspect.getdoc(function) or "", object_schema(properties), function, writes, server
        )


def object_schema(required: dict[str, Any], **optional: Any) -> dict[str, Any]:
    return {"type": "object", "properties": required | optional, "required": list(required)}


class FileTools:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def tools(self) -> list[Tool]:
        return [Tool.of(self.read_file, writes=False), Tool.of(self.write_file, writes=True)]

    def read_file(self, path: str) -> str:
        """Read a text file of the project."""
        return self.locate(path).read_text(encoding="utf-8", errors="replace")

    def write_file(self, path: str, content: str) -> str:
        """Write a text file of the project."""
        target = self.locate(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(content, encoding="utf-8")
        return "written"

    def locate(self, path: str) -> Path:
        # Resolve first: `..` and symbolic links both look harmless as text.
        target = (self.root / path).resolve()
        if not target.is_relative_to(self.root):
            raise PermissionError("the path leads outside the project")
        return target
