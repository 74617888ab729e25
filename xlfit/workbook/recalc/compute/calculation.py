"""Computing every formula of a workbook.

A pass goes in waves. The engine computes the ordinary formulas, then the xlfit calls whose
arguments are final are run and their results handed to the engine, and so on. The waves come from
the graph of dependencies, but how far a result spills and where OFFSET points are known only
afterwards. So the graph is built again with what the pass found, and if that changes the wave of
any call, or shows a cycle, the pass is repeated from the start.
"""

from dataclasses import dataclass

import numpy as np

from xlfit.sheet.block import Block
from xlfit.workbook.recalc.address import Area, Integers, area_table, unpack
from xlfit.workbook.recalc.cells import Cells
from xlfit.workbook.recalc.compute.graph import Graph, Reads
from xlfit.workbook.recalc.compute.passes import Formulas, Pass
from xlfit.workbook.recalc.compute.runner import Runner
from xlfit.workbook.recalc.compute.runs import filled_down, without_cycles
from xlfit.workbook.recalc.compute.schedule import Schedule, schedule
from xlfit.workbook.recalc.compute.values import Values
from xlfit.workbook.recalc.file.book import Book

_MOST_PASSES = 100


@dataclass(frozen=True)
class Outcome:
    schedule: Schedule
    values: Values
    results: Cells
    """Every cell that was computed."""
    vacated: Integers
    """The cells that an array filled, and no longer does."""
    calls: dict[int, list[Block]]
    """For each formula with xlfit calls, by index, what they returned."""
    one_call: set[int]
    """The formulas that are one xlfit call and nothing more."""


class Calculation:
    def __init__(self, book: Book) -> None:
        self.book = book
        self.formulas = formulas = Formulas(book)
        self.runner = Runner(formulas.plans)
        last_row = max(unpack(k)[1].max(initial=0) for k in (formulas.keys, book.constants.keys))
        which = np.where(formulas.arrays, -1, formulas.which)
        self.runs = filled_down(formulas.plans, which, formulas.keys, int(last_row) + 1)
        self.problems: dict[int, str] = {}
        self.targets: dict[int, list[Area]] = {}
        self.extents = formulas.blank_values().extents
        for index in np.flatnonzero(formulas.arrays).tolist():
            self.extents[index] = book.formulas[index].extent
        self._reschedule()

    def run(self) -> Outcome:
        formulas, passes = self.formulas, 0
        # Random numbers are fixed in their own wave, so that a fit is of those that are stored.
        timed = formulas.calling | (formulas.random & formulas.calling.any())
        while True:
            before, runs = self.schedule, self.runs
            done = Pass(formulas, before, runs, self.runner)
            done.run()
            if done.problems or done.targets or (done.values.extents != self.extents).any():
                self.problems |= done.problems
                self.targets, self.extents = done.targets, done.values.extents
                self._reschedule()
            moved = np.flatnonzero(timed & (before.waves != self.schedule.waves)).tolist()
            kept = self.schedule.kept
            unsettled = (set(moved) - kept.keys()) | (before.kept.keys() ^ kept.keys())
            if not unsettled and runs == self.runs:
                return self._outcome(done.values)
            # What was found to be circular stays so, although it no longer spills or points.
            self.problems |= kept
            passes += 1
            if passes > _MOST_PASSES:
                self.problems |= dict.fromkeys(unsettled, "never settles on one value")
                self._reschedule()

    def _reschedule(self) -> None:
        written = self.formulas.reads
        readers = [index for index, areas in self.targets.items() for _ in areas]
        areas = area_table([area for areas in self.targets.values() for area in areas])
        reads = Reads(
            np.concatenate([written.readers, np.array(readers, np.int64)]),
            np.concatenate([written.areas, areas]),
        )
        graph = Graph(self.extents, reads)
        self.schedule = schedule(self.book, self.formulas.plans, graph, self.problems)
        self.runs = without_cycles(self.runs, self.extents, reads)

    def _outcome(self, values: Values) -> Outcome:
        kept, cells = self.schedule.kept, values.results()
        results = cells[~cells.covered(values.extents[list(kept)])]
        vacated = self.book.stored.without(cells.keys).keys
        calls = {i: blocks for i, blocks in self.runner.results.items() if i not in kept}
        one_call = {index for index in calls if self.formulas.plans[index].is_one_call}
        return Outcome(self.schedule, values, results, vacated, calls, one_call)
