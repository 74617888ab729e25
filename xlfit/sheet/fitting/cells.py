"""Figures and texts as cells, where one that does not exist spoils no other."""

import re
from collections.abc import Callable

from xlfit.core.errors import NoAnswerError, UndefinedError
from xlfit.core.fitting.inference.summary import Summary
from xlfit.sheet.values import LONGEST_TEXT, Cell, CellError, error_cell

# The last sign that joins two terms, which the sign of an exponent such as 1E-05 does not.
_LAST_JOIN = re.compile(r".*[^eE(*/^](?=[+-])")


def figure(compute: Callable[[], float]) -> Cell:
    try:
        return compute()
    except (UndefinedError, NoAnswerError) as error:
        return error_cell(error)


def parameter_columns(summary: Summary, level: float) -> list[list[Cell]]:
    """The estimates, their SEs, and their lower and upper limits."""
    fit = summary.fit
    columns: list[list[Cell]] = [fit.parameters.tolist()]
    try:
        columns += [part.tolist() for part in (summary.standard_errors, *summary.limits(level))]
    except UndefinedError as error:
        columns += [[error_cell(error)] * len(fit.names) for _ in range(3)]
    for name, reason in fit.undetermined.items():
        for column in columns:
            column[fit.names.index(name)] = CellError("#NUM!", reason)
    return columns


def r2_label(centred: bool) -> str:
    return "R²" if centred else "R² (uncentred)"


def pieces(equation: str) -> list[str]:
    """The equation in parts that each fit a cell, cut between terms where that is possible."""
    parts = []
    while len(equation) > LONGEST_TEXT:
        join = _LAST_JOIN.match(equation[: LONGEST_TEXT + 1])
        cut = join.end() if join else LONGEST_TEXT
        parts.append(equation[:cut])
        equation = equation[cut:]
    return [*parts, equation]
