"""Finding the lowest minimum with no starting values.

A round draws many samples, ranks them by their RSS with the linear parameters solved, and descends
from the best of each of a few independent heats. Heats that end at the same RSS are votes for it.
A curve is settled by enough votes and residuals that look like noise, which the first and
cheapest round usually gives. Other curves go on to larger rounds, which also redraw one feature at
a time of the best fit so far; that is what assembles a sum of many peaks or waves. They stop after
a number of rounds with no gain that grows with the doubt, so the work is bounded.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from xlfit.core.arrays import Array, Indices, Mask
from xlfit.core.fitting.nonlinear.batch import Batch, squared
from xlfit.core.fitting.nonlinear.descent import Lanes, descend, project
from xlfit.core.fitting.nonlinear.kernel import Kernel
from xlfit.core.fitting.nonlinear.sampling import Sampler

# Two values of the RSS this close belong to one minimum.
_SAME = 1e-4
_STEPS, _LONG_STEPS = 40, 250
_SCREEN_CELLS = 1 << 16
_MOST_GROUPS = 10


@dataclass(frozen=True, eq=False)
class Leaders:
    """The best point so far of each curve."""

    parameters: Array
    cost: Array
    rested: Mask

    @classmethod
    def of(cls, lanes: Lanes) -> "Leaders":
        best = np.arange(len(lanes.cost)), lanes.cost.argmin(axis=1)
        return cls(lanes.parameters[best], lanes.cost[best], lanes.rested[best])

    def challenge(self, curves: Indices, others: "Leaders") -> None:
        won = others.cost <= self.cost[curves]
        self.parameters[curves[won]] = others.parameters[won]
        self.cost[curves[won]] = others.cost[won]
        self.rested[curves[won]] = others.rested[won]


def search(kernel: Kernel, batch: Batch, cycles: float) -> Leaders:
    """`cycles` is the most that a wave may make over the range of x."""
    structure = kernel.structure
    size = len(structure.nonlinear)
    if not size:
        return follow(kernel, batch, np.empty((len(batch), 0)))
    rugged = bool(structure.waves) or size > 3 or (size > 2 and bool(structure.families))
    heats = 12 if rugged else 3 if len(batch) > 16 else 2 + 2 * size
    count = (48 if rugged else 8 + 4 * size) * heats
    starts = _winners(kernel, batch, Sampler(kernel, batch, 0, cycles).draw(count, {}), heats)
    lanes = descend(kernel, batch, starts, _STEPS)
    leaders = Leaders.of(lanes)
    votes = _votes(lanes.cost, leaders.cost)
    idle = np.zeros(len(batch), int)
    curves = np.flatnonzero((leaders.cost > batch.floor) & (rugged | (votes < heats)))
    for number in range(1, 10 + size):
        if not len(curves):
            break
        part = batch.take(curves)
        misfit = np.nan_to_num(
            kernel.residuals(part, leaders.parameters[curves]), posinf=0, neginf=0
        )
        patience = _patience(misfit, part, votes[curves] / heats, size, rugged)
        going = (idle[curves] < patience) & (leaders.cost[curves] > part.floor)
        if not going.any():
            break
        curves, misfit = curves[going], misfit[going]
        before = leaders.cost[curves]
        best = leaders.parameters[curves, kernel.linear_count :]
        lanes, fresh = _round(kernel, batch.take(curves), cycles, number, best, misfit)
        leaders.challenge(curves, Leaders.of(lanes))
        gained = leaders.cost[curves] < (1 - 10 * _SAME) * before
        votes[curves] = votes[curves] * ~gained + _votes(
            lanes.cost[:, :fresh], leaders.cost[curves]
        )
        idle[curves] = (idle[curves] + 1) * ~gained
    curves = np.flatnonzero(~leaders.rested & np.isfinite(leaders.cost))
    if len(curves):
        best = leaders.parameters[curves, kernel.linear_count :]
        leaders.challenge(curves, follow(kernel, batch.take(curves), best))
    return leaders


def search_near(
    kernel: Kernel, batch: Batch, cycles: float, starts: Mapping[str, float]
) -> Leaders:
    """The minimum that given starts lead to, once the other parameters have been fitted to them."""
    names = kernel.structure.nonlinear
    known = {name: np.array([[value]]) for name, value in starts.items()}
    if len(known) == len(names):
        return follow(kernel, batch, np.tile([starts[name] for name in names], (len(batch), 1)))
    samples = Sampler(kernel, batch, 0, cycles).draw(512, known)
    moving = np.array([name not in known for name in names])
    lanes = descend(kernel, batch, _winners(kernel, batch, samples, 8), _STEPS, moving)
    return follow(kernel, batch, Leaders.of(lanes).parameters[:, kernel.linear_count :])


def follow(kernel: Kernel, batch: Batch, nonlinear: Array, steps: int = _LONG_STEPS) -> Leaders:
    """Descend from one start for each curve."""
    return Leaders.of(descend(kernel, batch, nonlinear[:, None], steps))


def _round(
    kernel: Kernel, batch: Batch, cycles: float, number: int, best: Array, misfit: Array
) -> tuple[Lanes, int]:
    """Fresh starts, then variations on the best; and how many are fresh."""
    structure = kernel.structure
    names = structure.nonlinear
    heats = 6 if len(names) < 3 or len(names) > 12 else 12
    count = heats * (32 if number % 2 else 8) * min(len(names), 3)
    samples = Sampler(kernel, batch, 2 * number, cycles).draw(count, {}, variant=number // 2)
    starts = [_winners(kernel, batch, samples, heats)]
    groups = [group for group in structure.groups if len(group) < len(names)]
    if 1 < len(names) < 7:
        groups += [frozenset([name]) for name in names if {name} not in groups]
    sampler = Sampler(kernel, batch, 2 * number + 1, cycles, misfit)
    for turn in range(min(len(groups), _MOST_GROUPS)):
        group = groups[(number * _MOST_GROUPS + turn) % len(groups)]
        known = {name: best[:, [at]] for at, name in enumerate(names) if name not in group}
        samples = sampler.draw(2 * 8 * len(group) ** 2, known, variant=number // 2)
        starts.append(_winners(kernel, batch, samples, 2))
    starts.append(best[:, None])
    return descend(kernel, batch, np.concatenate(starts, axis=1), _STEPS), heats


def _winners(kernel: Kernel, batch: Batch, samples: Array, heats: int) -> Array:
    """For each curve, the best sample of each heat."""
    count = samples.shape[1]
    wide = batch.with_sample_axis()
    width = max(1, _SCREEN_CELLS // (len(batch) * batch.rows))
    cost = np.empty((len(batch), count))
    for first in range(0, count, width):
        part = slice(first, first + width)
        cost[:, part] = project(kernel, wide, samples[:, part], careful=False).cost
    best = cost.reshape(len(batch), heats, -1).argmin(axis=2) + np.arange(0, count, count // heats)
    return samples[np.arange(len(samples))[:, None], best]


def _votes(cost: Array, least: Array) -> Indices:
    votes: Indices = (cost < (1 + _SAME) * least[:, None]).sum(axis=1)
    return votes


def _patience(misfit: Array, batch: Batch, support: Array, size: int, rugged: bool) -> Indices:
    """How many rounds with no gain settle each curve, given its votes as a share of a round's."""
    correlation = np.vecdot(misfit[:, 1:], misfit[:, :-1]) / squared(misfit)
    patterned = ~(correlation < 1.5 / np.sqrt(batch.counts))
    doubt = (support < 0.45).astype(np.intp) + (support < 0.15) + rugged
    return doubt + patterned * np.where(support < 1, 1 + rugged * (1 + size // 6), 0)
