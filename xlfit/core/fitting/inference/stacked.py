"""The figures of many fits at once, which takes a fraction of the time of a `Summary` for each."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from xlfit.core.arrays import Array
from xlfit.core.fitting.inference import formulas
from xlfit.core.fitting.inference.distributions import t_quantile
from xlfit.core.fitting.result import Fit


def ordinary_figures(fits: Sequence[Fit], level: float) -> dict[int, list[float]]:
    """By index, for those fits that have them all: estimates, SEs, pairs of limits, and R².

    The fits are of one model with the same settings. For those left out, `Summary` says why.
    """
    alike: dict[Hashable, list[int]] = defaultdict(list)
    factors: dict[int, Array] = {}
    for index, fit in enumerate(fits):
        n = len(fit.data.y)
        in_range = formulas.LEAST_SQUARE < fit.rss < formulas.GREATEST_SQUARE
        if (
            in_range
            and n > fit.free
            and fit.loss == "squares"
            and not (fit.binding or fit.undetermined)
        ):
            factors[index] = factor = fit.curve.parameter_factor()
            alike[n, fit.free, fit.centred, fit.log_limits, factor.shape].append(index)
    found = {}
    for indices in alike.values():
        stack = np.array([factors[index] for index in indices])
        table = _figures([fits[index] for index in indices], stack, level)
        rows = table.tolist()
        whole = np.flatnonzero(np.isfinite(table).all(axis=1)).tolist()
        found.update({indices[row]: rows[row] for row in whole})
    return found


def _figures(fits: list[Fit], factors: Array, level: float) -> Array:
    first = fits[0]
    known, df = first.data.known_variance, len(first.data.y) - first.free
    estimates, rss = np.array([fit.parameters for fit in fits]), np.array([fit.rss for fit in fits])
    errors = formulas.row_lengths(factors) * (1.0 if known else np.sqrt(rss / df)[:, None])
    limits = formulas.limits_about(
        estimates,
        errors * t_quantile(1 - level, math.inf if known else df),
        np.array([name in first.log_limits for name in first.names]),
    )
    weights = None if first.data.weights is None else np.array([fit.data.weights for fit in fits])
    about = formulas.deviations(np.array([fit.data.y for fit in fits]), weights, first.centred)
    pairs = np.stack(limits, axis=2).reshape(len(fits), -1)
    return np.column_stack([estimates, errors, pairs, 1 - rss / np.vecdot(about, about)])
