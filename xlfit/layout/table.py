"""Finding the table among cells as people lay them out: titles, a header, data, totals, notes.

Nothing that could be an observation is passed over. Rows above the header are skipped only up to
the first row that is all data, and rows below the data only if they hold no value or are labelled
as totals. Any other stray text stays in the data, and is refused when its column is read.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain, takewhile

from xlfit.core.arrays import Array
from xlfit.core.errors import InputError
from xlfit.layout.plan import Area
from xlfit.sheet.block import as_text, is_gap
from xlfit.sheet.values import LONGEST_TEXT, Cell, CellError

Row = Sequence[Cell | None]

# The table's form is judged on so many rows at each end.
HEAD_ROWS = 400
_SUMMARY_ROWS = 8

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_STARTS_AS_VALUE = re.compile(rf"""[\s'"=(<>~+\-−–$€£¥.,]*\d|{_MONTH}[ -]\d|#\w\S*[!?]""", re.I)
# A letter that is not inside a number or a time stamp, or the signs of a formula.
_MORE_THAN_VALUE = re.compile(r'(?<!\d)[^\W\d_]|[^\W\d_](?![\d+-])|=(?!")|\d\s*[+*^]')
_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ufffe\uffff]+")
_TOTALS = frozenset({"total", "totals", "subtotal", "grandtotal", "sum", "summe", "gesamt"})
_SUMMARIES = _TOTALS | {"mean", "average", "avg", "median", "stdev", "stddev"}
# These could label an observation, so they count only beside one of the above.
_MINOR_SUMMARIES = frozenset({"sd", "se", "sem", "cv", "min", "max", "count", "n"})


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
        bracketed = (unit if unit[0] in "([" else f"({unit})" for unit in units)
        return " ".join([name, *(unit for unit in bracketed if unit not in name)])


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
    MIXED = auto()
    """`3.5 kg` or `2 May` in a column of their like, but a name such as `1/T` above numbers."""
    TEXT = auto()


_Kinds = list[list[_Kind]]
_DATA_LIKE = {_Kind.GAP, _Kind.MIXED}


def looks_like_value(text: str) -> bool:
    return _STARTS_AS_VALUE.match(text) is not None


def _at(row: Row, column: int) -> Cell | None:
    return row[column] if column < len(row) else None


def _kind(cell: Cell | None) -> _Kind:
    if isinstance(cell, float):
        return _Kind.VALUE
    if cell is None or (isinstance(cell, str) and not cell.strip()):
        return _Kind.BLANK
    if isinstance(cell, str) and looks_like_value(cell):
        return _Kind.MIXED if _MORE_THAN_VALUE.search(cell) else _Kind.VALUE
    if is_gap(cell):
        return _Kind.GAP
    return _Kind.VALUE if isinstance(cell, CellError) else _Kind.TEXT


def runs_along_rows(rows: Sequence[Row]) -> bool:
    """Whether these are a row of x and a row of y, each perhaps after its label."""
    if len(rows) > 4:
        return False
    kinds = [list(map(_kind, row)) for row in rows]
    filled = [row for row in kinds if _Kind.VALUE in row]
    has_header = any(row.count(_Kind.TEXT) > 1 for row in kinds)
    return len(filled) == 2 and all(row.count(_Kind.VALUE) > 2 for row in filled) and not has_header


def find_outline(rows: Sequence[Row], count: int) -> Outline | None:
    """The table among `count` rows that are not blank, or None if no two columns hold values.

    `rows` has only the first and the last `HEAD_ROWS` of a long table.
    """
    every = range(max(map(len, rows[:HEAD_ROWS]), default=0))
    numeric, head, tail = _classify(rows, every)
    counts = [0 if _Kind.TEXT in kinds else min(kinds.count(_Kind.VALUE), 2) for kinds in head]
    if len(numeric) < 2 or not any(counts):
        return None
    # The first row with two values, or with one where a column starts with a long gap.
    first_full = counts.index(max(counts))
    header = _find_header(rows, head[:first_full], numeric)
    start = header.stop or _skip_titles(head, first_full)
    footer, totals = _find_footer(rows[first_full:], tail, numeric)
    stop = count - footer
    names = tuple(_names([_at(rows[row], column) for row in header]) for column in every)
    return Outline(header, range(start, stop), tuple(count - at for at in totals), numeric, names)


