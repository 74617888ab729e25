"""A formula compiled for the solver: its linear basis, its Jacobian and its bounds."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from xlfit.core.arrays import Array
from xlfit.core.fitting.nonlinear.batch import Batch
from xlfit.core.fitting.nonlinear.structure import Structure
from xlfit.core.formula import (
    ZERO,
    Binary,
    Expression,
    Name,
    Program,
    Unary,
    add,
    compile_expressions,
    divide,
    gradient,
    multiply,
    negate,
    rewrite,
    subtract,
)

Ranges = Mapping[str, tuple[float, float]]
"""The bounds of the parameters that have any."""

_SIMPLIFY = {"+": add, "-": subtract, "*": multiply, "/": divide}


class Kernel:
    """Parameters run along the last axis, and results have rows of data along theirs."""

    def __init__(self, structure: Structure, ranges: Ranges) -> None:
        self.structure = structure
        self.ranges = ranges
        self.names = structure.names
        self.linear_count = first = len(structure.linear)
        ends = [ranges.get(name, (-np.inf, np.inf)) for name in self.names]
        lower, upper = np.array(ends).reshape(-1, 2).T

        def bounds(part: slice) -> tuple[Array, Array] | None:
            bounded = any(name in ranges for name in self.names[part])
            return (lower[part], upper[part]) if bounded else None

        self.bounds = bounds(slice(None))
        self.linear_bounds = bounds(slice(first))
        self.nonlinear_bounds = bounds(slice(first, None))
        geometric = [
            name in structure.scales or (name in structure.prefactors and name not in ranges)
            for name in structure.nonlinear
        ]
        self.geometric = np.array(geometric) if any(geometric) else None
        """The nonlinear parameters that are stepped by ratios."""

        expression, variables = structure.expression, structure.variables
        slopes = gradient(expression, self.names, limits=True)
        offset = _without(expression, structure.linear)
        self.has_offset = offset is not ZERO
        self._basis = compile_expressions(
            [*slopes[:first], offset], variables + structure.nonlinear
        )
        self._slopes = compile_expressions(slopes[first:], variables + self.names)
        self._system = compile_expressions([*slopes, expression], variables + self.names)

    def basis(self, batch: Batch, nonlinear: Array) -> tuple[Array, Array | None]:
        """The weighted functions that the linear parameters multiply, and what is left over."""
        table = _tabulate(self._basis, batch, nonlinear, self.linear_count + self.has_offset)
        return (table[..., :-1, :], table[..., -1, :]) if self.has_offset else (table, None)

    def log_height(self, batch: Batch, nonlinear: Array) -> Array:
        """The logarithm of the length of what is left over."""
        offset = _tabulate(self._basis, batch, nonlinear, self.linear_count + 1)[..., -1, :]
        height: Array = np.log(np.hypot.reduce(offset, axis=-1))
        return height

    def slopes(self, batch: Batch, parameters: Array) -> Array:
        """The weighted derivatives in the nonlinear parameters."""
        count = len(self.names) - self.linear_count
        return _saturate(_tabulate(self._slopes, batch, parameters, count))

    def system(self, batch: Batch, parameters: Array) -> Array:
        """The weighted derivatives in all of the parameters, then the weighted residuals."""
        table = _tabulate(self._system, batch, parameters, len(self.names) + 1)
        _saturate(table[..., :-1, :])
        np.subtract(batch.target, table[..., -1, :], out=table[..., -1, :])
        return table

    def residuals(self, batch: Batch, parameters: Array) -> Array:
        return batch.target - _tabulate(self._value, batch, parameters, 1)[..., 0, :]

    def misfit(self, batch: Batch, parameters: Array) -> Array:
        """The residuals, with 0 where the model is undefined."""
        residuals = self.residuals(batch, parameters)
        return np.where(np.isfinite(residuals), residuals, 0.0)

    @cached_property
    def unbounded(self) -> "Kernel":
        return Kernel(self.structure, {}) if self.ranges else self

    @cached_property
    def _value(self) -> Program:
        return compile_expressions([self.structure.expression], self._system.names)


def _tabulate(program: Program, batch: Batch, parameters: Array, count: int) -> Array:
    results = program(*batch.x, *[parameters[..., at, None] for at in range(parameters.shape[-1])])
    # The leading axis stays 1 where all curves share their x, weights and parameters.
    curves = max(len(parameters), *map(len, batch.x), 1 if batch.root is None else len(batch.root))
    table = np.empty((curves, *parameters.shape[1:-1], count, batch.rows))
    for index in range(count):
        table[..., index, :] = results[index]
    if batch.root is not None:
        table *= batch.root[..., None, :]
    return table


def _saturate(slopes: Array) -> Array:
    """A derivative overflows where part of the model has, and then that part no longer acts."""
    if not math.isfinite(slopes.sum()):
        slopes[~np.isfinite(slopes)] = 0
    return slopes


def _without(expression: Expression, linear: tuple[str, ...]) -> Expression:
    """The expression with its linear parameters at 0."""

    def simplify(node: Expression) -> Expression:
        match node:
            case Name(name) if name in linear:
                return ZERO
            case Unary("neg", operand):
                return negate(operand)
            case Binary(operator, left, right) if operator != "^" and ZERO in (left, right):
                return _SIMPLIFY[operator](left, right)
        return node

    return rewrite(expression, simplify)
