"""Validates the openings in the confinement: the variables, paths and addresses that the user allows a subject.

They come from flags, from the settings or from the arguments of `claim_tests`.
"""

import os
import re
import tempfile
from collections.abc import Iterable
from ipaddress import IPv6Address
from pathlib import Path

from delegate_check.harness.confinement.openings import Openings
from delegate_check.scenarios.documents import BadInput

from .evidence import ConfinementUsed

_ADDRESS = re.compile(r"(?:\[([^\]]+)\]|([\w.-]{1,253})):([0-9]{1,5})", re.ASCII)
_MAX_PORT = 65535


def read_openings(
    pass_env: Iterable[str] = (),
    allow_write: Iterable[str | os.PathLike[str]] = (),
    allow_connect: Iterable[str] = (),
    folder: Path = Path(),
) -> Openings:
    """Relative paths start at `folder`. Raises BadInput, whose message never repeats a value that could be a secret."""
    return Openings(
        tuple(dict.fromkeys(map(_checked_variable, pass_env))),
        tuple(dict.fromkeys(_checked_path(os.fspath(path), folder) for path in allow_write)),
        tuple(dict.fromkeys(map(_checked_address, allow_connect))),
    )


def confinement_used(openings: Openings, missing_layers: list[str]) -> ConfinementUsed:
    return ConfinementUsed(
        missing_layers=missing_layers,
        pass_env=list(openings.pass_env),
        allow_write=[_for_report(Path(path)) for path in openings.allow_write],
        allow_connect=[_for_report(Path(one)) if os.path.isabs(one) else one for one in openings.allow_connect],
    )


def _checked_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][\w.-]*", name, re.ASCII):
        raise BadInput("--pass-env takes the name of one variable, such as DATABASE_URL, without a value or a `*`.")
    if re.fullmatch(r"DELEGATE_CHECK_\w+_TOKEN", name):
        raise BadInput(f"{name} cannot be passed to the subject, which could use it to go around the rules of --live.")
    return name


def _checked_path(text: str, folder: Path) -> str:
    if not text.strip() or "\0" in text:
        raise BadInput("--allow-write takes the path of a file or a folder.")
    return os.path.realpath(folder / os.path.expanduser(text))


def _checked_address(text: str) -> str:
    if os.path.isabs(text) and "\0" not in text:
        return os.path.realpath(text)
    if (found := _ADDRESS.fullmatch(text.strip())) and 1 <= (port := int(found[3])) <= _MAX_PORT:
        try:
            return f"[{IPv6Address(found[1])}]:{port}" if found[1] else f"{found[2].lower()}:{port}"
        except ValueError:
            pass
    given = "a URL" if re.search("[/@]", text) and ":" in text else f"`{text[:100]}`"
    raise BadInput(
        f"--allow-connect takes HOST:PORT, as in localhost:5432 or [::1]:5432, or the absolute path of a Unix socket, "
        f"not {given}."
    )


def _for_report(path: Path) -> str:
    """Write the path so that it reads the same on every machine, as far as possible."""
    here = Path.cwd()
    project = next((folder for folder in (here, *here.parents) if (folder / "pyproject.toml").is_file()), here)
    if path.is_relative_to(project):
        return os.path.relpath(path)
    if any(path.is_relative_to(os.path.realpath(folder)) for folder in (tempfile.gettempdir(), "/tmp", "/var/tmp")):
        return f"{path.name} (in a temporary folder)"
    home = os.path.realpath(os.path.expanduser("~"))
    return str("~" / path.relative_to(home) if home != "/" and path.is_relative_to(home) else path)
