"""The Taylor series of formulas about a point, with true zeros left out."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from math import comb

from xlfit.core.formula import (
    Binary,
    Expression,
    Name,
    Number,
    Unary,
    differentiate,
    operands,
    walk,
)
from xlfit.core.lagrange.budget import Budget, ExhaustedError
from xlfit.core.lagrange.polynomial import HIGHEST_DEGREE, VARIABLES, degree
from xlfit.core.lagrange.precise import NOUGHT, UNIT, Evaluator, power_value, total

Series = dict[int, Decimal]

_MOST_TERMS = 300
_HIGHEST_ORDER = 16


def affordable_order(size: int) -> int:
    """The order at which a series in so many variables has a modest number of terms."""
    orders = range(4, _HIGHEST_ORDER + 1)
    return max((k for k in orders if comb(size + k, k) <= _MOST_TERMS), default=4)


class Expansion:
    """Polynomials are kept whole. Any other function is cut off at `order`, and sets `cut`.

    Raises ExhaustedError where a function has no series.
    """

    def __init__(self, order: int, digits: int, budget: Budget) -> None:
        self.order, self._digits, self._budget = order, digits, budget
        self.cut = False
        self._known: dict[tuple[str, Decimal, int], list[Decimal]] = {}

    def of(self, functions: Sequence[Expression], variables: Mapping[str, Series]) -> list[Series]:
        found: dict[Expression, Series] = {}
        for node in walk(*functions):
            if isinstance(node, Number):
                found[node] = {0: node.decimal} if node.decimal else {}
            elif isinstance(node, Name):
                found[node] = variables[node.name]
            else:
                found[node] = self._combine(node, *(found[part] for part in operands(node)))
        return [self._trimmed(found[function]) for function in functions]

    def add(self, first: Series, second: Series, factor: Decimal = UNIT) -> Series:
        """first + factor·second."""
        self._budget.spend(0.2 * len(first) + len(second))
        result = dict(first)
        for monomial, value in second.items():
            result[monomial] = total(result.get(monomial, NOUGHT), factor * value, self._digits)
        return {monomial: value for monomial, value in result.items() if value}

    def multiply(self, first: Series, second: Series) -> Series:
        self._budget.spend(len(first) * len(second) * (0.4 if self.cut else 1.2))
        if degree(max(first, default=0) + max(second, default=0)) > HIGHEST_DEGREE:
            raise ExhaustedError
        highest = self.order * VARIABLES[0] if self.cut else None
        result: Series = {}
        for left, a in first.items():
            for right, b in second.items():
                monomial = left + right
                if highest is None or monomial <= highest:
                    result[monomial] = total(result.get(monomial, NOUGHT), a * b, self._digits)
        return {monomial: value for monomial, value in result.items() if value}

    def _trimmed(self, series: Series) -> Series:
        return {m: value for m, value in series.items() if not self.cut or degree(m) <= self.order}

    def _combine(self, node: Expression, first: Series, second: Series | None = None) -> Series:
        if isinstance(node, Unary):
            if node.function == "neg":
                return self.add({}, first, -UNIT)
            return self._function(node.function, first)
        assert isinstance(node, Binary) and second is not None
        match node.operator:
            case "+" | "-":
                return self.add(first, second, UNIT if node.operator == "+" else -UNIT)
            case "*":
                return self.multiply(first, second)
            case "/":
                return self.multiply(first, self._power(second, -UNIT))
            case _ if not any(second):
                return self._power(first, second.get(0, NOUGHT))
        return self._function("exp", self.multiply(second, self._function("ln", first)))

    def _power(self, base: Series, exponent: Decimal) -> Series:
        if 0 <= exponent <= HIGHEST_DEGREE and exponent == int(exponent):
            result = {0: UNIT}
            for _ in range(int(exponent)):
                result = self.multiply(result, base)
            return result
        centre = base.get(0, NOUGHT)
        if not centre:
            raise ExhaustedError
        coefficients = [power_value(centre, exponent)]
        for k in range(self.order):
            coefficients.append(coefficients[-1] * (exponent - k) / ((k + 1) * centre))
        return self._compose(coefficients, base)

    def _function(self, name: str, argument: Series) -> Series:
        if name == "sqrt":
            return self._power(argument, UNIT / 2)
        key = name, argument.get(0, NOUGHT), self.order if any(argument) else 0
        if key not in self._known:
            self._known[key] = self._coefficients(*key)
        return self._compose(self._known[key], argument)

    def _coefficients(self, name: str, centre: Decimal, order: int) -> list[Decimal]:
        """A function's series is the integral of its slope's, which needs one order less."""
        self._budget.spend(150)
        function, step = Unary(name, Name("u")), VARIABLES[0]
        value = Evaluator([function], ["u"])([centre], self._digits)
        if not order:
            return value
        lower = Expansion(order - 1, self._digits, self._budget)
        lower._known = self._known
        (slope,) = lower.of([differentiate(function, "u")], {"u": {0: centre, step: UNIT}})
        return value + [slope.get(k * step, NOUGHT) / (k + 1) for k in range(order)]

    def _compose(self, coefficients: Sequence[Decimal], argument: Series) -> Series:
        """Σ cₖ·(argument − its constant)ᵏ."""
        if not all(coefficient.is_finite() for coefficient in coefficients):
            raise ExhaustedError
        change = {monomial: value for monomial, value in argument.items() if monomial}
        self.cut |= bool(change)
        result: Series = {}
        power = {0: UNIT}
        for coefficient in coefficients:
            result = self.add(result, power, coefficient)
            power = self.multiply(power, change)
        return result