def _classify(rows: Sequence[Row], every: range) -> tuple[tuple[int, ...], _Kinds, _Kinds]:
    """The numeric columns, and the kinds of their cells in the first rows and in the last."""
    kinds = [[_kind(_at(row, column)) for column in every] for row in rows]
    pairs = [row for row in kinds if row.count(_Kind.VALUE) + row.count(_Kind.MIXED) >= 2]
    mixed_means = {}
    for column, counts in enumerate(map(Counter, zip(*pairs, strict=True))):
        values, mixed = counts[_Kind.VALUE], counts[_Kind.MIXED]
        if values + mixed > counts[_Kind.TEXT]:
            mixed_means[column] = _Kind.VALUE if mixed > values else _Kind.TEXT
    settled = [
        [means if row[at] is _Kind.MIXED else row[at] for at, means in mixed_means.items()]
        for row in kinds
    ]
    return tuple(mixed_means), settled[:HEAD_ROWS], settled[-HEAD_ROWS:]


def _find_footer(
    rows: Sequence[Row], tail: _Kinds, numeric: Sequence[int]
) -> tuple[int, list[int]]:
    """How many of the last rows are not data, and which of those, from the end, are summaries."""
    labels = [
        {
            re.sub(r"\W", "", cell).lower()
            for cell in row
            if _kind(cell) is _Kind.TEXT and isinstance(cell, str)
        }
        for row in rows
    ]
    # A word that labels several rows is a category, such as a rating of Average.
    single = {word for word, uses in Counter(chain(*labels)).items() if uses == 1}
    last = range(1, min(len(rows) - 1, len(tail)) + 1)
    has_summary = any(labels[-at] & single & _SUMMARIES for at in last[:_SUMMARY_ROWS])
    words = single & (_SUMMARIES | _MINOR_SUMMARIES) if has_summary else set()

    def is_footer(at: int) -> bool:
        kinds = {_kind(_at(rows[-at], column)) for column in numeric}
        return bool(labels[-at] & words) or not (_Kind.VALUE in tail[-at] or kinds <= _DATA_LIKE)

    footer = list(takewhile(is_footer, last))
    if amid := _TOTALS & set(chain(*labels[: len(rows) - len(footer)])):
        raise InputError(f'A row labelled "{min(amid)}" stands amid the data; remove such rows.')
    return len(footer), [at for at in reversed(footer) if labels[-at] & words]


def _names(cells: Row) -> tuple[str, ...]:
    names = (_CONTROLS.sub(" ", as_text(cell)).strip() for cell in cells if cell is not None)
    return tuple(name[:LONGEST_TEXT] for name in names if name)


def _find_header(rows: Sequence[Row], above: _Kinds, numeric: Sequence[int]) -> range:
    """Among the rows above the first that is all data: a row of names, and perhaps one of units."""
    is_words = [_Kind.TEXT in kinds and _Kind.VALUE not in kinds for kinds in above]
    # A title fills only the first cell, and a saved row index may be the one column with no name.
    named = [
        at
        for at, kinds in enumerate(above)
        if is_words[at] and _Kind.TEXT in kinds[1:] and not _is_caption(rows[at])
    ]
    is_named = any(_Kind.BLANK not in above[at][1:] for at in named)
    if above and not is_named and _has_numeric_names(rows[len(above) - 1], numeric):
        return range(len(above) - 1, len(above))
    if not named:
        return range(0)
    last = named[-1]
    if last - 1 in named and last - 2 not in named and _Kind.BLANK not in above[last - 1]:
        return range(last - 1, last + 1)
    has_units = last + 1 < len(above) and is_words[last + 1]
    return range(last, last + 1 + has_units)


def _has_numeric_names(row: Row, numeric: Sequence[int]) -> bool:
    """As `dose, 1, 2, 3` has. With a number in that first text, it is a spoilt row of data."""
    first, *others = (_at(row, column) for column in numeric)
    return (
        _kind(first) is _Kind.TEXT
        and not re.search(r"\b\d|^(?i:inf)|:$", str(first).strip())
        and _Kind.BLANK not in map(_kind, others)
    )


def _is_caption(row: Row) -> bool:
    return any(isinstance(cell, str) and cell.rstrip().endswith(":") for cell in row)


def _skip_titles(head: _Kinds, first_full: int) -> int:
    """With no header, the data starts after the last row that holds no value."""
    start = first_full
    while start and _Kind.VALUE in head[start - 1]:
        start -= 1
    return start
