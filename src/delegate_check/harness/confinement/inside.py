"""Applies the confinement to this process, once, and answers the harness's questions about it.

In a process that is not confined, such as one that only serves a fake, these functions do nothing.
"""

import json
import os
import pickle
import re
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from .. import audit, own_modules
from . import family, landlock, seccomp, variables
from .openings import Openings
from .places import Places, remove
from .python_calls import PythonCalls
from .rules import DEVICES, Refusal, Rules

RULES_VARIABLE = "DELEGATE_CHECK_CONFINEMENT"
"""The environment variable that passes the rules to a Python worker on loopback."""
_NO_LANDLOCK = "Landlock is missing (it needs Linux 5.19), so the kernel gave no guarantee for files and signals."
_NO_SECCOMP = (
    "seccomp notification is missing (it needs Linux 5.5), so native code and child processes could connect anywhere, "
    "and what was refused to them went unnoticed."
)
_NO_PROC = "/proc is missing, so signals and connections to loopback ports were not checked."
_MAX_JOURNAL_BYTES = 2**20
_Result = TypeVar("_Result")


@dataclass
class Supervised:
    """What the supervisor hands to its child: the writable root, and the connections back to it."""

    root: str
    gatekeeper: socket.socket
    line: Connection
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass(frozen=True)
class Question:
    """A pickled call that the confined child asks the unconfined parent to make."""

    call: bytes

    def answer(self) -> bytes:
        function, arguments = pickle.loads(self.call)
        try:
            return pickle.dumps((function(*arguments), None))
        except Exception as error:
            return pickle.dumps((None, error))


class State:
    supervised: Supervised | None = None
    rules: Rules | None = None
    places: Places | None = None
    python_calls: PythonCalls
    missing_layers: list[str] = []
    withheld: list[str] = []
    secrets: dict[str, None] = {}
    dotenv_files: set[str] = set()
    journal, journal_read = -1, 0
    lasting: list[Refusal] = []


def confine(openings: Openings) -> None:
    """Call this in the supervisor's child, before any of the user's code is imported."""
    if State.supervised is None or State.rules:
        return
    root = State.supervised.root
    State.places = places = Places(root)
    places.empty()
    writable = [os.path.realpath(path) for path in openings.allow_write]
    reachable = [form for address in openings.allow_connect for form in _address_forms(address)]
    shared_memory = os.listdir("/dev/shm") if os.path.isdir("/dev/shm") else []
    State.rules = rules = Rules(root, os.getppid(), writable, reachable, shared_memory)
    State.journal = os.open(rules.journal, os.O_RDONLY | os.O_CREAT, 0o600)

    kept = variables.kept_variables(os.environ, openings.pass_env, f"{root}/build")
    for name in openings.pass_env:
        State.secrets |= dict.fromkeys(variables.secrets_in(name, os.environ.get(name, "")))
    kept = places.variables | {"PWD": os.getcwd(), RULES_VARIABLE: rules.to_json()} | kept
    State.withheld = sorted(os.environ.keys() - kept.keys())
    os.environ.clear()
    os.environ.update(kept)
    tempfile.tempdir = places.variables["TMPDIR"]
    hide_dotenv_values(Path.cwd())
    audit.listen(["open"], _on_open)

    # Landlock's rules need paths that exist, so a single file opens its folder. The other layers narrow that.
    folders = [next(str(one) for one in (Path(path), *Path(path).parents) if one.is_dir()) for path in writable]
    has_landlock = landlock.restrict([root, *DEVICES, *folders])
    has_seccomp = seccomp.restrict(rules, State.supervised.gatekeeper)
    layers = {_NO_LANDLOCK: has_landlock, _NO_SECCOMP: has_seccomp, _NO_PROC: family.HAS_PROC}
    State.missing_layers = [sentence for sentence, is_there in layers.items() if not is_there]
    State.python_calls = PythonCalls(rules, kernel_guards_files=has_seccomp or (has_landlock and not writable))
    os.environ[f"{RULES_VARIABLE}_BY_KERNEL"] = "1" * has_seccomp


def join() -> None:
    """Add the audit hook in a Python worker on loopback, which has inherited all the other layers."""
    if text := os.environ.get(RULES_VARIABLE):
        PythonCalls(Rules(**json.loads(text)), kernel_guards_files=bool(os.environ.get(f"{RULES_VARIABLE}_BY_KERNEL")))


def _address_forms(address: str) -> list[str]:
    """Return the address by name and by number, since a connection gives only the number."""
    if address.startswith("/"):
        return [os.path.realpath(address)]
    host, _, port = address.lower().rpartition(":")
    hosts = [host.strip("[]")]
    with suppress(OSError, UnicodeError):
        hosts += [str(found[4][0]) for found in socket.getaddrinfo(hosts[0], None, type=socket.SOCK_STREAM)]
    return [f"{host}:{port}" for host in dict.fromkeys([*hosts, *["localhost"] * ("127.0.0.1" in hosts)])]


