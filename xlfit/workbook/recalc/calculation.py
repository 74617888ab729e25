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
from xlfit.sheet.values import CellError
from xlfit.workbook.recalc.address import Area, Integers, area_table, pack
from xlfit.workbook.recalc.book import Book
from xlfit.workbook.recalc.cells import Cells, Mask
from xlfit.workbook.recalc.graph import Graph, Reads, spread
from xlfit.workbook.recalc.model import Model
from xlfit.workbook.recalc.plan import Planner
from xlfit.workbook.recalc.runner import Runner
from xlfit.workbook.recalc.scan import Kind
from xlfit.workbook.recalc.schedule import Schedule, schedule
from xlfit.workbook.recalc.values import Values

_MOST_PASSES = 50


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
        self.book, self.planner = book, Planner(book)
        self.plans = self.planner.plans()
        self.runner = Runner(self.plans)
        self.keys = np.array([formula.key for formula in book.formulas], np.int64)
        numbers = {plan: number for number, plan in enumerate(dict.fromkeys(self.plans))}
        self.distinct = list(numbers)
        self.which = np.array([numbers[plan] for plan in self.plans], np.int64)
        self.reads = spread([plan.reads for plan in self.distinct], self.which, self.keys)
        self.calling = self.where([bool(plan.sites) for plan in self.distinct])
        self.random = self.where([plan.is_random for plan in self.distinct])
        self.dynamic = self.where([plan.kind is Kind.DYNAMIC_ARRAY for plan in self.distinct])
        self.arrays = np.union1d(
            self.dynamic, np.flatnonzero([bool(formula.array) for formula in book.formulas])
        ).astype(np.int64)
        self.targets: dict[int, list[Area]] = {}
        self.problems: dict[int, str] = {}
        self.extents = self.blank_values().extents
        for index in self.arrays.tolist():
            self.extents[index] = book.formulas[index].extent
        self.schedule = self.reschedule()

    def where(self, by_plan: list[bool]) -> Integers:
        """The formulas whose plans have a property."""
        return np.flatnonzero(np.array(by_plan, bool)[self.which])

    def blank_values(self) -> Values:
        return Values(self.book, self.keys, self.arrays)

    def reschedule(self) -> Schedule:
        readers = [index for index, areas in self.targets.items() for _ in areas]
        areas = area_table([area for areas in self.targets.values() for area in areas])
        reads = Reads(
            np.concatenate([self.reads.readers, np.array(readers, np.int64)]),
            np.concatenate([self.reads.areas, areas]),
        )
        return schedule(self.book, self.plans, Graph(self.extents, reads), self.problems)

    def run(self) -> Outcome:
        timed = np.union1d(self.calling, self.random) if len(self.calling) else self.calling
        passes = 0
        while True:
            before, targets, extents = self.schedule, dict(self.targets), self.extents
            values = self.one_pass()
            self.extents = values.extents
            if (targets, self.problems.keys() - before.kept) != (self.targets, set()) or (
                not np.array_equal(extents, self.extents)
            ):
                self.schedule = self.reschedule()
            unsettled = timed[before.waves[timed] != self.schedule.waves[timed]].tolist()
            unsettled = [index for index in unsettled if index not in self.schedule.kept]
            unsettled += before.kept.keys() ^ self.schedule.kept.keys()
            if not unsettled:
                return self.outcome(values)
            passes += 1
            # What was found to be circular stays so, although it no longer spills or points.
            self.problems |= self.schedule.kept
            if passes > _MOST_PASSES:
                self.problems |= dict.fromkeys(unsettled, "never settles on one value")
                self.schedule = self.reschedule()

    def outcome(self, values: Values) -> Outcome:
        kept, cells = self.schedule.kept, values.results()
        results = cells[~cells.covered(values.extents[list(kept)])]
        vacated = self.book.stored.without(cells.keys).keys
        calls = {i: blocks for i, blocks in self.runner.results.items() if i not in kept}
        one_call = {index for index in calls if self.plans[index].is_one_call}
        return Outcome(self.schedule, values, results, vacated, calls, one_call)

    def one_pass(self) -> Values:
        values, waves = self.blank_values(), self.schedule.waves
        live = np.ones(len(self.plans), bool)
        live[list(self.schedule.kept)] = False
        model = self.start_model(live)
        self.keep(np.flatnonzero(~live), values, model)
        calling = self.calling[live[self.calling]]
        for wave in np.unique(waves[calling]).tolist():
            if model:
                ready = np.flatnonzero(live & (waves == wave - 1))
                self.collect(ready, values, model)
                if len(random := np.intersect1d(ready, self.random)):
                    self.freeze(random, values, model)
                    self.collect(random, values, model)
            for index in calling[waves[calling] == wave].tolist():
                self.runner.run(index, values, model)
                if not model:
                    self.place(index, values)
        if model:
            self.collect(np.flatnonzero(live), values, model)
            self.probe(live, model)
        return values

    def start_model(self, live: Mask) -> Model | None:
        if not live[self.where([plan.needs_engine for plan in self.distinct])].any():
            return None
        plans = {index: self.plans[index] for index in np.flatnonzero(live).tolist()}
        model = Model(self.planner.engine, self.book, plans)
        if any(plan.probes or plan.reads_anywhere for plan in self.distinct):
            model.give_constants(None)
        else:
            reads = [plan.engine_reads for plan in self.distinct]
            model.give_constants(spread(reads, self.which, self.keys).areas)
        return model

    def keep(self, indices: Integers, values: Values, model: Model | None) -> None:
        """Let formulas that cannot be computed stand as their stored values."""
        firsts = self.book.stored.at(self.keys[indices])
        # A formula with no value still blocks a spill.
        firsts.others[~np.isin(firsts.keys, self.book.stored.keys)] = CellError("#N/A")
        values.put_firsts(indices, firsts)
        for index in np.intersect1d(indices, self.arrays).tolist():
            area = self.book.formulas[index].extent
            values.put(index, area, self.book.stored.at(area.cell_keys().T.ravel()))
        if model:
            self.freeze(indices, values, model)

    def freeze(self, indices: Integers, values: Values, model: Model) -> None:
        areas = map(values.extent, np.intersect1d(indices, self.arrays).tolist())
        arrays = {area.key: values.within(area).block(area) for area in areas}
        model.freeze(values.firsts[indices], arrays)

    def place(self, index: int, values: Values) -> None:
        result = self.runner.results[index][-1]
        if self.plans[index].kind is Kind.DYNAMIC_ARRAY:
            values.spill(index, result)
        else:
            values.fill(index, self.book.formulas[index].extent, result)

    def collect(self, indices: Integers, values: Values, model: Model) -> None:
        """Have the engine compute, and take the values of some formulas from it."""
        dynamic = np.intersect1d(indices, self.dynamic)
        model.recalculate(self.keys[dynamic])
        values.put_firsts(indices, model.engine.values(self.keys[indices]))
        arrays = np.intersect1d(indices, self.arrays).tolist()
        areas = {index: self.book.formulas[index].extent for index in arrays}
        areas |= zip(dynamic.tolist(), model.engine.spills(self.keys[dynamic]), strict=True)
        if areas:
            keys = np.concatenate([area.cell_keys().T.ravel() for area in areas.values()])
            cells, start = model.engine.values(keys), 0
            for index, area in areas.items():
                values.put(index, area, cells[start : start + area.size])
                start += area.size

    def probe(self, live: Mask, model: Model) -> None:
        """Find where each computed reference now points."""
        probed = self.where([bool(plan.probes) for plan in self.distinct])
        for index in probed[live[probed]].tolist():
            key, self.targets[index] = int(self.keys[index]), []
            for probe in self.plans[index].probes:
                *place, count = model.engine.evaluate(key, probe.at(key)).numbers[0]
                if count > 1:
                    self.problems[index] = "gives OFFSET or INDIRECT an array, which we lack"
                elif len(place) == 5 and np.isfinite(place).all():
                    sheet, row, column, rows, columns = map(int, place)
                    self.targets[index].append(Area.at(pack(sheet, row, column), (rows, columns)))
