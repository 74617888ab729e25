"""A first attempt at a fit, in doubles alone. It is enough for well-spread, noisy data.

The solution of the normal equations in doubles is rounded to 26 bits, so that its product with
the whole-number part of `quick_sums` is exact. One step of refinement then reaches the
precision of the sums. The error estimate is `solve`'s, with norms in place of sensitivities.
Where it does not pass, there is no answer here.
"""

from functools import cache
from math import frexp, ldexp
from operator import mul
from typing import NamedTuple

import numpy as np

from xlfit.core.arrays import Array
from xlfit.core.fitting.linear.basis import ChebyshevBasis, ColumnBasis
from xlfit.core.fitting.linear.curve import LinearCurve, linear_equation
from xlfit.core.fitting.linear.dyadic import divide_by_nodes
from xlfit.core.fitting.linear.quick_sums import FEW_ROWS, STRETCH_BITS, quick_sums
from xlfit.core.fitting.linear.scales import Scale, column_scales, scale_of
from xlfit.core.fitting.linear.solve import COEFFICIENT_TOLERANCE, STATISTIC_TOLERANCE
from xlfit.core.fitting.result import ROUNDING_TOLERANCE, Observations

_CORRECTION_BITS = 64
_MOST_CONDITION = 1e8
_MOST_CONDITION_FOR_COVARIANCE = 1e5
# Within these, no coefficient or bound below can overflow or underflow.
_MOST_EXPONENT = 300
_MOST_OFFSET = 1e7


class Attempt(NamedTuple):
    parameters: list[float]
    rss: float = np.nan
    curve: LinearCurve | None = None


def attempt(
    data: Observations, degree: int | None, origin: float | None, statistics: bool
) -> Attempt | None:
    """A model with an intercept. With no origin, its parameters also survive being rounded."""
    xs, y = column_scales(data.x), scale_of(data.y)
    shift = origin or 0.0
    for x in xs:
        if not x.reach > 0.25 or abs(x.exponent) * (degree or 1) + abs(y.exponent) > _MOST_EXPONENT:
            return None
        if abs(x.centre) + abs(shift) > ldexp(_MOST_OFFSET, x.exponent):
            return None
    powers = None if degree == 1 else degree
    stretch = int((1 << STRETCH_BITS) / xs[0].reach) if powers else 0
    system, error, scale = quick_sums(data, xs, y, powers, stretch)

    whole = system[0] + system[1]
    try:
        inverse = np.linalg.inv(whole[:-1, :-1])
    except np.linalg.LinAlgError:
        return None
    diagonal = inverse.diagonal().tolist()
    trace = sum(diagonal)
    most = _MOST_CONDITION_FOR_COVARIANCE if statistics else _MOST_CONDITION
    if not (min(diagonal) > 0 and trace * 2.0**26 < most):
        return None
    first = inverse.dot(whole[-1, :-1]).tolist()
    reach = 1 + sum(map(abs, first))
    places = 26 - frexp(reach)[1]
    one = 2.0**places
    rounded = [round(value * one) for value in first]
    trial = np.array([*rounded, -one])
    parts = system.dot(trial)
    residual = parts[0] + parts[1]
    excess = inverse.dot(residual[:-1])
    scaled = [
        (value << _CORRECTION_BITS) - int(over * 2.0**_CORRECTION_BITS)
        for value, over in zip(rounded, excess.tolist(), strict=True)
    ]
    exponent = y.exponent - places - _CORRECTION_BITS
    scaled[0] += int(ldexp(y.centre, -exponent))

    # The residual's small part and the correction round too, at about 2⁻⁵² of the unit.
    error = (error + 2.0**-51) * reach
    # For a small fit, a loose bound on the largest row sum is good enough, and sooner had.
    small = len(first) < 7 and len(data.y) <= FEW_ROWS
    norm = 2 * trace if small else float(np.abs(inverse).sum(axis=1).max())
    bound = ldexp(error * norm / COEFFICIENT_TOLERANCE, y.exponent)
    if powers is None:
        parameters, terms = _of_columns(scaled, exponent, bound, xs, shift)
    else:
        parameters, terms = _of_powers(scaled, exponent, bound, xs[0], stretch, shift)
    if not parameters or (
        origin is None and terms * 2.0**-53 > ROUNDING_TOLERANCE * (y.high - y.low)
    ):
        return None
    if not statistics:
        return Attempt(parameters)

    square = float(trial.dot(residual) - excess.dot(residual[:-1])) / (one * one)
    if not error * reach < STATISTIC_TOLERANCE * square or not 1e-100 < scale < 1e100:
        return None
    basis: ChebyshevBasis | ColumnBasis
    if powers is None:
        centres, units = np.array([[x.centre for x in xs], [2.0**-x.exponent for x in xs]])
        basis = ColumnBasis(centres, units)
    else:
        basis = ChebyshevBasis(xs[0].centre, _unit(xs[0], stretch), powers)
    factor = np.asarray(np.linalg.cholesky(inverse * scale), dtype=float)
    coefficients: Array = np.array([ldexp(value, exponent) for value in scaled])
    text = linear_equation(parameters, degree, shift)
    curve = LinearCurve(basis, coefficients, factor, basis.powers(shift).dot(factor), text)
    return Attempt(parameters, ldexp(square, 2 * y.exponent) / scale, curve)


