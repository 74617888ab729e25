"""Nonlinear least squares with no starting values, for one curve or for a plate of them."""

from xlfit.core.fitting.nonlinear.fit import fit_many, fit_nonlinear

__all__ = ["fit_many", "fit_nonlinear"]
