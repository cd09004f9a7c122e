"""The `a2a` backend: the fake, the fake that `serve` runs, and a vendor's real server."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from delegate_check.fakes.a2a.board import Task
from delegate_check.harness.service import Clock
from delegate_check.scenarios.backend import BackendKind
from delegate_check.scenarios.documents import BadInput

from .port import A2ABackend, received_text
from .real_server import RealA2ABackend
from .stories import BLEMISHES, QUESTION, STORIES

AGENT_DELAY_SECONDS = 2.0


def _serve(clock: Clock, choices: Random, script: Path | None) -> A2ABackend:
    if script is not None:
        raise BadInput("--script is not for the fake A2A server. Give its switches with --scenario.")
    backend = A2ABackend(clock, choices)

    def work(task: Task) -> None:
        later = asyncio.get_running_loop().call_later
        later(AGENT_DELAY_SECONDS / 2, backend.progress, task.id, "Working on it.")
        later(AGENT_DELAY_SECONDS, backend.finish, task.id, f"Done: {received_text(task)}")

    backend.board.on_message = work
    return backend


def _on_server(server: Callable[..., Any]) -> BackendKind[A2ABackend]:
    stories = tuple(story for story in STORIES if story.before is None)
    return replace(A2A, build=partial(RealA2ABackend, server), stories=stories, vendors_module=server.__module__)


A2A: BackendKind[A2ABackend] = BackendKind(
    "a2a",
    A2ABackend,
    "a2a",
    _serve,
    STORIES,
    question=QUESTION,
    blemishes=BLEMISHES,
    immediate=True,
    can_cancel=True,
    keeps_conversations=True,
    on_server=_on_server,
)
BACKEND = A2A
