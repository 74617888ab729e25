"""The labelled tables of QP_REPORT and QP_FRONTIER."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from xlfit.core.errors import NoAnswerError
from xlfit.core.qp import Portfolio, QPResult
from xlfit.sheet.qp.reading import Programme
from xlfit.sheet.values import Cell, CellError, error_cell

_COLUMNS: list[Cell] = [
    "Constraint", "Value", "Limit", "Slack", "Binding", "Multiplier", "Shadow price",
    "Price if raised", "Price if lowered",
]  # fmt: skip
_NOT_RANGED = CellError("#N/A", "Too many binding constraints depend on each other to range this.")


def report(result: QPResult, programme: Programme) -> list[list[Cell]]:
    names = _numbered(programme.variables, "x", len(result.x))
    stationarity, feasibility, complementarity = result.residuals
    rows: list[list[Cell]] = [
        ["Status", "Optimal"],
        ["Objective", result.objective],
        ["Unique", result.is_unique],
        ["KKT stationarity", stationarity],
        ["KKT feasibility", feasibility],
        ["KKT complementarity", complementarity],
        [],
        ["Variable", "Value"],
        *([name, value] for name, value in zip(names, result.x.tolist(), strict=True)),
    ]
    constraints = list(_constraint_rows(result, programme, names))
    if constraints:
        rows += [[], _COLUMNS, *constraints]
    notes: list[list[Cell]] = [["Note", note] for note in _notes(result, constraints)]
    return [*rows, [], *notes] if notes else rows


def _constraint_rows(
    result: QPResult, programme: Programme, names: list[str]
) -> Iterator[list[Cell]]:
    groups = result.inequalities, result.equalities, result.lower, result.upper
    labels = (
        _row_labels(programme.inequalities, "Inequality", len(result.inequalities.value)),
        _row_labels(programme.equalities, "Equality", len(result.equalities.value)),
        [f"{name} lower bound" for name in names],
        [f"{name} upper bound" for name in names],
    )
    for group, group_labels, sides in zip(groups, labels, result.price_ranges, strict=True):
        for i in np.flatnonzero(np.isfinite(group.limit)).tolist():
            if label := group_labels[i]:
                yield [
                    label, group.value[i], group.limit[i], group.slack[i], bool(group.binding[i]),
                    group.multiplier[i], -group.multiplier[i], *(_price(side[i]) for side in sides),
                ]  # fmt: skip


def _row_labels(names: Sequence[str | None], kind: str, count: int) -> list[str]:
    """Numbered as the reasons number them, and "" for a gap."""
    return [
        "" if name is None else f"{kind} {index + 1}" + (f": {name}" if name else "")
        for index, name in enumerate(names or [""] * count)
    ]


def _price(price: float) -> Cell:
    if math.isnan(price):
        return _NOT_RANGED
    return "infeasible" if math.isinf(price) else price


def _notes(result: QPResult, constraints: list[list[Cell]]) -> Iterator[str]:
    if not result.is_unique:
        yield "x is not unique: other values of x give the same objective."
    if any(row[-3:] != [row[-3]] * 3 for row in constraints):
        yield (
            "Some binding constraints overlap, so their shadow prices are one choice of several;"
            " use the price if raised or if lowered."
        )
    if result.slightly_indefinite:
        yield (
            "The matrix is indefinite by no more than rounding explains, and x is optimal to"
            " within that rounding; give it with more digits if you can."
        )


def frontier(
    portfolios: Sequence[Portfolio | NoAnswerError | CellError], assets: list[str]
) -> list[list[Cell]]:
    header: list[Cell] = ["Return", "Volatility", *_numbered(assets, "w", len(assets))]
    rows = [header]
    for row in portfolios:
        if isinstance(row, Portfolio):
            rows.append([row.expected_return, row.volatility, *row.weights.tolist()])
        else:
            rows.append([row if isinstance(row, CellError) else error_cell(row)] * len(header))
    return rows


def _numbered(names: Sequence[str], prefix: str, count: int) -> list[str]:
    return [name or f"{prefix}{index + 1}" for index, name in enumerate(names or [""] * count)]
