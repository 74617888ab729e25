"""A Gröbner basis modulo primes, by Faugère's F4, with a trace that replays for more primes.

Each step takes the pairs of lowest degree, writes their multiples as rows of a matrix, adds a
multiple of a basis element for every monomial that one divides, and eliminates. Rows with a new
leading monomial join the basis. Most rows vanish, and which they are does not depend on the
prime, so the first run records the useful ones and later runs do only that arithmetic.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xlfit.core.arrays import Indices
from xlfit.core.lagrange.budget import Budget, ExhaustedError
from xlfit.core.lagrange.exact.modular import SAFE_SUM, Fields, Residues
from xlfit.core.lagrange.polynomial import (
    BORROWS,
    HIGHEST_DEGREE,
    VARIABLES,
    Polynomial,
    common_multiple,
    degree,
    divides,
)

Placed = tuple[int, Indices]
"""A stored polynomial's number, and the column of each of its terms."""

# Work per array element, and per numpy step, in the budget's units.
_ELEMENT, _STEP = 0.0016, 8.0
_LARGEST_MATRIX = 20_000_000


@dataclass(frozen=True)
class Matrix:
    rows: list[Placed]
    reducers: list[Placed]
    """Monic, by falling leading monomial."""
    width: int
    kept: Indices
    """The columns that no reducer clears."""

    def cost(self, primes: int) -> float:
        terms = sum(len(columns) for _, columns in self.reducers)
        terms += self.width + len(self.rows) * len(self.kept) // 2
        steps = len(self.reducers) + 2 * len(self.rows)
        return _ELEMENT * terms * len(self.rows) * primes + _STEP * steps

    def reduce(self, store: Sequence[Residues], fields: Fields) -> tuple[Residues, Residues]:
        """What is left of the rows, and each reducer's multiples: both by row, then by prime."""
        shape = self.width, len(self.rows), fields.count
        if shape[0] * shape[1] * shape[2] > _LARGEST_MATRIX:
            raise ExhaustedError
        work = np.zeros(shape, np.int64)
        for row, (number, columns) in enumerate(self.rows):
            work[columns, row] = store[number]
        for count, (number, columns) in enumerate(self.reducers, 1):
            work[columns[1:]] -= store[number][1:, None] * (work[columns[0]] % fields.primes)
            if count % SAFE_SUM == 0:
                work %= fields.primes
        multiples = work[[columns[0] for _, columns in self.reducers]]
        return (work[self.kept] % fields.primes).transpose(1, 0, 2).copy(), multiples


def _clear_column(rows: Residues, row: int, column: int, fields: Fields) -> None:
    """One Gauss-Jordan step. Only the pivot's row and column are reduced, which is enough."""
    pivot = rows[row, column:] % fields.primes
    pivot = pivot * fields.inverse(pivot[0]) % fields.primes
    rows[:, column:] -= (rows[:, column] % fields.primes)[:, None] * pivot
    rows[row, column:] = pivot


