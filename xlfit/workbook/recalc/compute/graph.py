"""Which formulas depend on which.

A range may cover any number of formulas, so an edge to each would make running sums quadratic.
The cells that formulas fill are sorted by column and row, where each column of a range is one run
of neighbours. A binary tree over them (a segment tree) covers any run with a logarithmic number
of its nodes, and the edges go to those. Tarjan's algorithm then gives the cycles and an order.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from xlfit.workbook.recalc.address import COLUMNS, ROWS, Integers, find_runs, pack, ranges, unpack
from xlfit.workbook.recalc.formula.calls import Range


class Reads(NamedTuple):
    readers: Integers
    """For each area, the index of the formula that reads it."""
    areas: Integers


def spread(reads: Sequence[Sequence[Range]], which: Integers, keys: Integers) -> Reads:
    """The areas that the formulas at `keys` read, where formula i has `reads[which[i]]`."""
    table = np.array(
        [
            (item.sheet, *item.reference.edges, *item.reference.relative, item.origin)
            for items in reads
            for item in items
        ],
        np.int64,
    ).reshape(-1, 10)
    bounds = np.cumsum([0, *map(len, reads)])
    readers, rows = ranges(bounds[which], bounds[which + 1])
    table = table[rows]
    moves = np.column_stack(unpack(keys[readers])[1:]) - np.column_stack(unpack(table[:, 9])[1:])
    first = (table[:, 1:3] + table[:, 5:7] * moves) % (ROWS, COLUMNS)
    last = (table[:, 3:5] + table[:, 7:9] * moves) % (ROWS, COLUMNS)
    corners = (table[:, :1], np.minimum(first, last), np.maximum(first, last))
    return Reads(readers, np.hstack(corners))


class Graph:
    """Nodes below `len(extents)` are formulas, and the others are the tree's."""

    def __init__(self, extents: Integers, reads: Reads) -> None:
        count = len(extents)
        sheet, top, left, bottom, right = extents.T
        owners, columns = ranges(left, right + 1)
        firsts = pack(sheet[owners], top[owners], columns)
        order = np.argsort(firsts, kind="stable")
        owners, firsts = owners[order], firsts[order]
        lasts = np.maximum.accumulate(firsts + (bottom - top)[owners])
        source, starts, stops = find_runs(firsts, lasts, reads.areas)

        # Tree node t has the children 2t and 2t + 1, and those from `leaves` on are the strips.
        leaves = len(owners)
        node_of = np.concatenate([count + np.arange(leaves), owners])
        inner = np.arange(1, leaves)
        tails, heads = [count + inner, count + inner], [2 * inner, 2 * inner + 1]
        readers, starts, stops = reads.readers[source], starts + leaves, stops + leaves
        while len(readers):
            odd_start, odd_stop = starts % 2 == 1, stops % 2 == 1
            tails += [readers[odd_start], readers[odd_stop]]
            heads += [starts[odd_start], stops[odd_stop] - 1]
            starts, stops = (starts + 1) // 2, stops // 2
            rest = starts < stops
            readers, starts, stops = readers[rest], starts[rest], stops[rest]
        self.size = count + leaves
        edges = np.sort(np.concatenate(tails) * self.size + node_of[np.concatenate(heads)])
        edges = edges[np.diff(edges, prepend=-1) > 0]
        self._heads: list[int] = (edges % self.size).tolist()
        bounds = np.searchsorted(edges, self.size * np.arange(self.size + 1))
        self._bounds: list[int] = bounds.tolist()
        self._readers: list[int] = np.flatnonzero(np.diff(bounds[: count + 1])).tolist()

    def precedents(self, node: int) -> list[int]:
        return self._heads[self._bounds[node] : self._bounds[node + 1]]

    def is_cycle(self, component: list[int]) -> bool:
        return len(component) > 1 or component[0] in self.precedents(component[0])

    def components(self) -> Iterator[list[int]]:
        """Groups of nodes that all depend on each other, each after those that it depends on.

        A formula that neither reads another nor is read by one is left out.
        """
        done = self.size + 1
        lowest = [0] * self.size
        waiting: list[int] = []
        for root in self._readers:
            if lowest[root]:
                continue
            waiting.append(root)
            lowest[root] = 1
            path = [(root, 1, iter(self.precedents(root)))]
            while path:
                node, place, rest = path[-1]
                for other in rest:
                    if not lowest[other]:
                        waiting.append(other)
                        lowest[other] = len(waiting)
                        path.append((other, len(waiting), iter(self.precedents(other))))
                        break
                    if lowest[other] < lowest[node]:
                        lowest[node] = lowest[other]
                else:
                    path.pop()
                    if lowest[node] == place:
                        component = waiting[place - 1 :]
                        del waiting[place - 1 :]
                        for member in component:
                            lowest[member] = done
                        yield component
                    else:
                        lowest[path[-1][0]] = min(lowest[path[-1][0]], lowest[node])
