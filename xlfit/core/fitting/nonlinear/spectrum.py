"""Which frequencies the data can show, and which of them they do."""

import numpy as np

from xlfit.core.arrays import Array
from xlfit.core.fitting.nonlinear.batch import Batch

PEAKS = 12
_PADDING = 4
_MOST_CYCLES = 1 << 16


def most_cycles(batch: Batch) -> float:
    """Over the range of x, with two points to a cycle where the points are typically spaced."""
    x = batch.x[0]
    gaps = np.diff(x) / (x[:, -1:] - x[:, :1])
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return 1.0
    return float(min(0.5 / np.median(gaps), 16 * batch.rows, _MOST_CYCLES))


def strongest_cycles(x: Array, signal: Array, limit: float) -> Array:
    """The highest peaks of each curve's periodogram, best first, as cycles over its range of x.

    Points go to the nearest of eight cells a cycle, so that one FFT serves any spacing.
    """
    cells = 1 << int(np.ceil(np.log2(max(8 * limit, 32))))
    places = np.nan_to_num((x - x.min(axis=1)[:, None]) / np.ptp(x, axis=1)[:, None]) * cells
    grid = np.zeros((len(signal), cells + 1))
    np.add.at(grid, (np.arange(len(signal))[:, None], np.rint(places).astype(np.intp)), signal)
    bins = max(int(_PADDING * limit) + 2, PEAKS + 2)
    power = np.abs(np.fft.rfft(grid, _PADDING * cells)[:, :bins])
    inner = power[:, 1:-1]
    peaks = inner * ((inner >= power[:, :-2]) & (inner >= power[:, 2:]))
    return (np.argsort(-peaks, axis=1, kind="stable")[:, :PEAKS] + 1) / _PADDING
