"""The xlwings entry point: one UDF for each function of the registry, named as it is.

A UDF takes its function's arguments as raw values. After the last, the add-in sends one letter
for each, saying what kind of range it was; Formulas.cls has the other half.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xlwings

from xlfit.core.errors import InputError, XlfitError
from xlfit.excel import explain
from xlfit.excel.variants import Variant, read_block, write_grid
from xlfit.sheet.block import Block
from xlfit.sheet.registry import Function, call, functions, refusal

_SEVERAL_AREAS = "m"
_WHOLE = ("c", "r")
"""A range that was cut short of the sheet's last row (whole columns), or of its last column."""


def entry_point(body: Callable[..., Any]) -> Any:
    """Make `body(*arguments)` callable through xlwings, with none of xlwings' conversions."""
    return xlwings.ret("raw")(xlwings.arg("arguments", "raw")(xlwings.func(body)))


def _udf(function: Function) -> Any:
    count = len(function.arguments)

    def udf(*arguments: Any) -> list[list[Variant]]:
        values, kinds = arguments[:count], "".join(arguments[count:])
        try:
            blocks = _read(function, values, kinds)
        except XlfitError as error:
            options = read_block(values[-1]) if len(values) == count else None
            grid = refusal(function, error, options)
        else:
            grid = call(function.name, *blocks)
        explain.record(grid)
        return write_grid(grid)

    udf.__name__, udf.__doc__ = function.name, function.summary
    return entry_point(udf)


def _read(function: Function, values: Sequence[Any], kinds: str) -> list[Block | None]:
    if _SEVERAL_AREAS in kinds:
        name = function.arguments[kinds.index(_SEVERAL_AREAS)].name
        raise InputError(f"{name} is several separate ranges; join them with VSTACK or HSTACK.")
    blocks = [None if value is None else read_block(value) for value in values]
    for axis, letter in enumerate(_WHOLE):
        whole = {i: b for i, b in enumerate(blocks) if b is not None and kinds[i : i + 1] == letter}
        # Excel's used range takes in formats and other columns, and a result must not depend on it.
        spare = min((_blank_end(block, axis) for block in whole.values()), default=0)
        for index, block in whole.items() if spare else ():
            kept = np.split(block.numbers, [-spare], axis)[0]
            blocks[index] = replace(block, numbers=kept)
    return blocks


def _blank_end(block: Block, axis: int) -> int:
    """How many rows (axis 0) or columns at the end are blank, leaving at least one."""
    filled = np.flatnonzero(~np.isnan(block.numbers).all(axis=1 - axis))
    last = max([0, *filled[-1:].tolist(), *(position[axis] for position in block.others)])
    return int(block.shape[axis] - 1 - last)


globals().update({name: _udf(function) for name, function in functions().items()})
