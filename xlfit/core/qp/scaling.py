"""Units in which a problem's numbers are near 1. All factors are powers of 2, so none rounds.

With x = Ux̃, rows multiplied by R and the objective by σ, the data become σUQU, σUc, RCU and
Rd, and λ = Rλ̃/σ. `balanced` chooses the logarithms of U, R and σ so that those of the nonzero
data are least in the sense of least squares (Curtis and Reid). The scaled problem is then the
same whatever units it came in. Each row's factor is a weighted mean, which is eliminated to
leave normal equations in U and σ.
"""

from typing import NamedTuple

import numpy as np

from xlfit.core.arrays import Array
from xlfit.core.qp.extremes import curved, without_residue
from xlfit.core.qp.problem import Problem

_OUTLIER = 8.0
"""Bits from 1 past which a number, such as a bound of 1E+30, loses its say in the units."""


class Scaled(NamedTuple):
    problem: Problem
    units: Array
    """The original w over the scaled w."""
    cost: float
    """σ."""


def by_diagonal(problem: Problem) -> Scaled:
    """The cheap choice where every variable is curved: a unit diagonal, and an x of about 1."""
    n = problem.variables
    columns = _power_of_two(problem.quadratic.diagonal() ** -0.5)
    # A constraint that the origin meets says nothing about the size of x.
    rows = _row_factors(problem.rows * columns)
    pull = problem.offset * np.concatenate((columns, rows))
    pull[n : n + problem.inequalities].clip(0.0, out=pull[n : n + problem.inequalities])
    size = max(np.abs(pull).max(), np.abs(problem.origin()[:n] / columns).max())
    size = _power_of_two(size)
    return _rescale(problem, columns * size, rows / size, float(size**-2))


def balanced(problem: Problem) -> Scaled:
    n = problem.variables
    table = np.vstack((problem.rows, problem.linear))
    bounds = np.abs(np.stack((problem.lower[:n], problem.upper[:n])))
    right = np.append(without_residue(problem).right, 0.0)
    data = (table, right, problem.quadratic.diagonal() * curved(problem.quadratic), bounds)
    logs = [
        np.log2(np.abs(d), out=np.zeros(d.shape), where=np.isfinite(d) & (d != 0)) for d in data
    ]
    present = [(np.isfinite(d) & (d != 0)).astype(float) for d in data]
    present[2] *= np.count_nonzero(problem.quadratic, axis=0)
    present[3] *= 0.1
    weights = present
    for _ in range(4):
        u, r = _fit_logarithms(logs, weights)
        misfits = (logs[0] + u + r[:, None], logs[1] + r, logs[2] + 2 * u + r[-1], logs[3] - u)
        excess = [np.abs(m) * (p > 0) / _OUTLIER for m, p in zip(misfits, present, strict=True)]
        if max(e.max() for e in excess) < 1.5:
            break
        weights = [p / np.maximum(e, 1.0) ** 4 for p, e in zip(present, excess, strict=True)]
    columns = np.exp2(u.round())
    cost = max(
        np.abs(problem.linear * columns).max(),
        (np.abs(problem.quadratic * columns).max(axis=1) * columns).max(),
    )
    rows = _row_factors(problem.rows * columns)
    return _rescale(problem, columns, rows, 1 / float(_power_of_two(cost)))


def _fit_logarithms(logs: list[Array], weights: list[Array]) -> tuple[Array, Array]:
    """log U, and log R followed by log σ. The data are [C; c'], d, Q's diagonal and the bounds."""
    table, right, diagonal, bounds = weights
    sums = [w * log for w, log in zip(weights, logs, strict=True)]
    # The ridge settles factors that no number depends on.
    ridge = 1e-7
    count = table.sum(axis=1) + right + ridge
    total = sums[0].sum(axis=1) + sums[1]
    count[-1] += diagonal.sum()
    total[-1] += sums[2].sum()
    coupling = table.copy()
    coupling[-1] += 2 * diagonal
    normal = -(coupling.T / count) @ coupling
    normal[np.diag_indices_from(normal)] += table.sum(0) + 4 * diagonal + bounds.sum(0) + ridge
    pull = sums[3].sum(0) - sums[0].sum(0) - 2 * sums[2] + (total / count) @ coupling
    u: Array = np.linalg.solve(normal, pull).astype(float)
    return u, -(total + coupling @ u) / count


def _power_of_two(values: Array | float) -> Array:
    """The next power of 2 above each value, and 1 for 0."""
    powers: Array = np.ldexp(1.0, np.frexp(values)[1])
    return powers


def _row_factors(rows: Array) -> Array:
    return 1 / _power_of_two(np.abs(rows).max(axis=1))


def _rescale(problem: Problem, columns: Array, rows: Array, cost: float) -> Scaled:
    units = np.concatenate((columns, rows / cost))
    quadratic = problem.quadratic * columns
    quadratic *= (columns * cost)[:, None]
    scaled = Problem(
        quadratic,
        problem.rows * columns * rows[:, None],
        problem.inequalities,
        problem.offset * (units * cost),
        problem.lower / units,
        problem.upper / units,
    )
    return Scaled(scaled, units, cost)
