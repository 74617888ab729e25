"""The kind of a degenerate or singular point, from the feasible set on small spheres about it.

The functions are first expanded about the point in high precision, so the terms that vanish
there are absent and doubles suffice close in. Seeded starts are pulled onto the feasible part of
each sphere. Then Newton's method hunts for a rise in f, and for a fall, by solving for a change
just past zero: that finds one even where it fills only a thin sliver, as in (y − x²)(y − 2x²).
A change counts only when it is larger than its rounding error.
"""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import product

import numpy as np

from xlfit.core.arrays import Array, Mask
from xlfit.core.formula import Binary, Expression, Number
from xlfit.core.lagrange.batch import Polynomials, shortest_step, unit_rows
from xlfit.core.lagrange.budget import Budget, ExhaustedError
from xlfit.core.lagrange.polynomial import VARIABLES, balance, degree, derivative, exponents
from xlfit.core.lagrange.precise import NOUGHT, UNIT, row_reduce
from xlfit.core.lagrange.problem import Candidate, Problem
from xlfit.core.lagrange.result import Kind
from xlfit.core.lagrange.series import Expansion, Series, affordable_order

_RADII = (3e-2, 3e-3)
_STARTS = 40
_MOST_INEQUALITIES = 10
_MOST_BENDS = 3
_ROUNDING = 2e-14
_UNDERFLOW = 1e-280
_TARGET = 1e-11
_FLAT = 1e-9
_NEARLY_FEASIBLE = 1e-7
_GRAZING = 1e-5


def probe(
    problem: Problem, point: Candidate, continuum: bool, crowded: bool, budget: Budget
) -> Kind:
    """A `crowded` point has singular points all about it, so there constraints truly graze.

    Raises ExhaustedError where the functions have no series, or the budget runs out.
    """
    held = [number for number in point.face if not problem.sides[number]]
    bounding = [number for number in point.face if problem.sides[number]]
    if len(bounding) > _MOST_INEQUALITIES:
        raise ExhaustedError
    expansion = Expansion(affordable_order(problem.size), point.digits, budget)
    functions = [problem.functions[number] for number in (0, *bounding)]
    functions += [_without_power(problem.functions[number]) for number in held]
    sides = [problem.sides[number] for number in bounding]
    for changes in _aligned(functions, 1 + len(bounding), problem.variables, point, expansion):
        order = expansion.order if expansion.cut else None
        spheres = _Spheres(_in_local_units(changes, problem.size), problem.size, sides, order)
        if (kind := spheres.kind(continuum, continuum or crowded, budget)) != "undecided":
            break
    return kind


def _without_power(function: Expression) -> Expression:
    """u^k = 0 is u = 0, which Newton's method finds far more easily."""
    while isinstance(function, Binary) and function.operator == "^":
        if not (isinstance(function.right, Number) and function.right.value > 0):
            break
        function = function.left
    return function


def _aligned(
    functions: Sequence[Expression],
    first: int,
    names: Sequence[str],
    point: Candidate,
    expansion: Expansion,
) -> Iterator[list[Series]]:
    """The functions' changes, in coordinates along which their lowest terms lie.

    In (x − y)² + x⁸, rounding in the square would hide the rest, and in u² + x⁸ it cannot.
    The first coordinates are straight, and each later set follows a curved valley further.
    The equalities start at `first`.
    """
    size = len(point.x)
    coordinates = [{0: value, VARIABLES[slot]: UNIT} for slot, value in enumerate(point.x)]

    def expand() -> list[Series]:
        whole = expansion.of(functions, dict(zip(names, coordinates, strict=True)))
        return _eliminate([{m: v for m, v in s.items() if m} for s in whole], first, expansion)

    def move(u: int, shift: Series) -> None:
        coordinates[:] = [expansion.add(each, shift, each.get(u, NOUGHT)) for each in coordinates]

    changes = expand()
    settled: set[int] = set()
    for place in (*range(first, len(functions)), 0, 0):
        terms = changes[place] if place < len(changes) else {}
        terms = {m: v for m, v in terms.items() if not any(exponents(m)[s] for s in settled)}
        lowest = {m: v for m, v in terms.items() if degree(m) == degree(min(terms))}
        slopes = [derivative(lowest, slot) for slot in range(size)]
        rows = [[slope.get(m, NOUGHT) for slope in slopes] for m in sorted(set().union(*slopes))]
        pivots, _ = row_reduce(rows, size, point.digits)
        settled |= pivots.keys()
        skewed = False
        for slot, row in pivots.items():
            shift = {VARIABLES[s]: -value for s, value in enumerate(row) if value and s != slot}
            skewed |= bool(shift)
            move(VARIABLES[slot], shift)
        if skewed:
            changes = expand()
    yield changes
    for _ in range(_MOST_BENDS):
        bends = (bend for series in (*changes[first:], *changes[:first]) for bend in _bends(series))
        if not (bend := next(bends, None)):
            return
        move(*bend)
        changes = expand()
        yield changes


