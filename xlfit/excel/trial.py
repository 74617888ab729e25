"""`xlfit doctor --excel`: each function's documented example, typed into a real Excel."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from xlfit.excel.doctor import Finding
from xlfit.excel.variants import as_rows, read_cell
from xlfit.layout.plan import Area
from xlfit.sheet.block import to_block
from xlfit.sheet.registry import Function, functions
from xlfit.sheet.values import Cell

# Examples are documented to about six figures.
_TOLERANCE = 1e-4
_FIX = "Open Excel, press Check setup on the xlfit tab, and do as it says."


def try_in_excel(addin: Path) -> Iterator[Finding]:
    """Starts an Excel of its own, so no open workbook is touched."""
    import xlwings

    try:
        excel = xlwings.App(visible=False)
    except Exception as error:
        yield Finding(f"Excel could not be started ({error}).", "Install Excel for Windows.")
        return
    with excel:
        book = excel.books[0].api
        # An Excel that a program starts does not open what is in XLSTART.
        excel.api.Workbooks.Open(str(addin))
        yield from try_examples(book)


def try_examples(book: Any) -> Iterator[Finding]:
    """`book` is an empty workbook, as COM gives it."""
    for function in functions().values():
        try:
            wrong = _first_wrong(function, book.Worksheets.Add())
        except Exception as error:
            wrong = f"failed: {error}"
        if wrong:
            yield Finding(f"In Excel, {function.name} {wrong}.", _FIX)
        else:
            yield Finding(f"In Excel, {function.name} gives its documented result.")


def _first_wrong(function: Function, sheet: Any) -> str:
    right = function.example.result
    references, row = [], 0
    for argument in function.example.arguments:
        block = to_block(argument, function.name)
        if block is None:
            references.append("")
            continue
        area = Area(row, 0, *block.shape)
        cells = [[block.cell(r, c) for c in range(area.columns)] for r in range(area.rows)]
        sheet.Range(area.address).Value2 = [[_typed(cell) for cell in line] for line in cells]
        references.append(area.address)
        row += area.rows
    result = sheet.Range(Area(row, 0, len(right), max(map(len, right))).address)
    formula = f"={function.name}({','.join(references)})"
    corner = sheet.Range(Area(row, 0).address)
    if hasattr(corner, "Formula2"):
        corner.Formula2 = formula
    else:
        result.FormulaArray = formula
    sheet.Calculate()
    for found_row, right_row in zip(as_rows(result.Value2), right, strict=True):
        for found, expected in zip(found_row, right_row, strict=False):
            cell = "" if found is None else read_cell(found)
            if not _agree(cell, expected):
                return f"gave {cell or 'nothing'} in place of {expected}"
    return ""


def _typed(cell: Cell | None) -> object:
    if cell is None or isinstance(cell, float | bool):
        return cell
    return f"'{cell}" if isinstance(cell, str) else cell.code


def _agree(found: Cell, right: Cell) -> bool:
    if isinstance(found, float) and isinstance(right, float | int):
        return math.isclose(found, right, rel_tol=_TOLERANCE, abs_tol=1e-9)
    return found == right
