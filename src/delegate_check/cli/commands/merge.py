from functools import reduce
from operator import or_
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
    from delegate_check.engine.gate.merging import merge
    from delegate_check.engine.gate.settings import load_settings
    from delegate_check.reports.folder import read_part, require_writable
    from delegate_check.reports.origin import Origin

    settings = load_settings()
    evidence = merge([read_part(path) for path in paths])
    if any(not evidence.provenance(row.subject) for row in evidence.claims):
        click.echo("The parts tested different code, or do not say which, so the evidence names none.", err=True)
    selected = {row.id for row in evidence.claims if row.reason != "deselected"}
    policy = gating.read_policy(settings, {row.id for row in evidence.claims}, selected)
    out = Path(gating.flag_or("out", settings.out))
    require_writable(out)
    origins = (Origin.of(path if path.is_dir() else path.parent) for path in paths)
    return gating.conclude(evidence, policy, out, reduce(or_, origins, Origin.here()))
