"""The Python interface to quadratic programming."""

import numpy as np
from numpy.typing import ArrayLike

from xlfit.core.qp.convexity import classify
from xlfit.core.qp.inputs import read_problem
from xlfit.core.qp.optimum import find_optimum
from xlfit.core.qp.result import QPResult
from xlfit.core.qp.threads import suitable_threads


def solve_qp(
    quadratic: ArrayLike | None,
    linear: ArrayLike | None = None,
    a_ineq: ArrayLike | None = None,
    b_ineq: ArrayLike | None = None,
    a_eq: ArrayLike | None = None,
    b_eq: ArrayLike | None = None,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    *,
    maximize: bool = False,
) -> QPResult:
    """Minimise ½x'Qx + R'x subject to a_ineq·x ≤ b_ineq, a_eq·x = b_eq and lower ≤ x ≤ upper.

    Q is `quadratic`, or None for a linear programme, and R is `linear`. One number bounds every
    variable. None or NaN in an array is a blank cell: 0 in a matrix, and no bound in a bound.

    Raises InputError for malformed input, and InfeasibleError, UnboundedError or NonconvexError
    (all kinds of NoAnswerError) where there is no optimum.
    """
    with np.errstate(all="ignore"):
        problem = read_problem(
            quadratic, linear, a_ineq, b_ineq, a_eq, b_eq, lower, upper, maximize
        )
        with suitable_threads(problem.variables):
            shape = classify(problem)
            return QPResult.of(problem, find_optimum(problem, shape), shape, maximize)
