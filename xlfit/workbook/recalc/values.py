"""The workbook's values while it is recalculated: its constants, and the results so far."""

import numpy as np

from xlfit.sheet.block import Block, from_rows
from xlfit.sheet.values import CellError
from xlfit.workbook.recalc.address import ROWS, Area, Integers, area_table, overlapping, unpack
from xlfit.workbook.recalc.book import Book
from xlfit.workbook.recalc.cells import Cells, Mask

SPILL = CellError("#SPILL!")


class Values:
    def __init__(self, book: Book, keys: Integers, arrays: Integers) -> None:
        """`arrays` are the formulas, by index among `keys`, that may fill several cells."""
        self.book = book
        self.firsts = Cells(keys, np.full(len(keys), np.nan), np.empty(len(keys), object))
        self.extents = np.column_stack([*unpack(keys), *unpack(keys)[1:]])
        self.arrays = arrays
        self._spilled: dict[int, Cells] = {}
        self._obstacles = area_table(
            [area for sheet in book.sheets for area in sheet.merged]
            + [table.area for table in book.tables.values()]
        )

    def extent(self, index: int) -> Area:
        return Area(*self.extents[index].tolist())

    def put_firsts(self, which: Mask, cells: Cells) -> None:
        self.firsts.numbers[which], self.firsts.others[which] = cells.numbers, cells.others

    def put(self, index: int, area: Area, cells: Cells) -> None:
        """`cells` has every cell of the area."""
        self.firsts.numbers[index], self.firsts.others[index] = cells.numbers[0], cells.others[0]
        self.extents[index], self._spilled[index] = area, cells[1:]

    def spill(self, index: int, block: Block) -> None:
        """Put a result where it has room, and #SPILL! where it has not."""
        key = int(self.firsts.keys[index])
        area = Area.at(key, block.shape)
        if area.size > 1 and (
            not area.fits
            or len(self.book.constants.within(area))
            or len(self.firsts.within(area)) > 1
            or len(overlapping(self._obstacles, area))
            or len(self._arrays_in(area)) > 1
        ):
            area, block = Area.at(key), from_rows([[SPILL]])
        self.put(index, area, Cells.of_block(key, block))

    def fill(self, index: int, area: Area, block: Block) -> None:
        """Put a result in a fixed array: one row or column repeats, and the rest is #N/A."""
        offsets = (
            np.arange(size) * (have > 1) for size, have in zip(area.shape, block.shape, strict=True)
        )
        rows, columns = offsets
        source = (rows + ROWS * columns[:, None]).ravel()
        cells = Cells.of_block(0, block).at(source)
        beyond = ((rows >= block.shape[0]) | (columns[:, None] >= block.shape[1])).ravel()
        cells.others[beyond] = CellError("#N/A")
        self.put(index, area, Cells(area.cell_keys(), cells.numbers, cells.others))

    def within(self, area: Area) -> Cells:
        spills = [self._spilled[i] for i in self._arrays_in(area) if i in self._spilled]
        return Cells.join(
            [part.within(area) for part in (self.book.constants, self.firsts, *spills)]
        )

    def results(self) -> Cells:
        return Cells.join([self.firsts, *self._spilled.values()])

    def _arrays_in(self, area: Area) -> list[int]:
        found: list[int] = self.arrays[overlapping(self.extents[self.arrays], area)].tolist()
        return found
