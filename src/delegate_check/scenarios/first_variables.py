"""Provides environment variables for a file's first import, before any decorator has run or any fake exists.

An application often reads its settings on import. So the variables that the file declares get harmless stand-in values,
where they would otherwise be missing or come from the developer's .env file.
"""

import ast
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from .stage import PLACEHOLDER

_JAVASCRIPT_ENV = re.compile(r"\benv\s*[:=]\s*\{((?:[^{}]|\{[^{}]*\})*)\}")
_JAVASCRIPT_PAIR = re.compile(r"""\b(\w+)["']?\s*:\s*(["'`])(.*?)\2""")


def first_variables(path: Path) -> dict[str, str]:
    """Read the variables from each decorator's `env={...}`, as far as it is a literal."""
    variables: dict[str, str] = {}
    with suppress(OSError, SyntaxError, ValueError, RecursionError):
        functions = [one for one in ast.parse(path.read_bytes()).body if hasattr(one, "decorator_list")]
        for decorator in (one for function in functions for one in vars(function)["decorator_list"]):
            options = {}
            for keyword in getattr(decorator, "keywords", ()):
                with suppress(ValueError, TypeError):
                    options[keyword.arg] = ast.literal_eval(keyword.value)
            database = "postgresql://localhost/none" if options.get("database") == "postgres" else ""
            for name, value in env.items() if isinstance(env := options.get("env"), dict) else ():
                if isinstance(name, str) and isinstance(value, str):
                    variables.setdefault(name, _filled(value, database))
    return variables


def first_variables_in_javascript(path: Path) -> dict[str, str]:
    """Read the variables from each `env: {...}`, as far as it is a literal."""
    objects = _JAVASCRIPT_ENV.findall(path.read_text(encoding="utf-8", errors="replace"))
    return {name: _filled(text, "") for one in objects for name, _, text in _JAVASCRIPT_PAIR.findall(one)}


def _filled(text: str, database_url: str) -> str:
    def stand_in(placeholder: re.Match[str]) -> str:
        part, _, key = placeholder[1].rpartition(".")
        if key == "database_url":
            return database_url or f"sqlite:///{tempfile.gettempdir()}/first-import.db"
        if key == "url":
            return f"http://{part}.test"
        if key.endswith("dir"):
            return tempfile.gettempdir()
        return "10" if key.endswith(("_seconds", "_size", "_cap")) else "00000000-0000-4000-8000-000000000000"

    return PLACEHOLDER.sub(stand_in, text)
