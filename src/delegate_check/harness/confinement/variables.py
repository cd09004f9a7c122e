"""Decides which of the user's environment variables a subject gets, and which values reports must mask."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

DOTENV_FILE = re.compile(r"(^|/)\.env[^/]*$|\.env$")

_HARMLESS = re.compile(
    r"PATH|LANG|LANGUAGE|LC_\w+|TERM|COLORTERM|COLUMNS|LINES|NO_COLOR|USER|LOGNAME|SHELL"
    r"|(LD|DYLD)_LIBRARY_PATH|SSL_CERT_(FILE|DIR)|OPENBLAS_\w+|(OMP|MKL)_NUM_THREADS|VIRTUAL_ENV|CONDA_PREFIX"
    r"|PYTHON(PATH|HOME|HASHSEED|UTF8|IOENCODING|UNBUFFERED|DONTWRITEBYTECODE|NOUSERSITE|SAFEPATH|PYCACHEPREFIX)"
    r"|(PYENV|RBENV)_VERSION|NVM_(BIN|INC)|NODE_PATH|GO(ROOT|MODCACHE|TOOLCHAIN|FLAGS)|CGO_ENABLED|RUSTUP_TOOLCHAIN"
    r"|JAVA_HOME|DOTNET_ROOT|GEM_(HOME|PATH)|DELEGATE_CHECK_(WATCHDOG|CALL)_SECONDS"
)
_TOOLCHAINS = {
    "PYENV_ROOT": ".pyenv",
    "PYTHONUSERBASE": ".local",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "NVM_DIR": ".nvm",
    "VOLTA_HOME": ".volta",
    "GOPATH": "go",
    "CARGO_HOME": ".cargo",
    "RUSTUP_HOME": ".rustup",
    "RBENV_ROOT": ".rbenv",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "MISE_CONFIG_DIR": ".config/mise",
}
"""Each toolchain is found below HOME unless its variable is set. The subject's HOME differs, so we set it."""
_BUILD_CACHES = {"GOCACHE": "go", "CARGO_TARGET_DIR": "cargo"}
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?'?([\w.-]+)'?[ \t]*=[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*))""", re.MULTILINE
)
_URL_PASSWORD = re.compile(r"://[^/@:]*:([^/]+)@")
_NAMES_A_SECRET = re.compile(r"key|token|secret|pass|pwd|credential|auth", re.IGNORECASE)
_SHORTEST_VALUE, _SHORTEST_SECRET = 8, 4
"""Shorter values are not masked, since hiding every `1` and `true` would make a report unreadable."""
_MAX_DOTENV_BYTES = 2**20
_DOTENV_DEPTH = 2


def kept_variables(users: Mapping[str, str], passed: Collection[str], build_folder: str) -> dict[str, str]:
    kept = {name: value for name, value in users.items() if _HARMLESS.fullmatch(name) or name in passed}
    for name, usual in _TOOLCHAINS.items():
        if os.path.isdir(folder := users.get(name) or os.path.expanduser(f"~/{usual}")):
            kept[name] = folder
    return {name: os.path.join(build_folder, tool) for name, tool in _BUILD_CACHES.items()} | kept


def names_a_secret(name: str) -> bool:
    return _NAMES_A_SECRET.search(name) is not None


def secrets_in(name: str, value: str) -> list[str]:
    shortest = _SHORTEST_SECRET if _NAMES_A_SECRET.search(name) else _SHORTEST_VALUE
    passwords = [form for found in _URL_PASSWORD.findall(value) for form in (found, unquote(found))]
    parts = [part.strip() for part in (value, *re.split(r"\\n|\n", value))]
    found = [part for part in parts if len(part) >= shortest]
    return list(dict.fromkeys(found + [password for password in passwords if len(password) >= _SHORTEST_SECRET]))


def secrets_in_dotenv(path: str | Path) -> list[str]:
    with suppress(OSError):
        if os.path.isfile(path) and os.path.getsize(path) <= _MAX_DOTENV_BYTES:
            text = Path(path).read_bytes().decode("utf-8-sig", "replace").replace("\r\n", "\n")
            return [
                secret
                for name, doubly_quoted, quoted, bare in _ASSIGNMENT.findall(text)
                for secret in secrets_in(name, doubly_quoted or quoted or re.split(r"\s+#", bare)[0])
            ]
    return []


def dotenv_files_near(folder: Path) -> Iterator[Path]:
    """Yield the .env files in the folder, a little below it and above it, where dotenv libraries look too."""
    for one in (*folder.parents, *_folders_below(folder, _DOTENV_DEPTH)):
        with suppress(OSError):
            yield from (one / name for name in sorted(os.listdir(one)) if DOTENV_FILE.search(name))


def _folders_below(folder: Path, depth: int) -> Iterator[Path]:
    yield folder
    with suppress(OSError):
        for entry in list(os.scandir(folder)) if depth else ():
            if entry.is_dir(follow_symlinks=False) and entry.name[0] != "." and entry.name != "node_modules":
                yield from _folders_below(Path(entry.path), depth - 1)
