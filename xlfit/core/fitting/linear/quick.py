"""A first attempt at the coefficients, in doubles alone. It is enough for well-spread data.

Each column is a whole-number head of 20 bits and a tail (`limbs` at depth 1, unrolled), so the
sums of the normal equations are good to 73 bits. A polynomial's columns are Chebyshev's, which
keeps the matrix well conditioned; since 2·Tᵢ·Tⱼ = Tᵢ₊ⱼ + T|ᵢ₋ⱼ|, the products of every column
with 1, T_degree and y give all of it. The sums are cut into a 25-bit part and the rest, and the
solution in doubles is rounded to 26 bits, so that the large part of its residual is exact. One
step of refinement then reaches the precision of the sums.

The error estimate is `solve`'s, with norms in place of sensitivities. Where it does not pass,
there is no answer here. Small fits are all overhead, so numpy is called as seldom as can be.
"""

from functools import cache
from math import frexp, ldexp
from operator import mul

import numpy as np
from numpy import multiply, rint

from xlfit.core.arrays import Array
from xlfit.core.fitting.linear import limbs
from xlfit.core.fitting.linear.dyadic import divide_by_nodes
from xlfit.core.fitting.linear.limbs import BITS, RADIX
from xlfit.core.fitting.linear.scales import Scale, column_scales, load, scale_of
from xlfit.core.fitting.linear.solve import COEFFICIENT_TOLERANCE
from xlfit.core.fitting.result import ROUNDING_TOLERANCE, Observations

# t is stretched by a number of this many binary places, to fill the interval of the polynomials.
_STRETCH_BITS = 5
_CORRECTION_BITS = 64
_MOST_CONDITION = 1e8
# Within these, no coefficient or bound below can overflow or underflow.
_MOST_EXPONENT = 300
_MOST_OFFSET = 1e7


def quick_coefficients(
    data: Observations, degree: int | None, origin: float | None
) -> list[float] | None:
    """Of a model with an intercept. With no origin, they also survive being rounded."""
    xs, y = column_scales(data.x), scale_of(data.y)
    shift = origin or 0.0
    for x in xs:
        if not x.reach > 0.25 or abs(x.exponent) * (degree or 1) + abs(y.exponent) > _MOST_EXPONENT:
            return None
        if abs(x.centre) + abs(shift) > ldexp(_MOST_OFFSET, x.exponent):
            return None
    if degree == 1:
        degree = None
    stretch = int((1 << _STRETCH_BITS) / xs[0].reach) if degree else 0
    system, error = _normal_equations(data, xs, y, degree, stretch)
    solved = _solve(system, error)
    if solved is None:
        return None
    scaled, bits, bound = solved
    scaled[0] += int(ldexp(y.centre, bits - y.exponent))
    bound = ldexp(bound / COEFFICIENT_TOLERANCE, y.exponent)
    if degree is None:
        values, floors, extents = _of_columns(scaled, y.exponent - bits, xs, shift)
    else:
        values, floors, extents = _of_powers(scaled, y.exponent - bits, xs[0], stretch, shift)
    terms = 0.0
    for value, floor, extent in zip(values, floors, extents, strict=True):
        if not abs(value) >= bound * floor:
            return None
        terms += abs(value) * extent
    if origin is None and terms * 2.0**-53 > ROUNDING_TOLERANCE * (y.high - y.low):
        return None
    return values


