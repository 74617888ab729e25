"""A table from the cells that a person has selected in Excel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from xlfit.core.errors import InputError
from xlfit.layout.draft import window
from xlfit.layout.plan import Area, column_letters
from xlfit.layout.table import HEAD_ROWS, Field, Row, Table, Values, find_outline, runs_along_rows
from xlfit.sheet.block import Block, as_text, from_rows, is_gap
from xlfit.sheet.numerals import has_decimal_comma, read_number

_ADVICE = "select the column of x, then hold Ctrl and select the column of y"


@dataclass(frozen=True)
class Piece:
    """One area of the selection."""

    area: Area
    cells: Block
    number_formats: tuple[str, ...] = ()
    """Of each column, so that dates show as dates."""


@dataclass(frozen=True)
class _Strip:
    """One column of the selection, or one row where the data runs along rows."""

    area: Area
    cells: Block
    """A column, whichever way `area` runs."""
    number_format: str

    def part(self, start: int, count: int) -> Area:
        if self.area.columns > 1:
            return self.area.part(0, start, 1, count)
        return self.area.part(start, 0, count, 1)


def read_selection(pieces: Sequence[Piece]) -> Table:
    """The table in the pieces, whose columns count in the order in which they were selected."""
    lines = [_row(piece.cells, row) for piece in pieces for row in range(min(piece.area.rows, 5))]
    side_by_side = len({piece.area.column for piece in pieces}) > 1
    along_rows = not side_by_side and runs_along_rows(lines)
    strips = [strip for piece in pieces for strip in _strips(piece, along_rows)]
    if len({strip.cells.shape for strip in strips}) > 1:
        raise InputError("The selected ranges differ in length; select the same rows in each.")
    is_filled = np.zeros(strips[0].cells.shape[0], bool)
    for strip in strips:
        is_filled |= ~np.isnan(strip.cells.numbers[:, 0])
        is_filled[[row for row, _ in strip.cells.others]] = True
    filled: list[int] = np.flatnonzero(is_filled).tolist()
    ends = filled[:HEAD_ROWS] + filled[HEAD_ROWS:][-HEAD_ROWS:]
    outline = find_outline([[s.cells.cell(row, 0) for s in strips] for row in ends], len(filled))
    if outline is None:
        raise InputError(
            "The selection needs numbers in two columns; select a cell in a table of data, "
            "or a column of x and a column of y."
        )
    start = filled[outline.header[-1]] + 1 if outline.header else filled[outline.data.start]
    count = filled[outline.data[-1]] + 1 - start
    fields = tuple(
        Field(
            outline.names[index],
            f"Row {strip.area.row + 1}"
            if along_rows
            else f"Column {column_letters(strip.area.column)}",
            index in outline.numeric,
            partial(_read, strip, start, count),
            strip.part(start, count),
        )
        for index, strip in enumerate(strips)
    )
    return Table(fields, _ADVICE)


def _row(cells: Block, row: int) -> Row:
    return [cells.cell(row, column) for column in range(cells.shape[1])]


def _strips(piece: Piece, along_rows: bool) -> list[_Strip]:
    area, cells = piece.area, piece.cells
    rows, columns = cells.shape
    if along_rows:
        return [
            _Strip(
                area.part(row, 0, 1, columns), from_rows([[c] for c in _row(cells, row)]), "General"
            )
            for row in range(rows)
        ]
    formats = piece.number_formats or ("General",) * columns
    return [
        _Strip(area.part(0, column, rows), window(cells, Area(0, column, rows)), formats[column])
        for column in range(columns)
    ]


def _read(strip: _Strip, start: int, count: int) -> Values:
    """The numbers that a worksheet function will find there, or an error that names the cell."""
    cells = window(strip.cells, Area(start, 0, count))
    numbers = cells.numbers[:, 0].copy()
    among_commas = any(isinstance(v, str) and has_decimal_comma(v) for v in cells.others.values())
    for (row, _), value in cells.others.items():
        if is_gap(value):
            continue
        address = strip.part(start + row, 1).address
        try:
            number = read_number(value, among_commas) if isinstance(value, str) else None
        except InputError as error:
            raise InputError(f"In {address}, {error}.") from None
        if number is None:
            raise InputError(
                f'{address} holds "{as_text(value)[:40]}", where a number belongs; '
                "correct it, or select the data without it."
            )
        numbers[row] = number
    return Values(numbers, "General" if strip.number_format == "@" else strip.number_format)
