"""Suggests the line of code to add, for a claim that did not run because the subject lacks a hook or an option."""

import inspect
import json
import re
from dataclasses import dataclass

from delegate_check.engine.gate.evidence import Provenance, Row

from .text import source_of

# Finds the missing name in a row's message. "It needs `list` to show…" must not match: there `list` exists.
_MISSING = re.compile(r"`(\w+)` (?:hook|parameter|that)\b|(?:needs|no|limit) `(\w+)`(?! to)|@\w+\((\w+)=")
_EXECUTOR_HOOKS = {
    "enqueue": "executor, handle",
    "worker": "executor",
    "follow_up": "executor, handle, text",
    "cancel": "executor, handle",
    "forget": "executor, handle",
}
_SUBAGENT_OPTIONS = {
    "batch": '{"tool": "delegate_batch", "arguments": {"tasks": "{tasks}"}}',
    "steps_argument": '"max_steps"',
    "read_file": '{"tool": "read_file", "arguments": {"path": "{path}"}}',
    "write_file": '{"tool": "write_file", "arguments": {"path": "{path}", "content": "{content}"}}',
    "failure_code": 'lambda result: result.split(":")[0] if result.startswith("error_") else None',
    "transcripts": 'lambda case: [path.read_text() for path in case.state_dir.glob("*.json")]',
}
_PORT_LINES = {
    "requires": "dispatch=lambda key, request, requires=(): service.dispatch(key, request, requires),",
    "http_routes": 'http_routes={"create": "POST /api/projects/{project_id}/delegations"},',
}
_IN_EXECUTOR = "Add to `@executor(...)`, with your own names"
_IN_FACTORY = "Add to the port that your factory gives, as in `SimpleNamespace(...)`, with your own names"


@dataclass(frozen=True)
class Example:
    where: str
    code: str


def example_for(row: Row, provenance: Provenance | None) -> Example | None:
    found = _MISSING.search(row.message) if row.reason == "needs" else None
    if found is None:
        return None
    name = next(filter(None, found.groups()))
    if " --command " in row.command:
        where = f"Answer the method `{name}`, and list it in the result of `start`"
        return Example(where, f'"hooks": ["{name}"]') if name in _EXECUTOR_HOOKS else None
    return _executor_example(name, row, provenance) or _subagent_example(name) or _port_example(name)


def _executor_example(name: str, row: Row, provenance: Provenance | None) -> Example | None:
    is_node = source_of([row]).partition(":")[0].endswith((".mjs", ".js", ".ts"))
    where = "Add to the options of `executor`, with your own names" if is_node else _IN_EXECUTOR
    if name in _EXECUTOR_HOOKS:
        parameters = _EXECUTOR_HOOKS[name]
        arguments = parameters.partition(", ")[2]
        if is_node:
            name = re.sub(r"_(\w)", lambda letter: letter[1].upper(), name)
            return Example(where, f"{name}: ({parameters}) => executor.{name}({arguments}),")
        return Example(where, f"{name}=lambda {parameters}: executor.{name}({arguments}),")
    if name == "env":
        backend = provenance.backends[0].name if provenance and provenance.backends else "multica"
        value = json.dumps({f"MY_{setting.upper()}": f"{{{backend}.{setting}}}" for setting in ("url", "token")})
    elif name == "backend":
        value = '"multica"'
    else:
        return None
    return Example(where, f"{name}: {value}," if is_node else f"{name}={value},")


def _subagent_example(name: str) -> Example | None:
    from delegate_check.conformance.subagent.case import Limits

    if name in _SUBAGENT_OPTIONS:
        return Example("Add to `@subagents(...)`, with your own names", f"{name}={_SUBAGENT_OPTIONS[name]},")
    if name in Limits.model_fields:
        value = 4000 if name.endswith("_characters") else 4
        return Example(
            "Add to `@subagents(...)`, or to the `limits` that it has, with your own number",
            f'limits={{"{name}": {value}}},',
        )
    return None


def _port_example(name: str) -> Example | None:
    from delegate_check.conformance.host.port import HOOKS, HostPort

    if name in _PORT_LINES:
        return Example(_IN_FACTORY, _PORT_LINES[name])
    if name not in HOOKS:
        return None
    member = getattr(HostPort, name)
    parameters = list(inspect.signature(member).parameters.values())[1:]
    names = ", ".join(one.name for one in parameters if one.default is one.empty)
    return Example(_IN_FACTORY, f"{name}={f'lambda {names}'.strip()}: service.{name}({names}),")
