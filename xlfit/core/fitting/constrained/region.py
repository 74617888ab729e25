"""The inequalities in orthonormal coordinates s, and the nearest point that meets them.

That is a quadratic programme whose Q is the identity. A shape starts as inequalities on a grid.
After each solution it gains a cut wherever the polynomial still breaks it, until none is left.

Cuts only close in on a point ξ where the curve touches its limit, and would leave half of the
digits wrong. So, with g(ξ)·s ≤ h(ξ) the inequality there, Newton's method solves

    s − centre + Σ λ·g(ξ) = 0,      g(ξ)·s = h(ξ),      g′(ξ)·s = h′(ξ)

for s, λ and ξ together. If λ > 0 and s is feasible, s is the optimum.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from xlfit.core.arrays import Array, Indices
from xlfit.core.errors import NoAnswerError
from xlfit.core.fitting.constrained.exact import floats
from xlfit.core.fitting.constrained.frame import Frame, Row
from xlfit.core.fitting.constrained.shapes import Envelope
from xlfit.core.fitting.constrained.squares import Axes
from xlfit.core.qp import InfeasibleError, solve_qp

MOST_ROUNDS = 80
_MOST_NEWTON_STEPS = 12
_ROUNDING = 2e-15
# A shape is met when it is missed by this share of the distance that the constraints move s.
_CUT_TOLERANCE = 1e-11


class ConflictError(NoAnswerError):
    """These inequalities cannot hold together with the equalities."""

    def __init__(self, texts: Iterable[str]) -> None:
        super().__init__()
        self.texts = tuple(texts)


class Cut(NamedTuple):
    envelope: Envelope
    x: float


class Optimum(NamedTuple):
    point: Array
    active: tuple[int, ...] = ()
    """The region's rows that hold it back."""
    unique: bool = True


def unsettled() -> NoAnswerError:
    return NoAnswerError(
        "The constrained fit did not settle; use fewer terms or constraints, "
        "or an origin near the data."
    )


