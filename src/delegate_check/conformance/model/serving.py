from pathlib import Path
from random import Random

from delegate_check.fakes.model import FakeModel, Graph
from delegate_check.harness.service import Clock
from delegate_check.scenarios.documents import read_document


def serve(clock: Clock, choices: Random, script: Path | None) -> FakeModel:
    if script is None:
        return FakeModel(clock, choices)
    document = read_document(script)
    return FakeModel(clock, choices, document.validate(Graph, document.data, what="the graph"))
