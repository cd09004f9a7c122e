"""The public surface of the installed delegate-check, as data.

Each entry lists its arguments. One that must be given ends in `!`, and one that has a place starts with it: `0:url!`.
A word that it takes is `kind=reset`, and `kind=*` is any text.
"""

import dataclasses
import inspect
import json
import re
import runpy
import subprocess
import sys
from importlib import import_module
from importlib.metadata import entry_points

import click

import delegate_check
from delegate_check.references.multica import MulticaExecutor

SUBJECT_MODULES = {
    "multica.subjects": ["reference"],
    "sandbox.subjects": ["codex", "opencode"],
    "host.subjects": ["reference"],
}
NOT_FOR_USERS = ("architecture.md", "benchmarks.md")


def surface(repository):
    return dict(sorted([*_python_names(), *_commands(), *_claims(), *_steps(repository)]))


def documented(entries, repository):
    """Without the Python names that no code in the user docs shows. The rest have reference pages or `--help`."""
    pages = [repository / "README.md", *(repository / "docs").rglob("*.md")]
    text = "".join(page.read_text(encoding="utf-8") for page in pages if page.name not in NOT_FOR_USERS)
    shown = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))))
    return {name: words for name, words in entries.items() if " " in name or shown.issuperset(name.split("."))}


def breaks(released, today):
    """What a program written against `released` could trip over."""
    for name, arguments in released.items():
        if name not in today:
            yield f"{name} is gone"
            continue
        kept = {argument.rstrip("!") for argument in today[name]}
        kept |= {argument.partition(":")[2] for argument in kept}
        kept |= {one for one in arguments if f"{one.partition('=')[0]}=*" in kept}
        yield from (f"{name} lost {one}" for one in arguments if one.rstrip("!") not in kept)
        demanded = {one.rpartition(":")[2] for one in arguments}
        for one in today[name]:
            if one.endswith("!") and one.rpartition(":")[2] not in demanded:
                yield f"{name} now demands {one}"


def _python_names():
    for name in [*delegate_check.__all__, "claim_tests"]:
        yield from _described(name, getattr(delegate_check, name))
    yield from _described("MulticaExecutor", MulticaExecutor)
    for suite, names in SUBJECT_MODULES.items():
        module = import_module(f"delegate_check.conformance.{suite}")
        yield from ((f"subject {module.__name__}:{name}", []) for name in names if hasattr(module, name))
    [plugin] = entry_points(group="pytest11", name="delegate_check")
    yield from ((f"fixture {name}", []) for name in vars(plugin.load()) if name.startswith(("fake_", "respx_")))


def _described(name, value):
    # We build a `World`, and a protocol has no constructor.
    is_built_by_users = name != "World" and not getattr(value, "_is_protocol", False)
    yield name, _parameters(value) if is_built_by_users else []
    if not inspect.isclass(value):
        return
    members = {
        member for base in value.__mro__ if base.__module__.startswith("delegate_check") for member in vars(base)
    }
    fields = {field.name for field in dataclasses.fields(value)} if dataclasses.is_dataclass(value) else set()
    for member in members - fields:
        if not member.startswith("_"):
            found = getattr(value, member)
            yield f"{name}.{member}", _parameters(found) if inspect.isroutine(found) and callable(found) else []


def _parameters(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    words = ["async"] * inspect.iscoroutinefunction(function)
    for place, one in enumerate(one for one in parameters if one.name != "self"):
        if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            words.append(f"{place}:" * (one.kind != one.KEYWORD_ONLY) + one.name + "!" * (one.default is one.empty))
    return words


def _commands():
    from delegate_check.cli import application

    context = click.Context(application)
    for name in application.list_commands(context):
        words = []
        for place, one in enumerate(application.get_command(context, name).params):
            names = [f"ARGUMENT{place}"] if isinstance(one, click.Argument) else [*one.opts, *one.secondary_opts]
            words += [word + "!" * one.required for word in names]
            words += [f"{names[0]}={choice}" for choice in getattr(one.type, "choices", ())]
        yield f"command {name}", words


def _claims():
    listing = subprocess.check_output([sys.executable, "-m", "delegate_check", "claims", "--json"])
    for claim in json.loads(listing):
        yield f"claim {claim['id']}", []


def _steps(repository):
    schema = runpy.run_path(str(repository / "schemas" / "generate.py"))["scenario"]()

    def alternatives(node):
        if "$ref" in node:
            yield from alternatives(schema["$defs"][node["$ref"].rpartition("/")[2]])
        yield node
        for inner in [*node.get("anyOf", []), *node.get("allOf", [])]:
            yield from alternatives(inner)

    for name, step in schema["$defs"]["step"]["properties"].items():
        words = []
        for model in alternatives(step):
            for argument, value in model.get("properties", {}).items():
                words.append(argument + "!" * (argument in model.get("required", ())))
                for form in alternatives(value):
                    if form.get("type") == "string" and not form.keys() & {"enum", "const"}:
                        words.append(f"{argument}=*")
                    words += [
                        f"{argument}={word}" for word in form.get("enum", [form["const"]] if "const" in form else [])
                    ]
        yield f"step {name}", words
