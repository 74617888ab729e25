"""From a batch of curves to their minima and verdicts."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from xlfit.core.arrays import Array, Indices
from xlfit.core.fitting.named import NAMED_MODELS
from xlfit.core.fitting.nonlinear import robust, spectrum
from xlfit.core.fitting.nonlinear.batch import Batch
from xlfit.core.fitting.nonlinear.conventions import conventional
from xlfit.core.fitting.nonlinear.polish import Minima, examine, polish
from xlfit.core.fitting.nonlinear.problem import Problem
from xlfit.core.fitting.nonlinear.search import search, search_near
from xlfit.core.fitting.nonlinear.thinning import sample, search_thinned
from xlfit.core.fitting.nonlinear.verdict import Verdict, judge
from xlfit.core.fitting.nonlinear.waves import waves_of
from xlfit.core.fitting.result import Loss

_CONVENTION_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class Solution:
    minima: Minima
    """With the geometry and RSS of the user's weights, whatever the loss."""
    verdicts: list[Verdict]

    def put(self, curves: Indices, other: "Solution", chosen: Indices) -> None:
        self.minima.put(curves[chosen], other.minima.take(chosen))
        for index in chosen:
            self.verdicts[curves[index]] = other.verdicts[index]

    @property
    def faulty(self) -> Indices:
        return np.flatnonzero([verdict != {} for verdict in self.verdicts])


def solve(problem: Problem, batch: Batch, loss: Loss) -> Solution:
    """Starts are followed to their own minimum. Where that is no sound fit, the search takes over."""
    nonlinear = problem.kernel.structure.nonlinear
    starts = {name: value for name, value in problem.starts.items() if name in nonlinear}
    solution = _solve_from(problem, batch, loss, starts)
    if starts and len(curves := solution.faulty):
        other = _solve_from(problem, batch.take(curves), loss, {})
        solution.put(curves, other, np.arange(len(curves)))
    return solution


def tidy(problem: Problem, batch: Batch, parameters: Array) -> Array:
    """The conventional form. A named model's conventions yield to a start only for an alias."""
    starts = problem.starts
    if problem.model.name in NAMED_MODELS:
        frequencies = {wave.frequency for wave in waves_of(problem.kernel.structure)}
        starts = {name: abs(value) for name, value in starts.items() if name in frequencies}
    return conventional(problem.kernel, sample(batch, _CONVENTION_ROWS), parameters, starts)


def _solve_from(problem: Problem, batch: Batch, loss: Loss, starts: dict[str, float]) -> Solution:
    kernel = problem.kernel
    cycles = spectrum.most_cycles(batch) if kernel.structure.waves else 1.0
    seek = partial(search_near, starts=starts) if starts else search

    def locate(curves: Batch) -> Array:
        found = search_thinned(kernel, curves, lambda rows: seek(kernel, rows, cycles))
        return tidy(problem, curves, found.parameters)

    if loss == "squares":
        minima = polish(kernel, batch, locate(batch))
        return Solution(minima, judge(kernel, batch, minima, problem.midpoint))
    reweighted, minima = robust.minimise(kernel, batch, loss, locate)
    verdicts = judge(kernel, reweighted, minima, problem.midpoint)
    plain = examine(kernel.unbounded, batch, minima.parameters, minima.held)
    return Solution(plain, verdicts)
