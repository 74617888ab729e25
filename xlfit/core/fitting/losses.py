"""What the robust losses mean, for linear and nonlinear fits alike.

Weights multiply squared residuals, so every loss is taken of r = √weight·(y − curve).

`absolute` minimises Σ|r|. `huber` minimises Σρ(r), where ρ(r) is r²/2 up to |r| = 1.345·s and
goes on in a straight line from there. The scale s is median|r| / 0.6745 of the final residuals,
which estimates σ for normal errors. These are the choices of statsmodels' RLM.
"""

import numpy as np

from xlfit.core.arrays import Array

HUBER_TUNING = 1.345
NORMAL_QUARTILE = 0.6744897501960817


def robust_scale(residuals: Array) -> Array:
    """s along the last axis, which is kept. It is 0 where over half of the residuals are."""
    return np.median(np.abs(residuals), axis=-1, keepdims=True) / NORMAL_QUARTILE


def huber_weights(residuals: Array, scale: Array | float) -> Array:
    """ρ′(r)/r: the multipliers of the squared residuals in a reweighted step."""
    size, corner = np.abs(residuals), HUBER_TUNING * scale
    weights: Array = np.divide(corner, size, out=np.ones_like(size), where=size > corner)
    return weights
