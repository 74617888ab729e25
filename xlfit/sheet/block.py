"""One argument's cells, as every worksheet function receives them."""

import datetime as dt
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from xlfit.core import limits
from xlfit.core.arrays import Array
from xlfit.core.errors import InputError
from xlfit.sheet.numerals import has_decimal_comma, is_missing, read_number
from xlfit.sheet.values import Cell, CellError, PropagatedError

Position = tuple[int, int]

_DAY_ZERO = dt.datetime(1899, 12, 30)
_DAY = dt.timedelta(days=1)
_PLAIN = frozenset({float, type(None)})


@dataclass(frozen=True, eq=False)
class Block:
    """A rectangle of cells. Numbers are dense, and the few other values are sparse.

    A host that already has an array builds one directly, and passes it to `call`.
    """

    numbers: Array
    """Rows by columns; NaN where the cell is blank or in `others`. Never written to."""
    others: dict[Position, str | bool | CellError] = field(default_factory=dict)
    name: str = "the range"
    """The argument's name, for messages."""

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.numbers.shape
        return rows, columns

    @property
    def size_text(self) -> str:
        return "{} × {}".format(*self.shape)

    def cell(self, row: int, column: int) -> Cell | None:
        number = float(self.numbers[row, column])
        return number if number == number else self.others.get((row, column))

    def where(self, position: Position) -> str:
        """A place in words, counted from 1, such as `row 3 of known_ys`."""
        parts = [
            f"{word} {index + 1}"
            for word, index, size in zip(("row", "column"), position, self.shape, strict=True)
            if size > 1
        ]
        return f"{', '.join(parts)} of {self.name}" if parts else self.name

    def propagate(self, position: Position, error: CellError) -> PropagatedError:
        reason = f"There is a {error.code} error in {self.where(position)}; fix that cell."
        return PropagatedError(error.code, reason)

    def check_finite(self) -> None:
        infinite = np.isinf(self.numbers)
        if np.count_nonzero(infinite):
            row, column = np.argwhere(infinite)[0]
            raise InputError(f"There is an infinite number in {self.where((row, column))}.")

    def with_numerals(self) -> "Block":
        """The same cells, with each number that is stored as text turned to that number."""
        if not self.others:
            return self
        texts = {at: value for at, value in self.others.items() if isinstance(value, str)}
        among_commas = any("," in text and has_decimal_comma(text) for text in texts.values())
        found: dict[Position, float] = {}
        for position, text in texts.items():
            try:
                number = read_number(text, among_commas)
            except InputError as error:
                raise InputError(f"In {self.where(position)}, {error}.") from None
            if number is not None:
                found[position] = number
        if not found:
            return self
        numbers = self.numbers.copy()
        numbers[tuple(zip(*found, strict=True))] = list(found.values())
        others = {at: value for at, value in self.others.items() if at not in found}
        return Block(numbers, others, self.name)

    def not_a_number(self, position: Position) -> InputError:
        value = self.others[position]
        shown = f'the text "{value[:40]}"' if isinstance(value, str) else str(value).upper()
        return InputError(f"There is {shown} in {self.where(position)}, where a number belongs.")

    def matrix(self) -> Array:
        """Numbers, with NaN for a blank or "". Errors propagate, and other text is refused."""
        block = self.with_numerals()
        for position, value in block.others.items():
            if isinstance(value, CellError):
                raise self.propagate(position, value)
            if not isinstance(value, str) or value.strip():
                raise self.not_a_number(position)
        return block.numbers

    def vector(self) -> Array:
        """As `matrix`, for one row or one column."""
        if min(self.shape) > 1:
            raise InputError(f"{self.name} must be one row or column, but is {self.size_text}.")
        return self.matrix().ravel()

    def number(self) -> float:
        values = self.matrix()
        if values.size != 1 or np.isnan(values[0, 0]):
            raise InputError(f"{self.name} must be one number.")
        return float(values[0, 0])

    def filled_rows(self) -> Iterator[list[Cell | None]]:
        """The rows that hold anything, with None for a blank or "". Errors propagate."""
        filled = set(np.flatnonzero(~np.isnan(self.numbers).all(axis=1)).tolist())
        for position, value in self.others.items():
            if isinstance(value, CellError):
                raise self.propagate(position, value)
            filled.add(position[0])
        for row in sorted(filled):
            cells = [self.cell(row, column) for column in range(self.shape[1])]
            cells = [(c.strip() or None) if isinstance(c, str) else c for c in cells]
            if any(cell is not None for cell in cells):
                yield cells

    def texts(self) -> list[str]:
        """Every filled cell as text, in reading order."""
        return [as_text(cell) for row in self.filled_rows() for cell in row if cell is not None]

    def text(self) -> str:
        texts = self.texts()
        if len(texts) != 1:
            raise InputError(f"{self.name} must be one text, but has {len(texts)} filled cells.")
        return texts[0]


