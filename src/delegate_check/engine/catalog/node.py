"""Subjects in JavaScript or TypeScript. Each is a driver, whose command is our guest for Node."""

import os
import re
import shutil
from functools import cache
from pathlib import Path
from typing import Any

from delegate_check.harness.confinement import inside
from delegate_check.scenarios.documents import BadInput, did_you_mean
from delegate_check.scenarios.first_variables import first_variables_in_javascript
from delegate_check.scenarios.loading import portable, require_file, split_source
from delegate_check.scenarios.stage import MAIN, Options, Stage
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.subject import Guest, Subject
from delegate_check.scenarios.verdicts import Violation

from .drivers import declared_subject
from .starting import start_once

NODE_FOLDER = Path(__file__).parents[2] / "node"
_DECLARE = "Write `export default oneCall(...)`, or the same with `executor` or `subagents`."
_NEEDS_TSX = re.compile(r"Cannot use import statement|Cannot find module|not supported in strip-only mode")
"""Node's own support for TypeScript refuses these, which tsx runs."""


def node_subjects(source: str) -> list[Subject]:
    target, name = split_source(source)
    exports = _exports(Path(target).resolve(), target)
    if not exports:
        raise BadInput(f"{target}: There is no subject here. {_DECLARE}")
    if name and name not in exports:
        hint = did_you_mean(name, exports) or f" It has: {', '.join(exports)}."
        raise BadInput(f"{target}: There is no subject named `{name}`.{hint}")
    public = [key for key in exports if not key.startswith("_")] or list(exports)
    return [_subject(target, key, **exports[key]) for key in ([name] if name else public)]


def camel_case(text: str) -> str:
    return re.sub(r"(?<=[a-z])_([a-z])", lambda found: found[1].upper(), text)


def _subject(target: str, key: str, declaration: dict[str, Any], place: str) -> Subject:
    try:
        if not key.isidentifier():
            raise BadInput(f"Export `{key}` by a name of letters, digits and underscores.")
        subject = declared_subject(declaration, camel_case)
    except BadInput as error:
        raise BadInput(f"{place or target}: {error}") from None
    subject.name, subject.source = f"{Path(target).stem}:{key}", f"{target}:{key}"
    subject.command, subject.is_node = [*_command(Path(target).resolve()), key], True
    return subject


def _command(file: Path) -> list[str]:
    return ["node", "--enable-source-maps", str(NODE_FOLDER / "guest.mjs"), str(file)]


class _Import(Step):
    step = "import"

    async def run(self, stage: Stage) -> None:
        started = (await stage.worker()).started
        if not started.returned:
            failure, target = started.failure, portable(stage.subject.source)
            cause = f"{failure.type}: {failure.message[:1000]}" if failure else f"Its import {started}."
            cause = cause.replace(f"{Path.cwd()}{os.sep}", "")
            if split_source(target)[0].lower().endswith("ts") and _NEEDS_TSX.search(cause):
                cause += (
                    "\nIf the project has no tsx, `npm install --save-dev tsx`: Node runs only a part of TypeScript."
                )
            raise Violation(f"{(failure and failure.place) or target}: The subject does not load: {cause}")


@cache
def _exports(file: Path, target: str) -> dict[str, dict[str, Any]]:
    require_file(file, target)
    if not shutil.which("node"):
        raise BadInput(f"{target}: It needs Node.js 20.6 or later, and there is no `node` on PATH.")
    inside.hide_dotenv_values(file.parent)
    probe = Subject("node", print, Guest, (), name=target, source=target, command=_command(file), is_node=True)
    on_loopback = Options(runtime="loopback")
    try:
        run = start_once(probe, on_loopback, _Import())
    except BadInput:
        # An application may need its variables as it is imported, which is before it has declared them.
        probe.env = first_variables_in_javascript(file)
        if not probe.env:
            raise
        run = start_once(probe, on_loopback, _Import())
    exports: dict[str, dict[str, Any]] = run.stage.workers[MAIN].started.value["exports"]
    return exports
