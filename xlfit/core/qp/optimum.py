"""The order in which scalings, solvers and pivoting are tried, until one outcome is proved."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xlfit.core.arrays import Array
from xlfit.core.errors import NoAnswerError
from xlfit.core.qp import convexity, extremes, scaling, search
from xlfit.core.qp.basis import Basis, DefiniteBasis, SingularBasisError, nonsingular_part
from xlfit.core.qp.convexity import Shape
from xlfit.core.qp.failures import Constraint, InfeasibleError, UnboundedError
from xlfit.core.qp.pivoting import Budget, Ray, Solution, exchange, follow, solve_by_exchange
from xlfit.core.qp.polish import polish_quickly, salvage
from xlfit.core.qp.problem import MARGIN, NOISE, TOLERANCE, Problem
from xlfit.core.qp.scaling import Scaled
from xlfit.core.qp.search import Guess

_SMALL = 200
"""Variables up to which daqp is asked before piqp."""
_SURPLUS = 100
"""Unknowns that pivoting will push to their bounds, so that a tie ends at a corner."""
_INDEFINITE = (Shape.ON_EQUALITIES, Shape.ROUNDED)


class Optimum(NamedTuple):
    x: Array
    """In the caller's units."""
    scaled: Scaled
    solution: Solution

    @property
    def multipliers(self) -> Array:
        return (self.solution.point * self.scaled.units)[len(self.x) :]


def find_optimum(problem: Problem, shape: Shape, tiers: int = 4) -> Optimum:
    """A checked minimum, or the error that says why there is none."""
    optimum = _forgiving_residue(problem, shape)
    if extremes.dwarfs_limits(problem, optimum.x):
        _confirm_feasible(problem)
    if tiers and len(problem.rows) and np.count_nonzero(problem.linear):
        return _beneath_penalties(problem, shape, optimum, tiers)
    return optimum


def _confirm_feasible(problem: Problem) -> None:
    """An x has passed the check already, so only a proof of conflict outweighs it."""
    try:
        nearest_feasible(problem)
    except NoAnswerError as error:
        if isinstance(error, InfeasibleError):
            raise


def _beneath_penalties(problem: Problem, shape: Shape, optimum: Optimum, tiers: int) -> Optimum:
    x, scaled, _ = optimum
    milder = extremes.with_milder_penalties(problem, optimum.multipliers)
    if milder is None:
        return optimum
    with suppress(NoAnswerError):
        other = find_optimum(milder, shape, tiers - 1)
        gradient = problem.linear + problem.quadratic @ (x + other.x) / 2
        if gradient @ (other.x - x) <= 1e-15 * np.abs(gradient) @ np.abs(x):
            for multipliers in (other.multipliers, optimum.multipliers):
                point = np.concatenate((other.x, multipliers)) / scaled.units
                if scaled.problem.errors(point).max() <= TOLERANCE:
                    return Optimum(other.x, scaled, Solution(point, None))
    return optimum


def nearest_feasible(problem: Problem) -> Array:
    """The feasible x of least norm. Raises InfeasibleError if there is none."""
    n = problem.variables
    offset = np.concatenate((np.zeros(n), problem.offset[n:]))
    least_norm = replace(problem, quadratic=np.eye(n), offset=offset)
    return _forgiving_residue(least_norm, Shape.DEFINITE).x


def move_optimum(optimum: Optimum, right: Array, shape: Shape) -> Optimum | None:
    """The minimum for other right-hand sides, if it can be reached from this one."""
    _, scaled, (point, basis) = optimum
    if basis is None:
        return None
    n = scaled.problem.variables
    problem = scaled.problem.with_right(right * scaled.units[n:] * scaled.cost)
    outcome = solve_by_exchange(problem, basis, point, 8) or follow(
        problem, basis.inside, point, NOISE, Budget(2e9)
    )
    if not isinstance(outcome, Solution) or _is_saddle(problem, outcome, shape):
        return None
    return _accepted(scaled._replace(problem=problem), outcome)


def _is_saddle(problem: Problem, solution: Solution, shape: Shape) -> bool:
    return shape is Shape.ROUNDED and convexity.is_saddle(problem, solution.point)


def _forgiving_residue(problem: Problem, shape: Shape) -> Optimum:
    """Rounding residue in the data is taken as 0, but only if it is all that bars an answer."""
    try:
        return _first_proved(problem, shape)
    except NoAnswerError:
        cleaned = extremes.without_residue(problem)
        quadratic = extremes.without_false_curvature(problem.quadratic)
        if quadratic is not problem.quadratic:
            with suppress(NoAnswerError):
                return _first_proved(replace(cleaned, quadratic=quadratic), shape)
        if cleaned is problem:
            raise
    return _first_proved(cleaned, shape)


def _first_proved(problem: Problem, shape: Shape) -> Optimum:
    budget = Budget(1e12)
    for scaled, solution in _attempts(problem, shape, budget):
        if solution is not None and not _is_saddle(scaled.problem, solution, shape):
            return _accepted(scaled, solution)
        if budget.left <= 0:
            break
    raise NoAnswerError(
        "No answer passed the optimality check; remove constraints that nearly repeat each"
        " other, and variables that nearly depend on others."
    )


