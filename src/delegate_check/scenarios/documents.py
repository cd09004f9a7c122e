"""Reads YAML into plain data with line numbers, and turns validation errors into one clear message."""

import difflib
import io
import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, ComposerError
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

MAX_FILE_BYTES = 1024 * 1024
MAX_VALUES = 20_000
MAX_CHARACTERS = 8 * MAX_FILE_BYTES
MAX_DEPTH = 40
MAX_NUMBER_CHARACTERS = 100

Location = tuple[str | int, ...]
_Model = TypeVar("_Model", bound=BaseModel)


class BadInput(Exception):
    """Something that the user gave us is wrong. We print the message without a traceback, and exit with code 2."""


def did_you_mean(word: object, known: Iterable[str]) -> str:
    """Return a suggestion with a leading space, or "" if nothing is close."""
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(str(word).lower()[:200], by_lower_case, n=1)
    return f" Did you mean `{by_lower_case[close[0]]}`?" if close else ""


class Strict(BaseModel):
    """A model of a file that users write. Unknown keys and coercion are refused, and letter case is ignored."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _ignore_letter_case(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        fields = _fields_by_key(cls)
        folded = {}
        for key, value in data.items():
            name = key.lower() if isinstance(key, str) and key.lower() in fields else key
            if value is None and name in fields and fields[name].may_be_blank:
                continue  # A key that was left blank.
            if name in folded:
                raise ValueError(f"`{name}` is given twice, in different letter case")
            if isinstance(value, str) and name in fields and value.lower() in fields[name].fixed_words:
                value = value.lower()
            folded[name] = value
        return folded


class _Field(NamedTuple):
    may_be_blank: bool
    fixed_words: list[Any]


@lru_cache(512)
def _fields_by_key(model: type[BaseModel]) -> dict[str, _Field]:
    return {
        field.alias or name: _Field(field.default in ("", [], {}), _fixed_words(field.annotation))
        for name, field in model.model_fields.items()
    }


def _fixed_words(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [word for part in get_args(annotation) for word in _fixed_words(part)]


@dataclass
class Document:
    name: str
    data: Any
    lines: dict[Location, int] = field(default_factory=dict)

    def error(self, location: Sequence[str | int], message: str) -> BadInput:
        path = _lower_cased(location)
        while path and path not in self.lines:
            path = path[:-1]
        # Shorten a huge value.
        message = re.sub(r"([^`]{600})[^`]+", r"\1…", message) if len(message) > 2000 else message
        return BadInput(f"{self.name}:{self.lines.get(path, 1)}: {message}")

    def validate(self, model: type[_Model], data: Any, location: Location = (), *, what: str = "") -> _Model:
        """Validate `data`, or raise BadInput with its line. `what` names it, as in "the step `dispatch`"."""
        try:
            return model.model_validate(data)
        except ValidationError as error:
            problems = error.errors()
        # Report an unknown key first: a misspelt key also shows up as a missing one.
        problem = min(problems, key=lambda found: found["type"] != "extra_forbidden")
        path, within = problem["loc"], f" in {what}" if what else ""
        if problem["type"] == "extra_forbidden":
            known = [field.alias or name for name, field in model.model_fields.items()] if len(path) == 1 else []
            hint = did_you_mean(path[-1], known) or (f" It takes: {', '.join(known)}." if known else "")
            message = f"Unknown key `{'.'.join(map(str, path))}`{within}.{hint}"
        elif problem["type"] == "missing":
            message = f"`{path[-1]}` is missing{within}."
        elif not path:
            is_shape = problem["type"] == "model_type"
            cause = "Expected a mapping of keys to values" if is_shape else problem["msg"].removeprefix("Value error, ")
            message = f"{cause[0].upper()}{cause[1:].rstrip('.')}{within}."
        else:
            known_field = model.model_fields.get(str(path[0]))
            words = _fixed_words(known_field.annotation) if known_field else []
            hint = did_you_mean(problem["input"], map(str, words)) if isinstance(problem["input"], str) else ""
            causes = [found["msg"].removeprefix("Value error, ") for found in problems if found["loc"][:1] == path[:1]]
            cause = causes[0] if len(causes) != 2 else f"{causes[0]}, or {causes[1].removeprefix('Input should be ')}"
            message = f"`{path[0]}`{within}: {cause.rstrip('.')}, but it is {_short_repr(problem['input'])}.{hint}"
        raise self.error((*location, *path), message)


def _short_repr(value: object) -> str:
    try:
        return repr(value)[:80]
    except ValueError:  # Python refuses to print a number of thousands of digits, and TOML lets one through.
        return "far too large"


def _lower_cased(location: Iterable[Any]) -> Location:
    return tuple(part.lower() if isinstance(part, str) else part for part in location)


def read_bytes(path: Path, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except FileNotFoundError:
        siblings = [sibling.name for sibling in path.parent.iterdir()] if path.parent.is_dir() else []
        raise BadInput(f"{path}: No such file.{did_you_mean(path.name, siblings)}") from None
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from None
    if len(content) > max_bytes:
        raise BadInput(f"{path}: The file is larger than the limit of {max_bytes // 2**20} MiB.")
    return content


def read_document(path: Path) -> Document:
    return parse_document(read_bytes(path), str(path))


def parse_document(content: bytes, name: str) -> Document:
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer, yaml.Constructor = _Composer, _Constructor
    try:
        with warnings.catch_warnings(action="ignore"):
            root = yaml.compose(io.BytesIO(content))
            if root is None:
                raise BadInput(f"{name}:1: The file is empty.")
            lines = _index_lines(root, name)
            return Document(name, yaml.constructor.construct_document(root), lines)
    except _OverLimit as over:
        raise BadInput(f"{name}:{over}") from None
    except YAMLError as error:
        raise _explain(error, name, content) from None
    except (ValueError, KeyError, AssertionError, OverflowError) as error:
        raise BadInput(f"{name}:1: The file holds a value that is not valid YAML: {str(error)[:200]}") from None


def dump_yaml(data: Any) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style, yaml.width = None, 120
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.ignore_aliases = lambda data: True
    yaml.Representer = type("Representer", (yaml.Representer,), {})
    yaml.representer.yaml_representers = {**yaml.representer.yaml_representers, str: _represent_text}
    yaml.indent(mapping=2, sequence=4, offset=2)
    text = io.StringIO()
    yaml.dump(data, text)
    return text.getvalue()


def _represent_text(representer: Any, text: str) -> Any:
    # Only double quotes allow escapes, which keep U+0085 or a trailing space from being folded away.
    return representer.represent_scalar("tag:yaml.org,2002:str", text, style=None if text.isprintable() else '"')


class _OverLimit(Exception):
    def __init__(self, line: int, *, too_deep: bool) -> None:
        size = f"With its aliases expanded, the file is over the limit of {MAX_VALUES:,} values or 8 MiB of text."
        super().__init__(f"{line}: " + (f"The file nests deeper than the limit of {MAX_DEPTH}." if too_deep else size))


class _Composer(Composer):
    """Enforces the limits while it parses, since parsing is the slow part."""

    _nodes = _nesting = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._nodes += 1
        self._nesting += 1
        if self._nodes > 2 * MAX_VALUES or self._nesting > MAX_DEPTH:
            raise _OverLimit(self.parser.peek_event().start_mark.line + 1, too_deep=self._nesting > MAX_DEPTH)
        try:
            node = super().compose_node(parent, index)
        except (ValueError, OverflowError):
            raise ComposerError(
                problem="an escape is no character", problem_mark=self.loader.reader.get_mark()
            ) from None
        self._nesting -= 1
        if isinstance(node, ScalarNode) and not node.value.isascii():
            try:  # JSON writes an emoji as two escapes.
                node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16")
            except UnicodeError:
                raise ComposerError(problem="an escape is half of a character", problem_mark=node.start_mark) from None
        return node


class _Constructor(SafeConstructor):
    """Keeps dates as text, and reports the line of a value that cannot be read."""

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        kind = str(node.tag).removeprefix("tag:yaml.org,2002:")
        if kind in ("int", "float") and len(node.value) > MAX_NUMBER_CHARACTERS:
            problem = f"a number is longer than the limit of {MAX_NUMBER_CHARACTERS} characters"
        elif kind in ("binary", "set", "omap", "pairs"):
            problem = f"`!!{kind}` has no place in this file"
        else:
            try:
                return super().construct_object(node, deep)
            except (ValueError, LookupError, TypeError, ArithmeticError):
                problem = f"`{str(node.value)[:80]}` is no {kind}"
        raise ConstructorError(problem=problem, problem_mark=node.start_mark)


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def _index_lines(root: Node, name: str) -> dict[Location, int]:
    """Map each location to its line. It follows aliases, so it also limits what they expand to."""
    lines: dict[Location, int] = {}
    waiting: list[tuple[Location, Node, int]] = [((), root, root.start_mark.line + 1)]
    values = characters = 0
    while waiting:
        location, node, line = waiting.pop()
        lines[location] = line
        values += 1
        characters += len(node.value) if isinstance(node, ScalarNode) else 0
        if values + len(waiting) > MAX_VALUES or characters > MAX_CHARACTERS or len(location) > MAX_DEPTH:
            raise _OverLimit(line, too_deep=len(location) > MAX_DEPTH)
        if isinstance(node, SequenceNode):
            waiting += [((*location, at), item, item.start_mark.line + 1) for at, item in enumerate(node.value)]
        elif isinstance(node, MappingNode):
            first_lines: dict[str, int] = {}
            for key, value in node.value:
                key_line = key.start_mark.line + 1
                if not isinstance(key, ScalarNode):
                    raise BadInput(f"{name}:{key_line}: A key must be plain text.")
                if key.value in first_lines:
                    first = first_lines[key.value]
                    raise BadInput(f"{name}:{key_line}: Duplicate key `{key.value}`; it is also on line {first}.")
                first_lines[key.value] = key_line
                waiting.append(((*location, key.value.lower()), value, key_line))
    return lines


def _explain(error: Any, name: str, content: bytes) -> BadInput:
    if mark := getattr(error, "problem_mark", None):
        problem = " ".join(part for part in (error.context, error.problem) if part)
        hint = " YAML is indented with spaces, not tabs." if "'\\t'" in problem else ""
        if b"\xc2\xa0" in b"".join(content.splitlines()[max(mark.line - 1, 0) : mark.line + 1]):
            hint = " There is a no-break space here, as in text copied from a web page."
        return BadInput(f"{name}:{mark.line + 1}: This is not valid YAML: {problem[:300]}.{hint}")
    line = content[: getattr(error, "position", 0)].count(b"\n") + 1
    reason = getattr(error, "reason", "it cannot be read")
    return BadInput(f"{name}:{line}: This is not UTF-8 text ({reason}). Save the file as UTF-8.")
