"""Writes the JSON Schemas in this folder from the models that read the files: python schemas/generate.py"""

import inspect
import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from delegate_check.conformance.subagent.briefing import Briefing, Record
from delegate_check.contract import DelegationHandle, DelegationRequest, DelegationResult
from delegate_check.engine.catalog.drivers import kinds
from delegate_check.engine.catalog.suites import folders_with, vocabulary
from delegate_check.engine.gate.baseline import BaselineFile, Excused, Passed
from delegate_check.engine.gate.evidence import Evidence
from delegate_check.engine.gate.settings import Settings
from delegate_check.engine.matrix.format import MatrixFile, ResultWords, RowEntry
from delegate_check.harness.protocol import PROTOCOL_VERSION, Error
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


ANY: Schema = {}
TEXT, BOOLEAN, OBJECT, NULL = ({"type": name} for name in ("string", "boolean", "object", "null"))


def _either(*schemas: Schema) -> Schema:
    return schemas[0] if len(schemas) == 1 else {"anyOf": list(schemas)}


def _object(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


HANDLE, DECISION = _ref("Handle"), _either(BOOLEAN, NULL)
CAPABILITIES = _object(multi_turn=BOOLEAN, remote_artifacts=BOOLEAN)
METHODS: list[tuple[str, str, Schema, Schema]] = [
    # Whose it is, its name, its params and its result.
    ("every kind", "start", _object(protocol={"const": PROTOCOL_VERSION}, world=_ref("World")), _ref("Declaration")),
    ("every kind", "stop", _object(), ANY),
    ("executor", "describe", _object(), _object(key=TEXT, capabilities=CAPABILITIES)),
    ("executor", "dispatch", _object(request=_ref("Request")), HANDLE),
    ("executor", "status", _object(handle=HANDLE), _either(TEXT, NULL)),
    ("executor", "collect", _object(handle=HANDLE), _ref("Result")),
    ("executor", "cancel", _object(handle=HANDLE), ANY),
    ("executor", "follow_up", _object(handle=HANDLE, text=TEXT), _either(HANDLE, NULL)),
    ("executor", "forget", _object(handle=HANDLE), ANY),
    (
        "one_call",
        "call",
        _object(operation=TEXT, task=TEXT, conversation=TEXT, decision=DECISION),
        _either(TEXT, _ref("Result"), NULL),
    ),
    ("one_call", "describe", _object(), _object(parameters=_list_of(TEXT), can_cancel=BOOLEAN)),
    ("one_call", "cancel", _object(operation=TEXT), ANY),
    (
        "one_call",
        "approvals",
        _object(),
        _list_of(_object(operation=TEXT, tool=TEXT, arguments=ANY, decision=DECISION)),
    ),
    ("subagents", "play", _object(briefing=_ref("Briefing")), _ref("Record")),
    ("subagents", "cancel", _object(every_task=BOOLEAN), ANY),
    ("subagents", "edit", _object(child=TEXT, changes=OBJECT), ANY),
    ("subagents", "failure_code", _object(result=TEXT), _either(TEXT, NULL)),
    ("subagents", "transcripts", _object(), TEXT),
]


def driver() -> Schema:
    declarations = {f"Declaration.{kind}": module.Declared for kind, module in kinds().items()}
    contract = {"Request": DelegationRequest, "Handle": DelegationHandle, "Result": DelegationResult}
    definitions: Schema = {}
    for name, model in {"Error": Error, **declarations, **contract, "Briefing": Briefing, "Record": Record}.items():
        definitions[name] = TypeAdapter(model).json_schema(schema_generator=_WithoutFieldTitles) | {"title": name}
        definitions |= definitions[name].pop("$defs", {})
    for name in declarations.keys() - {"Declaration.executor"}:
        definitions[name]["required"].append("kind")
    for name in ("artifacts", "usage"):
        field = definitions["Result"]["properties"][name]
        field["type"] = [field["type"], "null"]
    definitions["Declaration"] = _either(*map(_ref, declarations))
    definitions["World"] = _object(state_dir=TEXT) | {
        "description": "`state_dir` outlives a restart. Each other field is a backend, with its `url` and settings.",
        "additionalProperties": OBJECT,
    }
    names = list(dict.fromkeys(name for _, name, _, _ in METHODS))
    for name in names:
        forms = [({"description": f"For {whose}."}, *rest) for whose, method, *rest in METHODS if method == name]
        definitions[f"{name}.params"] = _either(*(whose | params for whose, params, _ in forms))
        definitions[f"{name}.result"] = _either(*(whose | result for whose, _, result in forms))
    definitions["Call"] = _object(id={"type": "integer"}, method={"enum": names}, params=OBJECT) | {
        "description": "A line on the driver's standard input. Calls may overlap. Ignore fields that you do not know.",
        "oneOf": [{"properties": {"method": {"const": name}, "params": _ref(f"{name}.params")}} for name in names],
    }
    definitions["Answer"] = _object(id={"type": "integer"}, result=ANY, error=_either(_ref("Error"), NULL)) | {
        "description": "A line on the driver's standard output. Each call is answered once, in any order.",
        "required": ["id"],
        "additionalProperties": False,
        "if": _object(error=OBJECT),
        "then": {"properties": {"result": NULL}},
    }
    return {
        "$schema": GenerateJsonSchema.schema_dialect,
        "title": "delegate-check driver protocol, version 2",
        "description": "One line of JSON, to or from a driver. METHOD.params and METHOD.result give its types.",
        "oneOf": [_ref("Call"), _ref("Answer")],
        "$defs": definitions,
    }


def files() -> dict[str, str]:
    texts = {"driver.json": json.dumps(driver(), indent=1) + "\n"}
    for build in (scenario, baseline, settings, evidence, matrix):
        schema = {"$schema": GenerateJsonSchema.schema_dialect, **build(), "title": f"delegate-check {build.__name__}"}
        texts[f"{build.__name__}.schema.json"] = json.dumps(schema, indent=1, ensure_ascii=False) + "\n"
    return texts


if __name__ == "__main__":
    for file_name, text in files().items():
        Path(__file__).with_name(file_name).write_text(text, encoding="utf-8")
