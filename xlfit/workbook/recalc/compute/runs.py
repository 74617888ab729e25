"""Making a formula that fills many cells cheap for the engine.

The engine takes some 25 microseconds to load a formula, and a fiftieth of that to compute one item
of an array. So `=A1*2`, `=A2*2`… becomes `=A1:A50000*2`, where every operation works item by item
and the column does not depend on itself.

It also records a dependency on each cell of a range of up to 1,024, for each formula, so 50,000
lookups in one small table exhaust its memory. Through INDIRECT it records only those on formulas.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xlfit.workbook.recalc.address import ROW_BITS, ROWS, Area, Integers
from xlfit.workbook.recalc.compute.graph import Graph, Reads
from xlfit.workbook.recalc.file.scan import Kind
from xlfit.workbook.recalc.formula.calls import Source
from xlfit.workbook.recalc.formula.plan import Plan
from xlfit.workbook.recalc.formula.syntax import (
    GROUP,
    Call,
    Expression,
    Node,
    Reference,
    is_token,
    parse,
    rewrite,
    show,
    text_literal,
)

SHORTEST = 200

_ITEM_BY_ITEM = frozenset(
    {
        GROUP, "ABS", "ACOS", "ASIN", "ATAN", "COS", "COSH", "EXP", "IF", "IFERROR", "INT", "LN",
        "LOG", "LOG10", "MOD", "NA", "PI", "POWER", "ROUND", "SIGN", "SIN", "SINH", "SQRT", "TAN",
        "TANH",
    }
)  # fmt: skip
# Of ranges that stay put, these give one value for the whole column.
_SUMMARIES = frozenset({"AVERAGE", "COUNT", "MAX", "MEDIAN", "MIN", "STDEV", "STDEV.S", "SUM"})
_TABLE_SIZES = range(16, 1025)
_READ_TABLES = _SUMMARIES | {
    "AVERAGEIF", "AVERAGEIFS", "COUNTIF", "COUNTIFS", "HLOOKUP", "INDEX", "LOOKUP", "MATCH",
    "RANK", "RANK.EQ", "SUMIF", "SUMIFS", "VLOOKUP", "XLOOKUP",
}  # fmt: skip


class Run(NamedTuple):
    start: int
    """The index of its first formula."""
    area: Area
    formula: str

    @property
    def indices(self) -> slice:
        return slice(self.start, self.start + self.area.size)


class _NotItemByItemError(Exception):
    pass


def with_indirect_tables(source: Source) -> Source:
    def indirect(argument: Expression) -> Expression:
        match argument:
            case (Reference(relative=(False, False, False, False)) as table,):
                if _is_on_one_sheet(table) and table.area(0).size in _TABLE_SIZES:
                    return parse(f"INDIRECT({text_literal(show(argument))})")
        return argument

    def change(call: Call) -> Node:
        if call.function not in _READ_TABLES:
            return call
        return Call(call.name, tuple(map(indirect, call.arguments)))

    return Source(show(rewrite(parse(source.text), change)), source.origin)


def _is_on_one_sheet(reference: Reference) -> bool:
    return not {":", "["} & set(reference.scope)


def filled_down(plans: Sequence[Plan], which: Integers, keys: Integers) -> list[Run]:
    """Formulas with the same number in `which` have the same plan."""
    breaks = (np.diff(keys) != 1) | (np.diff(keys >> ROW_BITS) != 0) | (np.diff(which) != 0)
    bounds = np.flatnonzero(np.concatenate([[True], breaks, [True]]))
    long = np.diff(bounds) >= SHORTEST
    runs = []
    for start, stop in zip(bounds[:-1][long].tolist(), bounds[1:][long].tolist(), strict=True):
        plan, key = plans[start], int(keys[start])
        if plan.kind is Kind.PLAIN and not (plan.problem or plan.sites):
            try:
                formula = _widened(parse(plan.source.at(key)), stop - start)
            except _NotItemByItemError:
                continue
            runs.append(Run(start, Area.at(key, (stop - start, 1)), show(formula)))
    return runs


def without_cycles(runs: list[Run], extents: Integers, reads: Reads) -> list[Run]:
    """The runs that do not depend on themselves, once each is taken as one formula."""
    if not runs:
        return []
    heads, extents = np.arange(len(extents)), extents.copy()
    for run in runs:
        heads[run.indices], extents[run.start] = run.start, run.area
    is_head = heads == np.arange(len(heads))
    nodes = np.cumsum(is_head) - 1
    graph = Graph(extents[is_head], Reads(nodes[reads.readers], reads.areas))
    circular = {node for group in graph.components() if graph.is_cycle(group) for node in group}
    return [run for run in runs if nodes[run.start] not in circular]


def _widened(expression: Expression, rows: int) -> Expression:
    if not expression:
        raise _NotItemByItemError
    return tuple(_widened_node(node, rows) for node in expression)


def _widened_node(node: Node, rows: int) -> Node:
    if isinstance(node, Reference):
        top, left, _, _ = node.edges
        bottom = top + (rows - 1) * node.relative[0]
        if node.is_cell and bottom < ROWS and _is_on_one_sheet(node):
            return Reference(node.scope, (top, left, bottom, left), node.relative)
    elif isinstance(node, Call):
        if node.function in _SUMMARIES and all(map(_stays_put, node.arguments)):
            return node
        if node.function in _ITEM_BY_ITEM and _has_one_operand(node):
            return Call(node.name, tuple(_widened(argument, rows) for argument in node.arguments))
    elif node.kind in ("number", "text", "logical", "error", "operator") and node.text not in "@&":
        return node
    raise _NotItemByItemError


def _has_one_operand(call: Call) -> bool:
    """Of two errors among a function's arguments, the engine picks another in an array."""
    numbers = all(is_token(node, "number") for rest in call.arguments[1:] for node in rest)
    return numbers or call.function in ("IF", "IFERROR")


def _stays_put(argument: Expression) -> bool:
    match argument:
        case (Reference(relative=(False, _, False, _)),):
            return True
    return False
