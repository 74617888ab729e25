"""Many bracketed roots at once, to full precision.

This is Chandrupatla's method (1997). Each step cuts the bracket (a, b) at a + t·(b − a). With c
the point last discarded, t comes from inverse quadratic interpolation where that is monotone
over the bracket, and is ½ otherwise. With ξ = (a − b)/(c − b) and Φ = (fa − fb)/(fc − fb), it is
monotone when Φ² < ξ and (1 − Φ)² < 1 − ξ. A cut is kept a tolerance away from both ends, so
the bracket closes as soon as one end has converged.
"""

from collections.abc import Callable

import numpy as np

from xlfit.core.arrays import EPSILON, Array, Indices

Residual = Callable[[Array, Indices], Array]
"""The values at x of the problems with these indices."""

# Bisection alone reaches the tolerance in 63 steps.
_MOST_STEPS = 200


def close_brackets(
    residual: Residual, a: Array, b: Array, fa: Array, fb: Array
) -> tuple[Array, Array]:
    """Shrink each (a, b), over which `residual` changes sign; NaN counts as positive.

    Returns the two ends, the one with the smaller residual first.
    """
    best, other = np.empty_like(a), np.empty_like(a)
    if not len(a):
        return best, other
    live = np.arange(len(a))
    fa, fb = np.fmin(fa, np.inf), np.fmin(fb, np.inf)
    floor = 1e-3 * np.abs(b - a)
    t = np.where(np.isfinite(fa - fb), fa / (fa - fb), 0.5)
    for steps_left in range(_MOST_STEPS, -1, -1):
        margin = EPSILON * (np.abs(a) + floor) / np.abs(b - a)
        going = (margin < 0.5) & (fa != 0) & (fb != 0) & (steps_left > 0)
        if not going.all():
            first = np.abs(fa) <= np.abs(fb)
            best[live], other[live] = np.where(first, a, b), np.where(first, b, a)
            live, a, b, fa, fb, t, margin, floor = (
                values[going] for values in (live, a, b, fa, fb, t, margin, floor)
            )
        if not len(live):
            break
        x = a + np.minimum(np.maximum(t, margin), 1 - margin) * (b - a)
        fx = np.fmin(residual(x, live), np.inf)
        same = (fx < 0) == (fa < 0)
        c, fc = np.where(same, a, b), np.where(same, fa, fb)
        a, fa, b, fb = x, fx, np.where(same, b, a), np.where(same, fb, fa)
        xi, phi = (a - b) / (c - b), (fa - fb) / (fc - fb)
        t = fa / (fc - fb) * ((c - a) / (b - a) * fb / (fc - fa) - fc / (fb - fa))
        t = np.where((phi * phi < xi) & ((1 - phi) ** 2 < 1 - xi), t, 0.5)
    return best, other
