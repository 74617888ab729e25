"""The answer to a programme. What only a report needs is worked out on first use."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xlfit.core.arrays import Array, Mask
from xlfit.core.qp import sensitivity
from xlfit.core.qp.convexity import Shape
from xlfit.core.qp.optimum import Optimum
from xlfit.core.qp.problem import Problem
from xlfit.core.qp.threads import suitable_threads


@dataclass(frozen=True, eq=False)
class ConstraintGroup:
    """The constraints of one kind, each written as `value` ≤, = or ≥ `limit`."""

    value: Array
    limit: Array
    """Infinite for a variable with no such bound."""
    slack: Array
    binding: Mask
    multiplier: Array
    """λ in L = f + Σλ(value − limit), whether f is minimised or maximised."""

    def __post_init__(self) -> None:
        for array in vars(self).values():
            array.flags.writeable = False

    @property
    def shadow_price(self) -> Array:
        """The change in the objective per unit rise in the limit, which is −λ."""
        return 0.0 - self.multiplier


class Residuals(NamedTuple):
    """The largest violations of the KKT conditions, each relative to the terms in it."""

    stationarity: float
    feasibility: float
    complementarity: float


class PriceRange(NamedTuple):
    """One-sided shadow prices: infinite where that move is infeasible, NaN if not worked out."""

    raised: Array
    lowered: Array


@dataclass(frozen=True, eq=False)
class QPResult:
    x: Array
    objective: float
    maximize: bool
    slightly_indefinite: bool
    """Q has negative eigenvalues no larger than its rounding explains."""
    _optimum: Optimum = field(repr=False)

    @classmethod
    def of(cls, problem: Problem, optimum: Optimum, shape: Shape, maximize: bool) -> "QPResult":
        x = optimum.x
        value = float(x.dot(problem.quadratic.dot(x) / 2 + problem.linear))
        return cls(
            x, 0.0 - value if maximize else value + 0.0, maximize, shape is Shape.ROUNDED, optimum
        )

    @property
    def inequalities(self) -> ConstraintGroup:
        return self._groups[0]

    @property
    def equalities(self) -> ConstraintGroup:
        return self._groups[1]

    @property
    def lower(self) -> ConstraintGroup:
        return self._groups[2]

    @property
    def upper(self) -> ConstraintGroup:
        return self._groups[3]

    @cached_property
    def residuals(self) -> Residuals:
        problem, w = self._optimum.scaled.problem, self._optimum.solution.point
        n, k = problem.variables, problem.inequalities
        errors = problem.errors(w)
        loose = np.zeros(len(w), bool)
        loose[n : n + k] = (problem.right - problem.rows @ w[:n])[:k] > 0
        parts = errors[:n], errors[n:][~loose[n:]], errors[loose]
        return Residuals(*(float(part.max(initial=0.0)) + 0.0 for part in parts))

    @cached_property
    def is_unique(self) -> bool:
        """Whether no other x is as good."""
        with np.errstate(all="ignore"), suitable_threads(len(self.x)):
            return sensitivity.is_unique(self._optimum.scaled.problem, self._optimum.solution.point)

    @cached_property
    def price_ranges(self) -> tuple[PriceRange, ...]:
        """For the inequalities, equalities, lower bounds and upper bounds.

        The two sides differ from the shadow price only where the multipliers are not unique.
        """
        scaled, w = self._optimum.scaled, self._optimum.solution.point
        with np.errstate(all="ignore"), suitable_threads(len(self.x)):
            least, most = sensitivity.multiplier_ranges(scaled.problem, w)
        sides = zip(self._by_kind(least), self._by_kind(most), strict=True)
        return tuple(PriceRange(0.0 - raised, 0.0 - lowered) for raised, lowered in sides)

    def _by_kind(self, multipliers: Array) -> list[Array]:
        """Scaled multipliers of the rows, lower and upper bounds, in the caller's terms."""
        problem, units, cost = self._optimum.scaled
        n, k = problem.variables, problem.inequalities
        of_bounds = 1 / (units[:n] * cost)
        multipliers = multipliers * np.concatenate((units[n:], of_bounds, of_bounds))
        multipliers = 0.0 - multipliers if self.maximize else multipliers + 0.0
        return np.split(multipliers, [k, len(problem.rows), len(problem.rows) + n])

    @cached_property
    def _groups(self) -> tuple[ConstraintGroup, ...]:
        (problem, units, cost), w = self._optimum.scaled, self._optimum.solution.point
        n, k = problem.variables, problem.inequalities
        multipliers, binding = sensitivity.multipliers_and_binding(problem, w)
        of_rows = 1 / (units[n:] * cost)
        value = np.concatenate((problem.rows @ w[:n] * of_rows, self.x, self.x))
        limit = np.concatenate(
            (problem.right * of_rows, problem.lower[:n] * units[:n], problem.upper[:n] * units[:n])
        )
        value = np.where(binding, limit, value)
        cuts = [k, len(of_rows), len(of_rows) + n]
        columns = (np.split(a, cuts) for a in (value, limit, np.abs(limit - value), binding))
        return tuple(map(ConstraintGroup, *columns, self._by_kind(multipliers)))
