"""The normal equations to 73 bits, in doubles alone: `limbs` at depth 1, unrolled.

Each column is a whole-number head and a tail. A polynomial's columns are Chebyshev's, which keep
the matrix well conditioned; since 2·Tᵢ·Tⱼ = Tᵢ₊ⱼ + T|ᵢ₋ⱼ|, the products of every column with 1,
T_degree and y give all of it. Small fits are all overhead, so numpy is called as seldom as can be.
"""

from functools import cache
from math import frexp

import numpy as np
from numpy import multiply, rint

from xlfit.core.arrays import Array
from xlfit.core.fitting.linear import limbs
from xlfit.core.fitting.linear.limbs import BITS, RADIX
from xlfit.core.fitting.linear.scales import Scale, load
from xlfit.core.fitting.result import Observations

# t is stretched by a number of this many binary places, to fill the interval of the polynomials.
STRETCH_BITS = 5
FEW_ROWS = 256


def quick_sums(
    data: Observations, xs: list[Scale], y: Scale, degree: int | None, stretch: int
) -> tuple[Array, float, float]:
    """The inner products of 1, the other columns and y, with their error and their scale.

    They come as two matrices that add up to the true ones times that scale. The first holds
    whole numbers of up to 27 bits. The error is in any entry, in the same unit.
    """
    rows, weights = len(data.y), data.weights
    # The buffer holds a head and a tail for each column other than 1, then for y, then for 1.
    count = (degree or len(xs)) + 2
    step = rows if rows <= FEW_ROWS else limbs.block_rows(count, depth=1)
    unit = 2.0 ** (25 - 2 * BITS - rows.bit_length())
    lighten = 1.0
    if weights is not None:
        lighten = 2.0 ** -max(frexp(weights.item(weights.argmax()))[1], -1000)
    sums: Array | None = None
    for start in range(0, rows, step):
        block = slice(start, start + step)
        if not start or start + step > rows:
            buffer = np.zeros((2 * count, min(step, rows - start)))
            vectors = list(buffer) if len(xs) == 1 else list(buffer[-4:])
            vectors[-2].fill(RADIX)
        _load(data.y[block], y, vectors[-4], vectors[-3])
        left = buffer
        if len(xs) > 1:
            load(data.x[block].T, xs, buffer[:-4].reshape(len(xs), 2, -1))
        else:
            _load(data.x[block, 0], xs[0], vectors[0], vectors[1])
            if degree:
                _chebyshev(vectors, stretch)
                left = buffer[-6:]
        if weights is not None:
            pairs = left.reshape(len(left) // 2, 2, -1)
            left = limbs.weigh(pairs, weights[block] * (RADIX * lighten)).reshape(left.shape)
        parts = np.empty((2, len(left), len(buffer)))
        high, low = parts[0], parts[1]
        if len(xs) == 1 and rows > FEW_ROWS:
            # BLAS spends longer packing so thin a matrix than multiplying it, so use vectors.
            np.matmul(buffer, left[:, :, None], low[:, :, None])
        else:
            left.dot(buffer.T, low)
        low *= unit
        low -= rint(low, high)
        if sums is not None:
            parts += sums
        sums = parts
    assert sums is not None
    coherent = rows / 16
    if rows > FEW_ROWS:
        coherent = float(np.abs(sums[0, ::2, 1::2] + sums[1, ::2, 1::2]).max()) / (unit * RADIX)
    unit *= RADIX * RADIX
    error = limbs.rounding(rows, (degree or 0) ** 2 // 2 + 1, coherent, depth=1) * unit
    if len(xs) == 1:
        doubled = sums.reshape(2, -1).dot(_assembly(count - 2)).reshape(2, count, count)
        return doubled, 2 * error, 2 * unit * lighten
    if count < 8:
        return (
            sums.reshape(2, -1).dot(_folding(count)).reshape(2, count, -1),
            error,
            unit * lighten,
        )
    return _fold(sums), error, unit * lighten


def _load(values: Array, scale: Scale, head: Array, tail: Array) -> None:
    factor = 2.0 ** (BITS - scale.exponent)
    multiply(values, factor, tail)
    tail -= rint(tail, head)
    head -= scale.centre * factor


def _chebyshev(vectors: list[Array], stretch: int) -> None:
    """From t in the first two vectors, T₁ to T_degree of the stretched t."""
    head, tail = vectors[:2]
    # numpy takes an array as it is, where it would convert a Python number at every call.
    factor = np.array(stretch / (1 << STRETCH_BITS))
    work = head * factor
    tail *= factor
    work -= rint(work, head)
    tail += work
    by_head, by_tail = head * _TWICE, tail * _TWICE
    by_all = by_head + by_tail
    for k in range(2, len(vectors) - 4, 2):
        new_head, new_tail = vectors[k], vectors[k + 1]
        multiply(head, by_head, new_tail)
        new_tail -= rint(new_tail, new_head)
        new_tail += multiply(head, by_tail, work)
        new_tail += multiply(tail, by_all, work)
        new_head -= vectors[k - 4]
        if k > 2:
            new_tail -= vectors[k - 3]
        head, tail = new_head, new_tail


_TWICE = np.array(2 / RADIX)


def _fold(products: Array) -> Array:
    """Add up the products of heads and tails, and put the column 1 first."""
    pairs = products[:, ::2] + products[:, 1::2]
    whole = pairs[:, :, ::2] + pairs[:, :, 1::2]
    return whole.take(np.arange(-1, whole.shape[1] - 1), 1).take(
        np.arange(-1, whole.shape[2] - 1), 2
    )


@cache
def _folding(count: int) -> Array:
    """`_fold` as a matrix, which is quicker for a few columns."""
    return _fold(np.eye(4 * count**2).reshape(-1, 2 * count, 2 * count)).reshape(-1, count**2)


@cache
def _assembly(degree: int) -> Array:
    """The matrix that takes the products with T_degree, y and 1 to twice all inner products."""
    count = degree + 2
    with_one, top, with_y = _fold(np.eye(12 * count).reshape(-1, 6, 2 * count)).transpose(1, 2, 0)
    sums = [*with_one[:-1], *(2 * top[k] - with_one[degree - k] for k in range(1, degree + 1))]
    orders = range(degree + 1)
    rows = [[*(sums[i + j] + sums[abs(i - j)] for j in orders), 2 * with_y[i]] for i in orders]
    return np.array([*rows, 2 * with_y]).reshape(-1, 12 * count).T.copy()
