"""Helpers for reading the grids that `xlfit.call` returns."""

import math
import os

import pytest

import xlfit
from xlfit.sheet.registry import UNEXPECTED


def column(name, *arguments):
    """The one column of numbers that a call returns."""
    grid = xlfit.call(name, *arguments)
    assert all(len(row) == 1 and isinstance(row[0], float) for row in grid), grid
    return [row[0] for row in grid]


def failure(code, name, *arguments):
    """The reason of the error, with that code, that a call returns."""
    cell = xlfit.call(name, *arguments)[0][0]
    assert cell == xlfit.CellError(code), repr(cell)
    assert cell.reason and UNEXPECTED not in cell.reason, cell.reason
    return cell.reason


def digits(found, right):
    """The fewest correct significant digits among the pairs (absolute where right is 0)."""
    errors = [abs(f - float(r)) / (abs(float(r)) or 1) for f, r in zip(found, right, strict=True)]
    assert all(math.isfinite(error) for error in errors), found
    return -math.log10(max(*errors, 1e-17))


def require(condition, reason):
    """Skip the test where something that it needs is absent. CI lets nothing skip."""
    if not condition:
        if os.environ.get("XLFIT_NO_SKIPS"):
            pytest.fail(reason)
        pytest.skip(reason)