class Basis:
    """The basis of the ideal of some polynomials in the first `size` variables."""

    def __init__(self, system: Sequence[Polynomial], size: int, budget: Budget) -> None:
        self.size = size
        self.fields = Fields(0, 2)
        self._budget = budget
        self._terms = [sorted(polynomial, reverse=True) for polynomial in system]
        self._inputs = [[p[m] for m in terms] for p, terms in zip(system, self._terms, strict=True)]
        self.store = [self.fields.reduce(values) for values in self._inputs]
        self._leads: dict[int, int] = {}
        self._pairs: list[tuple[int, int, int]] = []
        self._trace: list[tuple[Matrix, list[Indices]]] = []
        waiting = list(range(len(system)))
        while (waiting or self._pairs) and 0 not in self._leads:
            tops = [self._terms[number][0] for number in waiting]
            lowest = degree(min([*tops, *(pair[0] for pair in self._pairs)]))
            if lowest > HIGHEST_DEGREE:
                raise ExhaustedError
            self._step(lowest, [n for n in waiting if degree(self._terms[n][0]) == lowest])
            waiting = [n for n in waiting if degree(self._terms[n][0]) > lowest]

    @property
    def dimension(self) -> int:
        """Of the complex solutions, or −1: the most variables with no leading monomial in them."""
        supports = {
            sum(divides(VARIABLES[slot], lead) << slot for slot in range(self.size))
            for lead in self._leads
        }
        free = (s for s in range(1 << self.size) if all(used & ~s for used in supports))
        return max(map(int.bit_count, free), default=-1)

    def staircase(self, most: int) -> list[int]:
        """The monomials that cannot be reduced, falling: one for each solution, with repeats."""
        found, layer = [0], {0}
        while layer:
            layer = {m + v for m in layer for v in VARIABLES[: self.size]}
            layer = {m for m in layer if all((lead - m) & BORROWS for lead in self._leads)}
            found += layer
            if len(found) > most:
                raise ExhaustedError
        return sorted(found, reverse=True)

    def cost(self, primes: int) -> float:
        return sum(matrix.cost(primes) for matrix, _ in self._trace)

    def replay(self, fields: Fields) -> list[Residues]:
        """The `store` for other primes."""
        store = [fields.reduce(values) for values in self._inputs]
        for matrix, supports in self._trace:
            rows, _ = matrix.reduce(store, fields)
            for row, support in enumerate(supports):
                _clear_column(rows, row, support[0], fields)
            store += [rows[row, support] % fields.primes for row, support in enumerate(supports)]
        return store

    def matrix(
        self, rows: Sequence[tuple[int, list[int]]], columns: Iterable[int] = ()
    ) -> tuple[Matrix, list[int]]:
        """The matrix that reduces rows of stored number and monomials, and its kept monomials."""
        seen = set(columns).union(*(monomials for _, monomials in rows))
        unexamined, reducers = list(seen), {}
        leads = list(reversed(self._leads.items()))
        while unexamined:
            monomial = unexamined.pop()
            for lead, number in leads:
                if not (lead - monomial) & BORROWS:
                    monomials = self._multiple(number, monomial)
                    self._budget.spend(4 + 0.03 * len(leads) + 0.25 * len(monomials))
                    reducers[monomial] = number, monomials
                    fresh = set(monomials) - seen
                    seen |= fresh
                    unexamined += fresh
                    break
        ordered = sorted(seen, reverse=True)
        column = {monomial: index for index, monomial in enumerate(ordered)}.__getitem__
        kept = [monomial for monomial in ordered if monomial not in reducers]

        def place(monomials: list[int]) -> Indices:
            return np.fromiter(map(column, monomials), np.intp, len(monomials))

        matrix = Matrix(
            [(number, place(monomials)) for number, monomials in rows],
            [(reducers[m][0], place(reducers[m][1])) for m in ordered if m in reducers],
            len(ordered),
            place(kept),
        )
        return matrix, kept

    def _multiple(self, number: int, lead: int) -> list[int]:
        shift = lead - self._terms[number][0]
        return [monomial + shift for monomial in self._terms[number]]

    def _step(self, lowest: int, inputs: list[int]) -> None:
        chosen = [pair for pair in self._pairs if degree(pair[0]) == lowest]
        self._pairs = [pair for pair in self._pairs if degree(pair[0]) > lowest]
        halves = sorted({(lead, number) for lead, *numbers in chosen for number in numbers})
        # The half that `matrix` picks as its lead's reducer would only cancel itself.
        newest = list(reversed(self._leads.items()))
        rows = [(number, self._terms[number]) for number in inputs] + [
            (number, self._multiple(number, lead))
            for lead, number in halves
            if number != next(n for other, n in newest if not (other - lead) & BORROWS)
        ]
        matrix, monomials = self.matrix(rows)
        self._budget.spend(matrix.cost(self.fields.count))
        left, multiples = matrix.reduce(self.store, self.fields)
        useful = []
        for row in range(len(left)):
            (columns, _) = (left[row] % self.fields.primes).nonzero()
            if len(columns):
                _clear_column(left, row, columns[0], self.fields)
                useful.append(row)
        if len(useful) > SAFE_SUM or not self.fields.lucky.all():
            raise ExhaustedError
        if not useful:
            return
        left = left[useful] % self.fields.primes
        supports = [np.flatnonzero(values.any(axis=1)) for values in left]
        needed = np.flatnonzero(multiples[:, useful].any(axis=(1, 2)))
        useful_part = replace(
            matrix,
            rows=[matrix.rows[row] for row in useful],
            reducers=[matrix.reducers[place] for place in needed],
        )
        self._trace.append((useful_part, supports))
        first = len(self.store)
        for values, support in zip(left, supports, strict=True):
            self.store.append(values[support])
            self._terms.append([monomials[column] for column in support.tolist()])
        for number in sorted(range(first, len(self.store)), key=lambda n: -self._terms[n][0]):
            self._admit(number)

    def _admit(self, number: int) -> None:
        """Add a polynomial, and the pairs that Gebauer and Möller's criteria do not rule out."""
        new, terms = self._terms[number][0], self._terms
        self._budget.spend(1.5 * len(self._leads) + 0.2 * len(self._pairs))
        self._pairs = [
            (multiple, a, b)
            for multiple, a, b in self._pairs
            if (new - multiple) & BORROWS
            or multiple in (common_multiple(terms[a][0], new), common_multiple(terms[b][0], new))
        ]
        # Among equal multiples a coprime pair sorts first, and rules out the rest.
        candidates = sorted(
            (multiple := common_multiple(lead, new), multiple != lead + new, other)
            for lead, other in self._leads.items()
        )
        minimal: list[int] = []
        for multiple, overlaps, other in candidates:
            if all((smaller - multiple) & BORROWS for smaller in minimal):
                minimal.append(multiple)
                if overlaps:
                    self._pairs.append((multiple, other, number))
        self._leads = {lead: n for lead, n in self._leads.items() if not divides(new, lead)}
        self._leads[new] = number
