"""Quantiles and tail areas. Infinite degrees of freedom stand for a known variance."""

import math
from functools import lru_cache

import numpy as np

from xlfit.core.arrays import Array


@lru_cache(maxsize=256)
def t_quantile(tail: float, df: float) -> float:
    """The t that is exceeded in size with probability `tail`."""
    from scipy.special import ndtri, stdtrit

    return -float(ndtri(tail / 2) if math.isinf(df) else stdtrit(df, tail / 2))


def t_tail(t: Array, df: float) -> Array:
    """The two-sided p-values."""
    from scipy.special import ndtr, stdtr

    area: Array = ndtr(-np.abs(t)) if math.isinf(df) else stdtr(df, -np.abs(t))
    return 2 * area


def f_tail(f: float, df_model: int, df: float) -> float:
    from scipy.special import fdtrc

    return (
        chi_square_tail(f * df_model, df_model) if math.isinf(df) else float(fdtrc(df_model, df, f))
    )


def chi_square_tail(chi_square: float, df: int) -> float:
    from scipy.special import chdtrc

    return float(chdtrc(df, chi_square))


def beta_area(share: float, mean: float, variance: float) -> float:
    """The area below `share`, under the beta distribution with these two moments."""
    from scipy.special import betainc

    size = mean * (1 - mean) / variance - 1
    return float(betainc(mean * size, (1 - mean) * size, min(share, 1.0)))
