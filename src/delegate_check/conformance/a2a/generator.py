"""The executor's scenarios, with the protocol's own errors and with faults inside streams and notifications."""

from delegate_check.engine.common.generating import ScenarioGenerator
from delegate_check.scenarios.subject import Subject

from ..executor import generator
from ..executor.generator import Move

_MOVES: tuple[Move, ...] = (
    lambda pick, name: [{"a2a.error": {"at": pick((1, 2, 3)), "after": pick((False, True)), "optional": True}}],
    lambda pick, name: [
        {"fault": {"kind": pick(("reset", "proxy-error")), "when": pick(("event", "callback")), "optional": True}}
    ],
)


def scenarios(subject: Subject) -> ScenarioGenerator:
    return generator.scenarios(subject, _MOVES)
