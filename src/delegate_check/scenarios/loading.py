"""Loads subjects from `path/to/file.py[:name]` or `package.module[:name]`, and explains why if it cannot."""

import importlib
import importlib.util
import os
import re
import sys
import traceback
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from types import ModuleType

from delegate_check.harness import own_modules
from delegate_check.harness.application import Application
from delegate_check.harness.confinement import inside
from delegate_check.harness.first_import import importing_subject
from delegate_check.harness.kernel import current_process
from delegate_check.harness.locations import is_library
from delegate_check.harness.simulation import environment
from delegate_check.harness.workers import Failure
from delegate_check.scenarios.documents import BadInput, did_you_mean
from delegate_check.scenarios.first_variables import first_variables
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.timeline import Scrubber

_DECORATORS = "@one_call(...), @executor(...), @host(...) or @subagents(...)"
_ENV_COMES_LATER = (
    "\nWhen this file is first read, only an `env={...}` that is written out in its decorator is set. "
    "Declare the variable there, or import what needs it inside the factory."
)
NODE_SUFFIXES = (".mjs", ".js", ".cjs", ".ts", ".mts", ".cts")
_OS = os.getenv.__code__.co_filename
_PACKAGE = str(Path(__file__).parent.parent)


def load_subjects(source: str, *, as_worker: bool = False) -> list[Subject]:
    """With `as_worker` this process is the subject's own, so whatever its modules start on import keeps running."""
    target, name = split_source(source)
    module, application = _load(str(Path(target).resolve()) if is_path(target) else target, target, as_worker)
    found = {key: value for key, value in vars(module).items() if isinstance(value, Subject)}
    if name is None:
        # A subject that was imported only to be wrapped does not count as this module's.
        defined_here = {
            key: value for key, value in found.items() if getattr(value.factory, "__module__", "") == module.__name__
        }
        found = {key: value for key, value in (defined_here or found).items() if not key.startswith("_")} or found
        if not found:
            raise BadInput(f"{target}: There is no subject here. Decorate a function with {_DECORATORS}.")
    elif name in found:
        found = {name: found[name]}
    elif hasattr(module, name):
        raise BadInput(f"{target}: `{name}` is not a subject. Decorate a function with {_DECORATORS}.")
    else:
        hint = did_you_mean(name, found) or (f" It has: {', '.join(found)}." if found else "")
        raise BadInput(f"{target}: There is no subject named `{name}`.{hint}")
    prefix = Path(target).stem if is_path(target) else _short(target)
    return [
        replace(
            subject,
            name=f"{prefix}:{key}",
            source=f"{target}:{key}",
            application=application,
            reimport=partial(_reimport, module.__name__, key, subject) if application else None,
        )
        for key, subject in found.items()
    ]


def load_object(source: str) -> object:
    target, name = split_source(source)
    found = vars(_load(str(Path(target).resolve()) if is_path(target) else target, target, True)[0])
    if name not in found:
        raise BadInput(f"{target}: There is no `{name}` here.{did_you_mean(name, found)}")
    return found[name]


def _reimport(module_name: str, key: str, loaded: Subject, subject: Subject) -> Subject:
    """Return this process's copy of the subject. Parts that were replaced after it was loaded stay replaced."""
    try:
        copy = getattr(importlib.import_module(module_name), key)
    except Exception as error:
        process, failure = current_process(), Failure.of(error)
        assert process is not None
        process.kernel.on_escape(
            f"Each simulated process imports the subject's modules anew, and that raised {failure.type} in "
            f"{failure.place or module_name}. Name a module that can be imported only once in `load_once`."
        )
        raise
    unchanged = [name for name in ("factory", "declaration") if getattr(subject, name) is getattr(loaded, name)]
    return replace(subject, **{name: getattr(copy, name) for name in unchanged})


def split_source(source: str) -> tuple[str, str | None]:
    target, colon, name = source.rpartition(":")
    return (target, name) if colon and name.isidentifier() else (source, None)


def is_path(target: str) -> bool:
    return target.lower().endswith(".py") or "/" in target or is_node_source(target)


def is_node_source(source: str) -> bool:
    return split_source(source)[0].lower().endswith(NODE_SUFFIXES)


