"""Floating-point steps for many points at once. The first axis runs over the points."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xlfit.core.arrays import Array
from xlfit.core.lagrange.polynomial import VARIABLES, degree, exponents

_DAMPING = 1e-14
_TINY = 1e-300


def unit_rows(matrix: Array, residual: Array) -> tuple[Array, Array]:
    """Each equation over its largest coefficient, so that its residual is a distance."""
    largest = np.abs(matrix).max(axis=2) + _TINY
    return matrix / largest[:, :, None], residual / largest


def shortest_step(matrix: Array, residual: Array, damping: Array | float = 0) -> Array:
    """The least s that best solves matrix·s = −residual, for a finite matrix of any rank."""
    transposed = matrix.transpose(0, 2, 1)
    normal = transposed @ matrix
    diagonal = np.einsum("kii->ki", normal)
    diagonal += _DAMPING * diagonal.sum(axis=1, keepdims=True) + damping + _TINY
    return np.asarray(-np.linalg.solve(normal, transposed @ residual[:, :, None])[:, :, 0], float)


def solve_each(matrix: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    """Square systems with entries near 1. A singular one is nudged, so that it stops no other."""
    nudge = np.diag(_DAMPING * np.sqrt(np.arange(2, matrix.shape[1] + 2)))
    try:
        return np.linalg.solve(matrix + nudge, right)
    except np.linalg.LinAlgError:
        return np.asarray(np.linalg.pinv(np.nan_to_num(matrix)) @ right)


class Polynomials:
    """Several polynomials and their gradients, at real or complex points."""

    def __init__(self, polynomials: Sequence[Mapping[int, complex]], size: int) -> None:
        parents: dict[int, tuple[int, int]] = {}
        pending = [monomial for polynomial in polynomials for monomial in polynomial]
        while pending:
            monomial = pending.pop()
            if monomial and monomial not in parents:
                slots = [slot for slot in range(size) if exponents(monomial)[slot]]
                parents[monomial] = monomial - VARIABLES[slots[0]], slots[0]
                pending += (monomial - VARIABLES[slot] for slot in slots)
        place = {monomial: index for index, monomial in enumerate(sorted({0, *parents}))}
        layers: dict[int, list[tuple[int, int, int]]] = {}
        for monomial, (parent, slot) in sorted(parents.items()):
            layers.setdefault(degree(monomial), []).append((place[monomial], place[parent], slot))
        self._layers = [np.array(layer).T for layer in layers.values()]
        kind = np.result_type(float, *(type(v) for p in polynomials for v in p.values()))
        self._table = np.zeros((len(polynomials), 1 + size, len(place)), kind)
        for row, polynomial in zip(self._table, polynomials, strict=True):
            for monomial, value in polynomial.items():
                row[0, place[monomial]] = value
                for slot, power in enumerate(exponents(monomial)):
                    if power:
                        row[1 + slot, place[monomial - VARIABLES[slot]]] = power * value

    @property
    def cost(self) -> float:
        """Of one point, in the budget's units."""
        return float(self._table.shape[2] * 0.01 + self._table.size * 0.0003)

    def __call__(self, points: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The values, and the gradients."""
        count, width, terms = self._table.shape
        table = self._monomials(points).T @ self._table.reshape(-1, terms).T
        table = table.reshape(len(points), count, width)
        return table[:, :, 0], table[:, :, 1:]

    def magnitudes(self, points: NDArray[Any]) -> Array:
        """The sums of the terms' sizes, which bound the rounding in the values."""
        return np.asarray(self._monomials(np.abs(points)).T @ np.abs(self._table[:, 0]).T, float)

    def _monomials(self, points: NDArray[Any]) -> NDArray[Any]:
        monomials = np.ones((self._table.shape[2], len(points)), points.dtype)
        for targets, parents, slots in self._layers:
            monomials[targets[0] : targets[-1] + 1] = monomials[parents] * points.T[slots]
        return monomials
