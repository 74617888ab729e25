"""Searching long curves on a sample of their rows, so that the work does not grow with them."""

from collections.abc import Callable

import numpy as np

from xlfit.core.arrays import Array
from xlfit.core.fitting.nonlinear.batch import Batch, squared
from xlfit.core.fitting.nonlinear.kernel import Kernel
from xlfit.core.fitting.nonlinear.search import Leaders, follow

_MIDDLE_ROWS = 12_000
_STRETCHES = 2048


def search_thinned(kernel: Kernel, batch: Batch, search: Callable[[Batch], Leaders]) -> Leaders:
    """Search on an even sample. If that leaves a pattern, search again where the pattern is."""
    rows = max(400, 40 * len(kernel.names))
    if batch.rows <= 2 * rows:
        return search(batch)
    leaders = _search_sample(kernel, batch, search, rows, None)
    misfit = kernel.misfit(batch, leaders.parameters)
    interest = _pattern(misfit)
    if interest is not None:
        others = _search_sample(kernel, batch, search, 3 * rows, interest)
        for each in (leaders, others):
            each.cost[:] = np.fmin(squared(kernel.residuals(batch, each.parameters)), np.inf)
        leaders.challenge(np.arange(len(batch)), others)
    return leaders


def _search_sample(
    kernel: Kernel,
    batch: Batch,
    search: Callable[[Batch], Leaders],
    rows: int,
    interest: Array | None,
) -> Leaders:
    found = search(sample(batch, rows, interest)).parameters[:, kernel.linear_count :]
    return follow(kernel, sample(batch, _MIDDLE_ROWS, interest), found, steps=40)


def sample(batch: Batch, count: int, interest: Array | None = None) -> Batch:
    """Both ends, and a random row from each of `count` strata: even steps would alias a wave."""
    if count >= batch.rows:
        return batch
    shares = (np.arange(count) + np.random.default_rng(count).random(count)) / count
    if interest is not None:
        edges = np.concatenate([[0], np.cumsum(interest / interest.mean() + 1)])
        shares = np.interp(shares, edges / edges[-1], np.linspace(0, 1, len(edges)))
    rows = np.concatenate([[0, batch.rows - 1], shares * (batch.rows - 1)])
    return batch.select(np.unique(np.rint(rows).astype(np.intp)))


def _pattern(misfit: Array) -> Array | None:
    """How far the mean residual of each short stretch is from noise; None if all is noise."""
    rows = misfit.shape[1]
    count = min(_STRETCHES, rows // 8)
    sums = np.add.reduceat(misfit, np.arange(count) * rows // count, axis=1)
    scores = np.nan_to_num(sums**2 * count / squared(misfit)[:, None])
    slow = (scores.mean(axis=1) > 1 + 6 / np.sqrt(count)) | (scores.max(axis=1) > 40)
    fast = np.abs(np.vecdot(misfit[:, 1:], misfit[:, :-1])) > 5 * squared(misfit) / np.sqrt(rows)
    if not (slow | fast).any():
        return None
    interest: Array = scores.mean(axis=0) + 1e-9
    return interest