def missing_layers() -> list[str]:
    return State.missing_layers


def reachable_addresses() -> set[tuple[str, int]]:
    pairs = (address.rpartition(":") for address in State.rules.reachable) if State.rules else ()
    return {(host, int(port)) for host, _, port in pairs if host and not host.startswith("/")}


def writable_root() -> str:
    return State.rules.root if State.rules else tempfile.gettempdir()


def own_folders() -> list[str]:
    """Return the subject's HOME, runtime folder and temporary folder."""
    return State.places.tops if State.places else []


def ask_parent(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call a module-level function in the process that the user started, which is not confined."""
    if State.supervised is None:
        return function(*arguments)
    with State.supervised.lock:
        State.supervised.line.send(Question(pickle.dumps((function, arguments))))
        value, error = pickle.loads(State.supervised.line.recv_bytes())
    if error:
        raise error
    return value  # type: ignore[no-any-return]


@contextmanager
def permitting(what: str) -> Iterator[None]:
    """Open the confinement for a while, for our own use: `REAL_AGENTS`, `HOST:PORT`, or a Unix socket's path."""
    permits = _address_forms(what) if ":" in what or what.startswith("/") else [what]
    files = [Path(State.rules.permit_file(permit)) for permit in permits] if State.rules else []
    new = [file for file in files if not file.exists()]
    for file in new:
        file.touch()
    try:
        yield
    finally:
        for file in new:
            file.unlink(missing_ok=True)


def empty_own_folders() -> None:
    """Call this before each run. Files that a library made on import stay, since it is not imported again."""
    if State.places:
        made = State.python_calls.made_on_import
        for path, module in list(made.items()):
            if own_modules.is_own(module["__name__"], module) or not path.startswith(tuple(own_folders())):
                del made[path]
        State.places.empty(made)


@contextmanager
def new_state_dir() -> Iterator[Path]:
    state_dir = tempfile.mkdtemp(prefix="state-", dir=writable_root())
    try:
        yield Path(state_dir)
    finally:
        remove(state_dir)


def new_refusals() -> list[Refusal]:
    """Return the refusals since the last call. Of repeats the first is kept, since the audit hook knows the line."""
    if State.journal < 0 or (size := os.fstat(State.journal).st_size) == State.journal_read:
        return []
    lines = os.pread(State.journal, _MAX_JOURNAL_BYTES, State.journal_read).split(b"\n")[:-1]
    State.journal_read = size
    found: dict[str, Refusal] = {}
    for line in lines:
        with suppress(ValueError, TypeError):
            refusal = Refusal(**json.loads(line))
            if not any(
                refusal.action.startswith(f"{action}/") for action in found
            ):  # A refused folder covers what is in it.
                found.setdefault(refusal.action, refusal)
    State.lasting += [one for one in found.values() if one.during == "shared import" and one not in State.lasting]
    return list(found.values())


def lasting_refusals() -> list[Refusal]:
    """Return the refusals from one-time imports, which affect every run. Drop all other earlier ones."""
    new_refusals()
    return State.lasting


def missed_variable(error_text: str, declared: Sequence[str] = ()) -> Refusal | None:
    """Return a refusal if the error names a variable that the user has set and that we withheld."""
    for name in State.withheld:
        is_distinctive = "_" in name.strip("_")  # Settings libraries print names in lower case.
        pattern = rf"\b{re.escape(name)}\b" if is_distinctive else rf"^KeyError: '{re.escape(name)}'"
        if name not in declared and re.search(pattern, error_text, re.MULTILINE | (re.IGNORECASE * is_distinctive)):
            remedy = f"Declare it with `env=`, or give it yours with `--pass-env {name}`."
            return Refusal(f"read your variable {name}", remedy)
    return None


def users_secrets() -> list[str]:
    return list(State.secrets)


def hide_dotenv_values(folder: Path) -> None:
    for file in variables.dotenv_files_near(folder) if State.rules else ():
        _on_open("open", [file, "r", 0])


def _on_open(event: str, arguments: Sequence[Any]) -> None:
    if not isinstance(arguments[0], int) and ".env" in (name := os.fsdecode(arguments[0])):
        path = os.path.abspath(name)
        if (
            variables.DOTENV_FILE.search(path)
            and path not in State.dotenv_files
            and not path.startswith(writable_root())
        ):
            State.dotenv_files.add(path)
            State.secrets |= dict.fromkeys(variables.secrets_in_dotenv(path))
