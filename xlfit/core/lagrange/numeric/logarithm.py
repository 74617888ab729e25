"""The logarithm of a steep product, in which its critical points are easy to find.

Where f is not 0, ∇ln|f| = ∇f/f, so the two have the same critical points on any face. But
x⁵⁰·exp(−x) is flat to Newton's method outside a narrow band, and pⁿ(1 − p)ᵐ underflows, while
their logarithms are gentle sums.
"""

from xlfit.core.formula import (
    ONE,
    PERIODIC,
    ZERO,
    Binary,
    Expression,
    Unary,
    add,
    multiply,
    negate,
    walk,
)
from xlfit.core.lagrange.problem import Problem

_STEEP_POWER = 8


def steep_logarithm(problem: Problem) -> Expression | None:
    """ln|f| less a constant, if f has an exponential or a high power as a factor."""
    constants = problem.precise_values.constants
    calls = (n for n in walk(*problem.functions) if isinstance(n, Unary) and n not in constants)
    # Two searches would each keep a different share of endless periodic points.
    if any(call.function in PERIODIC for call in calls):
        return None
    logarithm: Expression = ZERO
    pending: list[tuple[Expression, Expression]] = [(problem.functions[0], ONE)]
    steep = False
    while pending:
        node, weight = pending.pop()
        match node:
            case _ if node in constants and weight is ONE:
                pass
            case Binary("*" | "/" as operator, left, right):
                pending += (left, weight), (right, weight if operator == "*" else negate(weight))
            case Binary("^", base, exponent):
                steep |= exponent not in constants or abs(constants[exponent]) >= _STEEP_POWER
                pending.append((base, multiply(weight, exponent)))
            case Unary("neg", operand):
                pending.append((operand, weight))
            case Unary("exp", exponent):
                steep |= node not in constants
                logarithm = add(logarithm, multiply(weight, exponent))
            case _:
                logarithm = add(logarithm, multiply(weight, Unary("ln", Unary("abs", node))))
    return logarithm if steep else None
