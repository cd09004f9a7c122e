"""badge.json, for a shields.io endpoint badge."""

import json

from delegate_check.engine.gate.decision import Exit, decide
from delegate_check.engine.gate.evidence import Evidence, count_statuses

from .text import tally


def render_badge(evidence: Evidence) -> str:
    """The colour follows the gate. Bright green also needs zero failures, so a baseline cannot earn it."""
    code = evidence.gate.exit_code if evidence.gate else decide(evidence.claims).exit
    if code == Exit.HOLDS:
        color = "green" if count_statuses(evidence.claims)["failed"] else "brightgreen"
    else:
        color = "lightgrey" if code == Exit.INCONCLUSIVE else "red"
    badge = {"schemaVersion": 1, "label": "delegate-check", "message": tally(evidence.claims), "color": color}
    return json.dumps(badge, indent=1) + "\n"
