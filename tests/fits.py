"""Data and readers that the tests of the fitting functions share."""

import numpy as np

import xlfit
from xlfit import CellError

NA, NUM, VALUE = CellError("#N/A"), CellError("#NUM!"), CellError("#VALUE!")

LINE = [2.10, 1.92, 1.84, 1.71, 1.64], [0, 1, 2, 3, 4]
DRYING = [11.0, 9.4, 9.1, 7.0, 6.2, 7.1, 6.6, 7.5, 8.2], list(range(9))
STANDARDS = [0.02, 0.21, 0.39, 0.62, 0.79], [0, 2, 4, 6, 8]
DATES = [3, -2, -5, 30, 163, 478, 1083, 2110], list(range(46000, 46008))
HALVING = [80, 40, 20, 10], list(range(46000, 46004))
INSEPARABLE = [2.1, 3.9, 6.2, 7.8], [1, 2, 3, 4]
PUMP = [50, 51, 49, 44, 36, 24], [0, 10, 20, 30, 40, 50]
ERROR_BARS = [2, 4, 7, 7], [1, 2, 3, 4]
SIGMAS = [0.1, 0.1, 0.2, 0.4]
DOSES = [0, 1, 3, 9, 27, 81]
ACTIVE, INACTIVE = [100, 91, 77.5, 55, 32.5, 19], [100, 99, 101, 98, 97, 91]


def ask(name, *leading, weights=None, constraints=None, options=None):
    """A call of a function whose last three arguments are these."""
    return xlfit.call(name, *leading, weights, constraints, options)


def numbers(grid):
    assert all(isinstance(cell, float) for row in grid for cell in row), grid
    return np.array(grid)


def stat(y, x, model, item, **rest):
    """An item of FIT_STAT that is all numbers, without its axes of length 1."""
    return numbers(ask("FIT_STAT", y, x, model, item, **rest)).squeeze()[()]


def report(y, x, model, **rest):
    """The cells beside each label of FIT_REPORT, from the first row that has it."""
    return {row[0]: row[1:] for row in reversed(ask("FIT_REPORT", y, x, model, **rest))}


def remarks(label, y, x, model, **rest):
    """The text of every row of FIT_REPORT with this label."""
    grid = ask("FIT_REPORT", y, x, model, **rest)
    assert grid[0][0] == "parameter", grid
    return [row[1] for row in grid if row[0] == label]


def records(grid):
    """The rows of a table with a header, each as a dict."""
    return [dict(zip(grid[0], row, strict=True)) for row in grid[1:]]


def noisy_parabola(seed=1, rows=25):
    """y, x and weights."""
    rng = np.random.default_rng(seed)
    x, weights = rng.uniform(1, 9, rows), rng.uniform(0.2, 5, rows)
    return 2 + 3 * x - 0.1 * x**2 + 0.2 * rng.normal(size=rows) / np.sqrt(weights), x, weights
