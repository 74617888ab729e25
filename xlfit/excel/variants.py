"""Cells as they cross COM, between the add-in's VBA and Python.

Numbers always cross as doubles, so an integer is free to mean an error. pywin32 reads an error
value as its COM status code. It cannot write one, so an error goes back as its VBA number, which
the add-in turns into `CVErr`. No text, and no number from a cell, can pass for either.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any, cast

from xlfit.sheet.block import Block, from_rows, python_cell
from xlfit.sheet.values import Cell, CellError, Grid

Variant = float | int | str | bool

_STATUS_OF_ERROR_ZERO = -2146828288
_CODES = {
    2000: "#NULL!", 2007: "#DIV/0!", 2015: "#VALUE!", 2023: "#REF!", 2029: "#NAME?",
    2036: "#NUM!", 2042: "#N/A", 2043: "#GETTING_DATA", 2045: "#SPILL!", 2046: "#CONNECT!",
    2047: "#BLOCKED!", 2048: "#UNKNOWN!", 2049: "#FIELD!", 2050: "#CALC!", 2051: "#BUSY!",
}  # fmt: skip
_NUMBERS = {code: number for number, code in _CODES.items()}


def read_cell(value: object) -> Cell:
    if type(value) is int and value <= _STATUS_OF_ERROR_ZERO + 0xFFFF:
        # Excel gains kinds of error, and one that is new to us must not be read as data.
        return CellError(_CODES.get(value - _STATUS_OF_ERROR_ZERO, "#UNKNOWN!"))
    return python_cell(value)


def as_rows(value: Any) -> Sequence[Sequence[Any]]:
    """A VBA value as rows. One cell comes as a scalar, and an array of one row may be 1-D."""
    if not isinstance(value, tuple | list):
        return ((value,),)
    return value if value and isinstance(value[0], tuple | list) else (value,)


def read_block(value: Any) -> Block:
    return from_rows(as_rows(value), read_cell)


def write_grid(grid: Grid) -> list[list[Variant]]:
    if CellError not in set(map(type, chain.from_iterable(grid))):
        return cast(list[list[Variant]], grid)
    return [
        [_NUMBERS[cell.code] if isinstance(cell, CellError) else cell for cell in row]
        for row in grid
    ]
