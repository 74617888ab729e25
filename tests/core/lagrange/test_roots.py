from decimal import localcontext
from fractions import Fraction

import pytest
import sympy

from xlfit.core.lagrange.budget import Budget
from xlfit.core.lagrange.exact.roots import real_solutions
from xlfit.core.lagrange.precise import CONTEXT

T = sympy.Symbol("T")


@pytest.mark.parametrize(
    "roots",
    [
        [0],
        [-3, -2, -1, 0, 1, 2, 3, Fraction(1, 2), Fraction(3, 2)],
        [1, 1 + Fraction(1, 10**40), 1 + Fraction(2, 10**40)],
        [Fraction(1, 10**30), Fraction(3, 10**30), -(10**30), 7, 10**50],
    ],
)
def test_real_roots_are_told_from_a_nearly_real_pair(roots):
    q = sympy.Poly(sympy.prod(T - root for root in roots) * (10**80 * (T - 5) ** 2 + 1), T)
    q = q.clear_denoms(convert=True)[1]
    # With R = T·q′, the solution R/q′ is the root itself.
    polynomials = [[int(value) for value in p.all_coeffs()] for p in (q, q.diff() * T)]
    with localcontext(CONTEXT):
        found = sorted(Fraction(x) for (x,) in real_solutions(polynomials, 60, Budget(1e7)))
    assert len(found) == len(roots)
    assert all(abs(x - r) * 10**60 <= abs(r) for x, r in zip(found, sorted(roots), strict=True))
