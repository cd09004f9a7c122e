"""`git` for a simulated subject: the real program, while the simulation stands still, for what can do no harm."""

import os
import subprocess
import time
from collections.abc import Sequence

from .confinement.inside import writable_root
from .program_endings import NotModelled
from .program_io import HostFiles
from .programs import Invocation
from .transactions import outside_simulation

_READS = {
    *("--version", "cat-file", "check-ignore", "describe", "diff", "diff-index", "for-each-ref", "log", "ls-files"),
    *("ls-tree", "merge-base", "rev-list", "rev-parse", "show", "show-ref", "status", "version"),
}
_READS_WITH_ONLY = {
    "branch": {"--show-current", "--list", "-a", "-r"},
    "remote": {"-v", "get-url", "origin"},
    "symbolic-ref": {"HEAD", "--short", "-q", "--quiet"},
    "worktree": {"list", "--porcelain"},
}
_CHANGES = {"add", "branch", "checkout", "clean", "commit", "init", "reset", "restore", "stash", "switch", "worktree"}
"""Only in the subject's own folders."""
_NO_OTHER_PROGRAMS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "gc.auto=0")
_MAX_SECONDS = 10


async def git(invocation: Invocation) -> int:
    words, cwd = list(invocation.argv[1:]), invocation.cwd
    identity: list[str] = []
    while True:
        match words:
            case ["-C", folder, *words]:
                cwd = os.path.join(cwd, folder)
            case ["-c", setting, *rest] if setting.startswith(("user.", "core.quotepath=", "color.")):
                words, identity = rest, [*identity, "-c", setting]
            case ["--no-pager" | "--no-optional-locks", *words]:
                pass
            case _:
                break
    if not _only_reads(words):
        _check_change(words, cwd)
    try:
        command = ["git", *_NO_OTHER_PROGRAMS, *identity, "-C", cwd, *words]
        env = _variables(invocation)
        with outside_simulation():
            done = subprocess.run(command, input=b"", capture_output=True, env=env, timeout=_MAX_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        raise NotModelled(f"git on a machine where it is missing, or takes over {_MAX_SECONDS} s") from None
    invocation.write_stdout(done.stdout)
    invocation.write_stderr(done.stderr)
    return done.returncode


def _only_reads(words: Sequence[str]) -> bool:
    command, *rest = words or [""]
    if unknown := [word for word in rest if word == "-" or word.startswith(("--output", "--stdin", "--batch"))]:
        raise NotModelled(f"git with `{unknown[0][:40]}`")
    if command == "config":
        return rest[:1] == ["--get"] or (len(rest) == 1 and not rest[0].startswith("-"))
    return command in _READS or (command in _READS_WITH_ONLY and _READS_WITH_ONLY[command].issuperset(rest))


def _check_change(words: Sequence[str], cwd: str) -> None:
    command, *rest = words or [""]
    if command not in _CHANGES:
        raise NotModelled(f"`git {command[:40]}` in a simulation. --runtime loopback can run it")
    # These two take the place of a new folder. The others change only the repository that they run in.
    folders = [word.rpartition("=")[2] for word in rest] if command in ("init", "worktree") else []
    for folder in (".", *folders):
        HostFiles().writable(os.path.join(cwd, folder))


def _variables(invocation: Invocation) -> dict[str, str]:
    """None that names another repository. Dates are the simulation's, so a commit has the same id in each run."""
    kept = ("HOME", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL")
    return {
        **{name: value for name, value in invocation.env.items() if name in kept},
        **dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{int(time.time())} +0000"),
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_CEILING_DIRECTORIES": os.path.dirname(os.path.realpath(writable_root())),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_EDITOR": "false",
        "GIT_OPTIONAL_LOCKS": "0",
    }
