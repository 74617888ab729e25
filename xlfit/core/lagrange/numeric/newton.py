"""Newton's method from many starts at once.

A residual is never judged by its size, which underflows far out on EXP(x*y), but by the distance
that it stands for. What converges here is only a suspect until it is polished.
"""

from typing import Literal

import numpy as np

from xlfit.core.arrays import Array, Mask
from xlfit.core.lagrange.batch import shortest_step, solve_each, unit_rows
from xlfit.core.lagrange.budget import Budget
from xlfit.core.lagrange.numeric.conditions import Batch, Conditions

NEAR_ZERO = 1e-3
"""The fraction of its width below which a coordinate is measured absolutely."""

PLAUSIBLE = 1e-5

Aim = Literal["feasible", "any", "nearest"]

_CONVERGED = 1e-13
_FARTHEST = 1e100
_BACKTRACKS = 3


def scales(batch: Batch) -> Array:
    return np.abs(batch.x) + NEAR_ZERO * batch.widths


def column_units(jacobian: Array, units: Array, multipliers: Array, singular: bool) -> Array:
    """Units for x and λ. A multiplier's makes its pull on ∇L as large as x's."""
    if singular:
        sizes = np.abs(multipliers)
        return np.hstack([units, sizes + 0.1 * sizes.max(axis=1, keepdims=True)])
    size = units.shape[1]
    pulls = np.abs(jacobian[:, :size]) * units[:, :, None]
    of_x = (pulls[:, :, :size] * units[:, None, :]).max(axis=(1, 2))[:, None]
    of_each = pulls[:, :, size:].max(axis=1)
    largest = np.maximum(of_x, (of_each * np.abs(multipliers)).max(axis=1, initial=0)[:, None])
    ratios = largest / of_each
    return np.hstack([units, np.where((ratios > 0) & (ratios < np.inf), ratios, 1.0)])


