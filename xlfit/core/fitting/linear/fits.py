"""Polynomial and multiple linear fits, as bare coefficients or as a whole `Fit`."""

import math
from fractions import Fraction
from itertools import accumulate

import numpy as np

from xlfit.core import limits
from xlfit.core.arrays import Array
from xlfit.core.errors import NoAnswerError
from xlfit.core.fitting.linear import dyadic, quick
from xlfit.core.fitting.linear.basis import Basis, ColumnBasis, newton_basis
from xlfit.core.fitting.linear.curve import LinearCurve, linear_equation
from xlfit.core.fitting.linear.dyadic import Dyadic
from xlfit.core.fitting.linear.moments import Design
from xlfit.core.fitting.linear.solve import Solution, solve
from xlfit.core.fitting.origin import round_origins
from xlfit.core.fitting.result import ROUNDING_TOLERANCE, Fit, Observations, Settings

OVERFLOW = "The coefficients overflow; rescale x, or move the origin."
_NO_ORIGIN_HELPS = (
    "Rounded to 16 digits, these coefficients miss the fitted curve; use FIT_PREDICT, "
    "a lower degree, or origin=0 to get them anyway."
)


def polynomial_coefficients(data: Observations, degree: int, settings: Settings) -> list[float]:
    """`fit_polynomial(…).parameters`, sooner. It raises where they should not stand bare."""
    limits.DEGREE.check(degree)
    return _bare(data, degree, settings)


def linear_coefficients(data: Observations, settings: Settings) -> list[float]:
    """`fit_linear(…).parameters`, sooner. It raises where they should not stand bare."""
    limits.PREDICTORS.check(data.x.shape[1])
    return _bare(data, None, settings)


def fit_polynomial(data: Observations, degree: int, settings: Settings) -> Fit:
    limits.DEGREE.check(degree)
    return _fit(data, degree, settings)


def fit_linear(data: Observations, settings: Settings) -> Fit:
    limits.PREDICTORS.check(data.x.shape[1])
    return _fit(data, None, settings)


def _attempt(
    data: Observations, degree: int | None, settings: Settings, statistics: bool
) -> quick.Attempt | None:
    """The quick fit, where there is one. Too few points are refused here."""
    rows, columns = data.x.shape
    needed = (columns if degree is None else degree) + settings.intercept
    if not needed:
        raise NoAnswerError("Degree 0 with no intercept leaves nothing to fit; raise the degree.")
    if rows < needed:
        raise NoAnswerError(
            f"There are too few points: {needed} coefficients need at least {needed}, and there "
            f"{'is 1' if rows == 1 else f'are {rows}'}; add points or use fewer terms."
        )
    if settings.intercept and degree != 0:
        return quick.attempt(data, degree, settings.origin, statistics)
    return None


def _names(degree: int | None, count: int) -> tuple[str, ...]:
    return tuple([f"{'b' if degree is None else 'c'}{k}" for k in range(count)])


def _bare(data: Observations, degree: int | None, settings: Settings) -> list[float]:
    if found := _attempt(data, degree, settings, statistics=False):
        return found.parameters
    origin = float(settings.origin or 0)
    design = Design(data, degree, settings.intercept, origin)
    with np.errstate(all="ignore"):
        solution = solve(design, origin, statistics=False)
        if solution.dependence:
            reasons = solution.dependence.reasons(design, origin, _names(degree, design.size))
            raise NoAnswerError(next(iter(reasons.values())))
        values = solution.exact.rounded(solution.exponent)
        if settings.origin is None:
            if not _survives_rounding(solution, values):
                better, usable = _with_better_origin(solution, statistics=False)
                raise NoAnswerError(
                    "Coefficients of raw x are too large or too sensitive to hold in cells; "
                    f"add the option origin={better.origin:.15g} to fit in (x − origin)."
                    if usable
                    else _NO_ORIGIN_HELPS
                )
        elif not _in_range(solution, values):
            raise NoAnswerError(OVERFLOW)
    return values


