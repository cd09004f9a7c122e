from pathlib import Path
from typing import Any

import click

from .. import options


@click.command("matrix")
@click.argument("file", type=options.PATH)
@click.option(
    "--evidence",
    "evidence_paths",
    type=options.PATH,
    multiple=True,
    metavar="DIR",
    help="A folder that `run` or `merge` wrote (evidence/). May be repeated.",
)
@click.option(
    "--junit", "junit_paths", type=options.PATH, multiple=True, metavar="FILE", help="Results of your tests. Likewise."
)
@click.option("--prove", is_flag=True, help="Run each row's claims on its `broken_by`, which must fail one of them.")
@click.option("--out", type=options.PATH, metavar="DIR", help="Where matrix.md, .html and .json go (evidence/).")
@options.jobs
@options.openings
@options.suite_options
def command(
    file: Path, evidence_paths: tuple[Path, ...], junit_paths: tuple[Path, ...], prove: bool, **flags: Any
) -> int:
    """Decide the rows of your own evidence matrix.

    FILE has the rows in your words, each with the claims and tests that decide it. It exits 1 for a failed row or a
    missed negative case, 2 for a name that matches nothing, and 3 for a row that did not run and gives no reason.
    """
    from delegate_check.engine.gate.evidence import EVIDENCE_FILE
    from delegate_check.engine.gate.request import Request
    from delegate_check.engine.gate.settings import load_settings
    from delegate_check.engine.matrix.building import build_matrix
    from delegate_check.engine.matrix.format import read_matrix
    from delegate_check.reports.matrix.files import open_given_evidence, require_matrix_writable, write_matrix
    from delegate_check.reports.matrix.terminal import print_matrix

    from ..reporting import CALLBACKS

    matrix, request = read_matrix(file), Request(**options.given(flags))
    usual, out = Path(load_settings().out), Path(request.settings().out)
    if not evidence_paths and (usual / EVIDENCE_FILE).is_file():
        evidence_paths = (usual,)
    evidence = [open_given_evidence(path) for path in evidence_paths]
    require_matrix_writable(out)
    decided = build_matrix(matrix, evidence, junit_paths, request, CALLBACKS, prove=prove)
    print_matrix(decided)
    write_matrix(decided, out)
    click.echo(f"Matrix: {click.format_filename(out / 'matrix.md')}")
    return decided.exit_code