def _unit(x: Scale, stretch: int) -> float:
    return ldexp(stretch, -STRETCH_BITS - x.exponent)


Converted = tuple[list[float], float]
"""The parameters, or none if `bound` on the solution outweighs one; and their terms' size."""


def _of_columns(
    scaled: list[int], exponent: int, bound: float, xs: list[Scale], origin: float
) -> Converted:
    values, terms, leverage = [0.0], 0.0, 1.0
    constant, shared = scaled[0], 0
    for slope, x in zip(scaled[1:], xs, strict=True):
        value = ldexp(slope, exponent)
        if not abs(value) >= bound:
            return [], terms
        node, places = x.locate(origin)
        if places > shared:
            constant, shared = constant << places - shared, places
        constant += slope * node << shared - places
        unit = 2.0**-x.exponent
        values.append(value * unit)
        leverage += abs(origin - x.centre) * unit
        terms += abs(value * unit) * x.extent(origin)
    values[0] = ldexp(constant / (1 << shared), exponent)
    return values if abs(values[0]) >= bound * leverage else [], terms + abs(values[0])


def _of_powers(
    scaled: list[int], exponent: int, bound: float, x: Scale, stretch: int, origin: float
) -> Converted:
    degree = len(scaled) - 1
    table, slopes = _chebyshev_tables(degree)
    node, places = x.locate(origin)
    places += STRETCH_BITS
    exact = [sum(map(mul, row, scaled)) << places * above for above, row in table]
    divide_by_nodes(exact, [node * stretch] * degree)
    unit = _unit(x, stretch)
    distance, extent = max(abs(origin - x.centre) * unit, 1.0), x.extent(origin)
    # Beyond the interval, each further degree multiplies a derivative of Tₖ by at most this.
    growth = distance + (distance * distance - 1) ** 0.5
    values, terms, above = [], 0.0, places * degree
    bound *= growth**degree
    stretched, size = 1, 1.0
    for integer, slope in zip(exact, slopes, strict=True):
        value = ldexp(integer * stretched / (1 << above), exponent)
        if not abs(value) >= bound * slope:
            return [], terms
        values.append(value)
        terms += abs(value) * size
        stretched, size, above = stretched * stretch, size * extent, above - places
        bound *= unit / growth
        exponent -= STRETCH_BITS + x.exponent
    return values, terms


@cache
def _chebyshev_tables(degree: int) -> tuple[list[tuple[int, list[int]]], list[float]]:
    """For each power: how many lie above it, and its coefficient in every Tₖ; then the sum of
    its coefficients in every Tₖ(1 + t).
    """
    basis = ChebyshevBasis(0.0, 1.0, degree)
    table = [list(map(int, row)) for row in basis.powers(0.0).tolist()]
    slopes: list[float] = basis.powers(1.0).sum(axis=1).tolist()
    return [(degree - power, row) for power, row in enumerate(table)], slopes
