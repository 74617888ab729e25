"""A small cache keyed on content, so that several cells share one fit."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Hashable

import numpy as np

from xlfit.core.fitting.result import Fit, Observations

MOST_FITS = 32
MOST_NUMBERS = 5_000_000

_fits: OrderedDict[Hashable, Fit] = OrderedDict()


def cached(data: Observations, what: Hashable, solve: Callable[[Observations], Fit]) -> Fit:
    """`solve(data)`, remembered under the data's content and `what`: the model and settings."""
    digest = hashlib.sha256()
    for array in (data.x, data.y, data.weights):
        if array is not None:
            digest.update(np.ascontiguousarray(array).data)
    key = (digest.digest(), data.x.shape, data.known_variance, what)
    fit = _fits.pop(key, None)
    if fit is None:
        # The fit keeps its data, and the caller may write to its own arrays later.
        weights = None if data.weights is None else data.weights.copy()
        fit = solve(Observations(data.x.copy(), data.y.copy(), weights, data.known_variance))
    _fits[key] = fit
    while len(_fits) > 1 and (
        len(_fits) > MOST_FITS or sum(f.data.x.size for f in _fits.values()) > MOST_NUMBERS
    ):
        _fits.popitem(last=False)
    return fit


def clear() -> None:
    _fits.clear()