def _accepted(scaled: Scaled, solution: Solution) -> Optimum:
    x = (solution.point * scaled.units)[: scaled.problem.variables] + 0.0
    if not np.isfinite(x).all():
        raise NoAnswerError("The answer is too large for a cell; rescale the variables.")
    x.flags.writeable = False
    return Optimum(x, scaled, solution)


def _attempts(
    problem: Problem, shape: Shape, budget: Budget
) -> Iterator[tuple[Scaled, Solution | None]]:
    """Cheapest first."""

    def finish(scaled: Scaled, guess: Guess | None) -> tuple[Scaled, Solution | None]:
        if guess is None:
            return scaled, None
        quick = _as_guessed(scaled.problem, guess)
        return scaled, quick or _by_path(scaled, guess, shape, budget)

    n = problem.variables
    if shape not in _INDEFINITE and np.count_nonzero(extremes.curved(problem.quadratic)) == n:
        scaled = scaling.by_diagonal(problem)
        # A few factorisations cost less than a solver's hundreds of single steps.
        if n > 60 and len(problem.rows) < n / 2:
            yield scaled, _by_exchange(scaled.problem, shape is Shape.SEMIDEFINITE)
        if n <= _SMALL:
            yield finish(scaled, search.active_set_guess(scaled.problem))
    scaled = scaling.balanced(problem)
    convex = convexity.convexified(scaled.problem) if shape in _INDEFINITE else scaled.problem
    if n <= _SMALL:
        yield finish(scaled, search.active_set_guess(convex))
    interior = search.interior_point_guess(convex)
    yield finish(scaled, interior)
    if shape is Shape.ROUNDED:
        scaled = scaled._replace(problem=convexity.repaired(scaled.problem))
        yield finish(scaled, search.interior_point_guess(scaled.problem))
    yield finish(scaled, search.origin_guess(convex))
    unscaled = Scaled(problem, np.ones(len(problem.offset)), 1.0)
    yield unscaled, _by_path(unscaled, search.origin_guess(problem), shape, budget)
    if interior is not None and (point := salvage(scaled.problem, interior.point)) is not None:
        yield scaled, Solution(point, None)


def _by_exchange(problem: Problem, singular: bool) -> Solution | None:
    point, inside = search.origin_guess(problem)
    with suppress(SingularBasisError):
        if singular:
            # With a ridge, Q is definite, and nearly the same bounds bind.
            ridged = problem.quadratic.copy()
            ridged.flat[:: len(ridged) + 1] *= 1.05
            near = replace(problem, quadratic=ridged)
            basis, point = exchange(near, DefiniteBasis(near, inside), point, 6)
            point, inside = problem.clip(point), basis.inside
        return solve_by_exchange(problem, DefiniteBasis(problem, inside), point, 25)
    return None


def _as_guessed(problem: Problem, guess: Guess) -> Solution | None:
    try:
        basis = Basis(problem, guess.inside)
    except SingularBasisError:
        return None
    point = polish_quickly(problem, basis, basis.complete(problem, guess.point, problem.offset))
    return None if point is None else Solution(point, basis)


def _by_path(scaled: Scaled, guess: Guess, shape: Shape, budget: Budget) -> Solution | None:
    problem = scaled.problem
    inside = nonsingular_part(problem, guess, all_equalities=shape in _INDEFINITE)
    surplus = guess.inside & ~inside
    if np.count_nonzero(surplus) > _SURPLUS:
        surplus &= np.abs(guess.point) > 1e3
    start = np.where(surplus, problem.origin(), guess.point)
    # A ray that proves nothing comes of a violation between noise and the margin of a proof.
    for noise in (NOISE, 2 * MARGIN):
        outcome = follow(problem, inside, start, noise, budget)
        if not isinstance(outcome, Ray):
            return outcome
        for ray in outcome.directions:
            _raise_if_infeasible(problem, ray[problem.variables :])
            _raise_if_unbounded(scaled, ray[: problem.variables])
    return None


def _raise_if_infeasible(problem: Problem, multipliers: Array) -> None:
    weights, k = problem.refutation(multipliers), problem.inequalities
    if weights is not None:
        rows = [
            Constraint("inequality", i) if i < k else Constraint("equality", i - k)
            for i in np.flatnonzero(multipliers).tolist()
        ]
        bounds = [
            Constraint("lower" if weights[j] > 0 else "upper", j)
            for j in np.flatnonzero(weights).tolist()
        ]
        raise InfeasibleError.among(rows + bounds)


def _raise_if_unbounded(scaled: Scaled, direction: Array) -> None:
    problem = scaled.problem
    if not (direction.any() and problem.escapes(direction)):
        return
    curvature = problem.curvature(direction)
    if curvature < -MARGIN:
        raise convexity.nonconvex(direction)
    if curvature > 2 * NOISE:
        return
    # Where Q is convex only on the equalities, the slope along the ray depends on x.
    x = nearest_feasible(problem)
    slope = (problem.linear + problem.quadratic @ x) @ direction
    size = (np.abs(problem.linear) + np.abs(problem.quadratic) @ np.abs(x)) @ np.abs(direction)
    if slope < -MARGIN * size:
        direction = direction * scaled.units[: problem.variables]
        raise UnboundedError.along((direction / np.abs(direction).max()).tolist())
