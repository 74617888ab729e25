"""The Taylor series of a problem's functions about a point, with true zeros left out."""

from collections.abc import Sequence
from decimal import Decimal
from math import comb, factorial

from xlfit.core.formula import Binary, Expression, Name, Unary, differentiate, operands, walk
from xlfit.core.lagrange.budget import Budget, ExhaustedError
from xlfit.core.lagrange.polynomial import VARIABLES, degree
from xlfit.core.lagrange.precise import NOUGHT, UNIT, Evaluator, power_value, total
from xlfit.core.lagrange.problem import Problem

Series = dict[int, Decimal]

_MOST_TERMS = 300
_HIGHEST_ORDER = 16
_HIGHEST_WHOLE_POWER = 40


class Expansion:
    """Polynomials are kept whole. Any other function is cut off at `order`, and sets `cut`.

    Raises ExhaustedError where a function has no series.
    """

    def __init__(self, problem: Problem, digits: int, budget: Budget) -> None:
        self._problem, self._digits, self._budget = problem, digits, budget
        size = problem.size
        orders = range(4, _HIGHEST_ORDER + 1)
        self.order = max((k for k in orders if comb(size + k, k) <= _MOST_TERMS), default=4)
        self.cut = False

    def of(self, functions: Sequence[Expression], coordinates: Sequence[Series]) -> list[Series]:
        """The problem's functions or parts of them, where each variable is the given series."""
        problem = self._problem
        found = dict[Expression, Series](
            zip(map(Name, problem.variables), coordinates, strict=True)
        )
        for node in walk(*functions):
            if (constant := problem.precise_values.constants.get(node)) is not None:
                found[node] = {0: constant} if constant else {}
            elif not isinstance(node, Name):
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
        if 0 <= exponent <= _HIGHEST_WHOLE_POWER and exponent == int(exponent):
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
        derivatives: list[Expression] = [Unary(name, Name("u"))]
        for _ in range(self.order):
            derivatives.append(differentiate(derivatives[-1], "u"))
            self._budget.spend(10 * len(walk(derivatives[-1])))
        values = Evaluator(derivatives, ["u"])([argument.get(0, NOUGHT)], self._digits)
        return self._compose([value / factorial(k) for k, value in enumerate(values)], argument)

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
