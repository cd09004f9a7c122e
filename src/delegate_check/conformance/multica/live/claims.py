"""Runs against a real Multica those claims whose steps can be taken there."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from delegate_check.engine.verdicts.checking import Check
from delegate_check.engine.verdicts.observing import Observer
from delegate_check.engine.verdicts.rows import Row
from delegate_check.scenarios.subject import Subject

from ..backend import MULTICA
from .gateway import Gateway
from .playable import playable_live
from .real_multica import LiveBackend


def can_run_live(subject: Subject) -> bool:
    return subject.kind == "executor" and MULTICA in subject.backends


def run_live(plain: Observer, gateway: Gateway, selected: set[str], on_done: Callable[[str], object]) -> list[Row]:
    """A `live` row for each claim of `plain`, whose subject has the backend Multica."""
    subject = replace(plain.subject, backends=(replace(MULTICA, build=lambda clock, choices: LiveBackend(gateway)),))  # type: ignore[arg-type, return-value]
    options = replace(plain.options, runtime="loopback")
    playable = partial(playable_live, gateway.settings, options)
    rows = Check(subject, list(plain.claims.values()), options, playable).run(selected, on_done)
    flags = " --live" + " --allow-writes" * gateway.settings.allow_writes + " --slow" * options.slow
    flags += f" --agent {gateway.settings.agent_id}" if gateway.settings.agent_id else ""
    blanks = plain.plan().blanks
    for row in rows:
        row.against, row.command = "live", blanks[row.id].command + flags
        for moment in row.timeline:
            if moment.status == 200:
                moment.response_body = ""  # Evidence gets shared, and a list holds other people's issues.
    return rows
