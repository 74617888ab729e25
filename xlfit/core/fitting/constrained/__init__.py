"""Fits that are linear in their parameters, under constraints or a robust loss."""

from xlfit.core.fitting.constrained.fit import fit_constrained
from xlfit.core.fitting.constrained.text import Bounds, Constraints, parse_constraints

__all__ = ["Bounds", "Constraints", "fit_constrained", "parse_constraints"]