def require_file(file: Path, target: str) -> None:
    if not file.is_file():
        subjects = [one.name for one in file.parent.glob("*") if one.suffix in (".py", *NODE_SUFFIXES)]
        hint = did_you_mean(Path(target).name, subjects)
        raise BadInput(f"{target}: {'This is a folder' if file.is_dir() else 'No such file'}.{hint}")


def portable(source: str) -> str:
    """Return the source without an absolute path, for a report."""
    target, name = split_source(source)
    path = Path(target)
    if is_path(target) and path.is_absolute():
        target = str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else path.name
    return f"{target}:{name}" if name else target


def _short(module_name: str) -> str:
    return module_name.removeprefix("delegate_check.conformance.").removesuffix(".subjects")


@cache
def _load(resolved: str, target: str, as_worker: bool) -> tuple[ModuleType, Application | None]:
    application = Application()
    if is_path(target):
        require_file(Path(resolved), target)
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    if is_path(target):
        inside.hide_dotenv_values(Path(resolved).parent)
    folder_before = os.getcwd()
    try:
        with nullcontext() if as_worker else importing_subject():
            if is_path(target):
                module = (
                    _first_import(Path(resolved), application)
                    if not as_worker
                    else _import_file(Path(resolved), application)
                )
            else:
                module = importlib.import_module(target)
            own_modules.adopt(module.__name__)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        os.chdir(folder_before)
        raise BadInput(Scrubber(())(_explain(error, target))) from None
    if not as_worker:
        os.chdir(folder_before)  # Each of its processes imports it again, and changes folder itself.
    return module, application if own_modules.is_own(module.__name__, vars(module)) else None


def _first_import(path: Path, application: Application) -> ModuleType:
    variables = first_variables(path)
    try:
        with environment(variables):
            return _import_file(path, application)
    except Exception as error:
        if not variables:
            raise
        try:  # A module may cope without a setting, yet fail on our stand-in value.
            return _import_file(path, application)
        except Exception:
            raise error from None


def _import_file(path: Path, application: Application) -> ModuleType:
    """Import the file as Python would: inside its package if it has one, and able to import its neighbours."""
    root, parts = path.parent, [path.stem]
    while (root / "__init__.py").is_file():
        root, parts = root.parent, [root.name, *parts]
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    if len(parts) > 1:
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        importlib.import_module(".".join(parts[:-1]))
    name = ".".join(parts)
    while (known := sys.modules.get(name)) is not None:
        if Path(getattr(known, "__file__", None) or "").resolve() == path:
            return known
        name += "_"
    spec = importlib.util.spec_from_loader(name, importlib.machinery.SourceFileLoader(name, str(path)))
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        # Compile from source: a file edited within the same second could otherwise run as its cached bytecode.
        application.add(spec, code := compile(path.read_bytes(), str(path), "exec", dont_inherit=True))
        exec(code, vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _explain(error: BaseException, target: str) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name and f"{target}.".startswith(f"{error.name}."):
        hint = f" Did you mean `{target}.py`?" if Path(f"{target}.py").is_file() else ""
        return f"{target}: No such module. A subject is path/to/file.py[:name] or package.module[:name].{hint}"
    if isinstance(error, SyntaxError) and error.filename:
        return f"{portable(error.filename)}:{error.lineno}: The subject does not load: SyntaxError: {error.msg}"
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not is_library(frame.filename) and not frame.filename.startswith(_PACKAGE)]
    place = f"{portable(theirs[-1].filename)}:{theirs[-1].lineno}" if theirs else target
    cause = str(error) if isinstance(error, BadInput) else f"{type(error).__name__}: {error}"
    if refusals := inside.new_refusals():
        consequence = "" if refusals[-1].action in cause else f" Then: {cause[:1000]}"
        return f"{place}: The subject does not load. {refusals[-1]}{consequence}"
    if found := re.match(r"TypeError: (one_call|executor|host|subagents)\(\) takes 0 positional", cause):
        cause = f"@{found[1]} needs parentheses, with its options given by name."
    lacks_a_variable = any(
        "pydantic_settings" in frame.filename or (frame.filename, frame.name) == (_OS, "__getitem__")
        for frame in frames
    )
    hint = _ENV_COMES_LATER if lacks_a_variable else ""
    if missed := inside.missed_variable(cause):
        hint += f"\n{missed}"
    return f"{place}: The subject does not load: {cause[:1000]}{hint}"
