"""The arguments of the QP functions, as arrays and names."""

import math
from typing import NamedTuple

import numpy as np

from xlfit.core import limits
from xlfit.core.arrays import Array
from xlfit.sheet.block import Block
from xlfit.sheet.qp.ranges import (
    Axis,
    Table,
    align,
    read_column,
    read_table,
    without_dashes,
)
from xlfit.sheet.values import CellError, error_cell


class Programme(NamedTuple):
    arrays: list[Array | None]
    """The first eight arguments of `solve_qp`."""
    variables: list[str]
    inequalities: list[str | None]
    """A row's label or "", and None for a row that is wholly blank. Empty if there are no texts."""
    equalities: list[str | None]


class Market(NamedTuple):
    covariance: Array
    returns: Array
    lower: Array | None
    upper: Array | None
    assets: list[str]


def read_programme(*blocks: Block | None) -> Programme:
    if all(block.is_all_numbers for block in blocks if block) or not any(blocks[:2]):
        return Programme([block.numbers if block else None for block in blocks], [], [], [])
    quadratic, linear, a_ineq, b_ineq, a_eq, b_eq, lower, upper = blocks
    q, c = _read_pair(quadratic, linear)
    a, b, inequalities = _read_rows(a_ineq, b_ineq)
    e, f, equalities = _read_rows(a_eq, b_eq)
    bounds = [_read_bound(block) for block in (lower, upper)]
    axes = [t.columns for t in (q, a, e) if t] + [t.rows for t in (q, c) if t]
    variables = align(axes + _bound_axes(bounds))
    tables = (q, c, a, b, e, f, *bounds)
    return Programme([*map(_values, tables)], variables, inequalities, equalities)


def read_market(
    covariance: Block, returns: Block, lower: Block | None, upper: Block | None
) -> Market:
    matrix, means = read_table(covariance), read_column(returns)
    low, high = bounds = [_read_bound(block) for block in (lower, upper)]
    assets = align([matrix.columns, matrix.rows, means.rows, *_bound_axes(bounds)], trim=True)
    return Market(matrix.values(), means.values(), _values(low), _values(high), assets)


def _values(table: Table | None) -> Array | None:
    return table.values() if table else None


def _read_pair(matrix: Block | None, vector: Block | None) -> tuple[Table | None, Table | None]:
    return read_table(matrix) if matrix else None, read_column(vector) if vector else None


def _read_bound(block: Block | None) -> Table | None:
    return read_column(without_dashes(block)) if block else None


def _bound_axes(bounds: list[Table | None]) -> list[Axis]:
    """Those of the bounds with a cell for each variable. One cell bounds them all."""
    return [bound.rows for bound in bounds if bound and bound.numbers.size > 1]


def _read_rows(
    matrix: Block | None, right: Block | None
) -> tuple[Table | None, Table | None, list[str | None]]:
    a, b = _read_pair(matrix, right)
    if not ((a and a.rows.span) or (b and b.rows.span)):
        return None, None, []
    if not (a and b):
        return a, b, []
    if len(a.columns.lines) == 1 and len(b.rows.lines) == 1:
        a = a.transposed()
    names: list[str | None] = [*align([a.rows, b.rows], trim=True)]
    if len(a.values()) == len(b.values()):
        # A row that is blank on both sides is a gap. As 0 = 0 it keeps the others' numbers.
        gaps = np.flatnonzero(np.isnan(a.values()).all(axis=1) & np.isnan(b.values()[:, 0]))
        b.numbers = b.numbers.copy()
        b.values()[gaps] = 0.0
        for gap in gaps:
            names[gap] = None
    return a, b, names


def read_targets(block: Block) -> list[float | CellError]:
    """Each target, or the error that its row shows."""
    errors = {at: v for at, v in block.others.items() if isinstance(v, CellError)}
    # An error holds its place as a number would.
    numbers = block.numbers.copy()
    for position in errors:
        numbers[position] = 0.0
    others = {at: value for at, value in block.others.items() if at not in errors}
    table = read_column(Block(numbers, others, block.name))
    align([table.rows], trim=True)
    limits.FRONTIER_POINTS.check(len(table.rows.lines))
    blank = CellError("#N/A", "This target is blank.")
    targets = [blank if math.isnan(t) else t for t in table.values().ravel().tolist()]
    for position, error in errors.items():
        line = position[0 if table.rows.length == block.shape[0] else 1]
        targets[line - table.rows.start] = error_cell(block.propagate(position, error))
    return targets