def _bends(function: Series) -> Iterator[tuple[int, Series]]:
    """A variable u, and what to add to it to straighten a valley such as (u − y²)² has.

    Beside a lowest term c·uᵏ, adding −m/(k·c) to u removes the term m·uᵏ⁻¹.
    """
    order = degree(min(function, default=0))
    for slot, u in enumerate(VARIABLES):
        if order and (lead := function.get(order * u)):
            shift = {
                m - (order - 1) * u: -value / (order * lead)
                for m, value in function.items()
                if exponents(m)[slot] == order - 1 and degree(m) > order
            }
            if shift:
                yield u, shift


def _eliminate(functions: list[Series], first: int, expansion: Expansion) -> list[Series]:
    """Clear each equality's lowest term from the other functions, which it would swamp."""
    functions = list(functions)
    for place in range(first, len(functions)):
        if pivot := functions[place]:
            term = min(pivot, key=lambda m: (degree(m), -abs(pivot[m])))
            for other, series in enumerate(functions):
                if other != place and term in series and degree(term) == degree(min(series)):
                    functions[other] = expansion.add(series, pivot, -series[term] / pivot[term])
    return functions[:first] + [series for series in functions[first:] if series]


def _in_local_units(functions: Sequence[Series], size: int) -> list[dict[int, float]]:
    """Units in which no term outweighs one of lower degree inside the unit sphere."""
    logs = [{m: _logarithm(value) for m, value in series.items()} for series in functions]
    units = balance(logs, size)
    logs = [{m: v + float(units @ exponents(m)[:size]) for m, v in each.items()} for each in logs]
    reach = 0.0
    for each in logs:
        by_degree: dict[int, list[float]] = {}
        for monomial, value in each.items():
            by_degree.setdefault(degree(monomial), []).append(value)
        for low, high in product(by_degree, repeat=2):
            if low < high:
                reach = min(reach, (min(by_degree[low]) - max(by_degree[high])) / (high - low))
    scaled = []
    for series, each in zip(functions, logs, strict=True):
        # The factors are rounded before they are used, so that cancellations stay exact.
        factors = [Decimal(f"{10 ** (u % 1):.3f}").scaleb(int(u // 1)) for u in units + reach]
        terms = {}
        for monomial in each:
            terms[monomial] = series[monomial]
            for factor, power in zip(factors, exponents(monomial), strict=False):
                terms[monomial] *= factor**power
        largest = max(map(abs, terms.values()), default=UNIT)
        scaled.append({monomial: float(value / largest) for monomial, value in terms.items()})
    return scaled


def _logarithm(value: Decimal) -> float:
    return value.adjusted() + float(np.log10(abs(float(value.scaleb(-value.adjusted())))))


class _Spheres:
    """The functions are f's change, then the binding inequalities, then the equalities."""

    def __init__(
        self, functions: Sequence[dict[int, float]], size: int, sides: list[int], order: int | None
    ) -> None:
        sphere = {2 * variable: 1.0 for variable in VARIABLES[:size]}
        self._functions = Polynomials([*functions, sphere], size)
        subsets = list(product((False, True), repeat=len(sides)))
        repeats = max(2, -(-_STARTS // len(subsets)))
        cases = list(product(_RADII, (1, -1), subsets, range(repeats)))
        self._radius = np.array([case[0] for case in cases])
        self._hunted = np.array([case[1] for case in cases])
        self._rows = np.ones((len(cases), len(functions) + 1), bool)
        self._rows[:, 1 : 1 + len(sides)] = [case[2] for case in cases]
        self._sides = np.array([*sides, *[0] * (len(functions) - len(sides) - 1)])
        self._curved = np.array([degree(max(each, default=0)) > 1 for each in functions])[1:]
        # What is missing from the functions: a series' tail, or terms too small for a double.
        terms = (abs(v) * _RADII[-1] ** degree(m) for each in functions for m, v in each.items())
        self._cut = np.full(len(cases), _UNDERFLOW * (min(terms, default=1) < _UNDERFLOW))
        if order is not None:
            last = [abs(v) for each in functions for m, v in each.items() if degree(m) > order - 2]
            self._cut += 100 * max(last, default=1) * self._radius ** (order + 1)
        random = np.random.default_rng(0)
        directions = random.normal(size=(len(cases), size))
        # In x² − y³⁰ the fall hugs an axis, closer than Newton's method would come from afar.
        highest = max(degree(max(function, default=0)) for function in functions)
        depths = random.uniform(0, highest, directions.shape)
        depths *= random.random(directions.shape) < 0.6
        depths *= np.arange(len(cases))[:, None] % 2
        directions *= self._radius[:, None] ** (depths - depths.min(axis=1, keepdims=True))
        self._points = directions * (self._radius / np.linalg.norm(directions, axis=1))[:, None]

    def kind(self, continuum: bool, crowded: bool, budget: Budget) -> Kind:
        inner = self._radius == _RADII[-1]
        reached, rises, falls, flat, near, may_rise, may_fall = np.zeros((7, len(inner)), bool)
        for hunting_steps in (0, 40):
            self._move(hunting_steps, True, budget)
            self._move(60, False, budget)
            self._snap()
            feasible, almost, change, noise, cancels = self._measure()
            may_rise |= feasible & (change > noise)
            may_fall |= feasible & (change < -noise)
            near |= almost
            feasible &= crowded or self._is_crossing()
            rises |= feasible & (change > noise)
            falls |= feasible & (change < -noise)
            reached |= feasible
            flat |= feasible & cancels
            if all(found[sphere].any() for found in (rises, falls) for sphere in (inner, ~inner)):
                return "saddle"
        if may_rise.any() != rises.any() or may_fall.any() != falls.any():
            return "undecided"
        if not reached[inner].any():
            return "undecided" if (reached | near)[~inner].any() else "isolated"
        if rises.any() and falls.any():
            lost_within = flat[inner].any() and rises[~inner].any() and falls[~inner].any()
            return "saddle" if lost_within and not continuum else "undecided"
        if flat[~inner].any() and not continuum:
            return "undecided"
        return "max" if falls.any() else "min"

    def _linearise(self, points: Array, which: Mask, hunting: bool) -> tuple[Array, Array]:
        values, gradients = self._functions(points)
        values[:, -1] -= self._radius[which] ** 2
        rows = self._rows[which]
        rows[:, 0] = False
        if hunting:
            target = _TARGET * self._functions.magnitudes(points)[:, 0]
            rows[:, 0] = self._hunted[which] * values[:, 0] < target / 2
            values[:, 0] -= self._hunted[which] * target
        return unit_rows(gradients * rows[:, :, None], values * rows)

    def _move(self, steps: int, hunting: bool, budget: Budget) -> None:
        moving = np.ones(len(self._points), bool)
        for _ in range(steps):
            points, radius = self._points[moving], self._radius[moving]
            if not len(points):
                return
            budget.spend(120 + len(points) * (2 + self._functions.cost))
            step = np.nan_to_num(shortest_step(*self._linearise(points, moving, hunting)))
            length = np.abs(step).max(axis=1)
            points += step / np.maximum(1, 2 * length / radius)[:, None]
            self._points[moving] = points * (radius / np.linalg.norm(points, axis=1))[:, None]
            moving[moving] = (np.abs(step) > 1e-15 * np.abs(points) + 1e-30).any(axis=1)

    def _excess(self, points: Array) -> Array:
        """By how much each constraint is broken, beyond its rounding."""
        values = self._functions(points)[0][:, 1:-1]
        rounding = _ROUNDING * self._functions.magnitudes(points)[:, 1:-1]
        # An inequality that is not held must be clearly slack, since no error allows for it.
        held = self._rows[:, 1:-1]
        return np.asarray(
            np.where(held, np.abs(values) - rounding, self._sides * values + rounding)
        )

    def _is_crossing(self) -> Mask:
        """Where the held constraints do not graze, which rounding cannot tell from a near miss."""
        gradients, held = self._functions(self._points)[1][:, 1:-1], self._rows[:, 1:-1]
        magnitudes = self._functions.magnitudes(self._points)[:, 1:-1]
        shallow = (gradients**2).sum(axis=2) < self._cut[:, None]
        rounded = held & (magnitudes > 0)
        rows = np.nan_to_num(gradients * self._points[:, None, :] / magnitudes[:, :, None])
        whole, straight = (
            (np.linalg.svd(rows * which[:, :, None], compute_uv=False) > _GRAZING).sum(axis=1)
            for which in (rounded, rounded & ~self._curved)
        )
        independent = whole == straight + (rounded & self._curved).sum(axis=1)
        return np.asarray(independent & ~(shallow & held & self._curved).any(axis=1))

    def _snap(self) -> None:
        """Newton's method only creeps toward x² = 0, so try the small coordinates as 0."""
        for share in (1e-30, 1e-12, 1e-5):
            trial = np.where(np.abs(self._points) < share * self._radius[:, None], 0, self._points)
            before, after = (self._excess(each) > 0 for each in (self._points, trial))
            better = before.any(axis=1) & ~after.any(axis=1)
            self._points[better] = trial[better]

    def _measure(self) -> tuple[Mask, Mask, Array, Array, Mask]:
        """Which points are feasible, or nearly; f's change; its error; and where it is in doubt."""
        points, radius = self._points, self._radius[:, None]
        values, gradients = self._functions(points)
        magnitudes = self._functions.magnitudes(points)
        values[:, -1] = 0
        excess = self._excess(points)
        slopes = np.abs(gradients[:, 1:-1]).max(axis=2) * radius
        feasible = np.asarray((excess <= 0).all(axis=1))
        almost = (excess <= _NEARLY_FEASIBLE * np.maximum(magnitudes[:, 1:-1], slopes)).all(axis=1)
        rows, rounding = self._rows[:, 1:], _ROUNDING * magnitudes[:, 1:]
        # Rounding in a constraint lets a point stray, and far if the constraint is flat.
        doubt = np.abs(values[:, 1:]) + rounding
        matrix, distances = unit_rows(gradients[:, 1:] * rows[:, :, None], doubt * rows)
        weights = shortest_step(matrix.transpose(0, 2, 1), gradients[:, 0])
        straying = np.abs(weights * distances).sum(axis=1)
        noise = _ROUNDING * magnitudes[:, 0] + 10 * straying + self._cut
        cancels = np.abs(values[:, 0]) <= 10 * noise + _FLAT * magnitudes[:, 0]
        if not self._cut.any():
            # Where every term of a polynomial vanishes, it is truly level.
            cancels &= magnitudes[:, 0] > 10 * straying
        return feasible, almost, values[:, 0], noise, cancels
