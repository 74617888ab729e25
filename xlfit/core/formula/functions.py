"""The functions of one argument, with Excel's meanings: how each is computed, and its slope."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from xlfit.core.formula.algebra import add, divide, multiply, negate, power, subtract
from xlfit.core.formula.tree import ONE, TWO, ZERO, Expression, Number, Unary

PERIODIC = frozenset({"sin", "cos", "tan", "cot", "sec", "csc"})


class Function(NamedTuple):
    compute: Callable[[Any], Any]
    slope: Callable[[Expression, Expression], Expression]
    """The derivative, given the argument u and the function's own value f."""


def _over(compute: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda u: np.divide(1.0, compute(u))


def _acot(u: Any) -> Any:
    """Between 0 and π, as in Excel."""
    return np.pi / 2 - np.arctan(u) if np.iscomplexobj(u) else np.arctan2(1.0, u)


def _square(u: Expression) -> Expression:
    return power(u, TWO)


def _one_less_square(u: Expression) -> Expression:
    """1 − u², in the form that keeps its digits near ±1."""
    return multiply(subtract(ONE, u), add(ONE, u))


def _over_root(u: Expression) -> Expression:
    return divide(ONE, Unary("sqrt", u))


FUNCTIONS: dict[str, Function] = {
    "exp": Function(np.exp, lambda u, f: f),
    "ln": Function(np.log, lambda u, f: divide(ONE, u)),
    "log10": Function(np.log10, lambda u, f: divide(divide(ONE, Unary("ln", Number(10))), u)),
    "sqrt": Function(np.sqrt, lambda u, f: divide(Number(0.5), f)),
    "abs": Function(np.abs, lambda u, f: Unary("sign", u)),
    "sign": Function(np.sign, lambda u, f: ZERO),
    "sin": Function(np.sin, lambda u, f: Unary("cos", u)),
    "cos": Function(np.cos, lambda u, f: negate(Unary("sin", u))),
    "tan": Function(np.tan, lambda u, f: add(ONE, _square(f))),
    "cot": Function(_over(np.tan), lambda u, f: negate(add(ONE, _square(f)))),
    "sec": Function(_over(np.cos), lambda u, f: multiply(f, Unary("tan", u))),
    "csc": Function(_over(np.sin), lambda u, f: negate(multiply(f, Unary("cot", u)))),
    "asin": Function(np.arcsin, lambda u, f: _over_root(_one_less_square(u))),
    "acos": Function(np.arccos, lambda u, f: negate(_over_root(_one_less_square(u)))),
    "atan": Function(np.arctan, lambda u, f: divide(ONE, add(ONE, _square(u)))),
    "acot": Function(_acot, lambda u, f: divide(Number(-1), add(ONE, _square(u)))),
    "sinh": Function(np.sinh, lambda u, f: Unary("cosh", u)),
    "cosh": Function(np.cosh, lambda u, f: Unary("sinh", u)),
    "tanh": Function(np.tanh, lambda u, f: _square(Unary("sech", u))),
    "coth": Function(_over(np.tanh), lambda u, f: negate(_square(Unary("csch", u)))),
    "sech": Function(_over(np.cosh), lambda u, f: negate(multiply(f, Unary("tanh", u)))),
    "csch": Function(_over(np.sinh), lambda u, f: negate(multiply(f, Unary("coth", u)))),
    "asinh": Function(np.arcsinh, lambda u, f: _over_root(add(ONE, _square(u)))),
    "acosh": Function(np.arccosh, lambda u, f: _over_root(negate(_one_less_square(u)))),
    "atanh": Function(np.arctanh, lambda u, f: divide(ONE, _one_less_square(u))),
    "acoth": Function(
        lambda u: np.arctanh(np.divide(1.0, u)), lambda u, f: divide(ONE, _one_less_square(u))
    ),
}

# SIGN arises only as the slope of ABS. Its jump would mislead every solver, so it cannot be typed.
ONE_ARGUMENT = frozenset(FUNCTIONS) - {"sign"}
TWO_ARGUMENTS = frozenset({"power", "log"})
