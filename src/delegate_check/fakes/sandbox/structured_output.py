"""What a scripted model answers when its caller demands a value that fits a JSON Schema."""

import json
import math
from contextlib import suppress
from typing import Any

from delegate_check.harness.program_endings import NotModelled

_MAX_DEPTH = 16
_MAX_VALUES = 10_000
_CONSTRAINTS = {"pattern", "format", "allOf", "not", "if", "multipleOf", "uniqueItems", "prefixItems"}


def structured_message(schema: object, text: str) -> str:
    """The answer as JSON text. A script that wrote a JSON object itself is taken at its word."""
    with suppress(ValueError, RecursionError):
        if isinstance(json.loads(text), dict):
            return text
    return json.dumps(structured_answer(schema, text), ensure_ascii=False)


def structured_answer(schema: object, text: str) -> Any:
    """We cannot tell which field the caller takes for the answer, so every free string holds `text`."""
    filler = _Filler(schema, text)
    try:
        value = filler.fill(schema, 0)
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
        raise NotModelled("an answer for a schema that is malformed, or refers to another file") from None
    if not filler.has_placed_text:
        raise NotModelled("an answer for a schema in which no string can hold it")
    return value


class _Filler:
    def __init__(self, root: object, text: str) -> None:
        self.root, self.text = root, text
        self.has_placed_text = False
        self.values = 0

    def fill(self, schema: Any, depth: int) -> Any:
        self.values += 1
        if depth > _MAX_DEPTH or self.values > _MAX_VALUES:
            raise NotModelled(f"an answer for a schema over {_MAX_DEPTH} deep, or of over {_MAX_VALUES} values")
        schema = {} if schema is True else schema
        if "$ref" in schema:
            target: Any = self.root
            for name in schema["$ref"].removeprefix("#").split("/")[1:]:
                target = target[name]
            return self.fill(target, depth + 1)
        if "const" in schema or "enum" in schema:
            return schema["const"] if "const" in schema else schema["enum"][0]
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return self.fill(min(choices, key=lambda choice: choice.get("type") == "null"), depth + 1)
        if unknown := sorted(_CONSTRAINTS & schema.keys()):
            raise NotModelled(f"an answer for a schema with `{unknown[0]}`")
        kind = schema.get("type", "object" if "properties" in schema else "string")
        return self.fill_kind(kind if isinstance(kind, str) else min(kind, key="null".__eq__), schema, depth)

    def fill_kind(self, kind: str, schema: Any, depth: int) -> Any:
        # Further down only what is required, so that a schema that refers to itself ends.
        is_shallow = depth < _MAX_DEPTH // 4
        if kind == "object":
            properties, required = schema.get("properties", {}), schema.get("required", [])
            optional = [name for name, one in properties.items() if is_shallow and not _CONSTRAINTS & one.keys()]
            return {name: self.fill(properties.get(name, {}), depth + 1) for name in dict.fromkeys(required + optional)}
        if kind == "array":
            count = min(max(schema.get("minItems", 0), is_shallow), schema.get("maxItems", math.inf))
            return [self.fill(schema.get("items", {}), depth + 1) for _ in range(count)]
        if kind == "string":
            text = self.text.ljust(min(schema.get("minLength", 0), _MAX_VALUES))[: schema.get("maxLength")]
            self.has_placed_text |= text.startswith(self.text)
            return text
        if kind in ("integer", "number"):
            lowest = schema.get("minimum", schema.get("exclusiveMinimum", -1) + 1)
            return min(lowest, schema.get("maximum", schema.get("exclusiveMaximum", math.inf) - 1))
        return {"boolean": True, "null": None}[kind]
