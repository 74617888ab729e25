"""Data of such different sizes that some are lost in the rounding of others.

The KKT check is relative to the terms of each equation. A huge x can therefore hide a conflict
between limits, and a huge multiplier a difference between costs. Each is recognised here, so
that the small data can be given a second problem in which they count.
"""

from dataclasses import replace

import numpy as np

from xlfit.core.arrays import Array, Mask
from xlfit.core.qp.problem import TINY, Problem


def without_residue(problem: Problem) -> Problem:
    """With 0 for each right-hand side such as 0.1 + 0.2 − 0.3, or the problem itself if none.

    That is one which is tiny both in itself and beside the other limits on x.
    """
    n, right = problem.variables, np.abs(problem.right)
    tiny = (right > 0) & (right < 1e-11)
    if not tiny.any():
        return problem
    reach = right / (np.abs(problem.rows).max(axis=1) + TINY)
    sizes = np.abs(np.concatenate((reach, problem.lower[:n], problem.upper[:n])))
    residue = tiny & (reach < 1e-12 * sizes[sizes < 1e15].max(initial=0.0))
    return problem.with_right(np.where(residue, 0.0, problem.right)) if residue.any() else problem


def curved(quadratic: Array) -> Mask:
    """The variables with curvature. The computed variance of a constant, 1E-37, counts as none."""
    diagonal = np.abs(quadratic.diagonal())
    mask: Mask = diagonal > 1e-24 * diagonal.max()
    return mask


def without_false_curvature(quadratic: Array) -> Array:
    """With 0 for the variance and covariances of such a constant, or Q itself if it has none."""
    false = ~curved(quadratic) & (quadratic.diagonal() > 0)
    return np.where(false | false[:, None], 0.0, quadratic) if false.any() else quadratic


def dwarfs_limits(problem: Problem, x: Array) -> bool:
    """Whether x is so large that a conflict between constraints could pass for rounding."""
    sizes = np.abs(problem.rows)
    of_bounds = sizes.dot(np.abs(problem.origin()[: len(x)]))
    dwarfed = sizes.dot(np.abs(x)) > 1e4 * (np.abs(problem.right) + of_bounds)
    if not np.count_nonzero(dwarfed):
        return False
    return bool((np.abs(without_residue(problem).right) + of_bounds)[dwarfed].any())


def with_milder_penalties(problem: Problem, multipliers: Array) -> Problem | None:
    """With smaller "big M" costs, if they make multipliers in which the other costs vanish.

    Any penalty that is large enough gives the same x, so they are all cut by one factor.
    """
    costs = np.abs(problem.linear)
    terms = np.abs(problem.rows * multipliers[:, None])
    lost = terms > np.where(costs > 0, 1e7 * costs, np.inf)
    if not np.count_nonzero(lost):
        return None
    pull = terms[lost.any(axis=1)].sum(axis=0)
    least = costs[(costs >= 0.01 * pull) & (pull > 0)].min(initial=np.inf)
    factor = 2.0 ** np.ceil(np.log2(1e4 * costs[lost.any(axis=0)].max() / least))
    if not 0 < factor < 0.1:
        return None
    offset = problem.offset.copy()
    offset[: len(costs)][costs >= least / 10] *= factor
    return replace(problem, offset=offset)
