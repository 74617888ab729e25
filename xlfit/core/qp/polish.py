"""The last digits of a solution: zeros that are zero, and bounds that are met exactly.

Nothing is returned that has not passed the KKT check.
"""

import numpy as np
from scipy.linalg import lstsq

from xlfit.core.arrays import Array
from xlfit.core.qp.basis import Basis
from xlfit.core.qp.problem import NOISE, TINY, TOLERANCE, Problem


def polish(problem: Problem, basis: Basis, w: Array, carefully: bool = False) -> Array | None:
    """The basis's solution w, tidied and checked."""
    size = np.abs(w)
    room = np.minimum(np.minimum(w - problem.lower, problem.upper - w), size)
    close = np.flatnonzero(basis.inside & (room <= (1e-3 if carefully else 1e-8) * size.max()))
    tidy = w
    if len(close):
        errors = NOISE * (problem.magnitude(w) + np.abs(problem.offset))
        errors += 2 * np.abs(problem.product(w) + problem.offset)
        noise = close[room[close] <= basis.reach(problem, close, errors) + TINY]
        marks = np.stack((problem.lower[noise], problem.upper[noise], problem.origin()[noise]))
        tidy = w.copy()
        tidy[noise] = np.choose(np.abs(marks - w[noise]).argmin(axis=0), marks)
        tidy = problem.clip(tidy)
    if problem.errors(tidy).max() <= 10 * NOISE and (
        not carefully or _is_stable(problem, basis, w)
    ):
        return problem.clip(tidy)
    if not (carefully and _is_stable(problem, basis, w)):
        return None
    for point in (
        _rebalanced(problem, tidy),
        problem.clip(w),
        _rebalanced(problem, problem.clip(w)),
    ):
        if problem.errors(point).max() <= TOLERANCE:
            return point
    return None


def _is_stable(problem: Problem, basis: Basis, w: Array) -> bool:
    """Whether rounding the data leaves the size of w as it is.

    A w that is huge only because the basis is singular would pass the KKT check by cancellation.
    """
    signs = np.random.default_rng(0).normal(size=len(basis.members))
    change = basis.solve(1e-16 * signs * problem.magnitude(w)[basis.members])
    return bool(np.abs(change).max(initial=0.0) <= 0.1 * np.abs(w).max())


def _rebalanced(problem: Problem, w: Array) -> Array:
    """Spread the residual over all the equations that hold, each relative to its own size.

    At a degenerate point more hold than the basis has, and the others may decide w better.
    """
    for _ in range(3):
        residual = problem.product(w) + problem.offset
        size = problem.magnitude(w) + np.abs(problem.offset) + TINY
        errors = problem.errors(w)
        if errors.max() <= NOISE:
            break
        inside = (w > problem.lower) & (w < problem.upper)
        rows = np.flatnonzero(inside | (errors > 0) | (np.abs(residual) <= TOLERANCE * size))
        columns = np.flatnonzero(inside & (w != 0))
        matrix = problem.block(rows, columns) * np.abs(w[columns]) / size[rows, None]
        if not matrix.size:
            break
        step = lstsq(matrix, residual[rows] / size[rows], 1e-12, lapack_driver="gelsy")[0]
        w = w.copy()
        w[columns] -= step * np.abs(w[columns])
        w = problem.clip(w)
    return w
