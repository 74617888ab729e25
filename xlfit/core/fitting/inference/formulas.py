"""The arithmetic of SEs, limits and R², along the last axis, for one fit or a stack of them."""

import numpy as np

from xlfit.core.arrays import Array, Mask

# Between these, a sum of squares has lost nothing to underflow or overflow.
LEAST_SQUARE, GREATEST_SQUARE = 1e-280, 1e280


def deviations(y: Array, weights: Array | None, centred: bool) -> Array:
    """The weighted y about its mean, or about 0 where the model has no constant."""
    if centred:
        # Shifting first makes the deviations of a constant y exactly 0.
        y = y - y[..., :1]
        if weights is None:
            y -= y.sum(axis=-1, keepdims=True) / y.shape[-1]
        else:
            relative = weights / weights.max(axis=-1, keepdims=True)
            y -= (np.vecdot(relative, y) / relative.sum(axis=-1))[..., None]
    return y if weights is None else y * np.sqrt(weights)


def row_lengths(factor: Array) -> Array:
    """The root of the diagonal of F·Fᵀ, which for raw dates may be past squaring."""
    lengths: Array = np.hypot.reduce(factor, axis=-1, initial=0.0)
    return lengths


def limits_about(estimates: Array, reach: Array, logarithmic: Mask) -> tuple[Array, Array]:
    if not logarithmic.any():
        return estimates - reach, estimates + reach
    # The SE of a logarithm is the relative SE.
    ratio = np.exp(reach / estimates)
    return (
        np.where(logarithmic, estimates / ratio, estimates - reach),
        np.where(logarithmic, estimates * ratio, estimates + reach),
    )
