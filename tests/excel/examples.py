"""The registry's documented examples, as each host takes and gives them."""

import pytest

from tests.excel.pywin32 import MISSING
from xlfit import CellError
from xlfit.layout.plan import Area
from xlfit.sheet.registry import functions


def _cell(value):
    return float(value) if type(value) is int else value


def rows_of(argument):
    if not isinstance(argument, list | tuple | range):
        return ((_cell(argument),),)
    rows = [row if isinstance(row, list | tuple) else [row] for row in argument]
    return tuple(tuple(map(_cell, row)) for row in rows)


def com_arguments(name):
    arguments = [rows_of(argument) for argument in functions()[name].example.arguments]
    scalars = [rows[0][0] if len(rows) * len(rows[0]) == 1 else rows for rows in arguments]
    return [MISSING if value is None else value for value in scalars]


def enter_example(excel, name):
    """Put the arguments in cells, and give the result of a formula that refers to them."""
    references, row = [], 0
    for argument in functions()[name].example.arguments:
        rows = rows_of(argument)
        address = Area(row, 0, len(rows), len(rows[0])).address
        excel.put(address, rows)
        references.append("" if argument is None else address)
        row += len(rows)
    return excel.enter(f"={name}({','.join(references)})")


def assert_documented(name, grid):
    right = functions()[name].example.result
    assert len(grid) >= len(right), grid
    for found_row, right_row in zip(grid, right, strict=False):
        # Across COM, #N/A is its number.
        found = [CellError("#N/A") if type(c) is int and c == 2042 else c for c in found_row]
        assert found[: len(right_row)] == [_about(_cell(cell)) for cell in right_row]


def _about(cell):
    return pytest.approx(cell, rel=1e-4, abs=1e-9) if isinstance(cell, float) else cell
