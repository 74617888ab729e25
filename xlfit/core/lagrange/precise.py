"""Arithmetic to 150 digits, in which what is zero comes out as 0.

A point is known to more than some number of `digits`. A sum that cancels to that many places
is then 0, whatever the scale of its terms. This one rule decides whether a constraint binds,
whether gradients are dependent and whether a Hessian is singular. What is undefined is NaN.
"""

from collections.abc import Iterable, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from functools import cache
from typing import Any

from xlfit.core.formula import PERIODIC, Binary, Expression, Name, Number, Unary, operands, walk

PRECISION = 150
CONTEXT = Context(prec=PRECISION, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])
"""Everything in this package that uses Decimal runs in this context."""

NOUGHT, UNIT, UNDEFINED = Decimal(0), Decimal(1), Decimal("NaN")
Vector = list[Decimal]

GROWING = frozenset({"exp", "sinh", "cosh", "tanh", "coth", "sech", "csch"})
_LARGEST_ARGUMENT = Decimal("1e15")


def total(first: Decimal, second: Decimal, digits: int) -> Decimal:
    result = first + second
    return NOUGHT if first and result.adjusted() < first.adjusted() - digits else result


def dot(first: Iterable[Decimal], second: Iterable[Decimal], digits: int) -> Decimal:
    result = NOUGHT
    for a, b in zip(first, second, strict=True):
        if a and b:
            result = total(result, a * b, digits)
    return result


def take_multiple(row: Vector, factor: Decimal, pivot: Vector, digits: int) -> Vector:
    """row − factor·pivot."""
    return [total(a, -factor * b, digits) if b else a for a, b in zip(row, pivot, strict=True)]


def row_reduce(rows: Iterable[Vector], width: int, digits: int) -> tuple[dict[int, Vector], bool]:
    """Independent rows by pivot column, among the first `width`, and whether the rest vanish."""
    pivots: dict[int, Vector] = {}
    consistent = True
    for row in sorted(rows, key=lambda row: -max(map(abs, row[:width]), default=0)):
        for column, pivot in pivots.items():
            if row[column]:
                row = take_multiple(row, row[column], pivot, digits)
        if not any(row[:width]):
            consistent &= not any(row)
            continue
        column = max(range(width), key=list(map(abs, row)).__getitem__)
        row = [value / row[column] for value in row]
        for other, pivot in pivots.items():
            if pivot[column]:
                pivots[other] = take_multiple(pivot, pivot[column], row, digits)
        pivots[column] = row
    return pivots, consistent


@cache
def _library() -> Any:
    import mpmath

    context = mpmath.MPContext()
    context.dps = PRECISION + 5
    return context


def _real(value: Any) -> Decimal:
    return +Decimal(str(value)) if isinstance(value, _library().mpf) else UNDEFINED


def function_value(name: str, argument: Decimal, digits: int) -> Decimal:
    if not argument.is_finite():
        return UNDEFINED
    if name in ("abs", "sqrt"):
        return abs(argument) if name == "abs" else argument.sqrt()
    if (name in GROWING or name in PERIODIC) and abs(argument) > _LARGEST_ARGUMENT:
        return UNDEFINED
    if name == "acot":
        return function_value("acos", argument / (1 + argument * argument).sqrt(), digits)
    library = _library()
    try:
        value = _real(getattr(library, name)(library.mpf(str(argument))))
    except ZeroDivisionError:
        return UNDEFINED
    if argument and (name in PERIODIC or name in ("ln", "log10")):
        # Zeros and poles away from 0 are cancellations too.
        least = argument.adjusted() - digits if name in PERIODIC else -digits
        if value.adjusted() < least:
            return NOUGHT
        if name in PERIODIC and argument.adjusted() >= 0 and value.adjusted() > -least:
            return UNDEFINED
    return value if value.is_finite() else UNDEFINED


def power_value(base: Decimal, exponent: Decimal) -> Decimal:
    if not (base.is_finite() and abs(exponent) < _LARGEST_ARGUMENT):
        return UNDEFINED
    if not base:
        return NOUGHT if exponent > 0 else UNDEFINED if exponent else UNIT
    if exponent == exponent.to_integral_value():
        return base**exponent
    library = _library()
    return _real(library.mpf(str(base)) ** library.mpf(str(exponent)))


class Evaluator:
    """The values of many expressions at one point."""

    def __init__(self, expressions: Sequence[Expression], variables: Sequence[str]) -> None:
        slots: dict[Expression, int] = {Name(name): slot for slot, name in enumerate(variables)}
        self._registers = [UNDEFINED] * len(variables)
        self._steps: list[tuple[str, int, int, int]] = []
        self.constants: dict[Expression, Decimal] = {}
        """The value of each part that holds no variable."""
        self.cost = 0.0
        for node in walk(*expressions):
            if isinstance(node, Name):
                continue
            slots[node] = target = len(self._registers)
            self._registers.append(node.decimal if isinstance(node, Number) else UNDEFINED)
            parts = operands(node)
            if isinstance(node, Unary | Binary):
                name = node.function if isinstance(node, Unary) else node.operator
                step = name, slots[parts[0]], slots[parts[-1]], target
                if not all(part in self.constants for part in parts):
                    self._steps.append(step)
                    self.cost += self._cost(name, self.constants.get(parts[-1]))
                    continue
                self._run([step], self._registers, PRECISION - 20, UNIT)
            self.constants[node] = self._registers[target]
        self._outputs = [slots[expression] for expression in expressions]
        self._signs = [left for name, left, _, _ in self._steps if name == "sign"]

    def __call__(self, x: Sequence[Decimal], digits: int = 2 * PRECISION) -> Vector:
        registers = [*x, *self._registers[len(x) :]]
        self._run(self._steps, registers, digits, UNIT)
        values = [registers[slot] for slot in self._outputs]
        if all(registers[slot] for slot in self._signs):
            return values
        # At a kink of ABS, a derivative exists only where its two sides agree.
        self._run(self._steps, registers, digits, -UNIT)
        others = (registers[slot] for slot in self._outputs)
        return [a if a == b else UNDEFINED for a, b in zip(values, others, strict=True)]

    @staticmethod
    def _cost(name: str, exponent: Decimal | None) -> float:
        whole = name == "^" and exponent is not None and exponent == exponent.to_integral_value()
        return 1.0 if whole or name in ("+", "-", "*", "/", "neg") else 80.0

    @staticmethod
    def _run(
        steps: Iterable[tuple[str, int, int, int]], registers: Vector, digits: int, side: Decimal
    ) -> None:
        for name, left, right, target in steps:
            a, b = registers[left], registers[right]
            match name:
                case "*":
                    registers[target] = a * b
                case "+":
                    registers[target] = total(a, b, digits)
                case "-":
                    registers[target] = total(a, -b, digits)
                case "^":
                    registers[target] = power_value(a, b)
                case "/":
                    registers[target] = a / b if b else UNDEFINED
                case "neg":
                    registers[target] = -a
                case "sign":
                    registers[target] = a / abs(a) if a else side
                case _:
                    registers[target] = function_value(name, a, digits)
