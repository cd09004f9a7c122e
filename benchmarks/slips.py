"""One-line slips in a source file: cosmic-ray's operators, and leaving out a statement or a named argument."""

import ast
import copy
import hashlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import parso
from cosmic_ray.ast import ast_nodes
from cosmic_ray.operators.provider import OperatorProvider

# Of its swaps, only those that a person might make. `a << b` for `a + b` always crashes, and would flatter the share.
_SWAPS = {
    "Comparison": "Eq_NotEq NotEq_Eq Lt_LtE Lt_GtE LtE_Lt LtE_Gt Gt_GtE Gt_LtE GtE_Gt GtE_Lt Is_IsNot IsNot_Is",
    "Binary": "Add_Sub Sub_Add Mul_Div Div_Mul FloorDiv_Mul BitOr_BitAnd BitAnd_BitOr",
    "Unary": "Delete_Not Delete_USub Delete_Invert",
}
_NAMES = [
    *(f"Replace{kind}Operator_{swap}" for kind, swaps in _SWAPS.items() for swap in swaps.split()),
    *("AddNot", "ReplaceTrueWithFalse", "ReplaceFalseWithTrue", "ReplaceAndWithOr", "ReplaceOrWithAnd"),
    *("ReplaceBreakWithContinue", "ReplaceContinueWithBreak", "ExceptionReplacer", "NumberReplacer"),
    "ZeroIterationForLoop",
]
_OPERATORS = [OperatorProvider()[name]() for name in _NAMES]
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass(frozen=True)
class Slip:
    id: str
    """From the file, the function, the line's text and the change, so that edits elsewhere leave it alone."""
    path: Path
    line: int
    function: str
    before: str
    after: str
    statement: int | None
    """The first line of the statement that has to run for the slip to show. None if that runs on import."""
    source: str


def slips_of(path, name):
    source = path.read_text()
    lines, tree, seen = source.splitlines(), ast.parse(source), Counter()
    meaning = _without_annotations(source)
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
    for mutated in dict.fromkeys([*_swapped(source), *_left_out(source, tree)]):
        changed = mutated.splitlines()
        at = next((at for at, pair in enumerate(zip(lines, changed, strict=False)) if pair[0] != pair[1]), None)
        if at is None:
            continue
        around = [node for node in statements if node.lineno <= at + 1 <= node.end_lineno]
        if not around or isinstance(around[-1], ast.Import | ast.ImportFrom):
            continue
        # Parsing every mutant would cost more than the rest, and only `|` is swapped in annotations.
        if "|" in lines[at] and _without_annotations(mutated) == meaning:
            continue
        function = ".".join(node.name for node in around if isinstance(node, (*_FUNCTIONS, ast.ClassDef)))
        key = name, function, lines[at].strip(), changed[at].strip()
        seen[key] += 1
        digest = hashlib.sha256(repr((key, seen[key])).encode()).hexdigest()
        statement = around[-1].lineno if any(isinstance(node, _FUNCTIONS) for node in around[:-1]) else None
        yield Slip(f"m{digest[:8]}", path, at + 1, *key[1:], statement, mutated)


def _swapped(source):
    tree = parso.parse(source)
    starts = [0]
    for line in parso.split_lines(source, keepends=True):
        starts.append(starts[-1] + len(line))
    for node in ast_nodes(tree):
        for operator in _OPERATORS:
            for index, _ in enumerate(operator.mutation_positions(node)):
                # An operator changes the node that it is given.
                changed = operator.mutate(copy.deepcopy(node, {id(node.parent): node.parent}), index)
                end = starts[node.end_pos[0] - 1] + node.end_pos[1]
                yield source[: end - len(node.get_code())] + changed.get_code() + source[end:]


def _left_out(source, tree):
    lines = source.encode().splitlines(keepends=True)  # The columns of `ast` count bytes.

    def around(node):
        before = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
        after = lines[node.end_lineno - 1][node.end_col_offset :] + b"".join(lines[node.end_lineno :])
        return before.decode(), after.decode()

    functions = [node for node in ast.walk(tree) if isinstance(node, _FUNCTIONS)]
    for node in (node for function in functions for node in ast.walk(function)):
        if isinstance(node, ast.keyword):
            before, after = around(node)
            yield before + after.removeprefix(",").lstrip(" ")
        elif _is_done_for_its_effect(node):
            yield "pass".join(around(node))


def _is_done_for_its_effect(node):
    if isinstance(node, ast.Expr):
        return not isinstance(node.value, ast.Constant)
    if isinstance(node, ast.Assign):
        return isinstance(node.targets[0], ast.Attribute | ast.Subscript)
    return isinstance(node, ast.AugAssign | ast.Raise | ast.Continue | ast.Break | ast.Return | ast.Delete)


def _without_annotations(source):
    tree = ast.parse(source)
    for node in ast.walk(tree):
        for field in {"annotation", "returns"} & set(node._fields):
            setattr(node, field, None)
    return ast.dump(tree)
