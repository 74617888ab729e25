"""Convex quadratic and linear programmes, solved and then checked."""

from xlfit.core.qp.failures import Constraint, InfeasibleError, NonconvexError, UnboundedError
from xlfit.core.qp.frontier import Portfolio, efficient_frontier
from xlfit.core.qp.result import ConstraintGroup, QPResult
from xlfit.core.qp.solve import solve_qp

__all__ = [
    "Constraint",
    "ConstraintGroup",
    "InfeasibleError",
    "NonconvexError",
    "Portfolio",
    "QPResult",
    "UnboundedError",
    "efficient_frontier",
    "solve_qp",
]
