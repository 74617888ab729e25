"""The order in which scalings, solvers and pivoting are tried, until one outcome is proved."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xlfit.core.arrays import Array
from xlfit.core.errors import NoAnswerError
from xlfit.core.qp import convexity, scaling, search
from xlfit.core.qp.basis import Basis, SingularBasisError, nonsingular_part
from xlfit.core.qp.convexity import Shape
from xlfit.core.qp.failures import Constraint, InfeasibleError, UnboundedError
from xlfit.core.qp.pivoting import Ray, Solution, exchange, follow
from xlfit.core.qp.problem import MARGIN, NOISE, Problem
from xlfit.core.qp.scaling import Scaled
from xlfit.core.qp.search import Guess

_SMALL = 200
"""Variables up to which daqp is asked before piqp."""
_SURPLUS = 100
"""Unknowns that pivoting will push to their bounds, so that a tie ends at a corner."""


class Optimum(NamedTuple):
    scaled: Scaled
    solution: Solution

    @property
    def x(self) -> Array:
        """In the caller's units."""
        n = self.scaled.problem.variables
        return self.solution.point[:n] * self.scaled.units[:n] + 0.0


def find_optimum(problem: Problem, shape: Shape) -> Optimum:
    """A checked minimum, or the error that says why there is none."""
    try:
        return _first_proved(problem, shape)
    except NoAnswerError:
        cleaned = problem.without_residue()
        if cleaned is problem:
            raise
    return _first_proved(cleaned, shape)


def move_optimum(optimum: Optimum, right: Array, shape: Shape) -> Optimum | None:
    """The minimum for other right-hand sides, if it can be reached from this one."""
    scaled, (point, basis) = optimum
    n = scaled.problem.variables
    problem = scaled.problem.with_right(right * scaled.units[n:] * scaled.cost)
    outcome = exchange(problem, basis, point, 6) or follow(problem, basis.inside, point, NOISE)
    if not isinstance(outcome, Solution):
        return None
    return _accepted(scaled._replace(problem=problem), outcome, shape)


def _first_proved(problem: Problem, shape: Shape) -> Optimum:
    for scaled, guess, rounds, persist in _starts(problem, shape):
        if guess is None:
            continue
        solution = _by_exchange(scaled.problem, guess, rounds)
        if solution is None and persist:
            solution = _by_path(scaled, guess, shape)
        if solution is not None:
            return _accepted(scaled, solution, shape)
    raise NoAnswerError(
        "No answer passed the optimality check; remove constraints that nearly repeat each"
        " other, and variables that nearly depend on others."
    )


def _accepted(scaled: Scaled, solution: Solution, shape: Shape) -> Optimum:
    if shape is Shape.ROUNDED:
        convexity.refuse_saddle(scaled.problem, solution.point)
    optimum = Optimum(scaled, solution)
    if not np.isfinite(optimum.x).all():
        raise NoAnswerError("The answer is too large for a cell; rescale the variables.")
    return optimum


def _starts(problem: Problem, shape: Shape) -> Iterator[tuple[Scaled, Guess | None, int, bool]]:
    """Guesses, cheapest first, with the rounds of exchange and whether a path is worth following."""
    n = problem.variables
    if shape is Shape.DEFINITE:
        scaled = scaling.by_diagonal(problem)
        # A few factorisations cost less than a solver's hundreds of single steps.
        if n > 60 and len(problem.rows) < n / 2:
            yield scaled, search.origin_guess(scaled.problem), 25, False
        if n <= _SMALL:
            yield scaled, search.active_set_guess(scaled.problem), 2, True
    scaled = scaling.balanced(problem)
    convex = scaled.problem
    if shape in (Shape.ON_EQUALITIES, Shape.ROUNDED):
        convex = convexity.convexified(convex)
    if n <= _SMALL:
        yield scaled, search.active_set_guess(convex), 1, True
    yield scaled, search.interior_point_guess(convex), 1, True
    yield scaled, search.origin_guess(convex), 0, True
    unscaled = Scaled(problem, np.ones(len(problem.offset)), 1.0)
    if convex is scaled.problem:
        yield unscaled, search.interior_point_guess(problem), 0, True
    yield unscaled, search.origin_guess(problem), 0, True


def _by_exchange(problem: Problem, guess: Guess, rounds: int) -> Solution | None:
    n = problem.variables
    if not rounds or np.count_nonzero(guess.inside[n:]) > np.count_nonzero(guess.inside[:n]):
        return None
    try:
        return exchange(problem, Basis(problem, guess.inside), guess.point, rounds)
    except SingularBasisError:
        return None


def _by_path(scaled: Scaled, guess: Guess, shape: Shape) -> Solution | None:
    problem = scaled.problem
    inside = nonsingular_part(problem, guess, shape in (Shape.ON_EQUALITIES, Shape.ROUNDED))
    surplus = guess.inside & ~inside
    if np.count_nonzero(surplus) > _SURPLUS:
        surplus &= np.abs(guess.point) > 1e3
    start = np.where(surplus, problem.origin(), guess.point)
    for noise in (NOISE, 2 * MARGIN):
        outcome = follow(problem, inside, start, noise)
        if not isinstance(outcome, Ray):
            return outcome
        _raise_if_proved(scaled, outcome.direction)
    return None


def _raise_if_proved(scaled: Scaled, ray: Array) -> None:
    problem = scaled.problem
    n, k = problem.variables, problem.inequalities
    direction, multipliers = ray[:n], ray[n:]
    weights = problem.refutation(multipliers)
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
        direction = direction * scaled.units[:n]
        raise UnboundedError.along((direction / np.abs(direction).max()).tolist())


def nearest_feasible(problem: Problem) -> Array:
    """The feasible x of least norm. Raises InfeasibleError if there is none."""
    n = problem.variables
    offset = np.concatenate((np.zeros(n), problem.offset[n:]))
    return find_optimum(replace(problem, quadratic=np.eye(n), offset=offset), Shape.DEFINITE).x
