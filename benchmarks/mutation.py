"""`python -m benchmarks.mutation REFERENCE`: how many mechanical slips in a reference its claims catch.

Exits with 1 if a survivor has no label in survivors/REFERENCE.yaml. No file is changed: each mutant is loaded in a
forked process, which runs only the claims that reach the changed statement, the cheapest first.
"""

import ast
import builtins
import gc
import hashlib
import json
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from pathlib import Path

import click
from ruamel.yaml import YAML

from delegate_check import references
from delegate_check.engine.catalog.sources import require_sound_shape
from delegate_check.engine.verdicts.checking import Check
from delegate_check.engine.verdicts.claims import claims_for
from delegate_check.engine.verdicts.rows import INCONCLUSIVE
from delegate_check.scenarios import loading
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.stage import Options

from .slips import slips_of

ROOT = Path(references.__file__).parent
LABELS = Path(__file__).parent / "survivors"
_SYNC = {*ROOT.glob("host/sync*.py"), ROOT / "host/board.py"}
GROUPS = {
    # The folder of conformance that has its subjects, and its files.
    "multica": ("multica", {ROOT / "multica.py"}),
    "sandbox": ("sandbox", set(ROOT.glob("sandbox/*.py"))),
    "a2a": ("a2a", {*ROOT.glob("a2a*.py"), *ROOT.glob("a2a/*.py")}),
    "child_agent": ("model", {ROOT / "child_agent.py"}),
    "host": ("host", set(ROOT.glob("host/*.py")) - _SYNC),
    "sync": ("host", _SYNC),
    "subagents": ("subagent", set(ROOT.glob("subagents/*.py"))),
}
CAUGHT, STOPPED, SURVIVED = "caught", "stopped the gate", "survived"


@dataclass
class Reach:
    """What one claim runs of the unchanged reference."""

    subject: str
    claim: str
    cpu_seconds: float
    statements: set


def load(folder, replacements):
    """The subjects, with the references imported anew and some of their files replaced by a text or a tree."""
    for name, module in list(sys.modules.items()):
        is_built_on_them = name.startswith("delegate_check.conformance") and (
            name.endswith(".subjects") or f"from {references.__name__}" in Path(module.__file__).read_text()
        )
        if is_built_on_them or name.startswith(references.__name__):
            del sys.modules[name]
    code = {str(path): compile(source, str(path), "exec") for path, source in replacements.items()}
    usual = super(SourceFileLoader, SourceFileLoader).get_code
    SourceFileLoader.get_code = lambda loader, name: code.get(loader.path) or usual(loader, name)
    loading._load.cache_clear()
    return {one.name: one for one in loading.load_subjects(f"delegate_check.conformance.{folder}.subjects")}


class _Marking(ast.NodeTransformer):
    """Has each statement of a function say that it ran. Unlike a tracer, that costs nothing in other code."""

    def __init__(self, path):
        self.path, self.depth = path, 0

    def visit(self, node):
        is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        self.depth += is_function
        self.generic_visit(node)
        self.depth -= is_function
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if not (self.depth and isinstance(node, ast.stmt)) or is_docstring:
            return node
        mark = ast.parse(f"_reached({(str(self.path), node.lineno)})").body[0]
        for part in ast.walk(mark):
            ast.copy_location(part, node)
        return [mark, node]


def survey(folder, files):
    reached, reaches = set(), []
    builtins._reached = reached.add
    subjects = load(folder, {path: _Marking(path).visit(ast.parse(path.read_text())) for path in files})
    on_import = set(reached)
    for subject in subjects.values():
        require_sound_shape(subject, Options())
        check = Check(subject, claims_for(subject), Options())
        for claim_id in check.claims:
            reached.clear()
            started = time.process_time()
            row = check.row(claim_id)
            if row.status in ("failed", "error") or row.reason == "blocked":
                sys.exit(f"The unchanged {subject.name} does not pass {claim_id}: {row.message}")
            if row.status == "passed":
                reaches.append(Reach(subject.name, claim_id, time.process_time() - started, reached | on_import))
    return sorted(reaches, key=lambda reach: reach.cpu_seconds)


def reaching(slip, reaches):
    if slip.statement:
        return [reach for reach in reaches if (str(slip.path), slip.statement) in reach.statements]
    return reaches


def judge(slip, folder, reaches):
    """In the forked process. SIGPROF ends it if it spins."""
    signal.setitimer(signal.ITIMER_PROF, 10)
    try:
        subjects = load(folder, {slip.path: slip.source})
        for name in {reach.subject for reach in reaches}:
            require_sound_shape(subjects[name], Options())
    except (BadInput, SyntaxError):
        return STOPPED, "it does not load"
    checks = {name: Check(subject, claims_for(subject), Options()) for name, subject in subjects.items()}
    for reach in reaches:
        signal.setitimer(signal.ITIMER_PROF, 5 + 10 * reach.cpu_seconds)
        check = checks[reach.subject]
        row = check.row(reach.claim)
        for seen in (seen for one in check.observed.values() for seen in (one.own, *one.breaches)):
            if seen.row.status == "failed":
                return CAUGHT, seen.row.id
        if row.status == "error" or (row.level == "must" and row.reason in INCONCLUSIVE):
            return STOPPED, f"{row.id} was {row.reason or row.status}: {row.message[:200]}"
    return SURVIVED, f"{len(reaches)} claims reach it"


