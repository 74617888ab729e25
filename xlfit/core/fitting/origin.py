"""Origins of x that are near the data and easy to type."""

import math


def round_origins(low: float, high: float) -> tuple[float, float]:
    """A round number at the start of the range of x, and a less round one near its middle."""
    half = high / 2 - low / 2
    if not 0 < half < 1e307:
        return low, low
    places = -math.floor(math.log10(2 * half))
    return round(low, places), round(low / 2 + high / 2, places + 1)