class Region:
    """rows·s ≤ limits. Each row is scaled so that its terms, before they cancel, are of size 1."""

    def __init__(
        self, frame: Frame, axes: Axes, inequalities: Sequence[Row], envelopes: Sequence[Envelope]
    ) -> None:
        self.frame, self.axes, self.envelopes = frame, axes, envelopes
        size = len(axes.centre)
        self.to_basis = frame.coefficients[:, :-1] @ axes.directions
        self.offset = frame.coefficients[:, -1]
        self._sizes = np.abs(frame.coefficients[:, :-1]) @ np.abs(axes.directions)
        self.sources: list[Row | Cut] = []
        self.rows, self.limits, self._limit_sizes = np.empty((0, size)), np.empty(0), np.empty(0)
        for row in inequalities:
            entries = frame.express(row)
            if largest := max(abs(entries[:-1]), default=0):
                scaled = floats(entries[None] / largest)
                lengths = np.linalg.norm(np.abs(scaled[:, :-1]) @ np.abs(axes.directions), axis=1)
                limit = np.clip(-scaled[:, -1] / lengths, -1e100, 1e100)
                self._add([row], scaled[:, :-1] @ axes.directions / lengths, limit, np.abs(limit))
            elif entries[-1] > 0:
                raise ConflictError([row.text])
        for envelope in envelopes:
            self._add_cuts(envelope, envelope.grid())

    def exact_row(self, index: int) -> Row:
        source = self.sources[index]
        return source.envelope.exact_row(source.x) if isinstance(source, Cut) else source

    def rounding(self, point: Array) -> Array:
        """How far each row may be missed at that point through rounding alone."""
        return _ROUNDING * (float(np.linalg.norm(point)) + self._limit_sizes)

    def cut_off(self, point: Array, reach: float) -> bool:
        """Add cuts where the point breaks a shape, by more than a sliver of `reach`, if it does."""
        broken = self._broken(point, reach)
        for envelope, x in broken:
            self._add_cuts(envelope, x)
        return bool(broken)

    def nearest(self, centre: Array, stretch: Array | None = None) -> Optimum:
        """The s = centre + stretch·d that has the least ‖d‖, over the axes that the data sees."""
        if not self.sources:
            return Optimum(centre)
        stretch = np.eye(len(centre)) if stretch is None else stretch
        for _ in range(MOST_ROUNDS):
            point, multipliers = self._project(centre, stretch)
            reach = float(np.linalg.norm(point - centre))
            if polished := self._polish(centre, stretch, point, multipliers):
                return polished
            if not self.cut_off(point, reach):
                return Optimum(point, tuple(np.flatnonzero(multipliers).tolist()))
        raise unsettled()

    def _add(self, sources: list[Row | Cut], rows: Array, limits: Array, sizes: Array) -> None:
        self.sources += sources
        self.rows = np.vstack([self.rows, rows])
        self.limits = np.append(self.limits, limits)
        self._limit_sizes = np.append(self._limit_sizes, sizes)

    def _add_cuts(self, envelope: Envelope, x: Array) -> None:
        self._add([Cut(envelope, at) for at in x.tolist()], *self._cuts(envelope, x))

    def _cuts(self, envelope: Envelope, x: Array) -> tuple[Array, Array, Array]:
        """Rows, limits, and the size of the terms in each limit."""
        rows = envelope.rows(x)
        rows /= np.abs(rows).max(axis=1, keepdims=True) + 1e-300
        lengths = np.linalg.norm(np.abs(rows) @ self._sizes, axis=1, keepdims=True)
        rows /= np.where(lengths > 0, lengths, 1)
        return rows @ self.to_basis, -rows @ self.offset, np.abs(rows) @ np.abs(self.offset)

    def _broken(self, point: Array, reach: float) -> list[tuple[Envelope, Array]]:
        found = []
        length = float(np.linalg.norm(point))
        for envelope in self.envelopes:
            if envelope.pieces:
                x = envelope.extremes(self.to_basis @ point + self.offset)
                rows, limits, sizes = self._cuts(envelope, x)
                allowed = 8 * _ROUNDING * (length + reach + sizes) + _CUT_TOLERANCE * reach
                if (broken := rows @ point - limits > allowed).any():
                    found.append((envelope, x[broken]))
        return found

    def _project(self, centre: Array, stretch: Array) -> tuple[Array, Array]:
        """The nearest point under the present rows, and their multipliers."""
        # Without this margin, rounding would make opposed rows such as k>=1 and k<=1 conflict.
        slack = self.limits - self.rows @ centre + self.rounding(centre)
        if slack.min() >= 0:
            return centre, np.zeros(len(slack))
        if not len(centre):
            raise ConflictError([self.exact_row(int(slack.argmin())).text])
        unit = -slack.min()
        quadratic = np.diag(np.arange(len(centre)) < self.axes.rank).astype(float)
        try:
            found = solve_qp(quadratic, None, self.rows @ stretch, slack / unit)
        except InfeasibleError as error:
            rows = [each.position for each in error.conflict] or range(len(slack))
            raise ConflictError(self.exact_row(row).text for row in rows) from None
        except NoAnswerError as error:
            raise unsettled() from error
        return centre + stretch @ found.x * unit, found.inequalities.multiplier * unit

    def _polish(
        self, centre: Array, stretch: Array, point: Array, multipliers: Array
    ) -> Optimum | None:
        """The optimum by Newton's method, if a curve touches its limit inside the range."""
        still, contacts = self._contacts(point, np.flatnonzero(multipliers))
        if not contacts or len(still) + len(contacts) >= len(centre):
            return None
        size, count = len(centre), len(still) + len(contacts)
        envelopes = [envelope for envelope, _ in contacts]
        x = np.array([at for _, at in contacts])
        width = envelopes[0].ends[1] - envelopes[0].ends[0]
        system = np.zeros((size + count, size + count))
        flat = np.diag(np.arange(size) < self.axes.rank).astype(float)
        step, pulls = np.linalg.solve(stretch, point - centre), None
        for _ in range(_MOST_NEWTON_STEPS):
            # For each contact: its row, and the row's first two derivatives in ξ/width.
            terms = np.array(
                [
                    [
                        each.rows(x[i : i + 1], more)[0] * width**more
                        for i, each in enumerate(envelopes)
                    ]
                    for more in range(3)
                ]
            )
            terms /= np.linalg.norm(terms[0] @ self.to_basis, axis=1)[:, None]
            slopes = terms @ self.to_basis @ stretch
            values = terms @ (self.to_basis @ centre + self.offset)
            rows = np.vstack([self.rows[still] @ stretch, slopes[0]])
            if pulls is None:
                pulls = np.linalg.lstsq(rows.T, -flat @ step)[0]
            bends = -(values[2] + slopes[2] @ step)
            if not (bends > 0).all():
                return None
            # Eliminating the change in ξ leaves a curvature term in the rows for s.
            curved = slopes[1].T * (pulls[len(still) :] / bends)
            system[:size, :size] = flat + curved @ slopes[1]
            system[:size, size:], system[size:, :size] = rows.T, rows
            slack = self.limits[still] - self.rows[still] @ centre
            try:
                solution = np.linalg.solve(
                    system, np.concatenate([-curved @ values[1], slack, -values[0]])
                )
            except np.linalg.LinAlgError:
                return None
            step, pulls = solution[:size], solution[size:]
            moves = (values[1] + slopes[1] @ step) / bends
            x = x + moves * width
            if not ((pulls > 0).all() and (abs(x - envelopes[0].ends.mean()) < width / 2).all()):
                return None
            if (abs(moves) < 1e-9 + 2 * np.spacing(abs(x)) / width).all():
                break
        else:
            return None
        point = centre + stretch @ step
        reach = float(np.linalg.norm(point - centre))
        allowed = 8 * self.rounding(point) + _CUT_TOLERANCE * reach
        if (self.rows @ point - self.limits > allowed).any() or self._broken(point, reach):
            return None
        for i, envelope in enumerate(envelopes):
            self._add_cuts(envelope, x[i : i + 1])
        return Optimum(point, (*still, *range(len(self.sources) - len(x), len(self.sources))))

    def _contacts(self, point: Array, active: Indices) -> tuple[list[int], list[Cut]]:
        """The active rows that stay put, and the turning points that the other ones surround."""
        still: list[int] = []
        contacts: dict[Cut, None] = {}
        extremes: dict[Envelope, Array] = {}
        for index in active.tolist():
            source = self.sources[index]
            if isinstance(source, Cut) and source.x not in source.envelope.ends:
                envelope = source.envelope
                if envelope not in extremes:
                    extremes[envelope] = envelope.extremes(self.to_basis @ point + self.offset)
                x = extremes[envelope]
                contacts[Cut(envelope, x[np.abs(x - source.x).argmin()])] = None
            else:
                still.append(index)
        return still, list(contacts)
