from pathlib import Path
from typing import Any

import click

from .. import gating, options


@click.command("merge")
@click.argument("paths", nargs=-1, required=True, type=options.PATH, metavar="EVIDENCE...")
@options.out
@gating.gate_options
def command(paths: tuple[Path, ...], **flags: Any) -> int:
    """Join the evidence of shards or of separate runs, and decide the gate on the whole.

    Each EVIDENCE is a folder that `run` wrote, or the evidence.json in it.
    """
    from delegate_check.conformance.gate.merging import merge
    from delegate_check.conformance.gate.settings import load_settings
    from delegate_check.reports.folder import read_part, require_writable

    settings = load_settings()
    evidence = merge([read_part(path) for path in paths])
    selected = {row.id for row in evidence.claims if row.reason != "deselected"}
    policy = gating.read_policy(settings, {row.id for row in evidence.claims}, selected)
    out = Path(gating.flag_or("out", settings.out))
    require_writable(out)
    return gating.conclude(evidence, policy, out)
