"""Encodes and parses JSON, numbers, UUIDs and times as Multica's Go libraries do."""

import json
import math
import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta, timezone
from functools import lru_cache
from typing import Any

from delegate_check.harness.service import Response

from .records import MICROS_PER_SECOND

JSON_TYPE = "application/json"
TEXT_TYPE = "text/plain; charset=utf-8"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UUID = re.compile(r"[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_INTEGER = re.compile(r"([+-]?)0*([0-9]{1,19})")
_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:\d\d)", re.ASCII)
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPES = [(character, f"\\u{ord(character):04x}") for character in "<>&\u2028\u2029"]
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False)


class Refusal(Exception):
    """An error reply. `fields` are added to its body, beside `error`."""

    def __init__(self, status: int, error: str, note: str | None = None, /, **fields: Any) -> None:
        super().__init__(error)
        self.status, self.error, self.note, self.fields = status, error, note, fields

    def response(self, content_type: str = JSON_TYPE, ending: bytes = b"\n") -> Response:
        body = encode(dict(sorted({"error": self.error, **self.fields}.items()))) + ending
        notes = [self.note] if self.note else []
        summary = self.fields.get("code") or self.error[:100]
        return Response(self.status, body, [("Content-Type", content_type)], summary=summary, notes=notes)


class Unsupported(Exception):
    """The request needs a part of Multica that the fake lacks. The message names that part."""


def encode(value: Any) -> bytes:
    text = _ENCODER.encode(value)
    for character, escape in _ESCAPES:
        text = text.replace(character, escape)
    return text.encode(errors="backslashreplace")


def reply(status: int, value: Any, summary: str) -> Response:
    return Response(status, encode(value) + b"\n", [("Content-Type", JSON_TYPE)], summary=summary)


def go_number(value: float) -> float:
    """Return the value as Go would after a float64 round trip: rounded, and an integer if it is whole."""
    number = float(value)
    return int(number) if number.is_integer() and abs(number) < 1e21 else number


def is_number(value: object) -> bool:
    return (type(value) is float and math.isfinite(value)) or (type(value) is int and value.bit_length() < 1024)


def _refuse_constant(name: str) -> None:
    raise ValueError(name)


def _clean(value: Any) -> Any:
    return _SURROGATE.sub("\ufffd", value) if isinstance(value, str) else value


_DECODER = json.JSONDecoder(
    parse_constant=_refuse_constant, object_pairs_hook=lambda pairs: {_clean(k): _clean(v) for k, v in pairs}
)


def decode_object(text: str, error: str, *, trailing_data: bool = False) -> dict[str, Any]:
    """Parse a JSON object, or raise a 400 with `error`. Go reads `null` as an object with nothing set."""
    text = text.strip(" \t\r\n")
    try:
        value, end = _DECODER.raw_decode(text)
    except (ValueError, RecursionError):
        raise Refusal(400, error, "Multica expected a JSON object here, and this is not valid JSON.") from None
    if not isinstance(value, dict | None) or (end < len(text) and not trailing_data):
        raise Refusal(400, error, "Multica expected one JSON object here and nothing else.")
    return value or {}


Shape = Mapping[str, type]
"""The type of each key of a body. `list` means a list of strings, `float` any number, and `object` anything."""

KIND_NAMES = {str: "a string", bool: "true or false", int: "an integer", float: "a number", list: "a list of strings"}


def fits(value: Any, kind: type) -> bool:
    if value is None or kind is object:
        return True
    if kind is float:
        return is_number(value)
    if kind is int:
        return type(value) is int and -(2**63) <= value < 2**63
    if kind is list:
        return isinstance(value, list) and all(isinstance(item, str | None) for item in value)
    return isinstance(value, kind)


def hyphenate(digits: str) -> str:
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def parse_uuid(text: str | None) -> str | None:
    text = (text or "").lower()
    if not _UUID.fullmatch(text):
        return None
    return text if "-" in text else hyphenate(text)


def require_uuid(text: str | None, name: str) -> str:
    if parsed := parse_uuid(text):
        return parsed
    raise Refusal(400, f"invalid {name}", f"`{name}` takes a UUID: not a name, an identifier or an empty string.")


def parse_integer(text: str) -> int | None:
    match = _INTEGER.fullmatch(text)
    return int(match[1] + match[2]) if match and int(match[2]) < 2**63 else None


def parse_time(text: str) -> int | None:
    """Parse an RFC 3339 time into microseconds since the epoch."""
    if not _TIME.fullmatch(text):
        return None
    try:
        return (datetime.fromisoformat(text) - _EPOCH) // timedelta(microseconds=1)
    except ValueError:
        return None


def require_time(text: str, error: str) -> int:
    micros = parse_time(text)
    if micros is None:
        note = "Times are RFC 3339 with a `T` and a zone, as in 2026-01-02T03:04:05Z. In a URL, write `+` as `%2B`."
        raise Refusal(400, error, note)
    return micros


def require_date(text: str | None, name: str) -> str | None:
    """Parse a date, given as YYYY-MM-DD or as its midnight in UTC."""
    if not text:
        return None
    micros = parse_time(f"{text}T00:00:00Z" if _DATE.fullmatch(text) else text)
    if micros is not None:
        days, rest = divmod(micros, 86_400 * MICROS_PER_SECOND)
        ordinal = _EPOCH.toordinal() + days
        if not rest and 1 <= ordinal <= date.max.toordinal():
            return date.fromordinal(ordinal).isoformat()
    raise Refusal(400, f"invalid {name} format, expected YYYY-MM-DD")


def format_time(micros: int, offset_minutes: int, *, fraction: bool = False) -> str:
    seconds, rest = divmod(micros, MICROS_PER_SECOND)
    text = _format_second(seconds, offset_minutes)
    digits = f".{rest:06}".rstrip("0") if fraction and rest else ""
    return text[:19] + digits + (text[19:] if offset_minutes else "Z")


@lru_cache(256)
def _format_second(seconds: int, offset_minutes: int) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).astimezone(timezone(timedelta(minutes=offset_minutes))).isoformat()


def count(number: int, singular: str, plural: str | None = None) -> str:
    return f"{number} {singular if number == 1 else plural or singular + 's'}"
