"""Least absolute deviations, by a simplex method that passes many vertices in each step.

The loss is a sum of terms that are linear on each side of rᵢ = tᵢ − aᵢ·s = 0: a row of data has
slopes −1 and 1, and an inequality has a steep wall on one side and 0 on the other. At a vertex,
as many rows as there are unknowns have rᵢ = 0. Each edge from it releases one of them, and along
the steepest edge the loss is least at a weighted median of the rows' crossings.

A residual that is 0 by coincidence takes its sign from a vanishingly small, fixed disturbance of
t, so the method cannot cycle. Where a whole face is optimal, as for the median of an even count,
the answer is midway between two opposite corners of it.
"""

import numpy as np

from xlfit.core.arrays import Array, Indices
from xlfit.core.fitting.constrained.region import MOST_ROUNDS, Optimum, Region, unsettled

_WALL = 1e13
_ROUNDING = 4e-15
_FLAT = 1e-11
_TILT = 1e-8
_SORTED_AT_ONCE = 512
_PIVOTS_PER_UNKNOWN = 500


def least_absolute(design: Array, target: Array, region: Region, tilt: Array) -> Optimum:
    """`design` is orthonormal. `tilt` is a unit direction that picks the corners of a flat face."""
    simplex = _Simplex(design, target, region)
    best = simplex.optimum(0 * tilt)
    if not simplex.flat:
        return best
    first, second = simplex.optimum(tilt), simplex.optimum(-tilt)
    gap = np.linalg.norm((first.point - second.point)[: region.axes.rank])
    if gap <= 1e-12 * np.linalg.norm(best.point):
        return best
    active = tuple(row for row in first.active if row in second.active)
    return Optimum((first.point + second.point) / 2, active, unique=False)


class _Simplex:
    """Rows are: one free of cost for each axis, to start from; the data; the inequalities."""

    def __init__(self, design: Array, target: Array, region: Region) -> None:
        self.region = region
        self.size = design.shape[1]
        self.first_wall = self.size + len(target)
        self.start = region.nearest(region.axes.centre).point
        self.columns = np.hstack([np.eye(self.size), design.T])
        self.target = np.append(self.start, target)
        self.basis: Indices = np.arange(self.size)
        self.flat = False

    def optimum(self, tilt: Array) -> Optimum:
        region = self.region
        for _ in range(MOST_ROUNDS):
            found = self._descend(tilt)
            point = found.point
            reach = float(np.linalg.norm(point - self.start))
            if (
                region.rows @ point - region.limits > 8 * region.rounding(point) + _FLAT * reach
            ).any():
                region.nearest(point)
                raise unsettled()
            if not region.cut_off(point, reach):
                return found
        raise unsettled()

    def _descend(self, tilt: Array) -> Optimum:
        size, walls = self.size, self.first_wall
        columns = np.hstack([self.columns, self.region.rows.T])
        target = np.append(self.target, self.region.limits)
        count = len(target)
        lengths = np.sqrt(np.einsum("ij,ij->j", columns, columns))
        lengths[walls:] = 1
        below, above = np.full(count, -1.0), np.ones(count)
        below[:size], above[:size], below[walls:], above[walls:] = 0, 0, -_WALL, 0
        # The disturbance is positive, which moves every wall outward.
        disturbance = np.random.default_rng(0).uniform(1e-120, 2e-120, count)
        jumps, total = above - below, lengths[size:walls].sum()
        for _ in range(_PIVOTS_PER_UNKNOWN * size):
            basis = self.basis
            vertex = columns[:, basis].T
            edges = np.linalg.inv(vertex)
            point = edges @ target[basis]
            point += edges @ (target[basis] - vertex @ point)
            residuals = target - point @ columns
            zero = np.flatnonzero(
                np.abs(residuals) <= lengths * (_ROUNDING * np.linalg.norm(point))
            )
            residuals[zero] = disturbance[zero] - edges @ disturbance[basis] @ columns[:, zero]
            slopes = np.where(residuals > 0, above, below)
            slopes[basis] = 0
            # The slope that each basic row would need for the loss to be level along its edge.
            needed = (_TILT * total * tilt - columns @ slopes) @ edges
            excess = np.maximum(needed - above[basis], below[basis] - needed)
            spans = np.linalg.norm(edges, axis=0)
            level = _FLAT * (total - slopes[walls:].sum())
            leaving = int((excess / spans).argmax())
            if excess[leaving] <= level * spans[leaving]:
                self.flat = bool(excess[leaving] > -level * spans[leaving])
                held = (basis >= walls) & (
                    needed < -level * spans - _TILT * total * spans * tilt.any()
                )
                return Optimum(point, tuple((basis[held] - walls).tolist()))
            direction = edges[:, leaving] * (-1 if needed[leaving] > above[basis[leaving]] else 1)
            rates = direction @ columns
            rates[basis] = 0
            crossing = np.flatnonzero(
                (np.signbit(rates) == np.signbit(residuals))
                & (np.abs(rates) > lengths * (1e-13 * spans[leaving]))
            )
            crossing = crossing[crossing >= size]
            if not len(crossing):
                break
            rates = rates[crossing]
            rises = np.abs(rates) * jumps[crossing]
            needs = excess[leaving] - level * spans[leaving] / 2
            basis[leaving] = crossing[_weighted_quantile(residuals[crossing] / rates, rises, needs)]
        raise unsettled()


def _weighted_quantile(steps: Array, rises: Array, needed: float) -> int:
    """The position of the least step by which the rises add up to what is needed."""
    count = _SORTED_AT_ONCE
    while True:
        near = (
            np.argpartition(steps, count)[:count] if count < len(steps) else np.arange(len(steps))
        )
        if count >= len(steps) or rises[near].sum() >= needed:
            near = near[np.argsort(steps[near])]
            return int(near[np.searchsorted(np.cumsum(rises[near[:-1]]), needed)])
        count *= 8
