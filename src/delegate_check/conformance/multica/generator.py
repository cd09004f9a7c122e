"""The executor's scenarios, while people change the board."""

from delegate_check.engine.common.generating import ScenarioGenerator
from delegate_check.scenarios.subject import Subject

from ..executor import generator
from ..executor.generator import Move
from ..executor.remote import REMARKS


def _on_its_issue(step: str, **arguments: object) -> Move:
    return lambda pick, name: [{f"multica.{step}": {"operation": name, **arguments, "optional": True}}]


_MOVES: tuple[Move, ...] = (
    _on_its_issue("update", title="Renamed during triage"),
    _on_its_issue("comment", text=f"/note {REMARKS[0]}"),
    _on_its_issue("comment", text=REMARKS[1], author="system", type="system"),
    _on_its_issue("quote", with_id="op-b"),
    lambda pick, name: [{"multica.add-issues": {"count": pick((1, 25, 120))}}],
    lambda pick, name: [{"multica.shuffle": {}}],
    lambda pick, name: [
        {"finish": {"operation": name, "optional": True}},
        *_on_its_issue("comment", text=f"/note {REMARKS[0]}")(pick, name),
    ],
)


def scenarios(subject: Subject) -> ScenarioGenerator:
    return generator.scenarios(subject, _MOVES)