def try_apart(slip, folder, reaches):
    if not reaches:
        return SURVIVED, "no claim reaches it"
    ours, theirs = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=lambda: _tell(theirs, slip, folder, reaches))
    process.start()
    theirs.close()
    process.join()
    if process.exitcode == -signal.SIGPROF:
        return STOPPED, "it spins"
    if process.exitcode:
        sys.exit(f"{slip.id}: The process that checked it ended with {process.exitcode}.")
    return ours.recv()


def _tell(pipe, *arguments):
    pipe.send(judge(*arguments))
    os._exit(0)  # Without waiting for a thread that the mutant left stuck.


def read_labels(group):
    path = LABELS / f"{group}.yaml"
    labels = (YAML(typ="safe").load(path) if path.exists() else None) or {}
    return {key: label for key, label in labels.items() if label.get("harmless") or label.get("matters")}


def entry(slip, detail):
    """To paste among the labels."""
    place = f"{slip.path.relative_to(ROOT)} {slip.function}".strip()
    fields = {"in": place, "was": slip.before, "now": slip.after}
    told = "".join(f"  {key}: {json.dumps(text, ensure_ascii=False)}\n" for key, text in fields.items())
    return f"# Line {slip.line}; {detail}.\n{slip.id}:\n{told}  harmless:"


def summary(group, total, outcomes, labels):
    counts = Counter(outcomes.values())
    survivors = [labels.get(key, {}) for key, outcome in outcomes.items() if outcome == SURVIVED]
    harmless, found = sum(bool(label.get("harmless")) for label in survivors), counts[CAUGHT] + counts[STOPPED]
    return (
        f"{group}: {len(outcomes)} of {total} mutants. {counts[CAUGHT]} failed a claim, {counts[STOPPED]} stopped the "
        f"gate otherwise, {len(survivors)} survived ({harmless} harmless, {survivors.count({})} unlabelled). "
        f"Raw share {found / len(outcomes):.0%}; of those that matter or are unlabelled "
        f"{found}/{len(outcomes) - harmless} = {found / max(len(outcomes) - harmless, 1):.0%}."
    )


@click.command(help=__doc__)
@click.argument("reference", type=click.Choice(list(GROUPS)))
@click.option("--sample", type=click.IntRange(1), help="Only the first N mutants in the seed's order.")
@click.option("--seed", default=0)
@click.option("--only", multiple=True, metavar="ID", help="Only this mutant. May be repeated.")
@click.option("--trust-labels", is_flag=True, help="Count those labelled harmless as survivors without running them.")
@click.option("--verbose", is_flag=True, help="Also say what caught each mutant.")
def main(reference, sample, seed, only, trust_labels, verbose):
    folder, files = GROUPS[reference]
    slips = {slip.id: slip for path in sorted(files) for slip in slips_of(path, str(path.relative_to(ROOT)))}
    if unknown := set(only) - slips.keys():
        raise click.BadParameter(f"{reference} has no mutant {', '.join(sorted(unknown))}.", param_hint="--only")
    chosen = only or sorted(slips, key=lambda key: hashlib.sha256(f"{seed} {key}".encode()).digest())[:sample]
    labels, outcomes = read_labels(reference), {}
    with tempfile.TemporaryDirectory() as tempfile.tempdir:  # A mutant that is killed cannot clean up.
        reaches = survey(folder, files)
        gc.freeze()
        for slip in map(slips.get, chosen):
            if trust_labels and labels.get(slip.id, {}).get("harmless"):
                outcomes[slip.id] = SURVIVED
                continue
            outcome, detail = try_apart(slip, folder, reaching(slip, reaches))
            outcomes[slip.id] = outcome
            if outcome == SURVIVED and slip.id not in labels:
                print(entry(slip, detail), flush=True)
            elif verbose or outcome == STOPPED:
                print(f"# {slip.id} {slip.path.name}:{slip.line} `{slip.after}` {outcome}: {detail}", flush=True)
    if stale := [key for key in labels if key not in slips or outcomes.get(key, SURVIVED) != SURVIVED]:
        print(f"# Labelled, but gone or caught: {', '.join(stale)}")
    print(f"# {summary(reference, len(slips), outcomes, labels)} {sum(os.times()[:4]):.0f} CPU-seconds.")
    sys.exit(any(outcome == SURVIVED and key not in labels for key, outcome in outcomes.items()))


if __name__ == "__main__":
    main()
