"""Opens the evidence that a matrix cites, and writes the matrix's three files."""

from pathlib import Path

from delegate_check.engine.gate.merging import Part
from delegate_check.engine.matrix.results import DecidedMatrix
from delegate_check.engine.matrix.sources import GivenEvidence
from delegate_check.scenarios.documents import BadInput

from ..folder import open_evidence, read_part
from ..origin import Origin
from . import html, markdown

_SIGNATURES = {
    "matrix.md": markdown.SIGNATURE,
    "matrix.html": html.SIGNATURE,
    "matrix.json": '"generator": "delegate-check matrix"',
}


def open_given_evidence(path: Path) -> GivenEvidence:
    evidence, file = open_evidence(path)
    origin = Origin.of(file.parent)
    return GivenEvidence(read_part(path) if evidence.shard else Part(path, evidence), origin.folders, origin.outside)


def require_matrix_writable(out: Path) -> None:
    for name, signature in _SIGNATURES.items():
        if (out / name).exists() and signature.encode() not in (out / name).read_bytes()[:200]:
            raise BadInput(f"{out / name} was not written by delegate-check. Move it, or choose another --out.")


def write_matrix(matrix: DecidedMatrix, out: Path) -> None:
    texts = (markdown.render_markdown(matrix), html.render_html(matrix), matrix.to_json())
    out.mkdir(parents=True, exist_ok=True)
    for name, text in zip(_SIGNATURES, texts, strict=True):
        (out / name).write_text(text, encoding="utf-8")
