"""The utilities that search text and take paths apart."""

import io
import posixpath
import re

from delegate_check.fakes.sandbox.shell.builtins import ShellCommand
from delegate_check.fakes.sandbox.shell.context import Context
from delegate_check.fakes.sandbox.shell.options import read_number, read_options
from delegate_check.fakes.sandbox.shell.quoting import as_bytes
from delegate_check.harness.program_endings import NotModelled

_SIMPLE_PATTERN = re.compile(r"(\^?)([^\\\[*^$\n]*)(\$?)")


async def _grep(context: Context, words: list[str]) -> int:
    options, operands = read_options("grep", words, "qcvFm:")
    if not 1 <= len(operands) <= 2:
        raise NotModelled(f"grep with {len(operands)} operands")
    pattern = re.compile(as_bytes(_expression(operands[0], fixed="-F" in options)))
    try:
        data = await context.reader(operands[1] if operands[1:] else "-").read()
    except OSError as error:
        return context.complain(f"grep: {operands[1]}: {error.strerror}", 2)
    lines = (line.removesuffix(b"\n") for line in io.BytesIO(data))
    found = [line for line in lines if bool(pattern.search(line)) != ("-v" in options)]
    found = found[: read_number("grep", options["-m"])] if "-m" in options else found
    if "-q" not in options:
        context.streams.stdout(b"%d\n" % len(found) if "-c" in options else b"".join(line + b"\n" for line in found))
    return 0 if found else 1


def _expression(pattern: str, *, fixed: bool) -> str:
    if fixed and "\n" not in pattern:
        return re.escape(pattern)
    if not (simple := _SIMPLE_PATTERN.fullmatch(pattern)):
        raise NotModelled(f"the grep pattern `{pattern[:60]}`")
    return simple[1] + ".".join(map(re.escape, simple[2].split("."))) + simple[3]


def _path_part(name: str) -> ShellCommand:
    async def part(context: Context, words: list[str]) -> int:
        operands = read_options(name, words)[1]
        if len(operands) != 1 or not operands[0].strip("/"):
            raise NotModelled(f"{name} without one plain path")
        folder, last = posixpath.split(operands[0].rstrip("/"))
        context.print(f"{(folder or '.') if name == 'dirname' else last}\n")
        return 0

    return part


TEXT_TOOLS: dict[str, ShellCommand] = {
    "basename": _path_part("basename"),
    "dirname": _path_part("dirname"),
    "grep": _grep,
}