def _fit(data: Observations, degree: int | None, settings: Settings) -> Fit:
    model, origin = "linear" if degree is None else f"poly{degree}", float(settings.origin or 0)
    found = _attempt(data, degree, settings, statistics=True)
    if found and found.curve:
        count = len(found.parameters)
        parameters = np.array(found.parameters)
        return Fit(
            model, _names(degree, count), parameters, data, found.curve, found.rss, count, origin
        )
    design = Design(data, degree, settings.intercept, origin)
    with np.errstate(all="ignore"):
        solution = solve(design, origin, statistics=True)
        values = solution.exact.rounded(solution.exponent)
        chosen, usable = False, True
        if settings.origin is None and not _survives_rounding(solution, values):
            solution, usable = _with_better_origin(solution, statistics=True)
            values, chosen = solution.exact.rounded(solution.exponent), True
        if not _in_range(solution, values):
            raise NoAnswerError(OVERFLOW)
        names = _names(degree, design.size)
        undetermined = {}
        if solution.dependence:
            undetermined = solution.dependence.reasons(design, solution.origin, names)
        unknown = [name in undetermined for name in names]
        curve = _curve(solution, values)
        curve.reported_factor[unknown] = np.nan
    return Fit(
        model, names, np.where(unknown, np.nan, values), design.data, curve, solution.rss,
        free=len(solution.columns), origin=solution.origin, origin_chosen=chosen,
        centred=design.intercept, undetermined=undetermined,
        notes=() if usable else (_NO_ORIGIN_HELPS,),
    )  # fmt: skip


def _curve(solution: Solution, values: list[float]) -> LinearCurve:
    design, data = solution.design, solution.design.data
    basis: Basis
    if design.degree is None:
        points = [scale.centre for scale in design.xs]
        steps = [0, *(scale.exponent for scale in design.xs)]
        basis = ColumnBasis(np.array(points), 2.0 ** -np.array(steps[1:]))
    else:
        first = None if design.intercept else solution.origin
        basis = newton = newton_basis(data.x[:, 0], data.weights, design.degree, first)
        points, steps = list(newton.nodes), [0, *accumulate(newton.exponents)]

    def in_basis(scaled: list[int] | list[Array]) -> Dyadic:
        integers, exponents = dyadic.rebase(design, scaled, points)
        return Dyadic(integers, [e + step for e, step in zip(exponents, steps, strict=True)])

    factor = np.zeros((design.size, len(solution.columns)), dtype=object)
    factor[solution.columns] = solution.inverse.factor().T
    reported = dyadic.rebase(design, list(factor), [solution.origin] * (design.size - 1))
    # The factor belongs to the scaled weights, so it is divided by the root of their scale.
    halves, odd = divmod(design.weight_exponent, 2)
    exponent, root = -solution.inverse.moments.bits - halves, 0.5 ** (odd / 2)
    return LinearCurve(
        basis,
        np.array(in_basis(solution.scaled).rounded(solution.exponent)),
        in_basis(list(factor)).rounded_rows(exponent) * root,
        reported.rounded_rows(exponent) * root,
        linear_equation(values, design.degree, solution.origin),
        solution.dependence.relations if solution.dependence else None,
    )


def _in_range(solution: Solution, values: list[float]) -> bool:
    pairs = zip(values, solution.exact.integers, strict=True)
    return all(2.3e-308 < abs(value) < math.inf or not exact for value, exact in pairs)


def _survives_rounding(solution: Solution, values: list[float]) -> bool:
    """Whether the coefficients, as doubles, still trace the fitted curve over the data."""
    design, origin = solution.design, solution.origin
    if not _in_range(solution, values):
        return False
    y = design.y
    allowed = ROUNDING_TOLERANCE * ((y.high - y.low) or abs(y.high))
    extents = [scale.extent(origin) for scale in design.xs]
    if design.degree is not None:
        extents = list(accumulate(extents * design.degree, float.__mul__))
    terms = sum(abs(value) * extent for value, extent in zip(values, [1.0, *extents], strict=True))
    if terms * 2.0**-53 <= allowed:
        return True
    errors = [
        Fraction(value) - integer * Fraction(2) ** (exponent + solution.exponent)
        for value, integer, exponent in zip(values, *solution.exact, strict=True)
    ]
    for step in range(5):
        xs = [Fraction(s.low + (s.high - s.low) / 4 * step) - Fraction(origin) for s in design.xs]
        if design.degree is not None:
            xs = [xs[0] ** power for power in range(1, design.size)]
        if abs(errors[0] + sum(e * x for e, x in zip(errors[1:], xs, strict=True))) > allowed:
            return False
    return True


def _with_better_origin(solution: Solution, statistics: bool) -> tuple[Solution, bool]:
    """The fit about an origin near the data, and whether its coefficients survive rounding."""
    design = solution.design
    # With no intercept, another origin would be another model.
    if design.intercept:
        farthest = max(design.xs, key=lambda s: s.offset if s.reach else 0)
        for origin in round_origins(farthest.low, farthest.high):
            moved = solve(design, origin, statistics, after=solution)
            if _survives_rounding(moved, moved.exact.rounded(moved.exponent)):
                return moved, True
    return solution, False
