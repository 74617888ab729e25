"""Linear least squares, to the last digits that the data's doubles define.

`quick` settles most fits in doubles. For the rest,
`moments` sums the normal equations to a chosen precision, `normal` solves them in integers,
and `solve` raises the precision until an error estimate passes every coefficient.
"""

from xlfit.core.fitting.linear.fits import (
    fit_linear,
    fit_polynomial,
    linear_coefficients,
    polynomial_coefficients,
)

__all__ = ["fit_linear", "fit_polynomial", "linear_coefficients", "polynomial_coefficients"]