class Newton:
    def __init__(self, conditions: Conditions, singular: bool, budget: Budget) -> None:
        self.conditions, self.singular, self.budget = conditions, singular, budget
        self._size = conditions.problem.size

    def search(self, starts: Batch, steps: int, nearest: bool) -> Batch:
        """Where the starts end: by full steps, or by damped ones toward the nearest solution."""
        batch = starts.take(np.arange(starts.size))
        finest = self.conditions.landmarks.finest
        if batch.faces.shape[1]:
            self._iterate(batch, 12, "feasible")
            self._fit_multipliers(batch)
        np.minimum(batch.widths, np.abs(batch.x) + finest, out=batch.widths)
        self._iterate(batch, steps, "nearest" if nearest else "any")
        batch.widths[:] = finest
        if nearest:
            self._iterate(batch, steps // 2, "nearest")
        return batch

    def project(self, starts: Batch, steps: int) -> tuple[Batch, Mask]:
        """The nearest solutions, roughly, and which of them were reached."""
        batch = starts.take(np.arange(starts.size))
        return batch, self._iterate(batch, steps, "nearest", PLAUSIBLE / 100) < PLAUSIBLE

    def judge(self, batch: Batch) -> tuple[Array, Mask]:
        """How far each point may be from a solution, and whether the Jacobian is singular there."""
        jacobian, residual, _ = self._linearise(batch, "nearest")
        errors = np.abs(residual).max(axis=1)
        close = errors < PLAUSIBLE
        flat = np.zeros(batch.size, bool)
        flat[close] = np.linalg.svd(jacobian[close], compute_uv=False)[:, -1] < 1e-4
        return errors, flat

    def with_multipliers(self, like: Batch, x: Array) -> Batch:
        batch = like._replace(x=x, multipliers=like.multipliers.copy())
        if batch.faces.shape[1]:
            self._fit_multipliers(batch)
        return batch

    def _fit_multipliers(self, batch: Batch) -> None:
        table = np.nan_to_num(self.conditions.table(batch.x), posinf=0, neginf=0)
        units = np.abs(batch.x) + batch.widths
        gradients = self.conditions.constraints(table, batch.faces)[1] * units[:, None, :]
        lengths = np.abs(gradients).max(axis=2)
        lengths[~(lengths > 0)] = 1
        lengths[batch.faces == self.conditions.spare] = np.inf
        columns = np.nan_to_num(gradients / lengths[:, :, None]).transpose(0, 2, 1)
        if self.singular:
            # One step of inverse iteration, toward the weights that best cancel the gradients.
            seeds = np.random.default_rng(0).normal(size=lengths.shape) * np.isfinite(lengths)
            normal = columns.transpose(0, 2, 1) @ columns + 0.01 * np.eye(lengths.shape[1])
            weights = np.linalg.solve(normal, seeds[:, :, None])[:, :, 0] / lengths
            batch.multipliers[:] = weights / np.abs(weights).max(axis=1, keepdims=True)
        else:
            slopes = table[:, 1 : 1 + self._size] * units
            batch.multipliers[:] = shortest_step(columns, slopes) / lengths

    def _iterate(self, batch: Batch, steps: int, aim: Aim, goal: float = _CONVERGED) -> Array:
        """Move the batch in place. A step that leaves the domain is taken back in part."""
        size = self._size
        errors = np.full(batch.size, np.inf)
        live = np.arange(batch.size)
        last = np.zeros((batch.size, size + batch.faces.shape[1]))
        failures = np.zeros(batch.size, int)
        for count in range(steps + 1):
            if not (len(live) and self.budget.affords(self.conditions.cost(len(live)))):
                break
            now = batch.take(live)
            step, error = self._step(now, aim)
            defined = np.isfinite(step).all(axis=1) & (np.abs(now.x).max(axis=1) < _FARTHEST)
            errors[live] = np.where(defined, error, np.inf)
            failures[live] = np.where(defined, 0, failures[live] + 1)
            if count > steps // 2 and count % 4 == 0:
                # Toward a multiple solution the steps shrink by a fixed ratio, so sum them at once.
                ratio = (step * last[live]).sum(axis=1) / (last[live] ** 2).sum(axis=1)
                step /= np.where((ratio > 0.15) & (ratio < 0.95), 1 - ratio, 1)[:, None]
            step = np.where(defined[:, None], step, -0.75 * last[live])
            last[live] = np.where(defined[:, None], step, 0.25 * last[live])
            going = ~(errors[live] < goal) & (failures[live] <= _BACKTRACKS * (count > 0))
            live, step = live[going], step[going]
            if count < steps:
                batch.x[live] += step[:, :size]
                batch.multipliers[live] += step[:, size:]
        return errors

    def _linearise(self, batch: Batch, aim: Aim) -> tuple[Array, Array, Array]:
        """The scaled Jacobian, the residual, which is NaN outside the domain, and the units."""
        conditions = self.conditions
        table = conditions.table(batch.x)
        units = np.abs(batch.x) + batch.widths
        if aim == "any":
            units = np.abs(batch.x) + NEAR_ZERO * conditions.landmarks.finest
        if aim == "feasible":
            residual, jacobian = conditions.constraints(table, batch.faces)
        else:
            jacobian, residual = conditions.linearise(
                table, batch.multipliers, batch.faces, self.singular
            )
            units = column_units(jacobian, units, batch.multipliers, self.singular)
        jacobian, residual = unit_rows(jacobian * units[:, None, :], residual)
        defined = np.isfinite(jacobian.sum(axis=(1, 2)) + residual.sum(axis=1) + table[:, 0])
        jacobian[~defined], residual[~defined] = 0, np.nan
        return jacobian, residual, units

    def _step(self, batch: Batch, aim: Aim) -> tuple[Array, Array]:
        """The step in x and λ, and the relative error."""
        jacobian, residual, units = self._linearise(batch, aim)
        error = np.abs(residual).max(axis=1)
        if aim == "any":
            lengths = np.abs(jacobian).max(axis=1)
            lengths[lengths < 1e-100] = 1
            step = solve_each(jacobian / lengths[:, None, :], -residual[:, :, None])[:, :, 0]
            step /= lengths
        else:
            damping = np.nan_to_num(error)[:, None] * (0.1 if aim == "nearest" else 0)
            step = shortest_step(jacobian, residual, damping)
        step *= units
        if aim == "feasible":
            step = np.hstack([step, np.zeros_like(batch.multipliers)])
        return step * self._shortening(batch, step[:, : self._size]), error

    def _shortening(self, batch: Batch, step: Array) -> Array:
        """The share of a step that keeps it within bounds, and within reach of the point."""
        reach = 100 * (np.abs(batch.x) + batch.widths) / np.abs(step)
        low, high = self.conditions.landmarks.domain
        room = np.where(step < 0, batch.x - low, high - batch.x) / np.abs(step)
        share = np.fmin(reach, np.where(room <= 1, 0.9 * room, 1)).min(axis=1, keepdims=True)
        return np.asarray(np.minimum(share, 1))
