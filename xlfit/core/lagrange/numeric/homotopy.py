"""The complex solutions of a polynomial problem that is too large for exact algebra.

The Fritz John equations  gⱼ = 0  and  λ₀∇f + Σ λⱼ∇gⱼ = 0  have degree dⱼ or eᵢ in x, and are
linear in λ. With random linear forms a, b and c, the start system

    (aⱼ·x)^dⱼ − 1 = 0,    ((bᵢ·x)^eᵢ − 1)·(cᵢ·λ) = 0

has the same degrees and known solutions. Along t·start + (1 − t)·target, as t falls to 0, one of
its solutions runs to each isolated solution of the target (Morgan and Sommese). Both x and λ are
projective, so that no path runs off to infinity, and all paths are followed in one batch.
"""

from collections.abc import Sequence
from itertools import combinations, product
from math import log10, prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xlfit.core.arrays import Array
from xlfit.core.lagrange.batch import Polynomials, solve_each
from xlfit.core.lagrange.budget import Budget, ExhaustedError
from xlfit.core.lagrange.polynomial import VARIABLES, Polynomial, balance, degree, exponents

Complex = NDArray[np.complex128]

_MOST_PATHS = 4000
_MOST_STEPS = 250
_ATTEMPTS = 3
_LAST_TIME = 1e-24
_DISTINCT = 1e-6


class Solutions(NamedTuple):
    real: Array
    complete: bool
    """Every complex solution was found, and is simple."""


def solve_by_homotopy(
    constraints: Sequence[Polynomial],
    gradients: Sequence[Sequence[Polynomial]],
    count: int | None,
    budget: Budget,
) -> Solutions:
    """`gradients` are f's, then the constraints'. `count` is the exact number of solutions."""
    found = np.empty((0, len(gradients[0])), complex)
    complete = False
    for attempt in range(_ATTEMPTS):
        homotopy = _Homotopy(constraints, gradients, np.random.default_rng(attempt))
        found = _distinct(np.concatenate([found, homotopy.run(budget)]))
        complete = len(found) == (homotopy.paths if count is None else count)
        if complete or count is None:
            break
    sizes = 1 + np.abs(found).max(axis=1)
    real = np.abs(found.imag).max(axis=1) < _DISTINCT / 2 * sizes
    return Solutions(found[real].real * homotopy.units, complete)


def _distinct(points: Complex) -> Complex:
    kept = np.ones(len(points), bool)
    for place, point in enumerate(points):
        if kept[place]:
            gaps = np.abs(points[place + 1 :] - point).max(axis=1)
            kept[place + 1 :] &= gaps > _DISTINCT * (1 + np.abs(point).max())
    return points[kept]


