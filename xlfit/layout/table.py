"""Finding the table among cells as people lay them out: titles, a header, data, totals, notes.

Nothing that could be an observation is passed over. Rows above the header are skipped only up to
the first row that is all data, and rows below the data only if they hold no value or are labelled
as totals. Any other stray text stays in the data, and is refused when its column is read.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from xlfit.core.arrays import Array
from xlfit.layout.plan import Area
from xlfit.sheet.block import as_text, is_gap
from xlfit.sheet.values import Cell, CellError

Row = Sequence[Cell | None]

# The table's form is judged on so many rows at each end.
HEAD_ROWS = 400

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
# Loose on purpose: a column of `3.5 kg` is then refused by name, not passed over as labels.
_VALUE = re.compile(rf"""[\s'"=(<>~+\-−–$€£¥.,]*\d|{_MONTH} \d""", re.IGNORECASE)
_SUMMARY = re.compile(
    r"\W*((grand |sub ?)?totals?|sum|summe|gesamt|mean|average|avg|median|std ?dev|sd)\W*",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Values:
    numbers: Array
    """One for each row of data; NaN in a gap."""
    number_format: str = "General"


@dataclass(frozen=True, eq=False)
class Field:
    """One column of a table."""

    names: tuple[str, ...]
    """Its header's cells, from the top down."""
    position: str
    """Such as `Column 2`, which stands in for a missing header."""
    numeric: bool
    read: Callable[[], Values]
    """Put off until the column is chosen, since a fault in another one does not matter."""
    area: Area | None = None
    """Where its data stands, if that is on a sheet of the workbook that gets the plan."""

    @property
    def label(self) -> str:
        name, *units = self.names or (self.position,)
        return " ".join([name, *(u if u[0] in "([" else f"({u})" for u in units)])


@dataclass(frozen=True)
class Table:
    fields: tuple[Field, ...]
    advice: str
    """How the user says which columns are x and y, as the end of a sentence."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outline:
    """The parts of a table, as indices into the rows that are not blank."""

    header: range
    data: range
    totals: tuple[int, ...]
    numeric: tuple[int, ...]
    """The columns that mostly hold numbers or dates."""
    names: tuple[tuple[str, ...], ...]
    """The header's cells above each column."""


class _Kind(Enum):
    BLANK = auto()
    GAP = auto()
    VALUE = auto()
    TEXT = auto()


def looks_like_value(text: str) -> bool:
    return _VALUE.match(text) is not None


def _at(row: Row, column: int) -> Cell | None:
    return row[column] if column < len(row) else None


def _kind(cell: Cell | None) -> _Kind:
    if isinstance(cell, float):
        return _Kind.VALUE
    if cell is None or (isinstance(cell, str) and not cell.strip()):
        return _Kind.BLANK
    if isinstance(cell, str) and looks_like_value(cell):
        return _Kind.VALUE
    if is_gap(cell):
        return _Kind.GAP
    return _Kind.VALUE if isinstance(cell, CellError) else _Kind.TEXT


def _kinds(row: Row, columns: Sequence[int]) -> list[_Kind]:
    return [_kind(_at(row, column)) for column in columns]


def runs_along_rows(rows: Sequence[Row]) -> bool:
    """Whether these are a row of x and a row of y, each perhaps after its label."""
    if len(rows) > 4:
        return False
    counts = [sum(_kind(cell) is _Kind.VALUE for cell in row) for row in rows]
    words = [sum(_kind(cell) is _Kind.TEXT for cell in row) for row in rows]
    return [count > 2 for count in counts if count] == [True, True] and max(words) <= 1


def find_outline(rows: Sequence[Row], count: int) -> Outline | None:
    """The table among `count` rows that are not blank, or None if no two columns hold values.

    `rows` has only the first and the last `HEAD_ROWS` of a long table.
    """
    every = range(max(map(len, rows[:HEAD_ROWS]), default=0))
    head = [_kinds(row, every) for row in rows[:HEAD_ROWS]]
    pairs = [kinds for kinds in head if kinds.count(_Kind.VALUE) >= 2]
    numeric = tuple(
        column
        for column, kinds in enumerate(zip(*pairs, strict=True))
        if kinds.count(_Kind.VALUE) > kinds.count(_Kind.TEXT)
    )
    head = [[kinds[column] for column in numeric] for kinds in head]
    full = (at for at, k in enumerate(head) if k.count(_Kind.VALUE) >= 2 and _Kind.TEXT not in k)
    first_full = next(full, None)
    if first_full is None:
        return None
    header = _find_header(rows, head[:first_full], numeric)
    start = header.stop or _skip_titles(head, first_full)
    stop, totals = count, []
    for row in reversed(rows[first_full + 1 :][-HEAD_ROWS:]):
        kinds = set(_kinds(row, numeric))
        if any(isinstance(cell, str) and _SUMMARY.fullmatch(cell) for cell in row):
            totals.append(stop - 1)
        elif _Kind.VALUE in kinds or kinds == {_Kind.GAP}:
            break
        stop -= 1
    names = tuple(_names([_at(rows[row], column) for row in header]) for column in every)
    return Outline(header, range(start, stop), tuple(reversed(totals)), numeric, names)


def _names(cells: Row) -> tuple[str, ...]:
    names = (" ".join(as_text(cell).split()) for cell in cells if cell is not None)
    return tuple(filter(None, names))


def _find_header(rows: Sequence[Row], above: list[list[_Kind]], numeric: Sequence[int]) -> range:
    """Among the rows above the first that is all data: a row of names, and perhaps one of units."""

    def names_columns(at: int) -> bool:
        # A row index is often saved with no name, and a title may fill the first cell alone.
        kinds = above[at]
        spread = any(kind in (_Kind.TEXT, _Kind.VALUE) for kind in kinds[1:])
        return _Kind.TEXT in kinds and spread

    def is_words(at: int) -> bool:
        return names_columns(at) and _Kind.VALUE not in above[at]

    named = [at for at in range(len(above)) if names_columns(at)]
    if not named:
        return range(0)
    last = named[-1]
    if not is_words(last):
        # Numbers among the names, such as years. Under a row of words it is a spoilt row of data.
        words = [at for at in named if is_words(at) and _Kind.BLANK not in above[at][1:]]
        if not words or _is_caption(rows[words[-1]]):
            return range(last, last + 1)
        last = words[-1]
    has_units = (
        last > 0
        and is_words(last - 1)
        and _Kind.BLANK not in above[last - 1]
        and not (last > 1 and is_words(last - 2))
        and not _is_caption(rows[last - 1])
    )
    return range(last - has_units, last + 1)


def _is_caption(row: Row) -> bool:
    return any(isinstance(cell, str) and cell.rstrip().endswith(":") for cell in row)


def _skip_titles(head: list[list[_Kind]], first_full: int) -> int:
    """With no header, the data starts with any rows that have only gaps to spoil them."""
    start = first_full
    while start and _Kind.TEXT not in head[start - 1] and set(head[start - 1]) != {_Kind.BLANK}:
        start -= 1
    return start
