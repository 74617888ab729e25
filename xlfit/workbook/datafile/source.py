"""From the rows of a file, of whichever kind, to a table whose columns are read on demand."""

import datetime as dt
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from xlfit.core import limits
from xlfit.core.arrays import Array
from xlfit.core.errors import InputError
from xlfit.layout.table import (
    HEAD_ROWS,
    Field,
    Outline,
    Row,
    Table,
    Values,
    find_outline,
    runs_along_rows,
)  # fmt: skip
from xlfit.sheet.block import serial_number
from xlfit.sheet.numerals import DecimalMark, is_missing
from xlfit.workbook.datafile.dates import date_format, is_date, read_dates
from xlfit.workbook.datafile.numbers import (
    are_plain,
    is_number,
    marks_shown,
    read_numbers,
    settle_mark,
)
from xlfit.workbook.datafile.spelling import BadTextError, Spelling

_ADVICE = "name the columns with --x and --y"
_SAMPLE = 2000
_TIMES = (dt.date, dt.time, dt.timedelta)


@dataclass(frozen=True)
class Source:
    """The rows of a file that are not blank. A cell is a text, a number, a date or a time."""

    count: int
    rows: Callable[[range], Sequence[Sequence[Any]]]
    columns: Callable[[Outline], Sequence[Sequence[Any]]]
    """The outline's data, by columns."""
    place: Callable[[int, int], str]
    """Where the cell of a row and column is, in the file's own terms, such as `line 7`."""
    continental: bool = False
    """Its dialect goes with decimal commas."""
    numbers: Callable[[Outline, Collection[int], DecimalMark], Mapping[int, Array]] | None = None
    """A quicker way to any of the columns that start with plain numbers."""


def in_memory(
    rows: Sequence[Sequence[Any]], place: Callable[[int, int], str], continental: bool = False
) -> Source:
    def part(span: range) -> Sequence[Sequence[Any]]:
        return rows[span.start : span.stop]

    return Source(len(rows), part, lambda found: turned(part(found.data)), place, continental)


def turned(rows: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
    return list(zip_longest(*rows, fillvalue=""))


def find_table(source: Source, spelling: Spelling) -> Table | None:
    rows = _ends(source)
    if runs_along_rows(rows):
        place = source.place
        across = turned(source.rows(range(source.count)))
        source = in_memory(across, lambda row, column: place(column, row), source.continental)
        rows = _ends(source)
    outline = find_outline(rows, source.count)
    if outline is None:
        return None
    limits.CELLS.check(len(outline.data) * len(outline.numeric))
    reader = _Reader(source, outline, rows, spelling)
    fields = tuple(
        Field(names, f"Column {at + 1}", at in outline.numeric, partial(reader.read, at))
        for at, names in enumerate(outline.names)
    )
    notes = (f"The summary in {source.place(row, 0)} is left out." for row in outline.totals)
    return Table(fields, _ADVICE, tuple(notes))


def _ends(source: Source) -> list[Row]:
    head = range(min(source.count, HEAD_ROWS))
    tail = range(max(head.stop, source.count - HEAD_ROWS), source.count)
    return [
        [cell if isinstance(cell, str) else _stored_number(cell) for cell in row]
        for row in (*source.rows(head), *source.rows(tail))
    ]


def _stored_number(cell: Any) -> float:
    return serial_number(cell) if isinstance(cell, _TIMES) else float(cell)


@dataclass(frozen=True)
class _Reader:
    source: Source
    outline: Outline
    ends: Sequence[Row]
    spelling: Spelling

    @cached_property
    def _samples(self) -> dict[int, list[str]]:
        """Some texts from the top of each numeric column."""
        count = min(max(_SAMPLE // len(self.outline.numeric), 3), len(self.outline.data))
        rows = self.ends[self.outline.data.start :][:count]
        return {
            at: [cell for row in rows for cell in row[at : at + 1] if isinstance(cell, str)]
            for at in self.outline.numeric
        }

    @cached_property
    def _marks(self) -> set[DecimalMark]:
        return marks_shown(chain.from_iterable(self._samples.values()))

    @cached_property
    def _plain(self) -> Mapping[int, Array]:
        mark = settle_mark(self.spelling.decimal, self._marks, wary=self.source.continental)
        if mark is None or self.source.numbers is None:
            return {}
        plain = {at for at, texts in self._samples.items() if are_plain(texts, mark)}
        return self.source.numbers(self.outline, plain, mark)

    @cached_property
    def _columns(self) -> Sequence[Sequence[Any]]:
        return self.source.columns(self.outline)

    def read(self, column: int) -> Values:
        if column in self._plain:
            return Values(self._plain[column])
        is_empty = column >= len(self._columns)
        cells = [""] * len(self.outline.data) if is_empty else self._columns[column]
        try:
            return self._values(cells)
        except BadTextError as fault:
            place = self.source.place(self.outline.data[cells.index(fault.text)], column)
            text = " ".join(fault.text.split())[:40]
            raise InputError(f'In {place}, "{text}" {fault.problem}.') from None

    def _values(self, cells: Sequence[Any]) -> Values:
        kinds = set(map(type, cells))
        if kinds == {str}:
            return self._read_texts(cells)
        if kinds <= {float, int}:
            return Values(np.array(cells, float))
        is_text = np.array([isinstance(cell, str) for cell in cells])
        numbers = np.empty(len(cells))
        numbers[is_text] = self._read_texts([c for c in cells if isinstance(c, str)]).numbers
        numbers[~is_text] = [_stored_number(c) for c in cells if not isinstance(c, str)]
        has_times = any(issubclass(kind, _TIMES) for kind in kinds)
        return Values(numbers, date_format(numbers) if has_times else "General")

    def _read_texts(self, texts: Sequence[str]) -> Values:
        first = next((text for text in texts if not is_missing(text)), "")
        if is_date(first) and not is_number(first):
            return read_dates(texts, self.spelling.dates)
        return Values(
            read_numbers(texts, self.spelling.decimal, self._marks, self.source.continental)
        )