class _Homotopy:
    """The unknowns are x, the coordinate h that homogenises it, and λ."""

    def __init__(
        self,
        constraints: Sequence[Polynomial],
        gradients: Sequence[Sequence[Polynomial]],
        random: np.random.Generator,
    ) -> None:
        self._size, self._held = size, held = len(gradients[0]), len(constraints)
        slopes = [[max(map(degree, each), default=0) for each in row] for row in gradients]
        self._degrees = np.array(
            [*(degree(max(g)) for g in constraints), *map(max, *slopes, [0] * size)]
        )
        self._choices = [
            [*range(held), *(held + i for i in free)]
            for free in combinations(range(size), size - held)
        ]
        self.paths = sum(prod(self._degrees[rows].tolist()) for rows in self._choices)
        if not 0 < self.paths <= _MOST_PATHS:
            raise ExhaustedError
        self._target = self._scaled(constraints, gradients)

        def forms(*shape: int) -> Complex:
            return np.asarray(
                np.exp(2j * np.pi * random.random(shape)) * random.uniform(0.5, 1, shape)
            )

        self._x_forms, self._weight_forms = forms(held + size, size), forms(size, held + 1)
        self._x_forms /= size**0.5
        self._twists = forms(held + size)

    def _scaled(
        self, constraints: Sequence[Polynomial], gradients: Sequence[Sequence[Polynomial]]
    ) -> Polynomials:
        """The homogeneous constraints, then each gradient's entries, with terms near 1."""
        size = self._size
        # Times xᵢ, the entries of a gradient all scale alike.
        groups = [[(0, g, d)] for g, d in zip(constraints, self._degrees.tolist(), strict=False)]
        orders = self._degrees[self._held :].tolist()
        groups += [list(zip(VARIABLES, row, orders, strict=False)) for row in gradients]
        logs = [{m + v: log10(abs(c)) for v, p, _ in each for m, c in p.items()} for each in groups]
        shifts = balance(logs, size)
        self.units = 10**shifts
        polynomials: list[dict[int, float]] = []
        for group in groups:
            sizes = [
                {m: log10(abs(c)) + float(shifts @ exponents(m + v)[:size]) for m, c in p.items()}
                for v, p, _ in group
            ]
            top = max((value for each in sizes for value in each.values()), default=0)
            polynomials += (
                {
                    m + (order - degree(m)) * VARIABLES[size]: 10 ** (each[m] - top) * (c // abs(c))
                    for m, c in p.items()
                }
                for (_, p, order), each in zip(group, sizes, strict=True)
            )
        return Polynomials(polynomials, size + 1)

    def run(self, budget: Budget) -> Complex:
        """The finite, simple solutions that the paths reach within the budget, in `units`."""
        z = self._normalised(self._starts())
        t, stride = np.ones(len(z)), np.full(len(z), 0.05)
        live = np.arange(len(z))
        each = 4 * (self._target.cost + 0.045 * z.shape[1] ** 2)
        for _ in range(_MOST_STEPS):
            if not (len(live) and budget.affords(1000 + each * len(live))):
                break
            step = np.minimum(stride[live], t[live])
            ahead, error = self._advance(z[live], t[live], step)
            good = error < 1e-2
            z[live[good]], t[live[good]] = ahead[good], (t[live] - step)[good]
            stride[live] = step * np.clip(0.9 * (2e-3 / error) ** 0.2, 0.4, 2.5)
            # A path to a multiple solution, or to infinity, stalls just before its end.
            stalled = (t[live] < _LAST_TIME) | (np.abs(z[live, self._size]) < 1e-7)
            live = live[~stalled & (stride[live] > 1e-5 * t[live])]
        return self._endpoints(z[t < 1e-6])

    def _starts(self) -> Complex:
        starts = []
        for rows in self._choices:
            turns = np.array([*product(*(np.arange(d) / d for d in self._degrees[rows]))])
            roots = np.exp(2j * np.pi * turns.reshape(-1, self._size))
            x = np.linalg.solve(self._x_forms[rows], roots.T).T
            others = [i for i in range(self._size) if self._held + i not in rows]
            system = np.vstack([np.ones(self._held + 1), self._weight_forms[others]])
            weights = np.linalg.inv(system)[:, 0]
            starts.append(np.hstack([x, np.tile([1, *weights], (len(x), 1))]))
        return np.concatenate(starts)

    def _normalised(self, z: Complex) -> Complex:
        parts = np.split(z, [self._size + 1], axis=1)
        return np.hstack([part / np.linalg.norm(part, axis=1, keepdims=True) for part in parts])

    def _advance(self, z: Complex, t: Array, step: Array) -> tuple[Complex, Array]:
        """A Runge-Kutta step and two of Newton's, and the error: infinite unless they converge."""
        slopes = [self._direction(z, z, t, tangent=True)]
        for share in (0.5, 0.5, 1):
            ahead = z - (share * step)[:, None] * slopes[-1]
            slopes.append(self._direction(ahead, z, t - share * step, tangent=True))
        ahead = z - step[:, None] / 6 * (slopes[0] + 2 * (slopes[1] + slopes[2]) + slopes[3])
        sizes = []
        for _ in range(2):
            correction = self._direction(ahead, z, t - step, tangent=False)
            ahead += correction
            # Far out h and λ₀ are tiny, and a path jumps unless they keep their own digits.
            relative = (correction / ahead)[:, self._size : self._size + 2]
            sizes.append(np.abs(np.hstack([correction, relative / 10])).max(axis=1))
        converged = sizes[1] < 0.02 * sizes[0] + 1e-10
        return self._normalised(ahead), np.where(converged, sizes[0] + 1e-300, np.inf)

    def _endpoints(self, z: Complex) -> Complex:
        for _ in range(3):
            correction = self._direction(z, z, np.zeros(len(z)), tangent=False)
            z = z + correction
        scale = np.abs(z[:, self._size])
        z = z[(np.abs(correction).max(axis=1) < 1e-9 * scale) & (scale > 1e-7)]
        jacobian, _, _ = self._linearise(z, z, np.zeros(len(z)))
        jacobian /= np.abs(jacobian).max(axis=2, keepdims=True) + 1e-300
        jacobian /= np.abs(jacobian).max(axis=1, keepdims=True) + 1e-300
        z = z[np.linalg.cond(jacobian) < 1e11] if len(z) else z
        return np.asarray(z[:, : self._size] / z[:, self._size, None])

    def _direction(self, z: Complex, patch: Complex, t: Array, tangent: bool) -> Complex:
        """dz/dt, or Newton's step, at right angles to the `patch` point."""
        jacobian, value, rate = self._linearise(z, patch, t)
        right = np.zeros(z.shape, complex)
        right[:, :-2] = rate if tangent else value
        largest = np.abs(jacobian.real).max(axis=2) + 1e-300
        return -solve_each(jacobian / largest[:, :, None], (right / largest)[:, :, None])[:, :, 0]

    def _linearise(self, z: Complex, patch: Complex, t: Array) -> tuple[Complex, Complex, Complex]:
        """The Jacobian, with two rows for the patch; the value; and its derivative in t."""
        count, size, held, degrees = len(z), self._size, self._held, self._degrees
        x, h, weights = z[:, :size], z[:, size, None], z[:, size + 1 :]
        values, slopes = self._target(z[:, : size + 1])
        entries = values[:, held:].reshape(count, held + 1, size)
        target = np.hstack([values[:, :held], (weights[:, None] @ entries)[:, 0]])
        curvature = weights[:, None] @ slopes[:, held:].reshape(count, held + 1, size * (size + 1))

        lines = x @ self._x_forms.T
        lower, h_lower = lines ** np.maximum(degrees - 1, 0), h ** np.maximum(degrees - 1, 0)
        in_x = self._twists * np.where(degrees > 0, lower * lines - h_lower * h, 1)
        in_weights = np.hstack([np.ones((count, held)), weights @ self._weight_forms.T])
        start = in_x * in_weights

        early, late = t[:, None], 1 - t[:, None, None]
        factor = early * self._twists * degrees * in_weights
        jacobian = np.zeros((count, z.shape[1], z.shape[1]), complex)
        jacobian[:, :-2, :size] = (factor * lower)[:, :, None] * self._x_forms
        jacobian[:, :-2, size] = -factor * h_lower
        jacobian[:, :held, : size + 1] += late * slopes[:, :held]
        jacobian[:, held:-2, : size + 1] += late * curvature.reshape(count, size, size + 1)
        jacobian[:, held:-2, size + 1 :] = late * entries.transpose(0, 2, 1)
        jacobian[:, held:-2, size + 1 :] += (early * in_x[:, held:])[
            :, :, None
        ] * self._weight_forms
        jacobian[:, -2, : size + 1] = patch[:, : size + 1].conj()
        jacobian[:, -1, size + 1 :] = patch[:, size + 1 :].conj()
        return jacobian, target + early * (start - target), start - target
