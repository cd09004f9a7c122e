from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import click

from .. import options


@click.command("merge")
@click.argument("paths", nargs=-1, required=True, type=options.PATH, metavar="EVIDENCE...")
@options.out
@options.gate
def command(paths: tuple[Path, ...], **flags: Any) -> int:
    """Join the evidence of shards or of separate runs, and decide the gate on the whole.

    Each EVIDENCE is a folder that `run` wrote, or the evidence.json in it.
    """
    from delegate_check.engine.gate.merging import merge_and_decide
    from delegate_check.engine.gate.request import Request
    from delegate_check.reports.folder import read_parts
    from delegate_check.reports.origin import Origin

    from ..reporting import CALLBACKS, report

    parts = read_parts(paths)
    origins = [Origin.of(part.path if part.path.is_dir() else part.path.parent) for part in parts]
    return report(merge_and_decide(parts, Request(**options.given(flags)), CALLBACKS), reduce(or_, origins))
