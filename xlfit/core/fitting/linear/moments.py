"""The sums of the normal equations, in one cache-sized pass over the data.

Every column, and y, is shifted and scaled by a power of two into [−1, 1], which is exact.
A polynomial's column k is tᵏ·2^boost, so ⟨tⁱ, tʲ⟩ depends only on i + j, and the products of
all columns with 1, t^degree and y give the whole matrix.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from xlfit.core.arrays import Array, Indices
from xlfit.core.fitting.linear import limbs
from xlfit.core.fitting.linear.limbs import BITS, Integers
from xlfit.core.fitting.result import Observations

_BUFFER_NUMBERS = 400_000


class Scale(NamedTuple):
    """t = (v − centre)/2^exponent, for values v from low to high, so that |t| ≤ reach < 1."""

    low: float
    high: float
    centre: float
    exponent: int
    reach: float


def _scale(low: float, high: float, centre: float | None) -> Scale:
    middle = low / 2 + high / 2 if centre is None else centre
    half = max(high / 2 - middle / 2, middle / 2 - low / 2)
    # The margin leaves room to round the centre to one limb. A constant needs all its bits in it.
    exponent = math.frexp(half * 0.5005)[1] + 2 if half else math.frexp(middle)[1] + BITS - 53
    exponent = max(exponent, -1000)
    if centre is None:
        middle = math.ldexp(round(math.ldexp(middle, BITS - exponent)), exponent - BITS)
    reach = max(high / 2 - middle / 2, middle / 2 - low / 2)
    return Scale(low, high, middle, exponent, math.ldexp(reach, 1 - exponent))


def _extremes(x: Array) -> tuple[list[float], list[float]]:
    # numpy reduces the long axis of a narrow matrix slowly, so fold it into a wide one first.
    rows, columns = x.shape
    if rows > 512 and columns > 1 and x.flags.c_contiguous:
        cut = rows - rows % 64
        wide = x[:cut].reshape(-1, 64 * columns)
        x = np.vstack([wide.min(0).reshape(64, -1), wide.max(0).reshape(64, -1), x[cut:]])
    return np.minimum.reduce(x).tolist(), np.maximum.reduce(x).tolist()


@dataclass(frozen=True)
class Moments:
    """Weighted inner products of the scaled columns and y, as multiples of 2^−bits."""

    gram: Integers
    right: Integers
    """Each column with y."""
    total: int
    """y with itself."""
    bits: int
    error: float
    """In any one entry."""

    def of(self, columns: list[int]) -> "Moments":
        gram = self.gram[columns][:, columns]
        return Moments(gram, self.right[columns], self.total, self.bits, self.error)


class Design:
    """The columns of a fit: 1, and then the powers of one x, or else each column of x.

    Without an intercept nothing may be centred, so x is measured from the origin and y from 0.
    """

    def __init__(
        self, data: Observations, degree: int | None, intercept: bool, origin: float
    ) -> None:
        self.data, self.degree, self.intercept = data, degree, intercept
        centre = None if intercept else origin
        self.xs = [_scale(*ends, centre) for ends in zip(*_extremes(data.x), strict=True)]
        low, high = float(np.minimum.reduce(data.y)), float(np.maximum.reduce(data.y))
        self.y = _scale(low, high, None if intercept else 0.0)
        self.size = 1 + (len(self.xs) if degree is None else degree)
        self.weight_exponent = 0
        if data.weights is not None:
            self.weight_exponent = max(math.frexp(data.weights.max())[1], -1000)
        # Powers of t shrink, and fixed point would lose their bits, so each is doubled as needed.
        self.boosts = [0] * self.size
        if degree and self.xs[0].reach > 0.25:
            shrinkage = -math.log2(self.xs[0].reach)
            self.boosts = [int(power * min(shrinkage, 1) * 0.999) for power in range(self.size)]

    def moments(self, depth: int, weighted: bool = True) -> Moments:
        data, size = self.data, self.size
        weights = data.weights if weighted else None
        # The buffer's rows are the columns other than 1, then y, then 1.
        count = size + 1
        paired = count if self.degree is None else min(count, 3)
        rows = len(data.y)
        step = min(rows, limbs.MOST_ROWS, max(1000, _BUFFER_NUMBERS // (count * (depth + 1))))
        sums = limbs.Sums(paired, count, depth)
        buffer = np.empty((0, 0, 0))
        for start in range(0, rows, step):
            block = slice(start, min(start + step, rows))
            if buffer.shape[-1] != block.stop - start:
                buffer = np.empty((count, depth + 1, block.stop - start))
                buffer[-1] = 0
                buffer[-1, 0] = limbs.RADIX
            self._fill(buffer, block)
            left = buffer[-paired:]
            sums.add(left if weights is None else self._weigh(left, weights[block]), buffer)
        totals = sums.totals()
        error = sums.rounding(rows, (self.degree or 0) + (weights is not None))
        if self.degree is None:
            order = [-1, *range(size - 1)]
            gram, right = totals[order][:, order], totals[-2, order]
        else:
            gram, right = self._hankel(totals), totals[-2, [-1, *range(size - 1)]]
        return Moments(gram, right, totals[-2, -2], limbs.fraction_bits(depth), error)

    def _fill(self, buffer: Array, block: slice) -> None:
        _load(self.data.y[block], [self.y], buffer[-2:-1])
        if self.degree is None:
            _load(self.data.x[block].T, self.xs, buffer[:-2])
        elif self.degree:
            _load(self.data.x[block, 0], self.xs, buffer[:1])
            if self.degree > 1:
                by = [limbs.multiplier(buffer[0])]
                if self.boosts[-1]:
                    by.append(by[0] * 2)
                for power in range(2, self.size):
                    doubled = self.boosts[power] - self.boosts[power - 1]
                    limbs.multiply(buffer[power - 2], by[doubled], buffer[power - 1])

    def _weigh(self, columns: Array, weights: Array) -> Array:
        out = np.empty_like(columns)
        np.multiply(weights, 2.0 ** (BITS - self.weight_exponent), out=out[-1, -1])
        limbs.split(out[-1])
        by = limbs.multiplier(out[-1])
        for column, product in zip(columns[:-1], out, strict=False):
            limbs.multiply(column, by, product)
        return out

    def _hankel(self, totals: Integers) -> Integers:
        """The matrix, from the sums of the powers 0 to 2·degree."""
        boosts, top = self.boosts, self.boosts[-1]
        with_one, with_top = totals[-1].tolist(), totals[0].tolist()
        powers = [with_one[-1] << 2 * top]
        powers += [with_one[k - 1] << 2 * top - boosts[k] for k in range(1, self.size)]
        powers += [with_top[k - 1] << top - boosts[k] for k in range(1, self.size)]
        gram: Integers = np.array(powers, dtype=object)[_index_sums(self.size)]
        if top:
            gram >>= np.array([[2 * top - i - j for j in boosts] for i in boosts], dtype=object)
        return gram


@cache
def _index_sums(size: int) -> Indices:
    return np.add.outer(np.arange(size), np.arange(size))


def _load(values: Array, scales: list[Scale], out: Array) -> None:
    """The limbs of each row of values, shifted and scaled."""
    factors = [2.0 ** (BITS - scale.exponent) for scale in scales]
    centres = [scale.centre * factor for scale, factor in zip(scales, factors, strict=True)]
    columns = np.array([factors, centres])[:, :, None]
    np.multiply(values, columns[0], out=out[:, -1])
    limbs.split(out)
    # Subtracting limb by limb is exact, where values − centre would round.
    if all(map(float.is_integer, centres)):
        out[:, 0] -= columns[1]
    else:
        shift = np.repeat(columns[1][:, None], out.shape[1], axis=1)
        limbs.split(shift)
        out -= shift
