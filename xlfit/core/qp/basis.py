"""A basis: the unknowns S that are solved for, while the others are held.

Solving K_SS w_S = −q_S − K_SN w_N makes s_S = 0. K_SS is nonsingular when the rows in S are
independent and Q is definite on the directions that they leave free.

Every quantity v of a solution is a linear function t'(right-hand side). A relative change ε in
the data therefore moves it by at most ε|t|'(|K||w| + |q|). That bound, which no choice of units
alters, is what tells a small number from the rounding error of a zero.
"""

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from xlfit.core.arrays import Array, Indices, Mask
from xlfit.core.qp.problem import TINY, Problem, part
from xlfit.core.qp.search import Guess

_INDEPENDENT = 1e-9


class SingularBasisError(Exception):
    """The pivoting has lost its way, and another start must be tried."""


class Basis:
    def __init__(self, problem: Problem, inside: Mask) -> None:
        self.inside = inside
        self.members = inside.nonzero()[0]
        self.matrix = problem.block(self.members, self.members)
        if len(self.members):
            *self._factors, singular = lapack.dgetrf(self.matrix.T)
            if singular:
                raise SingularBasisError

    def solve(self, right: Array) -> Array:
        solution: Array = lapack.dgetrs(*self._factors, right)[0] if right.size else right
        return solution

    def is_well_conditioned(self) -> bool:
        """For a scaled problem, where the norm of K_SS is about 1."""
        return not len(self.members) or bool(lapack.dgecon(self._factors[0], 1.0)[0] > 1e-9)

    def complete(self, problem: Problem, held: Array, offset: Array) -> Array:
        """The w that agrees with `held` outside the basis, and has Kw + offset = 0 inside it."""
        w = np.where(self.inside, 0.0, held)
        right = -(problem.product(w) + offset if w.any() else offset)[self.members]
        solution = self.solve(right)
        # One refinement makes the error small in each equation, and not only in the largest.
        w[self.members] = solution + self.solve(right - self.matrix.dot(solution))
        return w

    def reach(self, problem: Problem, indices: Indices, errors: Array) -> Array:
        """How far errors in the equations can move w (in the basis) or s (outside it)."""
        inside = self.inside[indices]
        right = np.zeros((len(self.members), len(indices)))
        right[:, ~inside] = problem.block(self.members, indices[~inside])
        right[self.members.searchsorted(indices[inside]), inside.nonzero()[0]] = 1.0
        reach: Array = errors[self.members] @ np.abs(self.solve(right))
        return reach + np.where(inside, 0.0, errors[indices])


def nonsingular_part(problem: Problem, guess: Guess, all_equalities: bool) -> Mask:
    """A basis within the guess, preferring the unknowns that are farthest from their bounds.

    Where Q is convex only on the equalities, `all_equalities` adds the variables they need.
    """
    n, k = problem.variables, problem.inequalities
    room = np.minimum(guess.point - problem.lower, problem.upper - guess.point)
    weight = np.clip(room, 1e-3, 1.0)
    weight[n + k :] = 10.0
    free = np.flatnonzero(guess.inside[:n])
    if all_equalities:
        movable = np.flatnonzero(problem.lower[:n] < problem.upper[:n])
        needed = _independent_columns(problem.rows[k:, movable], weight[movable])
        free = np.union1d(free, movable[needed])
    rows = np.flatnonzero(guess.inside[n:])
    rows = rows[_independent_columns(part(problem.rows, rows, free).T, weight[n + rows])]
    matrix = part(problem.rows, rows, free)
    q = part(problem.quadratic, free, free)

    # Z = [−B⁻¹N; I] spans the directions that the rows leave free.
    first, rest = np.arange(0), np.arange(len(free))
    solved = np.empty((0, len(free)))
    if len(rows):
        r, order = qr(matrix * weight[free], mode="r", pivoting=True)
        r /= weight[free][order]
        first, rest = order[: len(rows)], order[len(rows) :]
        solved = solve_triangular(r[:, : len(rows)], r[:, len(rows) :])
    turned = q[:, rest] - q[:, first] @ solved
    root = np.sqrt(np.abs(q).max(axis=0, initial=0.0))
    size = root[rest] + root[first] @ (np.abs(solved) + 1e-6) + 1e-100
    reduced = (turned[rest] - solved.T @ turned[first]) / size / size[:, None]
    inside = np.zeros(len(weight), bool)
    inside[free[first]] = inside[n + rows] = True
    if reduced.diagonal().max(initial=0.0) > 1e-11:
        _, order, rank, _ = lapack.dpstrf(reduced, tol=1e-11)
        inside[free[rest[order[:rank] - 1]]] = True
    return inside


def _independent_columns(matrix: Array, weight: Array) -> Indices:
    if not matrix.size:
        return np.arange(0)
    scale = weight / (np.linalg.norm(matrix, axis=0) + TINY)
    r, order = qr(matrix * scale, mode="r", pivoting=True)
    return np.sort(order[: np.count_nonzero(np.abs(r.diagonal()) > _INDEPENDENT)])
