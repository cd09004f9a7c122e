"""Makes the database's clock follow the simulation, for a service that computes its leases in SQL."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

from delegate_check.harness.kernel import EPOCH_SECONDS, current_process

_STRING = r"'(?:[^']|'')*'"
# The last two alternatives match quoted text, so that a clock function's name inside quotes is left alone.
_CLOCK = re.compile(
    rf"(?P<call>\b(?:datetime\(|julianday\(|unixepoch\(|strftime\(\s*{_STRING}\s*,)\s*)'now'"
    r"|(?<![\w.])(?P<word>(?:now|(?:clock|statement|transaction)_timestamp)\(\)|current_timestamp\b(?!\())"
    rf"""|{_STRING}|"[^"]*\"""",
    re.IGNORECASE,
)
_DEFINITION = re.compile(r"\s*(create|alter|do)\b", re.IGNORECASE)


@lru_cache(1024)
def _reads_the_clock(sql: str) -> bool:
    return not _DEFINITION.match(sql) and any(found["call"] or found["word"] for found in _CLOCK.finditer(sql))


def _with_simulated_time(connection: Any, cursor: Any, sql: str, parameters: Any, *rest: Any) -> tuple[str, Any]:
    process = current_process()
    if process is None or not _reads_the_clock(sql):
        return sql, parameters
    moment = datetime.fromtimestamp(EPOCH_SECONDS + process.kernel.now, UTC)

    def replaced(found: re.Match[str]) -> str:
        if found["call"]:
            return f"{found['call']}'{moment:%Y-%m-%d %H:%M:%S.%f}'"
        if not found["word"]:
            return found[0]
        is_sqlite = connection.dialect.name == "sqlite"
        return f"'{moment:%Y-%m-%d %H:%M:%S}'" if is_sqlite else f"CAST('{moment.isoformat()}' AS timestamptz)"

    return _CLOCK.sub(replaced, sql), parameters


@contextmanager
def simulated_sql_clock() -> Iterator[None]:
    if find_spec("sqlalchemy") is None:
        yield
        return
    from sqlalchemy import Engine, event

    event.listen(Engine, "before_cursor_execute", _with_simulated_time, retval=True)
    try:
        yield
    finally:
        event.remove(Engine, "before_cursor_execute", _with_simulated_time)
