"""Telling which solutions lie on one curve or surface.

Two solutions are joined if the chord between them can be bent onto the solutions. A point of the
chord is pulled onto them, which splits it in two, and the half that then strays farther is split
again. Along a connected set the straying dies away. Across a gap it does not.
"""

import numpy as np

from xlfit.core.arrays import Array, Mask
from xlfit.core.lagrange.numeric.conditions import Batch, join
from xlfit.core.lagrange.numeric.newton import Newton

_ROUNDS = 16
_PROJECTION_STEPS = 24
_ON_CHORD = 1e-5
# Not a half, since symmetric sets often have another solution just midway.
_SPLIT = 0.47


def are_joined(newton: Newton, anchor: Batch, others: Batch) -> Mask:
    """Whether each of the others is joined to the anchor's one point, on the anchor's face."""
    near = anchor.take(np.zeros(others.size, np.intp))
    units = np.abs(near.x - others.x).max(axis=1, keepdims=True) * _proportions(anchor, others)
    near = near._replace(widths=units)
    far = others._replace(faces=near.faces, widths=units)
    joined = np.zeros(others.size, bool)
    live = np.arange(others.size)
    middle, straying = _bend(newton, near, far)
    for _ in range(_ROUNDS):
        joined[live] = straying < _ON_CHORD
        going = np.isfinite(straying) & ~joined[live]
        live, near, middle, far = live[going], near.take(going), middle.take(going), far.take(going)
        if not len(live):
            break
        starts, ends = join([near, middle]), join([middle, far])
        middles, strayings = _bend(newton, starts, ends)
        worse = np.arange(len(live)) + len(live) * strayings.reshape(2, -1).argmax(axis=0)
        near, middle, far = starts.take(worse), middles.take(worse), ends.take(worse)
        straying = strayings[worse]
    else:
        joined[live] = straying < 10 * _ON_CHORD
    return joined


def _proportions(anchor: Batch, others: Batch) -> Array:
    """The variables' typical sizes along the set, over the largest."""
    sizes = np.median(np.abs(others.x - anchor.x), axis=0)
    sizes = np.where(sizes > 1e-6 * (np.abs(anchor.x[0]) + anchor.widths[0]), sizes, sizes.max())
    return np.asarray(sizes / sizes.max() if sizes.any() else np.ones_like(sizes))


def _bend(newton: Newton, near: Batch, far: Batch) -> tuple[Batch, Array]:
    """The solution beside a point of each chord, and how far it strays: infinite if it fails."""
    chord = near._replace(
        x=near.x + _SPLIT * (far.x - near.x),
        multipliers=near.multipliers
        if newton.singular
        else near.multipliers + _SPLIT * (far.multipliers - near.multipliers),
    )
    middle, reached = newton.project(chord, _PROJECTION_STEPS)
    reached &= newton.conditions.is_feasible(middle, _ON_CHORD)
    straying = (np.abs(middle.x - chord.x) / (near.widths + 1e-9 * np.abs(chord.x) + 1e-300)).max(
        axis=1
    )
    return middle, np.where(reached, straying, np.inf)
