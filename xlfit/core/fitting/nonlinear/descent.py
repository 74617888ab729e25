"""Levenberg-Marquardt with variable projection, on many starts and many curves at once.

The model is f = Φ(θ)'c + φ₀(θ), linear in c. For any θ the best c solves a linear problem, so
the RSS is a function of θ alone. Its Gauss-Newton matrix is H = KK', where K is ∂f/∂θ less its
projection on the rows of Φ (Kaufman's form), and its downhill gradient is g = K·r. A step solves

    (H + λD)·δ = g,

where D follows the diagonal of H, which makes the steps independent of units. A parameter that
cannot pass through zero moves to θ·exp(δ/θ), which is the same to first order but crosses
decades in a few steps.

Each start is a lane. The lanes of one curve race: one that cannot catch the leader at its recent
rate of progress is stopped, and once half of them agree so is any that promises no better.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xlfit.core.arrays import Array, Mask
from xlfit.core.fitting.nonlinear.algebra import solve, solve_within, times
from xlfit.core.fitting.nonlinear.batch import Batch, squared
from xlfit.core.fitting.nonlinear.kernel import Kernel

# A lane rests once a full Gauss-Newton step would gain less than this share of its RSS.
_GAIN = 1e-7
# A lane that gains next to nothing for so many steps is running off to infinity. It must stop
# before its terms cancel so far that it starts to fit the rounding errors.
_CREEP, _CREEPING_STEPS = 1e-6, 7
_DAMPING = 1e-3
# Two values of the RSS this close belong to one minimum.
SAME = 1e-4
_LAP = 3
_LAPS_TO_CATCH_UP = 12
_LONGEST_LEAP = 2.0


class Projection(NamedTuple):
    cost: Array
    """The RSS; infinite where the model is undefined."""
    linear: Array
    residuals: Array
    basis: Array
    """Weighted, with zeros for the coefficients that a bound holds."""
    gram: Array


@dataclass(frozen=True, eq=False)
class Lanes:
    """Curves by starts."""

    parameters: Array
    cost: Array
    rested: Mask


def project(kernel: Kernel, batch: Batch, nonlinear: Array, careful: bool = True) -> Projection:
    """The best linear parameters for each set of nonlinear ones.

    Only if `careful` is a basis rescaled where its squares overflow, as with x^50 on years.
    """
    basis, offset = kernel.basis(batch, nonlinear)
    target = batch.target if offset is None else batch.target - offset
    gram = basis @ basis.mT
    unit = None
    if careful and np.count_nonzero(np.abs(np.log(gram.diagonal(0, -2, -1))) > 500):
        unit = np.abs(basis).max(axis=-1) + 1e-300
        # Past this, the derivatives would overflow.
        unit[unit > 1e280] = np.nan
        basis = basis / unit[..., None]
        gram = basis @ basis.mT
    right = basis @ target[..., None]
    if kernel.linear_bounds is None:
        linear = solve(gram, right)[..., 0]
        residuals = target - (linear[..., None, :] @ basis)[..., 0, :]
    else:
        lower, upper = (end if unit is None else end * unit for end in kernel.linear_bounds)
        linear, free = solve_within(gram, right[..., 0], lower, upper)
        residuals = target - (linear[..., None, :] @ basis)[..., 0, :]
        basis, gram = basis * free[..., None], gram * (free[..., None] & free[..., None, :])
    if unit is not None:
        linear = linear / unit
        residuals[np.abs(linear).max(axis=-1) > 1e280] = np.nan
    return Projection(np.fmin(squared(residuals), np.inf), linear, residuals, basis, gram)


def descend(
    kernel: Kernel, curves: Batch, starts: Array, steps: int, moving: Mask | None = None
) -> Lanes:
    """Go downhill from nonlinear starts, curves by starts. `moving` says which ones may change."""
    count, width, size = starts.shape
    lanes = np.arange(count * width)
    batch = curves if count == 1 else curves.take(lanes // width)
    point, cost, system = _linearise(kernel, batch, starts.reshape(len(lanes), size), moving)
    points, costs, rested = point.copy(), cost.copy(), np.zeros(len(lanes), bool)
    floor = curves.floor[lanes // width]
    damping, scale, before = np.full(len(lanes), _DAMPING), np.zeros((len(lanes), size)), cost
    creep = np.zeros(len(lanes))
    identity, first = np.eye(size), kernel.linear_count
    for step in range(1, steps + 2):
        matrix, gradient = system[..., :size], system[..., size]
        scale = np.maximum(0.3 * scale, matrix.diagonal(axis1=1, axis2=2))
        damped = matrix + (damping[:, None] * scale)[..., None] * identity
        change = _step(kernel, point[:, first:], damped, gradient)
        gain = np.vecdot(change, 2 * gradient - times(matrix, change))
        enough = _GAIN * cost + floor
        going = (gain > enough) & (creep < _CREEPING_STEPS)
        if step % _LAP == 0 or step > steps or not going.all():
            points[lanes], costs[lanes] = point, cost
            table, owners = costs.reshape(count, width), lanes // width
            least = table.min(axis=1)
            lead = least[owners]
            if not going.all():
                # Heavy damping also makes a step small, so the undamped one has the last word.
                full = np.vecdot(_step(kernel, point[:, first:], matrix, gradient), gradient)
                rested[lanes] = resting = full <= 2 * enough
                going = ~resting & (gain > 1e-8 * enough) & (creep < _CREEPING_STEPS)
                agreed = table <= (1 + SAME) * least[:, None]
                won = (agreed.sum(axis=1) >= max(width / 2, 2)) & (
                    agreed & rested.reshape(-1, width)
                ).any(1)
                going &= ~won[owners] | (cost - full < 0.9 * lead)
            if step % _LAP == 0:
                if step > _LAP:
                    going &= cost - lead <= _LAPS_TO_CATCH_UP * (before - cost) + SAME * cost
                before = cost
            if step > steps or not going.any():
                break
            if not going.all():
                kept = np.flatnonzero(going)
                lanes, point, system, change = lanes[kept], point[kept], system[kept], change[kept]
                cost, floor, before, gain = cost[kept], floor[kept], before[kept], gain[kept]
                damping, scale, creep = damping[kept], scale[kept], creep[kept]
                batch = batch if count == 1 else batch.take(kept)
        trial = _advance(kernel, point[:, first:], change)
        new_point, new_cost, new_system = _linearise(kernel, batch, trial, moving)
        saved = cost - new_cost
        ratio = saved / gain
        creep = (creep + 1) * (saved < _CREEP * cost)
        better = ratio > 0
        damping = damping * np.where(ratio > 0.7, 0.1, np.where(ratio > 0.25, 0.8, 2.5))
        if better.all():
            point, cost, system = new_point, new_cost, new_system
        else:
            damping = np.where(better, damping, 3 * damping + 1e-12)
            point = np.where(better[:, None], new_point, point)
            system = np.where(better[:, None, None], new_system, system)
            cost = np.minimum(cost, new_cost)
    shape = (count, width)
    return Lanes(points.reshape(*shape, -1), costs.reshape(shape), rested.reshape(shape))


def _linearise(
    kernel: Kernel, batch: Batch, nonlinear: Array, moving: Mask | None
) -> tuple[Array, Array, Array]:
    """All the parameters, the RSS, and H with g as a last column."""
    cost, linear, residuals, basis, gram = project(kernel, batch, nonlinear)
    point = np.concatenate([linear, nonlinear], axis=1)
    slopes = kernel.slopes(batch, point)
    if moving is not None:
        slopes *= moving[:, None]
    if kernel.linear_count:
        slopes -= solve(gram, basis @ slopes.mT).mT @ basis
    return point, cost, np.concatenate([slopes @ slopes.mT, slopes @ residuals[..., None]], axis=2)


def _step(kernel: Kernel, nonlinear: Array, matrix: Array, gradient: Array) -> Array:
    if kernel.nonlinear_bounds is None:
        return solve(matrix, gradient[..., None])[..., 0]
    lower, upper = kernel.nonlinear_bounds
    return solve_within(matrix, gradient, lower - nonlinear, upper - nonlinear)[0]


def _advance(kernel: Kernel, nonlinear: Array, change: Array) -> Array:
    moved = straight = nonlinear + change
    if kernel.geometric is not None:
        leap = np.minimum(np.maximum(change / nonlinear, -_LONGEST_LEAP), _LONGEST_LEAP)
        moved = np.where(kernel.geometric, nonlinear * np.exp(leap), straight)
    if kernel.nonlinear_bounds is not None:
        for end in kernel.nonlinear_bounds:
            arrives = np.abs(straight - end) <= 1e-12 * np.abs(change)
            if kernel.geometric is not None:
                arrives &= ~kernel.geometric | (end != 0)
            moved = np.where(arrives, end, moved)
        moved = np.clip(moved, *kernel.nonlinear_bounds)
    return moved
