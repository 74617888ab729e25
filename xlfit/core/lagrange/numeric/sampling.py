"""The sampled search: seeded starts over many scales, then more about each point found."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from xlfit.core.arrays import Array, Indices, Mask
from xlfit.core.lagrange.budget import Budget, ExhaustedError
from xlfit.core.lagrange.classify import Site, examine
from xlfit.core.lagrange.findings import Finding, Findings
from xlfit.core.lagrange.numeric.conditions import Batch, Conditions, join
from xlfit.core.lagrange.numeric.continuum import are_joined
from xlfit.core.lagrange.numeric.newton import Newton, plausible, scales
from xlfit.core.lagrange.numeric.polish import Polisher, Solution
from xlfit.core.lagrange.problem import Face

MOST_POINTS = 1000
MOST_PERIODIC_POINTS = 100
"""Of endlessly many, those nearest the origin are kept."""

_ROUNDS = 8
_ENDLESS_ANGLE = 2000
_LARGEST_ANGLE = 1e9
_SAME = 1e-9
_MOST_FAILURES = 40
_KIND_SAMPLES = 6


@dataclass
class _Piece:
    """A connected set of solutions."""

    site: Site
    members: Batch
    rows: list[Finding] = field(default_factory=list)


class Sampler:
    """Looks for critical points, or for singular ones, and adds them to the findings."""

    def __init__(
        self, conditions: Conditions, singular: bool, findings: Findings, budget: Budget
    ) -> None:
        self._conditions, self._findings = conditions, findings
        self._newton = Newton(conditions, singular, budget)
        self._polisher = Polisher(conditions, singular, budget)
        self._random = np.random.default_rng(0)
        size = conditions.problem.size
        self._starts = (150 if singular else 300) + 100 * min(size, 5)
        self._seen: list[Batch] = []
        self._pieces: list[_Piece] = []
        self._radius = np.inf

    def run(self, faces: Sequence[Face] | None, seeds: Batch | None = None) -> None:
        """Search the faces, or with None, faces that are picked as the search goes."""
        with suppress(ExhaustedError):
            if seeds is not None:
                self.settle(self._suspects(seeds))
            found = self._suspects(self._draw(faces), roam=faces is None)
            for _ in range(_ROUNDS):
                before = len(self._findings)
                self.settle(found)
                if len(self._findings) in (before, MOST_POINTS) or not self._seen:
                    break
                found = self._suspects(join([self._about_seen(), self._draw(faces, 0.3)]))
        self._report_pieces()

    def starts(self, x: Array, widths: Array, faces: Indices) -> Batch:
        return Batch(x, np.zeros(faces.shape), faces, widths)

    def _draw(self, faces: Sequence[Face] | None, share: float = 1) -> Batch:
        conditions, problem = self._conditions, self._conditions.problem
        count = int(share * self._starts * min(3, len(faces or range(9)) ** 0.5))
        x, widths = conditions.landmarks.draw(4 * count, self._random)
        violations = conditions.violations(conditions.table(x))
        broken = (violations[:, problem.restrictions] > 0).any(axis=1)
        penalty = 2 * np.isnan(violations).any(axis=1) + broken + self._random.random(len(x))
        kept = np.sort(np.argsort(penalty)[:count])
        if faces is None:
            odds = self._random.random((count, 1)) * min(1, problem.size / len(problem.functions))
            padded = self._faces_by(odds - self._random.random((count, conditions.spare)))
        else:
            table = np.array([conditions.padded(face) for face in faces], np.intp)
            padded = table[self._random.integers(len(faces), size=count)]
        return self.starts(x[kept], widths[kept], padded)

    def _faces_by(self, urgency: Array) -> Indices:
        """The equalities, and as many of the inequalities with positive urgency as fit."""
        conditions, problem = self._conditions, self._conditions.problem
        urgency[:, [0, *problem.restrictions]] = -1
        urgency[:, problem.equalities] = np.inf
        chosen = np.argsort(-urgency, axis=1)[:, : conditions.width]
        wanted = np.take_along_axis(urgency, chosen, axis=1) > 0
        return np.sort(np.where(wanted, chosen, conditions.spare), axis=1)

    def _about_seen(self) -> Batch:
        """Starts at many distances from the known points, where their neighbours would be."""
        seen, random = join(self._seen), self._random
        seen = seen.take(np.linalg.norm(seen.x, axis=1) <= self._radius)
        batch = seen.take(random.integers(seen.size, size=min(self._starts, 150 * seen.size)))
        shape = batch.x.shape
        near = (np.abs(batch.x) + batch.widths) * 10 ** random.uniform(-5, 0.5, (shape[0], 1))
        across = np.ptp(seen.x, axis=0) * 10 ** random.uniform(-1.5, -0.3, (shape[0], 1))
        spread = np.where(across > 0, across, near)
        spread = np.where(random.random((shape[0], 1)) < 0.3 + 2 / seen.size, near, spread)
        return batch._replace(x=batch.x + spread * random.normal(size=shape))

    def _suspects(self, starts: Batch, roam: bool = False) -> Batch:
        """Where the starts converge to, feasibly: the surest first."""
        conditions = self._conditions
        ends, errors = self._newton.search(starts)
        batches = [(ends, errors)]
        for _ in range(2 * conditions.problem.size if roam else 0):
            ends, errors = self._newton.search(self._next_faces(ends, starts), 20)
            batches.append((ends, errors))
        ends, errors = join([b for b, _ in batches]), np.concatenate([e for _, e in batches])
        angles = conditions.landmarks.angle(ends.x)
        good = plausible(errors) & conditions.is_feasible(ends) & (angles < _LARGEST_ANGLE)
        good &= np.abs(conditions.values(conditions.table(ends.x))[:, 0]) < np.inf
        distances = np.linalg.norm(ends.x, axis=1)
        order = np.argsort(errors > 1e-12, kind="stable")
        if (angles[good] > _ENDLESS_ANGLE).any() or self._radius < np.inf:
            self._radius = min(self._radius, np.finfo(float).max)
            good &= distances <= self._radius
            order = np.argsort(distances, kind="stable")
        return ends.take(order[good[order]])

    def _next_faces(self, ends: Batch, starts: Batch) -> Batch:
        """An active-set step: half of the points head for a minimum, and half for a maximum."""
        conditions = self._conditions
        violations = np.nan_to_num(conditions.violations(conditions.table(ends.x)))
        urgency = np.where(violations > 0, self._random.random(violations.shape) - 0.3, -1)
        urgency = np.column_stack([urgency, np.zeros(ends.size)])
        sides = np.array([*conditions.problem.sides, 0])[ends.faces]
        pushing = sides * ends.multipliers * np.resize([1, -1], (ends.size, 1))
        stays = (pushing > 0) | (self._random.random(pushing.shape) < 0.3)
        np.put_along_axis(urgency, ends.faces, np.where(stays, 0.5, -1), axis=1)
        return self.starts(starts.x, starts.widths, self._faces_by(urgency[:, :-1]))

    def settle(self, suspects: Batch) -> None:
        """Polish one suspect for each solution that they gather at."""
        pending = np.ones(suspects.size, bool)
        for seen in self._seen:
            pending &= ~_is_beside(suspects, seen, _SAME)
        for piece in self._pieces:
            pending &= ~self._absorb(piece, suspects, pending)
        failures = 0
        while pending.any() and failures < _MOST_FAILURES and len(self._findings) < MOST_POINTS:
            place = pending.argmax()
            suspect = suspects.take(slice(place, place + 1))
            if np.linalg.norm(suspect.x) > self._radius:
                break
            solution = self._polisher.polish(suspect)
            if solution is None:
                failures += 1
                pending &= ~_is_beside(suspects, suspect, 1e-7)
            else:
                centre = suspect._replace(x=np.array([solution.candidate.x], float))
                moved = np.abs(centre.x - suspect.x) / scales(centre)
                pending &= ~_is_beside(suspects, centre, _SAME + min(2 * moved.max(), 1e-2))
                failures += not self._accept(solution, centre, suspects, pending)
            pending[place] = False

    def _accept(self, solution: Solution, centre: Batch, suspects: Batch, pending: Mask) -> bool:
        site = examine(self._conditions.problem, solution.candidate)
        if site is None or (self._newton.singular and site.multipliers is not None):
            return False
        saturated = self._conditions.landmarks.is_saturated(centre.x)[0]
        if (site.is_degenerate or saturated) and self._polisher.is_on_continuum(solution):
            if saturated:
                pending &= ~self._conditions.landmarks.is_saturated(suspects.x)
                return False
            self._pieces.append(piece := _Piece(site, centre))
            pending &= ~self._absorb(piece, suspects, pending)
            self._merge(piece)
        else:
            self._findings.add(site)
            self._seen.append(centre)
        if self._radius < np.inf:
            self._narrow()
        return True

    def _narrow(self) -> None:
        distances = sorted(
            float(np.linalg.norm(batch.x[0]))
            for batch in (*self._seen, *(piece.members for piece in self._pieces))
        )
        if len(distances) >= MOST_PERIODIC_POINTS:
            self._radius = distances[MOST_PERIODIC_POINTS - 1] * (1 + _SAME)

    def _absorb(self, piece: _Piece, suspects: Batch, pending: Mask) -> Mask:
        """Add the pending suspects that lie on a piece to its members, and say which they are."""
        which = pending & self._may_lie_on(piece, suspects)
        if which.any():
            anchor = piece.members.take(slice(1))
            which[which] = are_joined(self._newton, anchor, suspects.take(which))
            piece.members = join([piece.members, suspects.take(which)])
        return which

    def _may_lie_on(self, piece: _Piece, batch: Batch) -> Mask:
        """On its face, and if it is critical then at its level."""
        conditions = self._conditions
        which = (batch.faces == piece.members.faces[0]).all(axis=1)
        if not self._newton.singular:
            level = float(piece.site.f)
            table = conditions.table(batch.x)
            nudged = conditions.table(batch.x + 1e-3 * (np.abs(batch.x) + batch.widths))
            margin = np.nan_to_num(np.abs(nudged[:, 0] - table[:, 0]), nan=np.inf)
            which &= np.abs(table[:, 0] - level) <= 1e-9 * abs(level) + margin
        return np.asarray(which)

    def _merge(self, piece: _Piece) -> None:
        """Fold the newest piece into an earlier one that it reaches by way of any member."""
        for earlier in self._pieces[:-1]:
            members, anchor = earlier.members, piece.members.take(slice(1))
            if self._may_lie_on(earlier, anchor)[0]:
                nearest = np.argsort(np.linalg.norm(members.x - anchor.x, axis=1))[:12]
                if are_joined(self._newton, anchor, members.take(nearest)).any():
                    earlier.members = join([members, self._pieces.pop().members])
                    return

    def _report_pieces(self) -> None:
        """One row for each kind that a piece shows. Known points on a piece are marked."""
        findings = self._findings
        earlier = {
            id(f) for site in findings.sites() for f in findings.at_level(site) if f.continuum
        }
        for piece in self._pieces:
            sites = [piece.site]
            with suppress(ExhaustedError):
                self._mark_known(piece)
                sites += self._more_sites(piece)
            kinds = {
                (findings.kind(f), f.site.multipliers is None)
                for f in findings.at_level(piece.site)
                if id(f) in earlier
            }
            for site in sites:
                finding = Finding(site, continuum=True)
                label = findings.kind(finding), site.multipliers is None
                twins = (f for f in findings.at_level(site) if f.site.is_at(site))
                if label not in kinds and (label[0] != "undecided" or not kinds):
                    kinds.add(label)
                    if next(twins, None) is None:
                        findings.insert(finding)

    def _mark_known(self, piece: _Piece) -> None:
        known = [f for f in self._findings.at_level(piece.site) if not f.continuum]
        if known and not self._newton.singular:
            anchor = piece.members.take(slice(1))
            for finding in known:
                x = np.array([finding.site.x], float)
                nearest = np.argsort(np.linalg.norm(piece.members.x - x, axis=1))[:4]
                joined = are_joined(self._newton, anchor._replace(x=x), piece.members.take(nearest))
                if joined.any():
                    finding.continuum, finding.kind = True, None

    def _more_sites(self, piece: _Piece) -> list[Site]:
        members = piece.members.take(slice(1, 1 + _KIND_SAMPLES))
        solutions = (
            self._polisher.polish(members.take(slice(k, k + 1))) for k in range(members.size)
        )
        problem = self._conditions.problem
        sites = (examine(problem, solution.candidate) for solution in solutions if solution)
        return [site for site in sites if site is not None]


def _is_beside(batch: Batch, centre: Batch, tolerance: float) -> Mask:
    return np.asarray((np.abs(batch.x - centre.x) <= tolerance * scales(centre)).all(axis=1))
