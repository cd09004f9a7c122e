"""Makes one call of a subject in a process of its own, and watches what becomes of it."""

import json
import os
import re
import shlex
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

HERE = Path(__file__).parent
_AGENTS = ("codex", "claude", "claude.exe", "opencode", "opencode.exe")
_START_SECONDS = 120
_CLEAN_UP_SECONDS = 10


@dataclass
class Outcome:
    against: str
    answer: str | None = None
    error: str | None = None
    waited_seconds: int = 0
    """Not 0 if the call had not ended by then."""
    left_running: list[str] = field(default_factory=list)
    """The agents that were alive ten seconds after the call ended. Only with `then` or `watch_agents`."""
    received: list[str] = field(default_factory=list)
    """The text of each request to the model, or each line of the A2A agent's log."""

    def __str__(self) -> str:
        ending = f"Returned {self.answer!r:.200}" if self.error is None else f"Failed: {self.error[:200]}"
        ending = f"Still waiting after {self.waited_seconds} s" if self.waited_seconds else ending
        return ending + f"; {' and '.join(self.left_running)} still ran" * bool(self.left_running)


outcomes: list[Outcome] = []


def call(
    against: str,
    world: dict[str, dict[str, str]],
    variables: dict[str, str],
    scratch: Path,
    received: Callable[[], list[str]],
    *,
    subject: str = "subject",
    task: str = "The task.",
    then: str | signal.Signals = "",
    after_requests: int = 1,
    patience_seconds: int = 45,
    watch_agents: bool = False,
    edit: tuple[str, ...] = (),
) -> Outcome:
    """`then` is "cancel", "kill the agent" or a signal for the agent, once the backend has received `after_requests`.

    The patience counts from then, so that a slow start on a busy machine is not taken for a hang.
    `edit` replaces one text of the glue by another, such as a time limit by one that can be waited for. It may
    hold several such pairs.
    """
    path, result = next(Path.cwd().glob(f"{subject}.*")), scratch / "result.json"
    if edit:
        glue, path = path.read_text(), path.with_stem("edited")
        for old, new in zip(edit[::2], edit[1::2], strict=True):
            assert old in glue
            glue = glue.replace(old, new)
        path.write_text(glue)
    process = _start(path, {"world": world, "task": task, "result": str(result)}, variables, scratch)

    def has_ended() -> bool:
        return result.exists() or process.poll() is not None

    if not _wait(lambda: has_ended() or len(received()) >= after_requests, _START_SECONDS):
        raise TimeoutError(f"The backend got {len(received())} requests, and the call did not end.")
    if then and not has_ended():
        time.sleep(2)
        if then == "cancel":
            os.killpg(process.pid, signal.SIGINT) if path.suffix == ".args" else process.send_signal(signal.SIGUSR2)
        for agent in _agents() if then != "cancel" else ():
            agent.send_signal(signal.SIGKILL if then == "kill the agent" else then)
    outcome = Outcome(against)
    if not _wait(has_ended, patience_seconds):
        outcome.waited_seconds = patience_seconds
    elif result.exists():
        vars(outcome).update(json.loads(result.read_text()))
    elif process.returncode == 0 and path.suffix == ".args":
        outcome.answer = (scratch / "stdout").read_text()
    else:
        outcome.error = f"exit {process.returncode}: {(scratch / 'stderr').read_text()[-2000:]}"
    if (then or watch_agents) and not _wait(lambda: not _agents(), _CLEAN_UP_SECONDS):
        outcome.left_running = sorted({agent.name() for agent in _agents()})
    outcome.received = received()
    for one in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            one.kill()
    outcomes.append(outcome)
    return outcome


def _start(subject: Path, order: dict[str, Any], variables: dict[str, str], scratch: Path) -> subprocess.Popen[bytes]:
    stdin, place = "", scratch / "workspace"
    (scratch / "order.json").write_text(json.dumps(order))
    if subject.suffix == ".args":
        words = shlex.split(subject.read_text(), comments=True)
        options = list(zip(words[::2], words[1::2], strict=True))
        settings = (_filled(text, order).split("=", 1) for option, text in options if option == "--env")
        variables = variables | dict(settings)
        program = dict(options)["--program"]
        command = [_filled(word, order).replace("{task}", order["task"]) for word in shlex.split(program)]
        stdin = "" if "{task}" in program else order["task"]
    else:
        caller = ["python", "-P", HERE / "caller.py"] if subject.suffix == ".py" else ["node", HERE / "caller.mjs"]
        command = [*caller, subject, scratch / "order.json"]
    place.mkdir(exist_ok=True)
    (scratch / "stdin").write_text(stdin)
    with open(scratch / "stdin") as given, open(scratch / "stdout", "w") as out, open(scratch / "stderr", "w") as log:
        streams = {"stdin": given, "stdout": out, "stderr": log}
        return subprocess.Popen(command, cwd=place, env=variables, start_new_session=True, **streams)


def _filled(text: str, order: dict[str, Any]) -> str:
    return re.sub(r"\{(\w+)\.(\w+)\}", lambda found: order["world"][found[1]][found[2]], text)


def _agents() -> list[psutil.Process]:
    """This process is the first of its namespace, so orphans are its children too."""
    found = []
    for one in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found += [one] if one.name() in _AGENTS and one.status() != psutil.STATUS_ZOMBIE else []
    return found


def _wait(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.2)
    return True