def is_gap(value: str | bool | CellError) -> bool:
    """Whether a value that is not a number stands for missing data."""
    if isinstance(value, CellError):
        return value.code == "#N/A"
    return isinstance(value, str) and is_missing(value)


def as_text(cell: Cell) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def serial_number(value: dt.date | dt.time | dt.timedelta) -> float:
    """A date or time as Excel's 1900 date system counts it."""
    if isinstance(value, dt.timedelta):
        return value / _DAY
    if isinstance(value, dt.time):
        value = dt.datetime.combine(_DAY_ZERO, value)
        return (value.replace(tzinfo=None) - _DAY_ZERO) / _DAY
    if not isinstance(value, dt.datetime):
        value = dt.datetime.combine(value, dt.time())
    days = (value.replace(tzinfo=None) - _DAY_ZERO) / _DAY
    # Excel counts a 29 February 1900, which never was.
    return days - 1 if 1 <= days < 61 else days


def python_cell(value: object) -> Cell:
    """A Python value, other than a float or None, as a cell."""
    if isinstance(value, str | CellError):
        return value
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(_serial_numbers(np.asarray(value)))
    if isinstance(value, dt.date | dt.time | dt.timedelta):
        return serial_number(value)
    if isinstance(value, Real | Decimal):
        try:
            return float(value)
        except OverflowError:
            return np.inf
    raise InputError(f"A cell cannot hold a {type(value).__name__}; pass numbers or text.")


def _serial_numbers(times: Any) -> Any:
    since = times - np.datetime64(_DAY_ZERO) if times.dtype.kind == "M" else times
    return since / np.timedelta64(1, "D")


def from_rows(
    rows: Sequence[Sequence[object]], convert: Callable[[object], Cell] = python_cell
) -> Block:
    """Rows of equal length. `convert` reads each value that is not a float or None."""
    shape = (len(rows), len(rows[0]))
    limits.CELLS.check(shape[0] * shape[1])
    if set(map(len, rows)) != {shape[1]}:
        raise InputError("The rows of a range must all have the same length.")
    return _from_cells(list(chain.from_iterable(rows)), shape, convert)


def _from_cells(cells: list[Any], shape: Position, convert: Callable[[object], Cell]) -> Block:
    others: dict[Position, str | bool | CellError] = {}
    kinds = list(map(type, cells))
    if kinds.count(float) < len(cells):
        # Scanning with `index` keeps a header above a million numbers from costing a Python loop.
        for kind in set(kinds) - _PLAIN:
            index = -1
            for _ in range(kinds.count(kind)):
                index = kinds.index(kind, index + 1)
                cell = convert(cells[index])
                if isinstance(cell, float):
                    cells[index] = cell
                else:
                    cells[index], others[divmod(index, shape[1])] = None, cell
    numbers = np.fromiter(cells, float, len(cells)).reshape(shape)
    return Block(numbers, dict(sorted(others.items())))


def to_block(value: Any, name: str) -> Block | None:
    """Any argument as a block, or None where it is omitted or is one blank cell."""
    if value is None:
        return None
    if isinstance(value, range):
        value = list(value)
    if isinstance(value, Block):
        block = Block(value.numbers, value.others, name)
    elif isinstance(value, list | tuple):
        if len(value) and isinstance(value[0], list | tuple | np.ndarray):
            if not all(issubclass(k, list | tuple | np.ndarray) for k in set(map(type, value))):
                raise InputError(f"{name} mixes rows with single values; pass rows only.")
            block = replace(from_rows(value), name=name)
        else:
            limits.CELLS.check(len(value))
            block = replace(_from_cells(list(value), (len(value), 1), python_cell), name=name)
    elif hasattr(value, "__array__") and not isinstance(value, str):
        block = _from_array(value, name)
    else:
        cell = python_cell(value)
        if isinstance(cell, float):
            block = Block(np.array([[cell]]), {}, name)
        else:
            block = Block(np.array([[np.nan]]), {(0, 0): cell}, name)
    numbers = block.numbers
    if numbers.size == 0 or (numbers.size == 1 and block.cell(0, 0) in (None, "")):
        return None
    return block


def _from_array(value: Any, name: str) -> Block:
    array = np.asarray(value)
    if array.ndim > 2:
        raise InputError(f"{name} has {array.ndim} dimensions, and a range has at most 2.")
    limits.CELLS.check(array.size)
    if isinstance(value, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(value), np.array(None), array)
    if array.ndim < 2:
        array = array.reshape(-1, 1)
    if array.dtype.kind in "Mm":
        array = _serial_numbers(array)
    if array.dtype.kind in "fiu":
        return Block(array.astype(float, copy=False), {}, name)
    rows, columns = array.shape
    return replace(_from_cells(array.ravel().tolist(), (rows, columns), python_cell), name=name)