def _normal_equations(
    data: Observations, xs: list[Scale], y: Scale, degree: int | None, stretch: int
) -> tuple[Array, float]:
    """[G | g] as whole numbers and a remainder, and the error of an entry, in the same unit."""
    rows, weights = len(data.y), data.weights
    # The buffer holds a head and a tail for each column other than 1, then for y, then for 1.
    count = (degree or len(xs)) + 2
    step = limbs.block_rows(count, depth=1)
    unit = 2.0 ** (25 - 2 * BITS - rows.bit_length())
    if weights is not None:
        weight_factor = 2.0 ** (BITS - max(frexp(weights.item(weights.argmax()))[1], -1000))
    sums: Array | None = None
    for start in range(0, rows, step):
        end = min(start + step, rows)
        if not start or end == rows:
            buffer = np.zeros((2 * count, end - start))
            buffer[-2] = RADIX
        _load(data.y[start:end], y, buffer[-4], buffer[-3])
        if len(xs) == 1:
            _load(data.x[start:end, 0], xs[0], buffer[0], buffer[1])
        else:
            load(data.x[start:end].T, xs, buffer[:-4].reshape(len(xs), 2, -1))
        left = buffer
        if degree:
            _chebyshev(list(buffer), stretch)
            left = buffer[-6:]
        if weights is not None:
            left = limbs.weigh(left.reshape(-1, 2, end - start), weights[start:end] * weight_factor)
            left = left.reshape(-1, end - start)
        if len(left) == 6 and end - start > 256:
            # BLAS spends longer packing so thin a matrix than multiplying it, so use vectors.
            products = (buffer @ left[:, :, None])[:, :, 0]
        else:
            products = left.dot(buffer.T)
        block = np.empty((2, *products.shape))
        high, low = block
        multiply(products, unit, low)
        low -= rint(low, high)
        if sums is not None:
            block += sums
        sums = block
    assert sums is not None
    coherent = 0.0
    if rows > 256:
        coherent = float(np.abs(sums.sum(axis=0)[::2, 1::2]).max()) / (unit * RADIX)
    growth = (degree or 0) ** 2 // 2 + 1
    error = limbs.rounding(rows, growth, coherent or rows / 16, depth=1) * RADIX**2 * unit
    size = count - 1
    if len(sums[0]) == 6:
        return sums.reshape(2, -1).dot(_assembly(size - 1)).reshape(2, size, -1), 2 * error
    order = np.arange(-1, size)
    pairs = sums[:, ::2] + sums[:, 1::2]
    return (pairs[:, :, ::2] + pairs[:, :, 1::2]).take(order[:-1], 1).take(order, 2), error


def _load(values: Array, scale: Scale, head: Array, tail: Array) -> None:
    factor = 2.0 ** (BITS - scale.exponent)
    multiply(values, factor, tail)
    tail -= rint(tail, head)
    head -= scale.centre * factor


def _chebyshev(rows: list[Array], stretch: int) -> None:
    """From t in the first two rows, T₁ to T_degree of the stretched t."""
    head, tail = rows[:2]
    factor = stretch / (1 << _STRETCH_BITS)
    work = head * factor
    tail *= factor
    work -= rint(work, head)
    tail += work
    by_head, by_tail = head * (2 / RADIX), tail * (2 / RADIX)
    by_all = by_head + by_tail
    for k in range(2, len(rows) - 4, 2):
        new_head, new_tail = rows[k], rows[k + 1]
        multiply(head, by_head, new_tail)
        new_tail -= rint(new_tail, new_head)
        new_tail += multiply(head, by_tail, work)
        new_tail += multiply(tail, by_all, work)
        new_head -= rows[k - 4]
        if k > 2:
            new_tail -= rows[k - 3]
        head, tail = new_head, new_tail


@cache
def _assembly(degree: int) -> Array:
    """The matrix that takes the products with T_degree, y and 1 to twice [G | g]."""
    count = degree + 2
    units = np.eye(12 * count).reshape(-1, 3, 2, count, 2).sum(axis=(2, 4))
    top, with_y, with_one = np.roll(units, 1, axis=2).transpose(1, 2, 0)
    sums = [*with_one[:-1], *(2 * top[k] - with_one[degree - k] for k in range(1, degree + 1))]
    orders = range(degree + 1)
    rows = [[*(sums[i + j] + sums[abs(i - j)] for j in orders), 2 * with_y[i]] for i in orders]
    return np.array(rows).reshape(-1, 12 * count).T.copy()


