from pathlib import Path
from random import Random

from delegate_check.harness.service import Clock
from delegate_check.scenarios.documents import BadInput

from .backend import MulticaBackend

AGENT_DELAY_SECONDS = 5.0


def serve(clock: Clock, choices: Random, script: Path | None) -> MulticaBackend:
    if script is not None:
        raise BadInput("--script is not for the fake Multica. Give its starting state with --scenario.")
    return MulticaBackend(clock, choices, agent_delay_seconds=AGENT_DELAY_SECONDS)
