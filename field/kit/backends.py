"""What a reproduction can run against. The other options are those of `calling.call`."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from delegate_check.conformance.sandbox.real_cli import RealCli
from delegate_check.fakes.mounts.port import PortMount

from .calling import HERE, Outcome, call
from .model import Played, PlayedModel


def on_cli(name: str, replies: list[Played], *, wrapper: str = "", old_codex: bool = False, **options: Any) -> Outcome:
    """The real codex, claude or opencode, whose model plays the replies. `wrapper` is shell code that runs first."""
    played = PlayedModel(replies, serves_an_agent=True, sub_agents=options.pop("sub_agents", {}))
    with _scratch() as scratch, PortMount("model", played) as model:
        cli = RealCli(name, scratch, f"{model.url}/v1", model.token)
        cli.configure("fake/fake-model")
        # Some programs hand their child few variables, so codex finds its key as after a login.
        settings = cli.home / ".codex/config.toml"
        settings.write_text(settings.read_text().replace('env_key = "FAKE_API_KEY"', "requires_openai_auth = true"))
        (cli.home / ".codex/auth.json").write_text(json.dumps({"OPENAI_API_KEY": model.token}))
        variables = {**os.environ, **cli.variables()}
        if old_codex:
            name, variables["PATH"] = "codex 0.139", variables["OLD_CODEX"] + os.pathsep + variables["PATH"]
        if wrapper:
            _put_on_path(name, f'#!/bin/sh\n{wrapper}\nexec {shutil.which(name)} "$@"\n', scratch, variables)
        against = f"real {name}" + ", behind a wrapper" * bool(wrapper)
        return call(against, _in_repository(scratch), variables, scratch, lambda: _texts(played), **options)


def on_stub(name: str, script: str, **options: Any) -> Outcome:
    """A shell script in the place of the agent, for what the real one cannot be made to do here."""
    with _scratch() as scratch:
        variables, started = {**os.environ, "HOME": str(scratch)}, scratch / "started"
        _put_on_path(name, f"#!/bin/sh\necho started >>{started}\n{script}\n", scratch, variables)
        return call("a stub", _in_repository(scratch), variables, scratch, lambda: _lines(started), **options)


def on_model(replies: list[Played], **options: Any) -> Outcome:
    played = PlayedModel(replies, serves_an_agent=False)
    with _scratch() as scratch, PortMount("model", played) as model:
        world, variables = {"model": {"url": model.url, "token": model.token}}, {**os.environ, "HOME": str(scratch)}
        return call("a stub model", world, variables, scratch, lambda: _texts(played), **options)


def on_a2a(story: str, **options: Any) -> Outcome:
    """The official Python server. The story is the task's text: a2a_agent.py and the file that it extends list them."""
    with _scratch() as scratch:
        log = scratch / "agent.log"
        server = subprocess.Popen([sys.executable, "-P", HERE / "a2a_agent.py", log], stdout=subprocess.PIPE, text=True)
        world = {"a2a": {"url": server.stdout.readline().strip(), "token": "token"}}
        variables = {**os.environ, "HOME": str(scratch)}
        return call("real a2a-sdk server", world, variables, scratch, lambda: _lines(log), task=story, **options)


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def _in_repository(scratch: Path) -> dict[str, dict[str, str]]:
    subprocess.run(["git", "init", "--quiet", scratch / "workspace"], check=True)
    return {"cli": {"workdir": str(scratch / "workspace")}}


def _put_on_path(name: str, script: str, scratch: Path, variables: dict[str, str]) -> None:
    (scratch / "bin").mkdir()
    (scratch / "bin" / name).write_text(script)
    (scratch / "bin" / name).chmod(0o700)
    variables["PATH"] = f"{scratch / 'bin'}{os.pathsep}{variables['PATH']}"


def _texts(model: PlayedModel) -> list[str]:
    return [prompt.text for prompt in model.prompts]


def _lines(path: Path) -> list[str]:
    return path.read_text().splitlines() if path.exists() else []
