"""Opens the evidence that a matrix cites, and writes the matrix's three files."""

import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from delegate_check.engine.gate.evidence import MAX_EVIDENCE_BYTES
from delegate_check.engine.gate.files import write_files
from delegate_check.engine.gate.merging import Part
from delegate_check.engine.matrix.results import DecidedMatrix
from delegate_check.engine.matrix.sources import GivenEvidence
from delegate_check.scenarios.documents import BadInput, read_bytes

from ..folder import explaining_write_errors, open_evidence, read_part
from ..origin import Origin
from .html import SIGNATURE, render_html
from .markdown import is_unedited, render_markdown

_FILES: Mapping[str, tuple[Callable[[DecidedMatrix], str], Callable[[str], bool]]] = {
    "matrix.md": (render_markdown, is_unedited),
    "matrix.html": (render_html, lambda text: SIGNATURE in text),
    "matrix.json": (DecidedMatrix.to_json, lambda text: '"generator": "delegate-check matrix"' in text),
}
"""For each file: how to render it, and how to tell it from a user's own file of that name."""


def open_given_evidence(path: Path) -> GivenEvidence:
    evidence, file = open_evidence(path)
    origin = Origin.of(file.parent)
    return GivenEvidence(read_part(path) if evidence.shard else Part(path, evidence), origin.folders, origin.outside)


def require_matrix_writable(out: Path) -> None:
    """Check the folder early, so that nobody waits for results that cannot be saved."""
    with explaining_write_errors(out, "the matrix"):
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    for name, (_, is_ours) in _FILES.items():
        content = read_bytes(out / name, MAX_EVIDENCE_BYTES) if os.path.isfile(out / name) else b""
        if os.path.lexists(out / name) and not is_ours(content.decode("utf-8-sig", "replace")):
            raise BadInput(
                f"The matrix would replace {out / name}, which delegate-check did not write, or which was edited. "
                "Move it, or give --out a folder of its own."
            )


def write_matrix(matrix: DecidedMatrix, out: Path) -> None:
    contents = {out / name: render(matrix).encode() for name, (render, _) in _FILES.items()}
    require_matrix_writable(out)
    with explaining_write_errors(out, "the matrix"):
        write_files(contents)
