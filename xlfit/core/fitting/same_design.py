"""Linear fits to many y that share their x and weights, from one fit in full.

That fit's design D and covariance factor F give Q = √W·D·F, whose columns are orthonormal. Any
other y then has coordinates z = Qᵀ·√W·y, and parameters R·z, where R is the factor of the reported
parameters. Rounding moves z, and the residuals, by about ε·|√W·y| times the cancellation in
forming Q. A curve for which that would show, such as one with an exact fit or a coefficient of
0, is left to the full solver.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xlfit.core.arrays import EPSILON
from xlfit.core.fitting.linear.curve import LinearCurve, linear_equation
from xlfit.core.fitting.result import ROUNDING_TOLERANCE, Fit, Observations

_TOLERANCE = 1e-12


def fit_like(first: Fit, degree: int | None, others: Sequence[Observations]) -> list[Fit | None]:
    """The fits of `others`, or None for each that needs the full solver."""
    curve, data = first.curve, first.data
    if first.origin_chosen or first.undetermined or not isinstance(curve, LinearCurve):
        return [None] * len(others)
    roots = np.ones(len(data.y)) if data.weights is None else np.sqrt(data.weights)
    design = roots[:, None] * curve.basis.design(data.x)
    orthonormal = design @ curve.factor
    cancellation = np.linalg.norm(np.abs(design) @ np.abs(curve.factor), axis=0).max()
    ys = np.array([other.y for other in others])
    weighted = ys * roots
    z = weighted @ orthonormal
    # F is rounded, so Q is not quite orthonormal, which one more step makes good.
    z += (weighted - z @ orthonormal.T) @ orthonormal
    residuals = weighted - z @ orthonormal.T
    rss = np.vecdot(residuals, residuals)
    parameters, coefficients = z @ curve.reported_factor.T, z @ curve.factor.T

    floor = cancellation * EPSILON / _TOLERANCE * np.linalg.norm(weighted, axis=1)
    sensitivities = np.hypot.reduce(curve.reported_factor, axis=1)
    extents = np.abs(data.x - first.origin).max(axis=0)
    extents = np.append(1.0, extents) if degree is None else extents ** np.arange(degree + 1)
    sound = (
        (floor * floor < rss)
        & (floor[:, None] * sensitivities <= np.abs(parameters)).all(axis=1)
        & (EPSILON * (np.abs(parameters) @ extents) < ROUNDING_TOLERANCE * np.ptp(ys, axis=1))
    )

    def fit(row: int) -> Fit:
        text = linear_equation(parameters[row].tolist(), degree, first.origin)
        own = replace(curve, coefficients=coefficients[row], text=text)
        return replace(
            first, parameters=parameters[row], data=others[row], curve=own, rss=float(rss[row])
        )

    return [fit(row) if sound[row] else None for row in range(len(others))]
