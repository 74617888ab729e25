"""What holds for every worksheet function."""

import math
import random

import pytest

import xlfit
from xlfit import CellError
from xlfit.sheet import registry

FUNCTIONS = registry.functions()

NUMBERS = [0, 1, -1, 2, 3, 0.5, -2.5, 20, 46000, 1e-9, 1e15, 1e-300, -1e300, 5e-324, 1.7e308]
TEXTS = [
    "", " ", "NA", "abc", "3,5", "1,000", "x", "x^2", "a*x+b", "a*exp(k*x)", "a/(x-b)", "ln(",
    "poly3", "linear", "4pl", "sine", "gaussian", "1/x", "1/y^2", "c0=0", "k>=0", "increasing",
    "f(1)=2", "x+y=1", "x*y", "x>0; y<=1", "se", "minimum", "linest", "equation", "=1+1", "é" * 300,
]  # fmt: skip
OTHERS = [None, True, False, CellError("#N/A"), CellError("#DIV/0!"), math.nan, math.inf]


def check_grid(grid, context):
    assert grid and grid[0] and len({len(row) for row in grid}) == 1, context
    for cell in (cell for row in grid for cell in row):
        if isinstance(cell, CellError):
            assert cell.reason and registry.UNEXPECTED not in cell.reason, (cell.reason, context)
        elif isinstance(cell, str):
            assert len(cell) <= 255 and registry.UNEXPECTED not in cell, (cell, context)
        else:
            assert type(cell) in (float, bool) and math.isfinite(cell), (cell, context)


def any_cell(draw):
    return draw.choice(draw.choice([NUMBERS, NUMBERS, TEXTS, OTHERS]))


def any_options(draw, function):
    def setting(option):
        if isinstance(option.kind, tuple):
            return f"{option.key}={draw.choice(option.kind)}"
        if option.kind == "flag":
            return f"{option.key}={draw.choice([True, False])}"
        name = " k" if option.kind == "named number" else ""
        return f"{option.key}{name}={draw.choice([*NUMBERS, 1, 2, 0.9])}"

    count = min(draw.randint(1, 2), len(function.options))
    return ";".join(map(setting, draw.sample(function.options, count)))


def spoiled(draw, value):
    """An argument with one thing changed, so that most calls get past the first check."""
    change = draw.randrange(7)
    if change == 0:
        rows, columns = draw.randint(1, 5), draw.randint(1, 3)
        return [[any_cell(draw) for _ in range(columns)] for _ in range(rows)]
    if change == 1 or not isinstance(value, list | tuple):
        return draw.choice(TEXTS) if isinstance(value, str) else any_cell(draw)
    rows = [list(row) if isinstance(row, list | tuple) else [row] for row in value]
    if change == 2:
        return [list(column) for column in zip(*rows, strict=True)]
    if change == 3:
        return [rows[0]] * len(rows)
    if change == 4:
        unit = draw.choice(NUMBERS)
        return [[c * unit if isinstance(c, int | float) else c for c in row] for row in rows]
    row = draw.choice(rows)
    row[draw.randrange(len(row))] = any_cell(draw)
    return rows


def spoiled_arguments(draw, function):
    arguments = list(function.example.arguments)
    arguments += [None] * (len(function.arguments) - len(arguments))
    for _ in range(draw.randint(1, 2)):
        index = draw.randrange(len(arguments))
        arguments[index] = spoiled(draw, arguments[index])
    if draw.random() < 0.4:
        arguments[-1] = any_options(draw, function)
    return arguments


@pytest.mark.parametrize("name", FUNCTIONS)
def test_any_cells_give_a_grid_or_a_reasoned_error(name):
    draw = random.Random(name)
    for _ in range(300):
        arguments = spoiled_arguments(draw, FUNCTIONS[name])
        check_grid(xlfit.call(name, *arguments), arguments)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_documented_example(name):
    example = FUNCTIONS[name].example
    grid = xlfit.call(name, *example.arguments)
    assert len(grid) >= len(example.result)
    for row, documented in zip(grid, example.result, strict=False):
        for cell, right in zip(row[: len(documented)], documented, strict=True):
            is_number = isinstance(right, int | float)
            assert cell == (pytest.approx(right, rel=1e-6, abs=1e-9) if is_number else right)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_help_fits_in_excels_wizard(name):
    function = FUNCTIONS[name]
    texts = [function.summary, *(argument.help for argument in function.arguments)]
    assert all(0 < len(text) <= 255 for text in texts)
    assert function.arguments[-1].name == "options"
