"""Which columns of a table are x, y and the weights, for the ribbon and `xlfit fit` alike."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xlfit.core.arrays import Array
from xlfit.core.errors import InputError
from xlfit.layout.plan import Area, column_letters
from xlfit.layout.table import Field, Table
from xlfit.sheet.options import nearest

_NUMBERED_X = re.compile(r"(?<![a-z_])x[1-9]\d*", re.IGNORECASE)
_COUNTERS = frozenset(
    {"", "#", "id", "index", "no", "no.", "nr", "nr.", "row", "obs", "unnamed: 0"}
)


@dataclass(frozen=True)
class Request:
    """What the user asked for. A column is given by its header, its number or its letter."""

    model: str = ""
    """Empty for a straight line, in as many columns of x as are named."""
    x: tuple[str, ...] = ()
    y: tuple[str, ...] = ()
    weights: str = ""
    """A column, or a rule such as `1/y`."""
    constraints: str = ""
    options: str = ""
    each: bool = False
    """Every column but x is a curve of its own."""


@dataclass(frozen=True, eq=False)
class Variable:
    label: str
    numbers: Array
    number_format: str
    area: Area | None
    heading: str | None
    """What the cell before `area` holds, if that cell is the column's header."""


@dataclass(frozen=True)
class Variables:
    request: Request
    x: tuple[Variable, ...]
    y: tuple[Variable, ...]
    weights: Variable | None

    @property
    def model(self) -> str:
        return self.request.model.strip() or "linear"

    @property
    def several_curves(self) -> bool:
        return self.request.each or len(self.y) > 1

    @property
    def title(self) -> str:
        def listed(variables: Sequence[Variable]) -> str:
            labels = ", ".join(variable.label for variable in variables)
            return labels if len(variables) <= 3 else f"{len(variables)} columns"

        return f"{listed(self.y)} against {listed(self.x)}"


def choose(table: Table, request: Request) -> Variables:
    """Read the columns that the request names, and infer the rest where there is one way to."""
    x = [field for name in request.x for field in _find(table, name)]
    y = [field for name in request.y for field in _find(table, name)]
    is_rule = request.weights.replace(" ", "").startswith("1/")
    weights = _find(table, request.weights) if request.weights and not is_rule else []
    for name in (*request.x, request.weights):
        if len(matches(table, name)) > 1:
            raise InputError(f'Several columns are called "{name[:40]}"; give the number of one.')
    if len(weights) > 1:
        raise InputError("The weights are one column; name just one.")
    if shared := [field for field in x if field in y]:
        raise InputError(f'"{shared[0].label}" cannot be both x and y; {table.advice}.')
    if not (x and y):
        free = [f for f in table.fields if f.numeric and f not in (*x, *y, *weights)]
        x, y = _infer(table, request, x, y, free)
    if not (x and y):
        raise InputError(f"A fit needs numbers in a column of x and one of y; {table.advice}.")
    if len(x) > 1 and (len(y) > 1 or request.each):
        raise InputError("Several columns of y are fitted against one column of x; name just one.")
    return Variables(
        request, tuple(map(_read, x)), tuple(map(_read, y)), _read(weights[0]) if weights else None
    )


def _infer(
    table: Table, request: Request, x: list[Field], y: list[Field], free: list[Field]
) -> tuple[list[Field], list[Field]]:
    needed = (not x) + (not y)
    if len(free) > needed and free[-1].names and _counts_rows(free[0]):
        free = free[1:]
    if len(free) < needed:
        return x, y
    model = request.model.strip().lower()
    several_x = not request.each and (model == "linear" or bool(_NUMBERED_X.search(model)))
    if not request.each:
        y = y or _only(free, "y")
    if not several_x or (y and model == "linear"):
        x = x or _only(free, "x")
    free = [field for field in free if field not in (*x, *y)]
    if request.each:
        return (x, free) if x else (free[:1], y or free[1:])
    if y and not x and all(_NUMBERED_X.fullmatch(_name(field)) for field in free):
        return free, y
    if several_x and not x:
        return (free, y) if y else (free[:-1], free[-1:])
    if x and y:
        return x, y
    if len(free) > (not x) + (not y):
        raise InputError(f"There are numbers in {_listed([*x, *y, *free])}; {table.advice}.")
    return x or free[:1], y or free[-1:]


def _only(fields: Sequence[Field], name: str) -> list[Field]:
    named = [field for field in fields if _name(field) == name]
    return named if len(named) == 1 else []


def _counts_rows(field: Field) -> bool:
    """Whether the column only numbers the rows, as the index that pandas and R save does."""
    return _name(field) in _COUNTERS and bool((np.diff(field.read().numbers) == 1).all())


def _read(field: Field) -> Variable:
    values = field.read()
    heading = field.names[-1] if field.names else None
    return Variable(field.label, values.numbers, values.number_format, field.area, heading)


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def _name(field: Field) -> str:
    """The header, without its unit."""
    return _plain(re.split(r"[(\[]", field.names[0])[0]) if field.names else ""


def _find(table: Table, wanted: str) -> list[Field]:
    """The columns that go by a name, or that stand in a span such as `B:G` or `2:7`."""
    if found := matches(table, wanted):
        return found
    first, _, last = (matches(table, end) for end in wanted.partition(":"))
    if first and last:
        start, stop = sorted(map(table.fields.index, (first[0], last[-1])))
        return [field for field in table.fields[start : stop + 1] if field.numeric]
    likely = nearest(wanted, [field.label for field in table.fields])
    raise InputError(
        f'There is no column "{wanted[:40]}" among {_listed(table.fields)}; '
        f'did you mean "{likely[:30]}"?'
    )


def matches(table: Table, wanted: str) -> list[Field]:
    plain = _plain(wanted)
    # A lone x or y is a name that is missing, not the letter of the 24th or 25th column.
    letters = "" if plain in ("x", "y") else plain.upper()
    fields = table.fields if plain else ()
    return (
        [field for field in fields if wanted == field.label]
        or [field for field in fields if plain in map(_plain, (field.label, *field.names))]
        or [field for field in fields if plain == _name(field)]
        or [
            f
            for at, f in enumerate(fields)
            if plain == str(at + 1) or letters == column_letters(at)
        ]
    )


def _listed(fields: Sequence[Field]) -> str:
    labels = ", ".join(f'"{field.label[:20]}"' for field in fields[:5])
    return labels if len(fields) <= 5 else f"{labels} and {len(fields) - 5:,} more"
