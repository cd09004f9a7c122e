"""Our single audit hook, shared by all listeners. Python calls a hook so often that a second would be costly."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

Listener = Callable[[str, Sequence[Any]], None]

_listeners: dict[str, list[Listener]] = {}


def listen(events: Iterable[str], listener: Listener) -> None:
    """Add a listener permanently, since an audit hook cannot be removed. The newest listener is called first."""
    if not _listeners:
        sys.addaudithook(_hook)
    for event in events:
        _listeners.setdefault(event, []).insert(0, listener)


def _hook(event: str, arguments: Sequence[Any]) -> None:
    if event in _listeners:
        for listener in _listeners[event]:
            listener(event, arguments)
