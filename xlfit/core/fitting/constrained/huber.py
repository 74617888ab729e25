"""Huber's fit, by reweighted least squares, with the scale renewed at every step.

Each step solves for a correction from the present residuals, so the rounding in its normal
equations does not move the answer. Steps shrink by a steady ratio q near the end, and then all
that remain are taken at once, as q/(1 − q) times the last.
"""

import numpy as np

from xlfit.core.arrays import Array
from xlfit.core.errors import NoAnswerError
from xlfit.core.fitting.constrained.region import Optimum, Region
from xlfit.core.fitting.losses import huber_weights, robust_scale

_MOST_STEPS = 2000
_ROUNDING = 1e-15
_TOLERANCE = 1e-12
_STEADY = 0.02


def least_huber(design: Array, target: Array, region: Region) -> Optimum:
    """`design` is orthonormal, but for columns of zeros at its end."""
    rank = region.axes.rank
    columns = np.ascontiguousarray(design.T[:rank])
    found = region.nearest(region.axes.centre)
    point, stretch = found.point, np.eye(design.shape[1])
    last = np.zeros(rank)
    for _ in range(_MOST_STEPS):
        residuals = target - point[:rank] @ columns
        floor = _ROUNDING * float(np.linalg.norm(point)) + 1e-300
        scale = max(float(robust_scale(residuals)[0]), floor / len(target) ** 0.5)
        weighted = columns * huber_weights(residuals, scale)
        gram = weighted @ columns.T
        gram += _ROUNDING * gram.trace() * np.eye(rank)
        stretch[:rank, :rank] = root = np.linalg.inv(np.linalg.cholesky(gram)).T
        centre = point.copy()
        centre[:rank] += root @ (weighted @ residuals @ root)
        found = region.nearest(centre, stretch / np.abs(root).max(initial=1))
        step = (found.point - point)[:rank]
        length = float(np.linalg.norm(step))
        if length <= _TOLERANCE * scale + 4 * floor:
            return found
        point = found.point.copy()
        ratio = float(step @ last / (last @ last)) if last.any() else 1.0
        if ratio < 1 and np.linalg.norm(step - ratio * last) < _STEADY * (1 - ratio) * length:
            point[:rank] += step * (ratio / (1 - ratio))
            step = np.zeros(rank)
        last = step
    raise NoAnswerError("The fit with loss=huber did not settle; try loss=absolute, or add points.")
