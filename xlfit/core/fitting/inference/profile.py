"""A curve of one x, cut into monotone pieces, which settles its roots and extremes.

The curve is tabulated at knots: an even grid, the data's own x, and a geometric run towards 0,
where laws on a logarithmic scale keep their detail. Then knots are added:

1. at each edge of the region where the curve is defined;
2. at an inflection, where the slope dips towards 0 between two knots and might cross it twice;
3. at each turning point, where the slope changes sign;
4. on both sides of each pole, where the curve jumps against its slope.

Between turning points and gaps the curve is monotone, so it takes a value at most once, and a
binary search of the table brackets that root.
"""

from dataclasses import dataclass

import numpy as np

from xlfit.core.arrays import Array, Indices, Mask
from xlfit.core.errors import InputError, NoAnswerError
from xlfit.core.fitting.inference.bracket import close_brackets
from xlfit.core.fitting.result import Curve, Fit

# Extrapolation looks this many ranges of x beyond the data.
FARTHEST = 1e12

_MOST_DATA_KNOTS = 2048
_EVEN = np.linspace(0, 1, 129)
_TOWARDS_ZERO = np.concatenate([np.logspace(-30, -9, 22), np.logspace(-8, 0, 49)])
_OUTWARDS = np.concatenate([np.linspace(0, 4, 257), np.geomspace(4, FARTHEST, 256)])
_ROUNDING = 64 * float(np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class Profile:
    curve: Curve
    span: float
    """The length of the data's range."""
    x: Array
    y: Array
    """NaN where the curve is undefined, and at a pole."""
    turns: Mask

    def at(self, x: Array, derivative: int = 0) -> Array:
        return self.curve.evaluate(x[:, None], derivative)

    def pieces(self) -> list[tuple[int, int]]:
        """The first and last knot of each monotone piece."""
        defined = np.concatenate([[False], np.isfinite(self.y), [False]])
        firsts = defined[1:-1] & (self.turns | ~defined[:-2]) & defined[2:]
        lasts = defined[1:-1] & (self.turns | ~defined[2:]) & defined[:-2]
        return list(zip(firsts.nonzero()[0].tolist(), lasts.nonzero()[0].tolist(), strict=True))

    def rounding(self, knots: Indices) -> Array:
        """How far rounding may have moved the curve at these knots."""
        x, size = self.x[knots], np.abs(self.y[knots])
        for order in (1, 2):
            change = np.abs(self.at(x, order)) * self.span**order
            size += np.where(np.isfinite(change), change, 0.0)
        return _ROUNDING * size

    def solve(self, piece: tuple[int, int], targets: Array) -> Array:
        """The x of each target, all of which lie strictly between the values at the ends."""
        x, y = (values[piece[0] : piece[1] + 1] for values in (self.x, self.y))
        sign = 1.0 if y[-1] > y[0] else -1.0
        # Rounding ruffles a plateau, and the search needs order.
        right = np.searchsorted(np.maximum.accumulate(sign * y), sign * targets)
        roots, _ = close_brackets(
            lambda trial, live: self.at(trial) - targets[live],
            x[right - 1], x[right], y[right - 1] - targets, y[right] - targets,
        )  # fmt: skip
        return roots


def data_range(fit: Fit, purpose: str) -> tuple[float, float]:
    if fit.data.x.shape[1] != 1:
        raise InputError(f"{purpose} needs one column of x, and there are {fit.data.x.shape[1]}.")
    return float(fit.data.x.min()), float(fit.data.x.max())


def profile_within(fit: Fit, low: float, high: float) -> Profile:
    x, y = fit.data.x[:, 0], fit.data.y
    # The extremes of y mark a peak too narrow for the sample of x to meet.
    marks = [low, high, x[y.argmin()], x[y.argmax()]]
    sample = x[:: len(x) // _MOST_DATA_KNOTS + 1]
    return _trace(fit, low, high, high - low, [low + (high - low) * _EVEN, sample, np.array(marks)])


def profile_beyond(fit: Fit, end: float, span: float, direction: int) -> Profile:
    """From one end of the data outwards. `direction` is 1 or −1."""
    knots = end + direction * span * _OUTWARDS
    return _trace(fit, float(knots.min()), float(knots.max()), span, [knots])


def _trace(fit: Fit, low: float, high: float, span: float, knots: list[Array]) -> Profile:
    def at(x: Array, derivative: int = 0) -> Array:
        return fit.curve.evaluate(x[:, None], derivative)

    near_zero = span * _TOWARDS_ZERO
    x = np.concatenate([*knots, near_zero, -near_zero, [0.0]])
    x = np.unique(x[(low <= x) & (x <= high)])

    undefined = np.where(np.isfinite(at(x)), -1.0, np.inf)
    cells = (undefined[:-1] != undefined[1:]).nonzero()[0]
    if len(cells):
        edges, _ = close_brackets(
            lambda trial, _: np.where(np.isfinite(at(trial)), -1.0, np.inf),
            x[cells], x[cells + 1], undefined[cells], undefined[cells + 1],
        )  # fmt: skip
        x = np.union1d(x, edges)

    slope, bend = at(x, 1), at(x, 2)
    dip = np.sign(slope) * bend
    steepest_change = np.maximum(-dip[:-1], dip[1:]) * np.diff(x)
    shallow = np.minimum(np.abs(slope[:-1]), np.abs(slope[1:])) < 4 * steepest_change
    cells = (
        (dip[:-1] < 0) & (dip[1:] > 0) & ((bend[:-1] < 0) != (bend[1:] < 0)) & shallow
    ).nonzero()[0]
    if len(cells):
        inflections, _ = close_brackets(
            lambda trial, _: at(trial, 2), x[cells], x[cells + 1], bend[cells], bend[cells + 1]
        )
        x = np.union1d(x, inflections)
        slope = at(x, 1)

    # A slope of exactly 0 may be a turn or a level stretch, which its neighbours tell apart.
    sloped = (np.abs(slope) > 0).nonzero()[0]
    left, right = sloped[:-1], sloped[1:]
    turning = (slope[left] < 0) != (slope[right] < 0)
    turns = np.empty(0)
    if turning.any():
        left, right = left[turning], right[turning]
        turns, _ = close_brackets(
            lambda trial, _: at(trial, 1), x[left], x[right], slope[left], slope[right]
        )
        x = np.union1d(x, turns)
        slope = at(x, 1)
    is_turn = np.zeros(len(x), bool)
    is_turn[np.searchsorted(x, turns)] = True
    return _cut_at_poles(Profile(fit.curve, span, x, at(x), is_turn), slope, fit)


def _cut_at_poles(profile: Profile, slope: Array, fit: Fit) -> Profile:
    x, y = profile.x, profile.y
    sign = np.where(profile.turns, 0.0, np.sign(slope))
    noise = 1e-9 * (np.abs(y[:-1]) + np.abs(fit.data.y).max())
    cells = ((sign[:-1] == sign[1:]) & (sign[:-1] * np.diff(y) < -noise)).nonzero()[0]
    if not len(cells):
        return profile
    middle = (y[cells] + y[cells + 1]) / 2
    ends = close_brackets(
        lambda trial, live: np.sign(profile.at(trial) - middle[live]),
        x[cells], x[cells + 1], np.sign(y[cells] - middle), np.sign(y[cells + 1] - middle),
    )  # fmt: skip
    before, after = np.sort(ends, axis=0)
    places = np.repeat(cells + 1, 3)
    new_y = np.column_stack([profile.at(before), before * np.nan, profile.at(after)])
    return Profile(
        profile.curve,
        profile.span,
        np.insert(x, places, np.column_stack([before, before, after]).ravel()),
        np.insert(y, places, new_y.ravel()),
        np.insert(profile.turns, places, False),
    )


def extreme(fit: Fit, highest: bool) -> tuple[float, float]:
    """The x and y of the curve's maximum or minimum over the data's range. Ties go to the left."""
    word = "maximum" if highest else "minimum"
    profile = profile_within(fit, *data_range(fit, f"The {word}"))
    defined = np.isfinite(profile.y)
    if fit.undetermined and not defined.all():
        raise NoAnswerError(f"The data cannot determine the whole curve, nor so its {word}.")
    ends = np.array(sorted({0, len(profile.x) - 1}.union(*profile.pieces())))
    ends = ends[defined[ends]]
    depth = -profile.y[ends] if highest else profile.y[ends]
    lowest = depth.argmin()
    ties = depth <= depth[lowest] + _ROUNDING * np.abs(depth).max()
    knot = ends[ties.argmax()]
    x, y = float(profile.x[knot]), float(profile.y[knot])
    if 0 < knot < len(profile.x) - 1:
        # Just beside a true extreme the curve has hardly moved; beside a pole it has leapt.
        step = 1e-10 * profile.span + _ROUNDING * abs(x)
        leap = np.nanmin(np.abs(profile.at(np.array([x - step, x + step])) - y))
        if leap > 0.05 * np.ptp(fit.data.y) + 1e-6 * abs(y):
            raise NoAnswerError(f"The curve has a pole at x = {x:.6g}, so it has no {word}.")
    return x, y
