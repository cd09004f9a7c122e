"""Writes the JSON Schemas in this folder from the models that read the files: python schemas/generate.py"""

import inspect
import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from delegate_check.engine.catalog.suites import folders_with, vocabulary
from delegate_check.engine.gate.baseline import BaselineFile, Excused, Passed
from delegate_check.engine.gate.evidence import Evidence
from delegate_check.engine.gate.settings import Settings
from delegate_check.engine.matrix.format import MatrixFile, ResultWords, RowEntry
from delegate_check.scenarios.format import Header
from delegate_check.scenarios.steps import Parallel

Schema = dict[str, Any]


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _of(model: type[BaseModel], **options: Any) -> Schema:
    return model.model_json_schema(schema_generator=_WithoutFieldTitles, **options)


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _list_of(items: Schema, **more: Any) -> Schema:
    return {"type": "array", "items": items, **more}


def scenario() -> Schema:
    steps = dict(sorted(vocabulary(folders_with("suite.py")).steps.items()))
    references, shared = models_json_schema(
        [(step, "validation") for step in steps.values()], schema_generator=_WithoutFieldTitles
    )
    bare = [name for name, step in steps.items() if not any(one.is_required() for one in step.model_fields.values())]
    properties: Schema = {}
    for name, step in steps.items():
        arguments = references[step, "validation"]
        properties[name] = {"description": inspect.cleandoc(step.__doc__ or "")}
        properties[name] |= {"anyOf": [arguments, {"type": "null"}]} if name in bare else {"allOf": [arguments]}
    properties["parallel"] = _list_of(
        {"anyOf": [_ref("step"), _list_of(_ref("step"), minItems=1)]}, minItems=1, description=Parallel.__doc__
    )
    properties["variants"] = {
        "description": "Named alternatives. The scenario runs once with each.",
        "type": "object",
        "minProperties": 1,
        "additionalProperties": _list_of(_ref("step")),
    }
    # One object with a property for each step, so that an editor completes names and points at the wrong argument.
    step = {
        "type": ["object", "string"],
        "if": {"type": "string"},
        "then": {"enum": bare},
        "properties": properties,
        "additionalProperties": False,
        "minProperties": 1,
        "maxProperties": 1,
    }
    schema = _of(Header)
    schema["properties"]["steps"]["items"] = _ref("step")
    return schema | {"$defs": {"step": step, **shared["$defs"]}}


def baseline() -> Schema:
    schema, passed = _of(BaselineFile), _of(Passed)
    entries = {"excused": _of(Excused), "passed": {"anyOf": [passed["properties"]["claim"], passed]}}
    schema["properties"] |= {name: {"type": ["array", "null"], "items": items} for name, items in entries.items()}
    return schema


def settings() -> Schema:
    schema = _of(Settings)
    for key in schema["properties"].values():
        if "items" in key:
            key["type"] = ["array", "string"]
        if "anyOf" in key:  # TOML has no null.
            key |= key.pop("anyOf")[0]
            del key["default"]
    return schema | {"not": {"required": ["subject", "command"]}}


def evidence() -> Schema:
    return _of(Evidence, mode="serialization") | {"required": ["format", "seed", "claims"]}


def matrix() -> Schema:
    schema, row = _of(MatrixFile), _of(RowEntry)
    for key in row["properties"].values():
        if "items" in key:  # One entry needs no list.
            key["anyOf"] = [key["items"], {"type": key.pop("type"), "items": key.pop("items")}]
    schema["properties"]["rows"]["items"] = row
    schema["properties"]["results"]["anyOf"] = [_of(ResultWords), _list_of({"type": "string"}, minItems=3, maxItems=3)]
    del schema["properties"]["results"]["default"], schema["properties"]["headers"]["default"]
    return schema


def files() -> dict[str, str]:
    texts = {}
    for build in (scenario, baseline, settings, evidence, matrix):
        schema = {"$schema": GenerateJsonSchema.schema_dialect, **build(), "title": f"delegate-check {build.__name__}"}
        texts[f"{build.__name__}.schema.json"] = json.dumps(schema, indent=1, ensure_ascii=False) + "\n"
    return texts


if __name__ == "__main__":
    for file_name, text in files().items():
        Path(__file__).with_name(file_name).write_text(text, encoding="utf-8")
