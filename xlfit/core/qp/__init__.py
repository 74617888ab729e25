"""Convex quadratic and linear programmes, solved and then checked."""

from xlfit.core.qp.failures import Constraint, InfeasibleError, NonconvexError, UnboundedError
from xlfit.core.qp.result import ConstraintGroup, QPResult
from xlfit.core.qp.solve import solve_qp

__all__ = [
    "Constraint",
    "ConstraintGroup",
    "InfeasibleError",
    "NonconvexError",
    "QPResult",
    "UnboundedError",
    "solve_qp",
]
