"""Confirming a suspect by Levenberg-Marquardt steps in high precision.

The damping is the squared residual. That converges quadratically to a simple solution, and to the
nearest point of a continuum. Toward a multiple solution the steps shrink by a fixed ratio, which
Aitken's rule sums. A near miss, or a point that only looked flat in doubles, never converges.
"""

from decimal import Decimal, localcontext
from typing import NamedTuple

import numpy as np

from xlfit.core.lagrange.budget import Budget
from xlfit.core.lagrange.numeric.conditions import Batch, Conditions, Numbers
from xlfit.core.lagrange.numeric.newton import column_units, scales
from xlfit.core.lagrange.precise import NOUGHT, PRECISION, UNIT
from xlfit.core.lagrange.problem import Candidate, Face

_STEPS = 50
_QUICK_STEPS = 6
_SETTLED, _SETTLED_SLOWLY, _BARELY_SETTLED = map(Decimal, ("1e-40", "1e-24", "1e-10"))
_NOISE = Decimal("1e-100")
_KICK = Decimal("1e-7")
_LEAST_DAMPING = Decimal(10) ** (20 - 2 * PRECISION)


class Solution(NamedTuple):
    candidate: Candidate
    unknowns: Numbers
    """x, then λ."""
    units: Numbers


def _decimals(values: Numbers) -> Numbers:
    return np.array([Decimal(repr(value)) for value in values.tolist()], object)


class Polisher:
    def __init__(self, conditions: Conditions, singular: bool, budget: Budget) -> None:
        self._conditions, self._singular, self._budget = conditions, singular, budget
        self._size = conditions.problem.size

    def polish(self, suspect: Batch) -> Solution | None:
        """The solution beside a batch's one point, if there is one."""
        conditions = self._conditions
        used = suspect.faces[0] != conditions.spare
        faces, multipliers = suspect.faces[:, used], suspect.multipliers[:, used]
        table = conditions.table(suspect.x)
        jacobian, _ = conditions.linearise(table, multipliers, faces, self._singular)
        units = column_units(np.nan_to_num(jacobian), scales(suspect), multipliers)
        start = _decimals(np.hstack([suspect.x, multipliers])[0])
        return self._converge(start, _decimals(units[0]), conditions.face(faces[0]))

    def is_on_continuum(self, solution: Solution) -> bool:
        """Whether a small kick, in either of two ways, leads to another solution as near."""
        size = self._size
        random = np.random.default_rng(0)
        kick = _decimals(random.normal(size=len(solution.units))) * solution.units * _KICK
        kick[size:] = NOUGHT
        for way in (kick, -kick):
            found = self._converge(solution.unknowns + way, solution.units, solution.candidate.face)
            if found is not None:
                moved = np.abs((found.unknowns - solution.unknowns) / solution.units)[:size].max()
                if _KICK / 300 < moved < 100 * _KICK:
                    return True
        return False

    def _converge(self, unknowns: Numbers, units: Numbers, face: Face) -> Solution | None:
        steps: list[Numbers] = []
        errors: list[Decimal] = []
        slowly = False
        for count in range(_STEPS):
            jacobian, residual = self._linearise(unknowns, face)
            if (solved := _damped_step(jacobian * units, residual)) is None:
                break
            step, distance = solved
            errors.append(max(np.abs(step).max(), distance))
            if errors[-1] > 1 or (slowly and errors[-1] > 1000 * max(errors[0], _BARELY_SETTLED)):
                return None
            steps.append(step)
            slowly = count >= _QUICK_STEPS
            if len(steps) == 3:
                summed, steps = _summed(*steps), []
                slowly, step = slowly or (summed != step).any(), summed
            unknowns = unknowns + step * units
            if max(errors[-2:]) < _SETTLED_SLOWLY if slowly else errors[-1] < _SETTLED:
                break
        if not errors or errors[-1] > _BARELY_SETTLED:
            return None
        digits = int(-0.72 * max(*errors[-1 - slowly :], _SETTLED).adjusted())
        doubt = UNIT.scaleb(-digits) if slowly else np.maximum(1000 * np.abs(step), _NOISE)
        unknowns = np.where(np.abs(unknowns / units) <= doubt, NOUGHT, unknowns)
        if not self._holds(unknowns, units, face, digits):
            return None
        return Solution(Candidate(tuple(unknowns[: self._size]), face, digits), unknowns, units)

    def _linearise(self, unknowns: Numbers, face: Face) -> tuple[Numbers, Numbers]:
        problem, size = self._conditions.problem, self._size
        self._budget.spend(150 + problem.precise_table.cost + 1.5 * len(unknowns) ** 3)
        table = np.array([problem.precise_table(unknowns[:size].tolist())], object)
        jacobian, residual = self._conditions.linearise(
            table, unknowns[None, size:], np.array([face], np.intp), self._singular
        )
        return jacobian[0] * UNIT, residual[0] * UNIT

    def _holds(self, unknowns: Numbers, units: Numbers, face: Face, digits: int) -> bool:
        """Whether each residual is nothing beside its terms. They may all have faded on the way."""
        jacobian, residual = self._linearise(unknowns, face)
        sizes = np.abs(jacobian) @ np.hstack([units[: self._size], np.abs(unknowns[self._size :])])
        pairs = zip(residual, sizes, strict=True)
        return all(not r or abs(r) <= size.scaleb(2 - digits) for r, size in pairs)


def _summed(first: Numbers, second: Numbers, third: Numbers) -> Numbers:
    """The third step, with all that would follow it in each unknown where the ratio is steady."""
    steps = []
    for a, b, c in zip(first, second, third, strict=True):
        steady = a and b and 0.3 < c / b < 0.98 and abs(c / b - b / a) < (1 - c / b) / 20
        steps.append(c / (1 - c / b) if steady else c)
    return np.array(steps, object)


def _damped_step(jacobian: Numbers, residual: Numbers) -> tuple[Numbers, Decimal] | None:
    """The step, and the largest distance that an equation's residual stands for."""
    if not (jacobian.sum() + residual.sum()).is_finite():
        return None
    largest = np.abs(jacobian).max(axis=1)
    if residual[largest == 0].any():
        return None
    largest[largest == 0] = UNIT
    rows = np.column_stack([jacobian, -residual]) / largest[:, None]
    distance = np.abs(rows[:, -1]).max()
    # The normal equations square the condition number, so they get twice the digits.
    with localcontext(prec=2 * PRECISION):
        system = rows[:, :-1].T @ rows
        size = len(system)
        system[range(size), range(size)] += distance * distance + _LEAST_DAMPING
        for pivot in range(size):
            row = system[pivot, pivot:] / system[pivot, pivot]
            system[:, pivot:] -= np.outer(system[:, pivot], row)
            system[pivot, pivot:] = row
    return +system[:, -1], distance
