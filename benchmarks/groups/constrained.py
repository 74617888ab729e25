"""Constrained and robust linear fits, through the worksheet functions."""

import warnings

import cvxpy
import numpy as np
import statsmodels.api as sm
from numpy.polynomial import polynomial

import xlfit
from benchmarks.timing import compare


def _call(name, *arguments):
    grid = xlfit.call(name, *arguments)
    assert not isinstance(grid[0][0], xlfit.CellError), grid
    return grid


def _curve(rows):
    rng = np.random.default_rng(rows)
    x = np.sort(rng.uniform(-1, 1, rows))
    return x, np.tanh(6 * x) + 0.1 * rng.standard_t(3, rows)


def _columns(rows, count):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, count))
    return x, x @ rng.normal(size=count) + rng.standard_t(3, rows)


def _cvxpy_increasing(x, y, degree):
    """On a grid only, which is what cvxpy's users write."""
    c = cvxpy.Variable(degree + 1)
    grid = polynomial.polyvander(np.linspace(x[0], x[-1], 200), degree - 1)
    slopes = (grid * np.arange(1, degree + 1)) @ c[1:]
    loss = cvxpy.sum_squares(polynomial.polyvander(x, degree) @ c - y)
    cvxpy.Problem(cvxpy.Minimize(loss), [slopes >= 0]).solve(cvxpy.CLARABEL)


def _cvxpy_shares(x, y):
    b = cvxpy.Variable(x.shape[1] + 1)
    loss = cvxpy.sum_squares(b[0] + x @ b[1:] - y)
    cvxpy.Problem(cvxpy.Minimize(loss), [b[1:] >= 0, cvxpy.sum(b[1:]) == 1]).solve(cvxpy.CLARABEL)


def _increasing(rows, degree):
    x, y = _curve(rows)
    return compare(
        f"increasing, degree {degree}, {rows:,} rows",
        lambda: _call("POLYFIT_LS", y, x, degree, None, "increasing"),
        "cvxpy",
        lambda: _cvxpy_increasing(x, y, degree),
        target=2,
    )


def _shares(rows, count):
    x, y = _columns(rows, count)
    names = [f"b{k + 1}" for k in range(count)]
    text = ";".join([*(f"{name}>=0" for name in names), "+".join(names) + "=1"])
    return compare(
        f"{count} shares that sum to 1, {rows:,} rows",
        lambda: _call("LINFIT_LS", y, x, None, text),
        "cvxpy",
        lambda: _cvxpy_shares(x, y),
        target=2,
    )


def _robust(loss, peer, rows, count):
    x, y = _columns(rows, count)
    return compare(
        f"loss={loss}, {count} columns, {rows:,} rows",
        lambda: _call("LINFIT_LS", y, x, None, None, f"loss={loss}"),
        f"statsmodels {peer.__name__}",
        lambda: peer(y, sm.add_constant(x)).fit(),
        target=2,
    )


def rows():
    with warnings.catch_warnings(action="ignore"):
        for size in [(30, 3), (1_000, 7), (50_000, 5)]:
            yield _increasing(*size)
        for size in [(60, 5), (1_000, 40), (20_000, 10)]:
            yield _shares(*size)
        for loss, peer in [("absolute", sm.QuantReg), ("huber", sm.RLM)]:
            for size in [(50, 2), (2_000, 10), (100_000, 4)]:
                yield _robust(loss, peer, *size)