def _solve(system: Array, error: float) -> tuple[list[int], int, float] | None:
    """The solution as integers, their binary places, and a bound on each one's error."""
    whole = system[0] + system[1]
    try:
        inverse = np.linalg.inv(whole[:, :-1])
    except np.linalg.LinAlgError:
        return None
    diagonal = inverse.diagonal().tolist()
    trace = sum(diagonal)
    if not (min(diagonal) > 0 and trace * 2.0**26 < _MOST_CONDITION):
        return None
    first = inverse.dot(whole[:, -1]).tolist()
    reach = 1 + sum(map(abs, first))
    places = 26 - frexp(reach)[1]
    one = 2.0**places
    rounded = [round(value * one) for value in first]
    residual = system.dot(np.array([*rounded, -one]))
    excess = inverse.dot(residual[0] + residual[1]).tolist()
    scaled = [
        (value << _CORRECTION_BITS) - int(over * 2.0**_CORRECTION_BITS)
        for value, over in zip(rounded, excess, strict=True)
    ]
    # For a few columns, a loose bound on the largest row sum is good enough, and sooner had.
    norm = trace * 2 if len(first) < 7 else float(np.abs(inverse).sum(axis=1).max())
    # The residual's small part and the correction each round at about 2⁻⁵² of the unit.
    return scaled, places + _CORRECTION_BITS, (error + 2.0**-50) * reach * norm


Converted = tuple[list[float], list[float], list[float]]
"""Each coefficient, how far a unit error in the solution can move it, and its largest column."""


def _of_columns(scaled: list[int], exponent: int, xs: list[Scale], origin: float) -> Converted:
    values, floors, extents = [0.0], [1.0], [1.0]
    constant, shared = scaled[0], 0
    for slope, x in zip(scaled[1:], xs, strict=True):
        node, places = x.locate(origin)
        if places > shared:
            constant, shared = constant << places - shared, places
        constant += slope * node << shared - places
        unit = 2.0**-x.exponent
        values.append(ldexp(slope, exponent) * unit)
        floors.append(unit)
        floors[0] += abs(origin - x.centre) * unit
        extents.append(x.extent(origin))
    values[0] = ldexp(constant / (1 << shared), exponent)
    return values, floors, extents


def _of_powers(
    scaled: list[int], exponent: int, x: Scale, stretch: int, origin: float
) -> Converted:
    degree = len(scaled) - 1
    coefficients, slopes = _chebyshev_tables(degree)
    node, places = x.locate(origin)
    node, places = node * stretch, places + _STRETCH_BITS
    terms = [sum(map(mul, row, scaled)) << places * (degree - k) for k, row in coefficients]
    divide_by_nodes(terms, [node] * degree)
    unit = ldexp(stretch, -_STRETCH_BITS - x.exponent)
    distance, extent = max(abs(origin - x.centre) * unit, 1.0), x.extent(origin)
    # Beyond the interval, each further degree multiplies a derivative of Tₖ by at most this.
    growth = distance + (distance * distance - 1) ** 0.5
    values, floors, extents = [], [], []
    for k, term in enumerate(terms):
        value = term * stretch**k / (1 << places * (degree - k))
        values.append(ldexp(value, exponent - k * (_STRETCH_BITS + x.exponent)))
        floors.append(slopes[k] * growth ** (degree - k) * unit**k)
        extents.append(extent**k)
    return values, floors, extents


@cache
def _chebyshev_tables(degree: int) -> tuple[list[tuple[int, list[int]]], list[float]]:
    """For each power, its coefficient in every Tₖ, and the sum of those in Tₖ(1 + t)."""
    columns = [np.polynomial.chebyshev.cheb2poly(unit) for unit in np.eye(degree + 1)]
    table = [[int(c[k]) if k < len(c) else 0 for c in columns] for k in range(degree + 1)]
    at_one = [np.array(row, dtype=object) for row in table]
    divide_by_nodes(at_one, [1] * degree)
    return list(enumerate(table)), [float(sum(row)) for row in at_one]
